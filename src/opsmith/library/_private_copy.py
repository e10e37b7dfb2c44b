"""The copy of a library that is really loaded.

The system's loader recognises a library by its path, so a rebuilt file would give the old code. And copying
over a file that is loaded crashes the process. A copy named after its content avoids both.
"""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from .._base import platform
from . import _cache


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
    name = f"{original.parent.name or 'root'}/{original.name}"
    key = _cache.digest([original, content])
    copy = _cache.store("loaded", key, name, platform.with_private_statics(content))
    _link_entries(original.parent, copy.parent, original.name, lambda entry: True)
    _link_entries(original.parent.parent, copy.parent.parent, copy.parent.name, os.path.isdir)
    return copy
