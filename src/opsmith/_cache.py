"""Naming and writing files in the cache folder, which many processes may use at once."""

import hashlib
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path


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
