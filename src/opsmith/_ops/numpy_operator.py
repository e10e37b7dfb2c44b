"""The base class of the built-in operators that are written on NumPy."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
import numpy.typing as npt

from .._base import _core
from .._base.dtypes import FLOATS, UNKNOWN, dtype_name
from ..base import MXNetError
from .attributes import Attribute
from .registry import Definition, Parameter

if TYPE_CHECKING:
    from ..ndarray import NDArray

Array = npt.NDArray[Any]
Arrays = Sequence[Array]
Dims = tuple[int, ...]
Shapes = Sequence[Dims | None]  # None is an unknown rank, and -1 an unknown dimension
DTypes = Sequence[int]

DEFINITIONS: list[Definition] = []


def conflict(reason: str) -> MXNetError:
    """The error for inputs that are wrong whatever else inference may yet find."""
    error = MXNetError(reason)
    error._is_conflict = True
    return error


def merged(*shapes: Dims | None) -> Dims | None:
    """All that is known of shapes that have to be equal."""
    return _core.merged_shape(shapes)


def product(dims: Sequence[int]) -> int:
    """The number of elements, or UNKNOWN."""
    return UNKNOWN if UNKNOWN in dims else int(np.prod(dims, dtype=object))


def checked_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise conflict(f"there is no axis {axis} in an array of {rank} axes")
    return axis % rank


def widened(array: Array) -> Array:
    """float16 as float32, which is both more accurate and much faster to compute in."""
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _view(array: "NDArray", readable: bool) -> Array:
    # What backward has promised not to read was not kept. It still has a shape and a dtype.
    return array._numpy() if readable else np.broadcast_to(np.zeros((), array.dtype), array.shape)


def _declared_attributes(cls: type) -> dict[str, Attribute[Any]]:
    members = (item for base in reversed(cls.__mro__) for item in vars(base).items())
    return {name: member for name, member in members if isinstance(member, Attribute)}


class NumpyOperator(_core.Operator):
    """A subclass declares its inputs and attributes, and defines `compute` and, if it can, `gradient`.

    Unless it says otherwise, it has one output, all its arrays share one shape and one dtype, and
    its results depend on its inputs alone.
    """

    INPUTS: ClassVar[Mapping[str, str] | None] = {"data": "The input."}  # None: any number
    COUNT_ATTRIBUTE: ClassVar[str | None] = None  # the attribute that callers fill with the number of inputs
    FLOATS_ONLY: ClassVar[bool] = False
    IGNORED_ATTRIBUTES: ClassVar[tuple[str, ...]] = ()  # MXNet's tuning hints, which change no result

    def __init__(self, name: str, attributes: Mapping[str, str]) -> None:
        super().__init__()
        self.name = name
        self.attributes = dict(attributes)
        self.input_names = list(self.INPUTS or ())
        self.input_count = len(self.input_names)
        self.effects, self.concurrent, self.training_matters = _core.Effects.none, True, False
        self.has_backward = type(self).gradient is not NumpyOperator.gradient
        self._parse(attributes)
        self.prepare()
        if type(self).infer_shape is NumpyOperator.infer_shape:
            _core.declare_one_shape(self)

    def _parse(self, given: Mapping[str, str]) -> None:
        declared = _declared_attributes(type(self))

        def refuse(problem: str) -> MXNetError:
            valid = ", ".join(
                f"{name} ({a.kind.name}, {'required' if a.default is None else f'default {a.default}'})"
                for name, a in declared.items()
            )
            hint = f"the valid parameters are {valid}" if valid else "the operator takes none"
            return MXNetError(f"{problem}; {hint}")

        for key in given:
            is_annotation = key.startswith("__") and key.endswith("__")
            if key not in declared and key not in self.IGNORED_ATTRIBUTES and not is_annotation:
                raise refuse(f"there is no parameter {key!r}")
        for name, attribute in declared.items():
            text = given.get(name, attribute.default)
            if text is None:
                raise refuse(f"the parameter {name!r} is required")
            try:
                setattr(self, name, attribute.kind.parse(text))
            except (ValueError, KeyError):
                raise refuse(f"{text!r} is not a valid value for {name!r}") from None

    def take_first_inputs(self, count: int) -> None:
        """For `prepare`, when the attributes leave out the last of INPUTS, such as a bias."""
        self.input_count = count
        self.input_names = self.input_names[:count]

    # What a subclass defines

    def prepare(self) -> None:
        """Adjust the fields of the interface, now that the attributes are known."""

    def infer_shape(self, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
        """Return both lists, with whatever follows from the shapes that are known."""
        shape = merged(*inputs, *outputs)
        return [shape] * len(inputs), [shape] * len(outputs)

    def infer_dtype(self, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
        known = list(dict.fromkeys(dtype for dtype in (*inputs, *outputs) if dtype != UNKNOWN))
        if len(known) > 1:
            raise conflict(f"dtypes {' and '.join(map(dtype_name, known))} must be the same")
        if known and self.FLOATS_ONLY and known[0] not in FLOATS:
            raise conflict(f"only floating-point dtypes are supported, not {dtype_name(known[0])}")
        dtype = known[0] if known else UNKNOWN
        return [dtype] * len(inputs), [dtype] * len(outputs)

    def compute(self, inputs: Arrays, outputs: Arrays) -> None:
        """Fill the outputs."""
        raise NotImplementedError

    def gradient(self, output_grads: Arrays, inputs: Arrays, outputs: Arrays) -> Arrays:
        """Return each input's gradient, or something that broadcasts to it."""
        raise NotImplementedError

    # What the core calls

    def forward(self, call: _core.Call) -> None:
        with np.errstate(all="ignore"):  # a NaN is a result here, as it is in C++
            self.compute(
                [array._numpy() for array in call.inputs], [array._numpy() for array in call.outputs]
            )

    def backward(self, call: _core.Call) -> None:
        with np.errstate(all="ignore"):
            gradients = self.gradient(
                [array._numpy() for array in call.output_grads],
                [_view(array, self.backward_reads_inputs) for array in call.inputs],
                [_view(array, self.backward_reads_outputs) for array in call.outputs],
            )
            for destination, gradient in zip(call.input_grads, gradients, strict=True):
                np.copyto(destination._numpy(), gradient, casting="unsafe")


