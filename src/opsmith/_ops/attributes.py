"""Typed attributes for operators written in Python. They arrive as text, like every operator's."""

from collections.abc import Callable, Container
from typing import Any, Generic, NamedTuple, TypeVar

from .._base import _core
from .._base.dtypes import CODES
from .registry import Parameter

T = TypeVar("T")


class Kind(NamedTuple, Generic[T]):
    """A type of attribute. `parse` raises ValueError or KeyError for text that it does not accept."""

    name: str
    parse: Callable[[str], T]


# The core's parser is the one that the two C++ headers use, so every operator reads a text alike.
INT = Kind("int", _core.parse_int)
FLOAT = Kind("float", _core.parse_float)
BOOL = Kind("bool", _core.parse_bool)
SHAPE = Kind("shape", _core.parse_shape)
TEXT = Kind("str", str)
DTYPE = Kind("dtype", CODES.__getitem__)


def optional(kind: Kind[T]) -> Kind[T | None]:
    return Kind(f"{kind.name} or None", lambda text: None if text == "None" else kind.parse(text))


def _member(value: T, allowed: Container[T]) -> T:
    if value not in allowed:
        raise ValueError(value)
    return value


def one_of(*choices: str) -> Kind[str]:
    return Kind("{" + ", ".join(map(repr, choices)) + "}", lambda text: _member(text, choices))


def between(lowest: int, highest: int) -> Kind[int]:
    allowed = range(lowest, highest + 1)
    return Kind(f"int from {lowest} to {highest}", lambda text: _member(INT.parse(text), allowed))


def at_least(lowest: int) -> Kind[int]:
    allowed = range(lowest, 2**63)
    return Kind(f"int of at least {lowest}", lambda text: _member(INT.parse(text), allowed))


class Attribute(Generic[T]):
    """Declares an attribute in an operator's class. On an instance, the name gives the parsed value.

    The default is text, as a caller's value would be. Without one, the attribute is required.
    """

    def __init__(self, kind: Kind[T], description: str, default: str | None = None) -> None:
        self.kind = kind
        self.description = description
        self.default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self.parameter = Parameter(name, self.kind.name, self.description, self.default)

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        # Only for type checkers: the parsed value is stored on the instance, and hides this object.
        raise AttributeError(self.parameter.name)
