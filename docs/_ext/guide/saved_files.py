"""Saving a program does not test it: a cell must go on to use it, or to show its mistake."""

import re
from pathlib import Path

from . import preprocessor
from .pages import Cell, PageError
from .proofs import Proofs
from .sandbox import Sandbox
from .witness import fingerprint

_PROGRAMS = (*preprocessor.SOURCES, *preprocessor.HEADERS, ".py", ".pyx", ".sh", ".mk", ".cmake")
_RECIPES = ("Makefile", "makefile", "GNUmakefile", "CMakeLists.txt")


class SavedFiles:
    """The programs that a page's cells wrote. It watches the disk, so the way of writing does not matter."""

    def __init__(self, box: Sandbox, proofs: Proofs) -> None:
        self._box = box
        self._proven = proofs.proven
        self._before: dict[Path, int] = {}
        self._saved: list[tuple[Cell, Path, bytes]] = []

    def _dates(self, cell: Cell) -> dict[Path, int]:
        named = [Path(word) for word in re.findall(r"(?<![\w.])/[\w./-]{1,200}", cell.text)]
        return {
            path: path.stat().st_ctime_ns
            for path in [*self._box.folder.rglob("*"), *(self._box.scratch / "tmp").glob("*"), *named]
            if (path.suffix in _PROGRAMS or path.name in _RECIPES) and path.is_file()
        }

    def before(self, cell: Cell) -> None:
        self._before = self._dates(cell)

    def after(self, cell: Cell, output: str) -> None:
        for path, _ in sorted(self._dates(cell).items() - self._before.items()):
            content = path.read_bytes()
            longest = max(content.decode(errors="replace").split("\n"), key=len).strip()
            if longest and (path.name in cell.text or longest in cell.text):  # not a tool's own product
                for index, (author, file, old) in enumerate(self._saved):
                    if file == path and content.startswith(old) and fingerprint(old) not in self._proven:
                        self._saved[index] = (author, path, content)  # it was written in parts
                self._saved.append((cell, path, content))
        if "raises-exception" in cell.tags:
            self._saved = [entry for entry in self._saved if not _is_blamed(*entry[1:], output)]

    def check(self) -> None:
        for cell, path, content in self._saved:
            skipped = self._proven.get(fingerprint(content))
            if skipped is None:
                raise PageError(cell.line, f"no cell of this page compiled or ran {path.name} as saved here")
            if complaint := preprocessor.complaint(cell.text, skipped):
                raise PageError(cell.line, complaint)


def _is_blamed(path: Path, content: bytes, output: str) -> bool:
    """Whether a compiler's message, or Python's, points into this version of the file."""
    place = rf'(?<![\w.-]){re.escape(path.name)}(?::\d|:\(|\(\d|"?, line \d)'
    return bool(re.search(place, output)) and path.is_file() and path.read_bytes() == content
