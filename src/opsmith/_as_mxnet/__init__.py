"""Opsmith under the name ``mxnet``.

Each ``mxnet`` module is a view of one of ours, and reading a name that it lacks is an error. But when that
happens in ``from mxnet.a import b``, Python goes on to look for a module ``mxnet.a.b``. We always find one:
a stand-in, which raises only when it is used. So unused imports succeed, and ``hasattr`` stays truthful.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import opsmith

from ..base import MXNetError

SEARCH_PATH = Path(__file__).parent / "path"
MXNET_VERSION = "1.9.1"

# Modules that MXNet has under further names. None is a package that holds only such modules.
OTHER_NAMES = {
    "mxnet.contrib": None,
    "mxnet.contrib.nd": "ndarray.contrib",
    "mxnet.contrib.ndarray": "ndarray.contrib",
    "mxnet.contrib.sym": "symbol.contrib",
    "mxnet.contrib.symbol": "symbol.contrib",
    "mxnet.gluon.block": "gluon",
    "mxnet.ndarray.ndarray": "ndarray",
    "mxnet.rnd": "random",
    "mxnet.symbol.symbol": "symbol",
    "mxnet.visualization": "viz",
}


class NotOfferedError(MXNetError, AttributeError):
    """A script used a part of MXNet that Opsmith does not have."""

    def __init__(self, name: str, hint: str = "") -> None:
        super().__init__(
            f'Opsmith does not offer {name}{hint}\nThe page "Coming from MXNet" lists what it does offer.'
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return MXNetError, self.args  # for its way back from a worker process


class _View(ModuleType):
    """One of our modules under MXNet's name. Nothing is copied, so operators loaded later appear too."""

    def __init__(self, name: str, ours: ModuleType) -> None:
        super().__init__(name, ours.__doc__)
        self.__ours = ours

    def __dir__(self) -> list[str]:
        # A module that serves operators lists them itself.
        return dir(self.__ours) if "__dir__" in vars(self.__ours) else getattr(self.__ours, "__all__", [])

    def __getattr__(self, name: str) -> Any:
        full_name = f"{self.__name__}.{name}"
        if name == "__all__":
            return [offered for offered in dir(self) if not offered.startswith("_")]
        if name.startswith("__"):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        if full_name in OTHER_NAMES:
            return importlib.import_module(full_name)
        try:
            value = getattr(self.__ours, name)
        except AttributeError as error:
            _, semicolon, hint = str(error).partition(";")  # such as "did you mean ...?"
            raise NotOfferedError(full_name, semicolon + hint) from None
        return importlib.import_module(full_name) if _is_our_module(value) else value


class _StandIn(ModuleType):
    """A module, class, function or constant that we do not have."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotOfferedError(self.__name__)

    __call__ = __mro_entries__ = __instancecheck__ = __subclasscheck__ = __enter__ = __exit__ = _refuse
    __getitem__ = __iter__ = __contains__ = __len__ = __index__ = __float__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse

    def __bool__(self) -> bool:
        return True  # tools that look through sys.modules ask

    def __getattr__(self, name: str) -> NoReturn:
        raise NotOfferedError(f"{self.__name__}.{name}")


def _is_our_module(value: object) -> bool:
    return isinstance(value, ModuleType) and value.__name__.partition(".")[0] == "opsmith"


def our_module(name: str) -> ModuleType | None:
    """The module of ours that stands for one of MXNet's, if any does."""
    if name == "mxnet":
        return opsmith
    if name in OTHER_NAMES:
        target = OTHER_NAMES[name]
        return our_module(f"mxnet.{target}") if target else ModuleType(name)
    parent, _, child = name.rpartition(".")
    found = getattr(our_module(parent), child, None)
    return found if _is_our_module(found) else None


class _Importer(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_mxnet = fullname.partition(".")[0] == "mxnet" and ".__" not in fullname
        return ModuleSpec(fullname, self, is_package=True) if is_mxnet else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        ours = our_module(spec.name)
        return _View(spec.name, ours) if ours else _StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ == "mxnet":
            vars(module).update(__version__=MXNET_VERSION, __file__=str(SEARCH_PATH / "mxnet.py"))


def install() -> None:
    """Take over the name ``mxnet``, and all names below it, in this process."""
    sys.meta_path.insert(0, _Importer())
    sys.modules.pop("mxnet", None)
    importlib.import_module("mxnet")
