"""The parameters of a block."""

import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from .._autodiff.backprop import parse_request
from .._base import _core
from .._base.dtypes import DTYPES, FLOAT32, UNKNOWN, dtype_code
from .._base.wording import explained, quoted
from ..base import MXNetError
from ..context import Context, _require_cpu
from ..ndarray import NDArray, _params, array, save, zeros
from . import _initializers
from ._initializers import Initializer


class Parameter:
    """A named array that a block reads. Blocks make their own; see :meth:`SymbolBlock.collect_params`."""

    name: str
    """The name of its variable in the symbol."""

    def __init__(self, name: str, grad_req: str = "write") -> None:
        self.name = name
        self._grad_req = parse_request(grad_req).name
        self._array: NDArray | None = None
        self._initializer: Initializer | None = None  # waiting for the first call to settle the shape
        # Those of the array or, until there is one, what the graph says.
        self._shape: tuple[int, ...] | None = None
        self._dtype = UNKNOWN

    def __repr__(self) -> str:
        return f"Parameter {self.name} (shape={self.shape}, dtype={self.dtype.__name__})"

    def __getstate__(self) -> dict[str, Any]:
        """A copy is a parameter of its own, whose gradient does not go to this one."""
        return vars(self) | {"_array": None if self._array is None else self._array.detach()}

    @property
    def shape(self) -> tuple[int, ...] | None:
        """The shape, with 0 for each length that is not known yet. None if not even the rank is."""
        return None if self._shape is None else tuple(max(length, 0) for length in self._shape)

    @property
    def dtype(self) -> type[np.generic]:
        """The type of the elements."""
        return DTYPES[FLOAT32 if self._dtype == UNKNOWN else self._dtype]

    @property
    def grad_req(self) -> str:
        """Whether backward will "write" the gradient, "add" to it or, for "null", not compute it."""
        return self._grad_req

    @grad_req.setter
    def grad_req(self, request: str) -> None:
        if parse_request(request).name != self._grad_req and self._array is not None:
            self._array._mark = None
        self._grad_req = request

    def data(self, ctx: Context | None = None) -> NDArray:
        """The array itself. The block sees whatever is written to it. ``ctx`` has no effect."""
        if self._array is None:
            advice = "call the block once" if self._initializer else "load it, or call initialize()"
            raise MXNetError(f"the parameter {self.name!r} has no value yet; {advice}")
        if _core.is_recording():
            self._attach_grad(self._array)
        return self._array

    def grad(self, ctx: Context | None = None) -> NDArray:
        """The gradient from the latest backward, or zeros before the first. ``ctx`` has no effect."""
        gradient = self._attach_grad(self.data()).grad
        if gradient is None:
            raise MXNetError(f"the parameter {self.name!r} has no gradient, because its grad_req is 'null'")
        return gradient

    def _attach_grad(self, values: NDArray) -> NDArray:
        # Left until it is needed, so that inference does not take twice the memory.
        if self._grad_req != "null" and values._mark is None:
            values.attach_grad(self._grad_req)
        return values

    def zero_grad(self) -> None:
        """Set the gradient to zero, as ``grad_req="add"`` needs between steps."""
        if self._array is not None and self._array.grad is not None:
            self._array.grad.detach()[...] = 0

    def set_data(self, data: Any) -> None:
        """Copy values into the parameter, converting them to its dtype. Autograd takes them for constants."""
        self._check_shape(np.shape(data))
        keeps_its_dtype = isinstance(data, NDArray) and self._dtype == UNKNOWN
        self._take(array(data, dtype=None if keeps_its_dtype else self.dtype).detach())

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if (needed := self._shape) is None:
            return
        lengths_fit = all(length in (UNKNOWN, given) for length, given in zip(needed, shape, strict=False))
        if len(needed) != len(shape) or not lengths_fit:
            raise MXNetError(f"the parameter {self.name!r} has shape {self.shape}, and cannot take {shape}")

    def _take(self, values: NDArray) -> None:
        """Where it can, this writes in place, so that executors and the user's references stay valid."""
        old = self._array
        if old is not None and old.writable and (old._summary, old.stype) == (values._summary, values.stype):
            _core.assign(old, values)
        else:
            self._array, self._shape, self._dtype = values, values.shape, values._dtype
        self._initializer = None

    def _initialize(self, shape: tuple[int, ...] | None, dtype: int) -> None:
        assert self._initializer is not None
        values = zeros(shape or (), dtype=DTYPES[dtype])
        self._initializer(self.name, values)
        self._take(values)


