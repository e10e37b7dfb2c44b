"""Symbols: graphs of operators that are described first and run later. Also known as ``mx.sym``."""

from typing import TYPE_CHECKING, Any

from .._arithmetic import maximum, minimum, power
from .._namespaces import expose_operators
from ._compose import make_function as _make_function
from ._loading import load, load_json
from ._symbol import Group, Symbol, Variable, var

__all__ = ["Group", "Symbol", "Variable", "load", "load_json", "maximum", "minimum", "power", "var"]

expose_operators(__name__, _make_function)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
