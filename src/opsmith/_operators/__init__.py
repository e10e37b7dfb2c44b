"""The built-in operators. Those in this package are written on NumPy; most elementwise ones are C++.

Read base.py and attributes.py first, and then softmax.py as an example. Importing a module adds its
operators to DEFINITIONS.
"""

from .. import _core, _registry
from . import (  # noqa: F401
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


def register_builtins() -> None:
    _registry.register(DEFINITIONS)
    _registry.register(_registry.backend_definitions(_core.BackendLibrary.built_in(), None))
    _registry.builtins.update(_registry.operators)
