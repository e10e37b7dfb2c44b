"""The built-in operators. Those in this package are written on NumPy; the elementwise ones are C++."""

from .. import _core, _registry
from . import broadcast, constants, custom, layout, linear, reductions, softmax
from .base import DEFINITIONS

__all__ = [
    "broadcast",
    "constants",
    "custom",
    "layout",
    "linear",
    "reductions",
    "register_builtins",
    "softmax",
]


def register_builtins() -> None:
    _registry.register(DEFINITIONS)
    _registry.register(_registry.backend_definitions(_core.BackendLibrary.built_in(), None))
    _registry.builtins.update(_registry.operators)
