"""The environment variables that Opsmith reads."""

import os
from pathlib import Path

from . import _core
from .base import MXNetError

MOST_THREADS = 1024


def apply_thread_count() -> None:
    """OPSMITH_NUM_THREADS: the threads that share a large kernel. By default, one for each available core."""
    text = os.environ.get("OPSMITH_NUM_THREADS", "").strip() or str(len(os.sched_getaffinity(0)))
    if not text.isdecimal() or not 1 <= int(text) <= MOST_THREADS:
        raise MXNetError(f"OPSMITH_NUM_THREADS must be a whole number from 1 to {MOST_THREADS}, not {text!r}")
    _core.set_thread_count(int(text))


def cache_dir() -> Path:
    """OPSMITH_CACHE_DIR: where built libraries are kept. It may be deleted whenever nothing is running."""
    import platformdirs

    return Path(os.environ.get("OPSMITH_CACHE_DIR") or platformdirs.user_cache_dir("opsmith")).resolve()


def compiler_command() -> str:
    """CXX: the C++ compiler."""
    return os.environ.get("CXX", "").strip() or "c++"


def nvcc_command() -> str:
    """NVCC: the compiler for CUDA sources."""
    return os.environ.get("NVCC", "").strip() or "nvcc"


def build_log() -> str | None:
    """OPSMITH_BUILD_LOG: a file to which each build appends the names of the files that it compiled."""
    return os.environ.get("OPSMITH_BUILD_LOG") or None


def capture_allowed() -> bool:
    """OPSMITH_CAPTURE_OUTPUT: 0 stops a notebook from collecting what C++ prints, which takes time."""
    return os.environ.get("OPSMITH_CAPTURE_OUTPUT") != "0"
