"""Turns the log of a page's sandbox into proofs: which contents were compiled or run, less which lines."""

import json
import re
from pathlib import Path
from typing import Any

from . import preprocessor
from .preprocessor import CONDITIONAL, Skipped
from .sandbox import Sandbox
from .witness import fingerprint


class Proofs:
    def __init__(self, box: Sandbox, include: Path) -> None:
        self.proven: dict[str, Skipped] = {}  # by the fingerprint of a file's content
        self._box = box
        self._include = include
        self._lines_read = 0
        self._witnessed: dict[str, str] = {}  # by path, the fingerprint at the time of the latest entry

    def collect(self, cell_text: str) -> Skipped:
        """Read what a cell has logged, before a later one edits the files. Returns the lines it skipped."""
        lines = self._box.log.read_text(encoding="utf-8").splitlines()
        entries, self._lines_read = map(json.loads, lines[self._lines_read :]), len(lines)
        all_skipped: Skipped = {}
        for entry in entries:
            self._witnessed |= entry.get("fingerprints", {})
            for path, kept in self._files(entry, cell_text).items():
                content = path.read_bytes()
                key = fingerprint(content)
                if self._witnessed.get(str(path), key) != key:
                    continue
                is_cpp = path.suffix != ".py" and path.name != "Makefile"
                skipped = preprocessor.skipped_lines(content.decode(errors="replace"), kept) if is_cpp else {}
                earlier = self.proven.get(key, skipped)  # other flags may have kept other lines
                self.proven[key] = {line: reason for line, reason in skipped.items() if line in earlier}
                all_skipped |= skipped
        return all_skipped

    def _files(self, entry: dict[str, Any], cell_text: str) -> dict[Path, set[int] | None]:
        """The entry's files and the page's headers that they include, each with the lines that were kept."""
        named = [path.resolve() for path in map(Path, entry["files"]) if path.is_file()]
        sources = [path for path in named if path.suffix in preprocessor.SOURCES]
        own = [path for path in named if path in sources or path.is_relative_to(self._box.scratch)]
        # The runtime's Python counts once it has run. Its headers are compiled by the gate itself.
        files = dict.fromkeys(path for path in named if path in own or path.suffix == ".py")
        if "flags" in entry:  # a shell line, which names no headers
            flags = entry["flags"]
        elif sources and any(CONDITIONAL.search(path.read_text("utf-8", "replace")) for path in own):
            # The builder does not log its flags, but a page that defines a macro shows that in the cell.
            folders = {self._include, self._box.folder, *(path.parent for path in own)}
            macros = re.findall(r"(?<![\w-])-[DU]\w+(?:=[\w.]+)?", cell_text)
            flags = ["-std=c++17", "-O3", *macros, *(f"-I{folder}" for folder in sorted(folders))]
        else:
            return files
        folder = Path(entry.get("folder", self._box.folder))
        kept: dict[Path, set[int]] = {path: set() for path in own}
        for source in sources:
            for path, numbers in preprocessor.kept_lines(source, flags, folder).items():
                if path in kept or (path.is_relative_to(self._box.scratch) and path.is_file()):
                    kept.setdefault(path, set()).update(numbers)
        return {**files, **kept}
