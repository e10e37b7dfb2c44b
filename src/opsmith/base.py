"""The errors that Opsmith raises."""

__all__ = ["BuildError", "DLPackError", "MXNetError"]


class MXNetError(RuntimeError):
    """Something failed in the runtime or in an operator. The message says what, and with which inputs."""

    # Set when inference met a contradiction, rather than too little to go on.
    _is_conflict = False


class NoBackward(MXNetError):
    """An operator has no backward, rather than one that failed."""


class BuildError(MXNetError):
    """A library could not be compiled. The message holds the compiler's own."""


class DLPackError(MXNetError, BufferError):
    """An array cannot be exchanged as asked. It is a ``BufferError`` too, as the protocol requires."""
