"""Compiling operator libraries, and loading them into the runtime."""

# A build goes through _build, which sorts _flags and runs _compiler (and _cuda). It reuses the work of
# _support as far as the source's _preamble allows. _inputs spares either of them a step whose inputs are as
# they were, and _cache holds what they made. A load goes through _load, which opens a _private_copy.

from . import _pickling  # noqa: F401 (it teaches pickle about libraries)
from ._build import build, include_dir
from ._load import Library, load

__all__ = ["Library", "build", "include_dir", "load"]
