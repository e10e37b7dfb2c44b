"""Cells that need nvcc or a GPU. They run where they can, and the page says what happened."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Collection
from functools import cache

NEEDS_NVCC, NEEDS_GPU = TAGS = ("needs-nvcc", "needs-gpu")
NVCC, GPU = "nvcc", "GPU"


def nvcc() -> list[str]:
    return shlex.split(os.environ.get("NVCC", "").strip() or "nvcc")


@cache
def nvcc_version() -> str | None:
    command = nvcc()
    if shutil.which(command[0]) is None:
        return None
    return str(
        re.findall(r"release (\d+\.\d+)", subprocess.check_output([*command, "--version"], text=True))[0]
    )


@cache
def has_gpu() -> bool:
    # In a process of its own, because one that has started CUDA cannot fork safely.
    program = "import opsmith; print(opsmith.context.num_gpus())"
    return int(subprocess.check_output([sys.executable, "-c", program])) > 0


def lacking(tags: Collection[str]) -> str | None:
    """What this machine lacks, of what the tags ask for. Every GPU kernel comes from nvcc."""
    if needed(tags) and nvcc_version() is None:
        return NVCC
    return GPU if NEEDS_GPU in tags and not has_gpu() else None


def needed(tags: Collection[str]) -> str | None:
    return "nvcc and a CUDA GPU" if NEEDS_GPU in tags else "nvcc" if NEEDS_NVCC in tags else None


def versions(tags: Collection[str]) -> list[str]:
    return [f"nvcc {nvcc_version()}"] if needed(tags) and nvcc_version() else []


def report(tags: Collection[str]) -> str | None:
    """What became of the CUDA code of a page whose cells have these tags."""
    if not needed(tags):
        return None
    if lacking(tags) == NVCC:
        return (
            "This build had no nvcc, so the CUDA code on this page was neither compiled nor run. "
            "The cells that need it are marked, and show no output."
        )
    compiled = f"In this build, nvcc {nvcc_version()} compiled the CUDA code on this page"
    if lacking(tags) == GPU:
        return (
            f"{compiled}, but there was no GPU to run it on. "
            "The cells that need one are marked, and show no output."
        )
    return f"{compiled}, and it ran on a GPU." if NEEDS_GPU in tags else f"{compiled}."
