"""Compiling operator libraries, and loading them into the runtime."""

# A build goes through _build, which sorts _flags and runs _compiler (and _cuda), unless _inputs shows that
# nothing has changed. It reuses the work of _support as far as the source's _preamble allows.
# A load goes through _load, which has the platform check the file and _private_copy copy it.

from . import _pickling  # noqa: F401 (it teaches pickle about libraries)
from ._build import build, include_dir
from ._load import Library, load

__all__ = ["Library", "build", "include_dir", "load"]
