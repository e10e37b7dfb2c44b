"""Notes the files that a page really uses: Python that runs, and what make or a compiler is given.

It adds to the log in which the runtime's builder notes the files that it compiled. Its own lines also
say what the files held at that moment, because the same cell may go on to change them.
"""

import hashlib
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

LOG_VARIABLE = "OPSMITH_BUILD_LOG"
TOOLS_VARIABLE = "GUIDE_TOOLS"
FOLDER_VARIABLE = "GUIDE_FOLDER"
TOOLS = ("make", "cc", "gcc", "clang", "c++", "g++", "clang++", "nvcc")

_LARGEST_SOURCE = 1 << 20
_FLAGS_WITH_A_VALUE = ("-D", "-U", "-I", "-iquote", "-isystem", "-include")  # for the preprocessor


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _record(files: list[Path], present: Iterable[Path], **more: object) -> None:
    if log := os.environ.get(LOG_VARIABLE):
        fingerprints = {
            str(path.resolve()): fingerprint(path.read_bytes())
            for path in present
            if path.is_file() and path.stat().st_size < _LARGEST_SOURCE
        }
        entry = {"files": [str(path.absolute()) for path in files], "fingerprints": fingerprints, **more}
        descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)  # which `watch` can tell from the builder's open
        os.write(descriptor, f"{json.dumps(entry)}\n".encode())
        os.close(descriptor)


def _page_files() -> Iterable[Path]:
    return Path(os.environ[FOLDER_VARIABLE]).rglob("*")


def record_command(tool: str, *arguments: str) -> None:
    """Record the inputs of a command that has succeeded."""
    if tool == "make":
        # Most options name another makefile or run nothing.
        if all(word.startswith(("-j", "-s", "-B")) for word in arguments if word.startswith("-")):
            _record([Path("Makefile")], [Path("Makefile")])
    elif not {"-E", "-M", "-MM", "-###", "--dryrun", "--version", "--help"} & set(arguments):
        sources, flags = [], []
        for previous, word in zip(("", *arguments), arguments, strict=False):
            if word.startswith((*_FLAGS_WITH_A_VALUE, "-O", "-std")) or previous in _FLAGS_WITH_A_VALUE:
                flags.append(word)
            elif word.endswith((".c", ".cc", ".cpp", ".cxx", ".cu")) and previous != "-o":
                sources.append(Path(word))
        _record(sources, _page_files(), flags=flags, folder=str(Path.cwd()))


def watch(*folders: str) -> None:
    """From now on, record each module or script under ``folders`` that is executed, and each build."""
    log = os.environ.get(LOG_VARIABLE)

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            name = getattr(arguments[0], "co_filename", "")
            if name.endswith(".py") and str(Path(name).absolute()).startswith(folders):
                _record([Path(name)], [Path(name)])
        elif event == "open" and arguments[1] and str(arguments[0]) == log:
            _record([], _page_files())  # the builder is about to name its files

    sys.addaudithook(on_event)


if __name__ == "__main__":
    record_command(*sys.argv[1:])