class ParameterDict(Mapping[str, Parameter]):
    """A block's parameters by name."""

    __module__ = "opsmith.gluon"

    def __init__(self) -> None:
        self._parameters: dict[str, Parameter] = {}
        self._unused: Collection[str] = ()  # names that a file may hold without being the wrong file

    def __getitem__(self, name: str) -> Parameter:
        return self._parameters[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def __repr__(self) -> str:
        return "\n".join(["(", *(f"  {parameter}" for parameter in self.values()), ")"])

    def setattr(self, name: str, value: object) -> None:
        """Set an attribute of every parameter, as in ``setattr("grad_req", "null")``."""
        for parameter in self.values():
            setattr(parameter, name, value)

    def zero_grad(self) -> None:
        """Set every gradient to zero."""
        for parameter in self.values():
            parameter.zero_grad()

    def initialize(
        self,
        init: str | Initializer | None = None,
        ctx: Context | None = None,
        verbose: bool = False,
        force_reinit: bool = False,
    ) -> None:
        """Give a value to each parameter that has none: now, or at the first call if that settles its shape.

        Weights are drawn as ``init`` says: "uniform" (the default, within 0.07), "normal", "xavier", "zeros"
        or "ones". Names that end in ``bias``, ``beta`` or ``_mean`` get zeros, and in ``gamma`` or ``_var``
        ones. Or ``init`` is a function ``(name, array)``, which fills every parameter.

        ``force_reinit`` also overwrites the parameters that have a value. ``ctx`` must be the CPU, and
        ``verbose`` has no effect.
        """
        _require_cpu(ctx, "a block runs")
        initializer = _initializers.choose(init)
        for parameter in self.values():
            if parameter._array is not None and not force_reinit:
                continue
            parameter._initializer = initializer
            if parameter._shape is not None and UNKNOWN not in parameter._shape:
                parameter._initialize(parameter._shape, dtype_code(parameter.dtype))

    def load(
        self,
        filename: str | os.PathLike[str],
        ctx: Context | None = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
    ) -> None:
        """Take the values and dtypes in a ``.params`` file. If it does not fit, nothing changes.

        With ``allow_missing``, the file need not have every parameter. With ``ignore_extra``, it may hold
        other arrays too. ``ctx`` must be the CPU.
        """
        _require_cpu(ctx, "a block runs")
        arguments, states = _params.load_model(filename)
        saved = arguments | states
        missing = [name for name in self if name not in saved]
        extra = [name for name in saved if name not in self and name not in self._unused]
        found = [name for name in self if name in saved]
        with explained(f"{os.fspath(filename)} does not fit the model: "):
            if missing and not allow_missing:
                raise MXNetError(
                    f"it has no array for {quoted(missing)}; "
                    "name any of these that is an input, or pass allow_missing=True"
                )
            if extra and not ignore_extra:
                raise MXNetError(f"the model has no parameter {quoted(extra)}; pass ignore_extra=True")
            for name in found:
                self[name]._check_shape(saved[name].shape)
        for name in found:
            self[name]._take(saved[name])

    def save(self, filename: str | os.PathLike[str]) -> None:
        """Write the parameters to a ``.params`` file, under their bare names."""
        save(filename, {name: parameter.data() for name, parameter in self.items()})
