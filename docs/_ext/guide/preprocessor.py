"""Finds the lines of C++ that a compiler never saw, although it compiled their file."""

import re
import subprocess
from collections import defaultdict
from pathlib import Path

from . import devices
from .runtime import compiler

SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu")
HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp", ".tcc")
CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(?:if|el|endif).*", re.MULTILINE)

_COMMENT = re.compile(r"^[ \t]*/\*.*?\*/", re.MULTILINE | re.DOTALL)
_POSITION = re.compile(r'# (\d+) "(.*)"')

# Each such line, and another that explains it to a reader who sees both, if there is one.
Skipped = dict[str, str]


def kept_lines(source: Path, flags: list[str], folder: Path) -> dict[Path, set[int]]:
    """The numbers of the lines that come out of the preprocessor, for the source and each of its headers."""
    keep_all = ["-C", "-dD", "-dI"]  # comments, definitions and includes
    if source.suffix == ".cu":
        command = [*devices.nvcc(), "-Xcompiler", ",".join(keep_all)]
    else:
        command = [*compiler(), *keep_all, *(["-x", "c++"] if source.suffix != ".c" else [])]
    result = subprocess.run([*command, "-E", *flags, source], cwd=folder, capture_output=True)
    kept: dict[str, set[int]] = defaultdict(set)
    name, number = "", 0
    for line in result.stdout.decode(errors="replace").split("\n"):
        if position := _POSITION.match(line):
            name, number = position[2], int(position[1])
            continue
        if line.strip():
            kept[name].add(number)
        number += 1
    return {(folder / name).resolve(): numbers for name, numbers in kept.items()}


def skipped_lines(text: str, kept: set[int] | None) -> Skipped:
    """The lines in a comment or in a branch that gave no output. ``kept`` is None if all branches did."""
    skipped, seen = {}, set()
    comments = {
        text.count("\n", 0, comment.start()) + offset: comment[0].split("\n")[0].strip()
        for comment in _COMMENT.finditer(text)
        for offset in range(2, comment[0].count("\n") + 2)
    }
    conditions: list[str] = []
    number = 1
    for branch, directive in zip(CONDITIONAL.split(text), [*CONDITIONAL.findall(text), ""], strict=True):
        lines = dict(enumerate(map(str.strip, branch.split("\n")), number))
        is_dropped = bool(conditions) and kept is not None and kept.isdisjoint(lines)
        for number, line in lines.items():
            if is_dropped:  # the compiler's own macros mark code for another machine
                skipped[line] = conditions[-1] if re.search(r"\b__", conditions[-1]) else ""
            elif number in comments:
                skipped[line] = comments[number]
            else:
                seen.add(line)
        if "endif" in directive.partition("/")[0]:
            conditions = conditions[:-1]
        elif directive.lstrip("# \t").startswith("if"):
            conditions.append(directive.strip())
    return {line: reason for line, reason in skipped.items() if line and line not in seen}


def complaint(shown: str, skipped: Skipped) -> str:
    """What is wrong with showing this text as compiled, if anything."""
    lines = [line.strip() for line in shown.split("\n") if line.strip()]
    unseen = [line for line in lines if line in skipped and skipped[line] not in lines]
    return f"the preprocessor dropped {unseen[0]!r}, so it was never compiled" if unseen else ""
