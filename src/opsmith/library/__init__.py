"""Compiling operator libraries, and loading them into the runtime."""

# A build goes through _build, which runs _compiler (and _cuda) and reuses the work of _support.
# A load goes through _load, which has _elf check the file and _private_copy copy it.

from ._build import build, include_dir
from ._load import Library, load

__all__ = ["Library", "build", "include_dir", "load"]
