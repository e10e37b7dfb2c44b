"""The built-in operators. Those in this package are written on NumPy; the elementwise ones are C++."""

from .. import _core, _registry
from . import (
    activations,
    broadcast,
    constants,
    custom,
    layout,
    linear,
    normalization,
    pieces,
    reductions,
    softmax,
    windows,
)
from .base import DEFINITIONS

__all__ = [
    "activations",
    "broadcast",
    "constants",
    "custom",
    "layout",
    "linear",
    "normalization",
    "pieces",
    "reductions",
    "register_builtins",
    "softmax",
    "windows",
]


def register_builtins() -> None:
    _registry.register(DEFINITIONS)
    _registry.register(_registry.backend_definitions(_core.BackendLibrary.built_in(), None))
    _registry.builtins.update(_registry.operators)
