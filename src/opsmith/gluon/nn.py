"""The other place in which MXNet offers :class:`~opsmith.gluon.SymbolBlock`."""

from ._block import SymbolBlock

__all__ = ["SymbolBlock"]
