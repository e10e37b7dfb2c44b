"""The copy of a library that is really loaded.

The system's loader recognises a library by its path, so a rebuilt file would give the old code. And copying
over a file that is loaded crashes the process. A copy named after its content avoids both.
"""

import os
from contextlib import suppress
from pathlib import Path

from .._base import platform
from . import _cache


def make(original: Path, content: bytes) -> Path:
    """A library finds its dependencies from its own place, so the copy gets links to the same neighbours.

    That includes the folders beside its folder, where wheels keep the libraries that they bundle.
    """
    name = f"{original.parent.name or 'root'}/{original.name}"
    key = _cache.digest([original, content])
    copy = _cache.store("loaded", key, name, platform.with_private_statics(content))
    for place, own, is_wanted in (copy, original, bool), (copy.parent, original.parent, os.path.isdir):
        with suppress(PermissionError):  # a folder may be passable without being listable
            for neighbour in filter(is_wanted, own.parent.iterdir()):
                with suppress(FileExistsError):  # as the copy and its folder do
                    place.with_name(neighbour.name).symlink_to(neighbour)
    return copy
