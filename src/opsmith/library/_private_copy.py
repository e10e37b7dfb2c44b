"""The copy of a library that is really loaded.

The system's loader recognises a library by its path, so a rebuilt file would give the old code. And copying
over a file that is loaded crashes the process. A copy named after its content avoids both.
"""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from .. import _settings
from .._cache import digest, write_whole
from . import _elf


def _link_entries(source: Path, folder: Path, leave_out: str, is_wanted: Callable[[Path], bool]) -> None:
    with contextlib.suppress(PermissionError):  # a folder may be passable without being listable
        for entry in filter(is_wanted, source.iterdir()):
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
    _link_entries(original.parent, folder, original.name, lambda entry: True)
    _link_entries(original.parent.parent, outer, folder.name, os.path.isdir)

    copy = folder / original.name
    return copy if copy.exists() else write_whole(copy, _elf.with_private_statics(content))
