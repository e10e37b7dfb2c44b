"""An operator as a function of symbols: calling it adds a node to a graph."""

from typing import Any

from .._graph.compose import compose
from .._ops.namespaces import RegisteredFunction
from ._symbol import Symbol


class SymbolFunction(RegisteredFunction):
    # An object rather than a closure, because pickle would look a closure up by its name.

    _INPUT_TYPE = "Symbol"
    _EXTRA_KEYWORDS = ("name", "attr")

    def __call__(self, /, *args: object, **kwargs: Any) -> Symbol:
        return Symbol(compose(self._definition, self.__name__, args, kwargs))

    def __repr__(self) -> str:
        return f"<symbolic operator {self._definition.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return SymbolFunction, (self._definition, self.__name__)
