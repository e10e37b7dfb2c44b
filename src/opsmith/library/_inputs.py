"""Knowing, without running the compiler, that it would make the same thing again.

A step's result depends on its commands, on the files that it read, and on the files that it looked for and
did not find. The compiler and the linker say what they read and which folders they searched. So a record
has the content of each such file, and for each such folder, which of the names in question are in it.
"""

import functools
import hashlib
import json
import os
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISDIR

from . import _cache

# For the hundreds of headers behind ours, pathlib would take longer than all the rest.
# ruff: noqa: PTH113, PTH116, PTH118, PTH120, PTH122, PTH123, PTH208

_RECORD = "record.json"
_SECOND = 10**9
_COARSEST_CLOCK = 2 * _SECOND  # of any file system
_ASKED_FOR = re.compile(rb'(?:(?i:has_include)\w*\s*\(|define\s+\w+|^-D\w+=)\s*[<"]([\w+./ -]+)[>"]')


@dataclass
class Inputs:
    """Paths are spelled as the compiler spelled them, and so may be relative to the current folder."""

    files: set[str] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)  # where it searched, whether they exist or not
    names: set[str] = field(default_factory=set)  # what it searched for, such as bits/stl_vector.h

    @classmethod
    def of_headers(cls, files: set[str], folders: Iterable[str], flags: Iterable[str]) -> "Inputs":
        """A header may have been found under any name that leads to it from one of the folders."""
        searched = {os.path.join(folder, "") for folder in folders}
        starts = {re.sub(r"^(\./+)+", "", folder) for folder in searched}  # compilers drop a leading ./
        names = {file.removeprefix(start) for file in files for start in starts if file.startswith(start)}
        # No compiler lists what __has_include asked for, by name or through a macro.
        texts = [Path(file).read_bytes() for file in files if os.path.isfile(file)]
        for text in (*texts, *map(os.fsencode, flags)):
            names.update(map(os.fsdecode, _ASKED_FOR.findall(text)))
        # An #include "..." first looks beside the file that it is in.
        beside = {os.path.join(os.path.dirname(file) or ".", "") for file in files}
        return cls(files, searched | beside, {name for name in names if not name.startswith("/")})

    @classmethod
    def of_libraries(cls, files: set[str], folders: Iterable[str]) -> "Inputs":
        """`-lk` takes libk.so or libk.a, whichever the linker meets first."""
        names = set(map(os.path.basename, files))
        names |= {os.path.splitext(name)[0] + suffix for name in names for suffix in (".so", ".a")}
        return cls(files, {os.path.join(folder, "") for folder in folders}, names)

    def is_hidden_by(self, folders: Iterable[str]) -> bool:
        """Whether a folder that was not searched has a file under one of the names."""
        for folder in {os.path.join(folder, "") for folder in folders} - self.folders:
            present = _look(folder, _parts(self.names))[1:]
            if any(os.path.isfile(folder + name) for name in self.names if name.partition("/")[0] in present):
                return True
        return False

    def __or__(self, other: "Inputs") -> "Inputs":
        return Inputs(self.files | other.files, self.folders | other.folders, self.names | other.names)


def _stamp(status: os.stat_result) -> str:
    """Changes with every write, since nobody can set ctime. Empty while the clock may not have ticked yet."""
    is_settled = status.st_ctime_ns < time.time_ns() - _COARSEST_CLOCK
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}" if is_settled else ""


def _read(path: str, is_folder: bool) -> str | frozenset[str]:
    if is_folder:
        return frozenset(os.listdir(path))
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:20]


@functools.lru_cache(maxsize=10_000)
def _read_once(path: str, is_folder: bool, stamp: str) -> str | frozenset[str]:
    return _read(path, is_folder)


_Seen = list[str]  # a path's stamp, and then a file's digest or those of a folder's names that matter


def _look(path: str, parts: set[str], before: _Seen | None = None) -> _Seen:
    try:
        status = os.stat(path)
        stamp, is_folder = _stamp(status), S_ISDIR(status.st_mode)
        if stamp and before and before[0] == stamp:
            return before
        content = _read_once(path, is_folder, stamp) if stamp else _read(path, is_folder)
    except OSError:
        return ["", "/missing"]
    return [stamp, content] if isinstance(content, str) else [stamp, *sorted(content & parts)]


def _parts(names: Iterable[str]) -> set[str]:
    return set("/".join(names).split("/"))


def _folders_to_watch(inputs: Inputs) -> set[str]:
    """The searched folders, and those inside them through which a name leads."""
    inner = {name[: slash.end()] for name in inputs.names if "/" in name for slash in re.finditer("/", name)}
    watched, parts = set(inputs.folders), _parts(inner)
    for folder in inputs.folders:
        present = {".", "..", *_look(folder, parts)[1:]}
        paths = (folder + name for name in inner if name.partition("/")[0] in present)
        watched.update(filter(os.path.isdir, paths))
    return watched


def _has_changed_since(path: str, started: int) -> bool:
    try:
        changed = max(os.stat(path).st_ctime_ns, os.lstat(path).st_ctime_ns)
    except OSError:
        return True
    rounding = 0 if changed % _SECOND else _COARSEST_CLOCK
    return started - rounding < changed <= time.time_ns()


@dataclass
class Record:
    """What a step made, and from what."""

    product: str  # the name of an entry in the cache
    inputs: Inputs
    sources: list[str]  # those of the files that somebody may ask for
    files_seen: dict[str, _Seen] = field(default_factory=dict)

    @classmethod
    def load(cls, recipe: Path) -> "Record | None":
        """The record in an entry, if everything is still as it says."""
        try:
            product, sources, searched, names, files, folders = json.loads((recipe / _RECORD).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        parts = _parts(names)
        if any(_look(path, parts, before)[1:] != before[1:] for path, before in (files | folders).items()):
            return None
        return cls(product, Inputs(set(files), set(searched), set(names)), sources, files)

    def save(self, recipe: Path, started: int) -> None:
        """Note how the inputs are, apart from the files that an earlier step has seen."""
        inputs, parts = self.inputs, _parts(self.inputs.names)
        files = {file: _look(file, parts) for file in inputs.files - self.files_seen.keys()}
        folders = {folder: _look(folder, parts) for folder in _folders_to_watch(inputs)}
        # If a file was saved or put there while the compiler ran, nobody can tell what it read.
        busy = (folder for folder in folders if _has_changed_since(folder, started))
        newcomers = filter(os.path.isfile, (folder + name for folder in busy for name in folders[folder][1:]))
        if any(_has_changed_since(file, started) for file in (*files, *newcomers)):
            return
        self.files_seen |= files
        fields = [self.product, self.sources, [*inputs.folders], [*inputs.names], self.files_seen, folders]
        _cache.write_whole(recipe / _RECORD, json.dumps(fields).encode())
        _cache.make_room_for(recipe)
