"""Compiling operator libraries, and loading them into the runtime."""

from ._build import build, include_dir
from ._load import Library, load

__all__ = ["Library", "build", "include_dir", "load"]
