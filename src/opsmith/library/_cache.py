"""The cache folder, which many processes may use at once, and which is kept within a size.

It holds *entries*: folders such as ``libraries/<digest>``, each of which is removed whole or not at all. A
process holds an entry before it looks inside, and a held entry is never removed.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, get_args

from .._base import platform, settings
from ..base import MXNetError

Kind = Literal["libraries", "support", "recipes", "loaded", "received", "cells", "scratch"]
WHERE = "in the cache, which OPSMITH_CACHE_DIR can move"
_ENTRY_NAME = re.compile(r"[0-9a-f]{20}(-[0-9a-f]{20})?")  # whatever else is in the folder is not ours


def digest(parts: Iterable[str | bytes | Path]) -> str:
    """A short name that differs whenever any of the parts does."""
    hashed = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else os.fsencode(part)
        hashed.update(len(data).to_bytes(8) + data)
    return hashed.hexdigest()[:20]


def entry(kind: Kind, name: str = "") -> Path:
    """Where an entry belongs. Without a name, it is one that nobody has used."""
    return settings.cache_dir() / kind / (name or os.urandom(10).hex())


def _lock(folder: Path) -> tuple[Path, int]:
    """An entry's lock is a position in the cache's one file of locks."""
    file = folder.parent.parent / "locks"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    return file, int(digest(folder.parts[-2:])[:15], 16)


@contextmanager
def holding(folder: Path, *, alone: bool = False) -> Iterator[Path]:
    """An entry, which need not exist yet, is not removed meanwhile. `alone` keeps everybody else out."""
    with platform.locked(*_lock(folder), alone=alone):
        yield _mark_used(folder)


def keep(folder: Path) -> Path:
    """Hold an entry until this process ends."""
    platform.share_until_exit(*_lock(folder))
    return _mark_used(folder)


def _mark_used(folder: Path) -> Path:
    with suppress(FileNotFoundError):
        os.utime(folder)
    return folder


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder for the time being. If the process is killed, it is one more old entry."""
    with holding(entry("scratch")) as folder:
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def write(folder: Path, name: str, content: bytes | bytearray) -> None:
    """Write into a held entry under another name and then rename, so that nobody sees half of the file."""
    file, draft = folder / name, folder / f".{os.urandom(8).hex()}"
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.touch(0o600)  # it may be a copy of what others are not to read
        draft.write_bytes(content)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    make_room_for(folder)


def store(kind: Kind, name: str, file_name: str, content: bytes | bytearray) -> Path:
    """Save a file in an entry that is named after the content, and keep it until this process ends."""
    try:
        file = (folder := keep(entry(kind, name))) / file_name
        if not file.exists():
            write(folder, file_name, content)
        return file
    except OSError as error:
        raise MXNetError(f"cannot save {Path(file_name).name} {WHERE}: {error}") from error


def _size(folder: Path) -> int:
    """The bytes that it takes on the disk. Links are not followed."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in (".", *names):
            with suppress(FileNotFoundError):  # a build may be at work in there
                total += Path(parent, name).lstat().st_blocks * 512
    return total


def make_room_for(folder: Path) -> None:
    """Count a new entry. Measuring the whole cache is slow, and waits until the count passes the limit."""
    cache, limit = folder.parent.parent, settings.cache_limit()
    with holding(cache / "scratch" / "tally", alone=True):
        tally = cache / "tally"
        try:
            total = int(tally.read_text()) + _size(folder)
        except (FileNotFoundError, ValueError):
            total = limit + 1
        if total > limit:
            total = _shrink(cache, limit * 9 // 10)  # with room to spare, for the next ones
        tally.write_text(str(total))


def _shrink(cache: Path, target: int) -> int:
    """Remove what was used longest ago, and nobody holds. Returns the bytes that are left."""
    entries = []
    for kind in get_args(Kind):
        for folder in (cache / kind).glob("*"):
            with suppress(FileNotFoundError):
                if _ENTRY_NAME.fullmatch(folder.name):
                    entries.append((folder.stat().st_mtime_ns, folder, _size(folder)))
    total = sum(size for _, _, size in entries)
    with scratch() as waste:
        for _, folder, size in sorted(entries):
            if total <= target:
                break
            with (
                suppress(BlockingIOError, FileNotFoundError, PermissionError),  # held, gone, another user's
                platform.locked(*_lock(folder), alone=True, wait=False),
            ):
                folder.rename(waste / f"{folder.parent.name}-{folder.name}")  # in one step
                total -= size
    return total
