"""A symbol and its parameters as one callable. Gluon's layers and trainers are not part of Opsmith."""

from . import nn
from ._block import SymbolBlock
from ._parameter import Parameter, ParameterDict

__all__ = ["Parameter", "ParameterDict", "SymbolBlock", "nn"]
