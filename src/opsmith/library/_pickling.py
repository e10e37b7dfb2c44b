"""Pickling a library, which travels as its bytes. So, like any pickle, it runs code when it is loaded."""

import copyreg
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._base import settings
from .._base.locks import Lock
from .._ops import registry
from ._cache import digest, store
from ._load import Library, open_library, register_library

Reduced = tuple[Callable[..., Any], tuple[Any, ...]]

_lock = Lock()
_libraries: dict[str, Library] = {}  # each that has left or arrived, by the digest of its bytes
_received: dict[Library, object] = {}  # and the origin that it had where it was first loaded


def _reduce_library(library: Library) -> Reduced:
    if library in _received:  # passed on as it came, as by Dask's scheduler, so that it is recognised
        return _receive_library, (library.path.name, _received[library], library.path.read_bytes())
    content = library._file.read_bytes()
    _libraries.setdefault(digest([content]), library)
    return _receive_library, (library.path.name, library._origin, content)


def _receive_library(file_name: str, origin: object, content: bytes) -> Library:
    """Load these bytes unless this process has them. The version that arrived last gets the names."""
    key = digest([content])
    with _lock:
        if key not in _libraries:
            folder = settings.cache_dir() / "received"
            library = open_library(store("received", key, file_name, content))
            # A rebuilt library succeeds its earlier version here too, but never one that was loaded here.
            library._origin = folder / digest([origin]) if isinstance(origin, Path) else ("received", origin)
            _libraries[key], _received[library] = library, origin
            needs_names = True
        else:
            library = _libraries[key]
            needs_names = any(registry.operators.get(each.name) is not each for each in library._definitions)
        if needs_names and library in _received and not _would_displace(library):
            register_library(library)
        return library


def _would_displace(library: Library) -> bool:
    """What was unpickled holds its own operators. It must not change what `mx.nd.name` means to others."""
    holders = [registry.operators[name].library for name in library._names if name in registry.operators]
    return any(holder is None or holder._origin != library._origin for holder in holders)


copyreg.pickle(Library, _reduce_library)
