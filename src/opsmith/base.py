"""The errors that Opsmith raises."""

from enum import IntEnum
from typing import Self

__all__ = ["BuildError", "DLPackError", "MXNetError"]


# What the runtime may act on, in place of reading a message. src/core/error.h explains each.
class Kind(IntEnum):
    other, conflict, unanswered, no_backward = range(4)


class MXNetError(RuntimeError):
    """Something failed in the runtime or in an operator. The message says what, and with which inputs."""

    _kind: int = Kind.other

    def _as(self, kind: Kind) -> Self:
        self._kind = kind
        return self


class BuildError(MXNetError):
    """A library could not be compiled. The message holds the compiler's own."""


class DLPackError(MXNetError, BufferError):
    """An array cannot be exchanged as asked. It is a ``BufferError`` too, as the protocol requires."""
