"""Makes registered operators appear as functions of mx.nd, mx.sym and their submodules.

A function is made when it is first asked for, so a load costs the same however many operators there are.
"""

import sys
from collections.abc import Callable
from types import ModuleType

from . import _registry
from ._registry import Definition

MakeFunction = Callable[[Definition, str], object]


class _Namespace:
    """Serves, as attributes of one module, the operators whose registered names start with a prefix."""

    def __init__(self, module: ModuleType, prefix: str, make_function: MakeFunction) -> None:
        self._module = module
        self._prefix = prefix
        self._make_function = make_function
        self._made: set[str] = set()
        vars(module).update(__getattr__=self._find, __dir__=self._list)
        _registry.observers.append(self._forget)

    def _operator_names(self) -> list[str]:
        names = (
            name.removeprefix(self._prefix) for name in _registry.operators if name.startswith(self._prefix)
        )
        return [name for name in names if self._offers(name)]

    def _offers(self, name: str) -> bool:
        is_internal = self._module.__name__.endswith("._internal")
        return name.startswith("_") == is_internal and self._prefix + name in _registry.operators

    def _list(self) -> list[str]:
        return sorted({*vars(self._module).get("__all__", ()), *self._operator_names()})

    def _find(self, name: str) -> object:
        if not self._offers(name):
            hint = "" if name.startswith("_") else _registry.suggestion(name, self._list())
            raise AttributeError(f"module {self._module.__name__!r} has no attribute {name!r}{hint}")
        function = self._make_function(_registry.operators[self._prefix + name], name)
        setattr(self._module, name, function)
        self._made.add(name)
        return function

    def _forget(self, registered_name: str) -> None:
        name = registered_name.removeprefix(self._prefix)
        if name in self._made:
            self._made.remove(name)
            delattr(self._module, name)


def expose_operators(package_name: str, make_function: MakeFunction) -> None:
    """Equip a package and its operator submodules, creating those that have no file of their own."""
    package = sys.modules[package_name]
    _Namespace(package, "", make_function)
    prefixes = {"op": "", "_internal": ""} | {name: f"_{name}_" for name in _registry.NAMESPACES}
    for name, prefix in prefixes.items():
        full_name = f"{package_name}.{name}"
        module = sys.modules.setdefault(full_name, ModuleType(full_name, "Operators from the registry."))
        setattr(package, name, module)
        _Namespace(module, prefix, make_function)
