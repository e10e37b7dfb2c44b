"""The cache folder, which many processes may use at once, and which is kept within a size.

It holds *entries*: folders such as ``libraries/<digest>``, each of which is removed whole or not at all. A
process holds an entry before it looks inside, and a held entry is never removed.

Every lock is one byte of the file ``locks``. The system releases such a lock when its process dies, and a
forked child does not inherit it.
"""

import errno
import fcntl
import hashlib
import os
import re
import secrets
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, get_args

from .._base import locks, settings

Kind = Literal["libraries", "support", "recipes", "loaded", "received", "cells", "scratch"]
_ENTRY_NAME = re.compile(r"[0-9a-f]{20}(-[0-9a-f]{20})?")  # whatever else is in the folder is not ours


def digest(parts: Iterable[str | bytes | Path]) -> str:
    """A short name that differs whenever any of the parts does."""
    hashed = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else os.fsencode(part)
        hashed.update(len(data).to_bytes(8) + data)
    return hashed.hexdigest()[:20]


def write_whole(file: Path, content: bytes | bytearray) -> Path:
    """Write under another name and then rename, so that no process sees half of the file."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
        draft.write(content)
    return Path(draft.name).replace(file)


def entry(kind: Kind, name: str = "") -> Path:
    """Where an entry belongs. Without a name, it is one that nobody has used."""
    return settings.cache_dir() / kind / (name or secrets.token_hex(10))


# Locks

_Byte = tuple[int, int]  # the descriptor of a cache's lock file, and a position in it

_descriptors: dict[tuple[int, int], int] = {}  # never closed, since closing one releases all its locks
# The system tells processes apart, but not threads. So this process keeps its own account.
_account_lock = locks.Lock()
_holds: Counter[_Byte] = Counter()
_owned: set[_Byte] = set()


def _byte(folder: Path) -> _Byte:
    file = folder.parent.parent / "locks"
    with _account_lock:
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                file.touch(exist_ok=False)
        status = file.stat()
        identity = (status.st_dev, status.st_ino)  # not the path: somebody may have deleted the cache
        if identity not in _descriptors:
            _descriptors[identity] = os.open(file, os.O_RDWR)
        return _descriptors[identity], int(digest(folder.parts[-2:])[:15], 16)


def _try_lock(byte: _Byte, operation: int) -> bool:
    try:
        fcntl.lockf(byte[0], operation | fcntl.LOCK_NB, 1, byte[1])
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EAGAIN):
            raise
        return False
    return True


def _acquire(byte: _Byte, *, alone: bool, wait: bool = True) -> bool:
    # Polling, because the system mistakes two processes whose threads wait for each other for a deadlock.
    while True:
        with _account_lock:
            is_free = byte not in _owned and not (alone and byte in _holds)
            if is_free and _try_lock(byte, fcntl.LOCK_EX if alone else fcntl.LOCK_SH):
                (_owned if alone else _holds).update([byte])
                return True
        if not wait:
            return False
        time.sleep(0.01)


def _release(byte: _Byte) -> None:
    with _account_lock:
        _owned.discard(byte)
        _holds[byte] -= 1
        if _holds[byte] <= 0:
            del _holds[byte]
            fcntl.lockf(byte[0], fcntl.LOCK_UN, 1, byte[1])


def _after_fork() -> None:
    """The child has its parent's libraries, but none of the threads that were at work."""
    _owned.clear()
    for byte in _holds:
        _try_lock(byte, fcntl.LOCK_SH)


os.register_at_fork(after_in_child=_after_fork)


@contextmanager
def alone_with(folder: Path) -> Iterator[Path]:
    """Make an entry if need be, and keep every other thread and process out of it."""
    byte = _byte(folder)
    _acquire(byte, alone=True)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _mark_used(folder)
        yield folder
    finally:
        _release(byte)


@contextmanager
def holding(folder: Path) -> Iterator[Path]:
    """An entry, which need not exist yet, is not removed meanwhile."""
    keep(folder)
    try:
        yield folder
    finally:
        _release(_byte(folder))


def keep(folder: Path) -> Path:
    """Hold an entry until this process ends."""
    _acquire(_byte(folder), alone=False)
    _mark_used(folder)
    return folder


def _mark_used(folder: Path) -> None:
    with suppress(FileNotFoundError):
        os.utime(folder)


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder for the time being. If the process is killed, it is one more old entry."""
    with holding(entry("scratch")) as folder:
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def store(kind: Kind, name: str, file_name: str, content: bytes | bytearray) -> Path:
    """Save a file in an entry that is named after the content, and keep it until this process ends."""
    folder = keep(entry(kind, name))
    if not (folder / file_name).exists():
        write_whole(folder / file_name, content)
        make_room_for(folder)
    return folder / file_name


# The limit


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
    with alone_with(cache / "scratch" / "tally") as place:
        tally = place / "bytes"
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
            if total > target and _acquire(byte := _byte(folder), alone=True, wait=False):
                try:
                    with suppress(FileNotFoundError, PermissionError):  # gone, or another user's
                        folder.rename(waste / f"{folder.parent.name}-{folder.name}")  # in one step
                        total -= size
                finally:
                    _release(byte)
    return total
