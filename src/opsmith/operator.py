"""Operators written in Python: a class that computes, and a class that describes it.

>>> class Double(mx.operator.CustomOp):
...     def forward(self, is_train, req, in_data, out_data, aux):
...         self.assign(out_data[0], req[0], in_data[0] * 2)
>>> @mx.operator.register("double")
... class DoubleProp(mx.operator.CustomOpProp):
...     def create_operator(self, ctx, in_shapes, in_dtypes):
...         return Double()
>>> mx.nd.Custom(mx.nd.array([1, 2]), op_type="double").asnumpy()
array([2., 4.], dtype=float32)
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ._builtins import custom
from ._ops import registry
from .base import Kind, MXNetError
from .context import Context
from .ndarray import NDArray, array

__all__ = ["CustomOp", "CustomOpProp", "get_all_registered_operators", "register"]


class CustomOp:
    """The computation. An object serves one eager call and its backward, or one node of an executor."""

    def forward(
        self,
        is_train: bool,
        req: list[str],
        in_data: list[NDArray],
        out_data: list[NDArray],
        aux: list[NDArray],
    ) -> None:
        """Fill ``out_data`` from ``in_data``, with :meth:`assign`.

        ``in_data``, ``out_data`` and ``aux`` hold an array for each of the inputs, outputs and auxiliary
        states that the description lists. ``req`` holds a request for each output, to pass on to
        :meth:`assign`. ``is_train`` says whether this is training.
        """
        raise MXNetError(f"{type(self).__name__} defines no forward")

    def backward(
        self,
        req: list[str],
        out_grad: list[NDArray],
        in_data: list[NDArray],
        out_data: list[NDArray],
        in_grad: list[NDArray],
        aux: list[NDArray],
    ) -> None:
        """Fill ``in_grad``, the gradient of each input, with :meth:`assign`.

        ``out_grad`` holds the gradient of each output, and ``req`` a request for each input. The other arrays
        are those of :meth:`forward`.
        """
        reason = f"the operator has no backward: {type(self).__name__} defines none"
        raise MXNetError(reason)._as(Kind.no_backward)

    def assign(self, dst: NDArray, req: str, src: Any) -> None:
        """Put ``src``, which may be a NumPy array, into ``dst`` as ``req`` asks: "write", "add" or "null"."""
        if req == "add":
            dst += array(src, dtype=dst.dtype)
        elif req in ("write", "inplace"):
            dst[...] = src
        elif req != "null":
            raise MXNetError(f"req must be 'write', 'inplace', 'add' or 'null', not {req!r}")


class CustomOpProp:
    """The description. Its constructor receives the keywords of a call, each as a string.

    By default the operator has one input, and one output of the same shape and dtype. A loss, whose backward
    ignores ``out_grad``, says so with ``need_top_grad=False``.
    """

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> list[str]:
        """The names of the inputs."""
        return ["data"]

    def list_outputs(self) -> list[str]:
        """The names of the outputs."""
        return ["output"]

    def list_auxiliary_states(self) -> list[str]:
        """The names of further inputs that forward may change. They get no gradient."""
        return []

    def infer_shape(self, in_shape: list[list[int]]) -> tuple[Sequence[Sequence[int]], ...]:
        """Return the shapes of the inputs, of the outputs and of the auxiliary states.

        The first input's shape is known. In a graph, another may be an empty list, for you to fill in.
        """
        return in_shape, [in_shape[0] for _ in self.list_outputs()], []

    def infer_type(self, in_type: list[type[np.generic]]) -> tuple[Sequence[type[np.generic]], ...]:
        """Return the dtypes of the inputs, of the outputs and of the auxiliary states."""
        first = in_type[0] if in_type else np.float32
        return in_type, [first for _ in self.list_outputs()], [first for _ in self.list_auxiliary_states()]

    def create_operator(
        self, ctx: Context, in_shapes: list[list[int]], in_dtypes: list[type[np.generic]]
    ) -> CustomOp:
        """Return the :class:`CustomOp` that computes, for inputs of these shapes and dtypes."""
        raise MXNetError(f"{type(self).__name__} defines no create_operator")


_PropClass = TypeVar("_PropClass", bound=type[CustomOpProp])


def register(reg_name: str) -> Callable[[_PropClass], _PropClass]:
    """Register a :class:`CustomOpProp` class, to be called as ``Custom(..., op_type=reg_name)``.

    Registering a name again replaces the earlier class.
    """

    def decorate(prop_class: _PropClass) -> _PropClass:
        custom.register(
            reg_name, partial(custom.PropOperator, reg_name, prop_class), prop_class.__doc__ or ""
        )
        return prop_class

    return decorate


def get_all_registered_operators() -> list[str]:
    """The names of all built-in and loaded operators, aliases included."""
    return sorted(name for name in registry.operators if ":" not in name)
