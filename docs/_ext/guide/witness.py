"""Notes the files that a page really uses: Python that runs, and what make or a compiler is given.

It adds to the log in which the runtime's builder notes the files that it compiled.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

LOG_VARIABLE = "OPSMITH_BUILD_LOG"
TOOLS_VARIABLE = "GUIDE_TOOLS"
TOOLS = ("make", "c++", "g++", "clang++", "nvcc")


def record(path: Path) -> None:
    if log := os.environ.get(LOG_VARIABLE):
        with Path(log).open("a", encoding="utf-8") as stream:
            stream.write(json.dumps({"files": [str(path.absolute())]}) + "\n")


def record_command(tool: str, *arguments: str) -> None:
    """Record the inputs of a command that has succeeded."""
    if tool == "make":
        # Most options name another makefile or run nothing.
        if all(word.startswith(("-j", "-s", "-B")) for word in arguments if word.startswith("-")):
            record(Path("Makefile"))
    elif not {"-E", "-M", "-MM", "--version", "--help"} & set(arguments):
        for word in arguments:
            if word.endswith((".cc", ".cpp", ".cu")):
                record(Path(word))


def watch(*folders: str) -> None:
    """From now on, record each module or script under ``folders`` that is executed."""

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            name = getattr(arguments[0], "co_filename", "")
            if name.endswith(".py") and str(Path(name).absolute()).startswith(folders):
                record(Path(name))

    sys.addaudithook(on_event)


if __name__ == "__main__":
    record_command(*sys.argv[1:])
