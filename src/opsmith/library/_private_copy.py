"""The copy of a library that is really loaded.

The system's loader recognises a library by its path, so a rebuilt file would give the old code. And copying
over a file that is loaded crashes the process. A copy named after its content avoids both.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from .. import _settings
from . import _elf
from ._compiler import digest


def _link_all(entries: Iterable[Path], folder: Path, leave_out: str) -> None:
    with contextlib.suppress(PermissionError):  # a folder may be passable without being listable
        for entry in entries:
            if entry.name != leave_out:
                with contextlib.suppress(FileExistsError):
                    (folder / entry.name).symlink_to(entry)


def make(original: Path, content: bytes) -> Path:
    """A library finds its dependencies from its own place, so the copy gets links to the same neighbours.

    That includes the folders beside its folder, where wheels keep the libraries that they bundle.
    """
    outer = _settings.cache_dir() / "loaded" / digest([original, content])
    folder = outer / (original.parent.name or "root")
    folder.mkdir(parents=True, exist_ok=True)
    _link_all(_entries(original.parent), folder, original.name)
    _link_all(filter(os.path.isdir, _entries(original.parent.parent)), outer, folder.name)

    copy = folder / original.name
    if not copy.exists():
        with tempfile.NamedTemporaryFile(dir=outer, delete=False) as partial:
            partial.write(_elf.with_private_statics(content))
        Path(partial.name).replace(copy)
    return copy


def _entries(folder: Path) -> Iterable[Path]:
    yield from folder.iterdir()  # lazily, so that a refusal is raised inside _link_all
