"""How long the site takes to build, in a copy of the checkout and with every cache empty."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from .work import ROOT


def measure(scratch: Path) -> dict[str, float]:
    copy = scratch / "checkout"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".nox", ".git", "_build", "build", "*_cache"))

    def build() -> float:
        command = [sys.executable, "-m", "sphinx", "-q", "-W", "-d", "_build/doctrees", ".", "_build/html"]
        start = time.perf_counter()
        subprocess.run(
            command, cwd=copy, env=os.environ | {"OPSMITH_CACHE_DIR": str(scratch / "cache")}, check=True
        )
        return time.perf_counter() - start

    times = {
        "Cold: every page runs, and every source is compiled": build(),
        "Warm: nothing has changed": build(),
    }
    with (copy / "tutorials/first_operator.md").open("a") as page:
        page.write("\nOne more sentence.\n")
    return times | {"After an edit to one tutorial": build()}