class ZeroGradient(NumpyOperator):
    """An operator whose outputs do not move when its inputs move a little."""

    def prepare(self) -> None:
        self.stops_gradient = True
        self.backward_reads_inputs = self.backward_reads_outputs = False

    def gradient(self, output_grads: Arrays, inputs: Arrays, outputs: Arrays) -> Arrays:
        return [np.zeros(()) for _ in inputs]


def define(
    cls: type[NumpyOperator], name: str, *aliases: str, description: str = "", **arguments: Any
) -> None:
    """Make a built-in operator of a class. The arguments go to its constructor."""
    inputs = None
    if cls.INPUTS is not None:
        inputs = tuple(Parameter(key, "NDArray", text) for key, text in cls.INPUTS.items())
    attributes = tuple(attribute.parameter for attribute in _declared_attributes(cls).values())
    create = partial(cls, name, **arguments)
    description = description or cls.__doc__ or ""
    DEFINITIONS.append(
        Definition(name, create, description, inputs, attributes, aliases, cls.COUNT_ATTRIBUTE)
    )


OperatorClass = TypeVar("OperatorClass", bound=type[NumpyOperator])


def builtin(name: str, *aliases: str) -> Callable[[OperatorClass], OperatorClass]:
    """`define`, as a class decorator. The class's docstring describes the operator."""

    def decorate(cls: OperatorClass) -> OperatorClass:
        define(cls, name, *aliases)
        return cls

    return decorate
