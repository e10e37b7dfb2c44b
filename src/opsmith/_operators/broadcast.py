"""Arithmetic and comparisons with broadcasting, and the elementwise forms that the C++ built-ins lack."""

from collections.abc import Callable, Mapping
from itertools import zip_longest
from typing import ClassVar, NamedTuple

import numpy as np

from .. import _core
from .._dtypes import UNKNOWN
from .attributes import BOOL, FLOAT, Attribute
from .base import Array, Arrays, Dims, NumpyOperator, Shapes, conflict, define, widened


class Formula(NamedTuple):
    text: str
    value: Callable[[Array, Array], Array]
    # From the output's gradient and both inputs. Separate, so that a number's is never computed.
    left_gradient: Callable[[Array, Array, Array], Array] | None = None
    right_gradient: Callable[[Array, Array, Array], Array] | None = None


def _divide(x: Array, y: Array) -> Array:
    # Integers round towards zero, as in C++.
    return np.asarray(x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y)


def _power(x: Array, y: Array) -> Array:
    return np.power(x, y) if x.dtype.kind == "f" else np.power(x.astype(np.float64), y)


FORMULAS = {
    "add": Formula("lhs + rhs", np.add, lambda g, x, y: g, lambda g, x, y: g),
    "sub": Formula("lhs - rhs", np.subtract, lambda g, x, y: g, lambda g, x, y: -g),
    "mul": Formula("lhs * rhs", np.multiply, lambda g, x, y: g * y, lambda g, x, y: g * x),
    "div": Formula(
        "lhs / rhs", _divide, lambda g, x, y: _divide(g, y), lambda g, x, y: -g * _divide(_divide(x, y), y)
    ),
    "mod": Formula(
        "lhs % rhs",
        lambda x, y: np.where(y == 0, 0, np.mod(x, y)),
        lambda g, x, y: g,
        lambda g, x, y: -g * (x // y),
    ),
    "power": Formula(
        "lhs ** rhs",
        _power,
        lambda g, x, y: g * y * _power(x, y - 1),
        lambda g, x, y: g * _power(x, y) * np.log(x),
    ),
    "maximum": Formula(
        "max(lhs, rhs)", np.maximum, lambda g, x, y: g * (x >= y), lambda g, x, y: g * (x < y)
    ),
    "minimum": Formula(
        "min(lhs, rhs)", np.minimum, lambda g, x, y: g * (x <= y), lambda g, x, y: g * (x > y)
    ),
    "equal": Formula("lhs == rhs", np.equal),
    "not_equal": Formula("lhs != rhs", np.not_equal),
    "greater": Formula("lhs > rhs", np.greater),
    "greater_equal": Formula("lhs >= rhs", np.greater_equal),
    "lesser": Formula("lhs < rhs", np.less),
    "lesser_equal": Formula("lhs <= rhs", np.less_equal),
}


def _summed_to(gradient: Array, shape: Dims) -> Array:
    """An element that broadcasting repeated gets the sum of its copies' gradients."""
    padded = (1,) * (gradient.ndim - len(shape)) + shape
    repeated = tuple(axis for axis, dim in enumerate(padded) if dim != gradient.shape[axis])
    return np.reshape(widened(gradient).sum(repeated), shape)


class Elementwise(NumpyOperator):
    INPUTS: ClassVar[Mapping[str, str]] = {"lhs": "The left operand.", "rhs": "The right operand."}

    def __init__(self, name: str, attributes: Mapping[str, str], formula: Formula) -> None:
        super().__init__(name, attributes)
        self.formula = formula
        self.stops_gradient = formula.left_gradient is None
        self.backward_reads_outputs = False

    def operands(self, inputs: Arrays) -> Arrays:
        return [widened(array) for array in inputs]

    def compute(self, inputs: Arrays, outputs: Arrays) -> None:
        np.copyto(outputs[0], self.formula.value(*self.operands(inputs)), casting="unsafe")

    def operand_gradient(self, side: int, output_grad: Array, inputs: Arrays) -> Array:
        rule = self.formula.right_gradient if side else self.formula.left_gradient
        return (
            np.asarray(rule(widened(output_grad), *self.operands(inputs)))
            if rule
            else np.zeros_like(output_grad)
        )

    def gradient(self, output_grads: Arrays, inputs: Arrays, outputs: Arrays) -> Arrays:
        return [
            _summed_to(self.operand_gradient(side, output_grads[0], inputs), inputs[side].shape)
            for side in (0, 1)
        ]


class Broadcast(Elementwise):
    def infer_shape(self, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
        left, right = inputs
        if left is None or right is None:
            return inputs, outputs
        dims = []
        for pair in zip_longest(reversed(left), reversed(right), fillvalue=1):
            lengths = set(pair) - {1, UNKNOWN}
            if len(lengths) > 1:
                raise conflict(
                    f"shapes {_core.shape_text(left)} and {_core.shape_text(right)} do not broadcast"
                )
            dims.append(lengths.pop() if lengths else min(pair))
        return inputs, [tuple(reversed(dims))]


class WithScalar(Elementwise):
    INPUTS: ClassVar[Mapping[str, str]] = {"data": "The input."}

    scalar = Attribute(FLOAT, "The number. It is converted to the array's dtype.", "1")
    is_int = Attribute(BOOL, "Found in files saved by MXNet. False is refused for an integer array.", "True")

    def __init__(self, name: str, attributes: Mapping[str, str], formula: Formula, array_side: int) -> None:
        super().__init__(name, attributes, formula)
        self.array_side = array_side

    def operands(self, inputs: Arrays) -> Arrays:
        if not self.is_int and inputs[0].dtype.kind != "f":
            raise conflict("is_int=False asks for a float result; cast the array")
        pair = [widened(inputs[0]), widened(np.array(self.scalar).astype(inputs[0].dtype))]
        return pair[::-1] if self.array_side else pair

    def gradient(self, output_grads: Arrays, inputs: Arrays, outputs: Arrays) -> Arrays:
        return [self.operand_gradient(self.array_side, output_grads[0], inputs)]


def _define_family(name: str, formula: Formula) -> None:
    def describe(text: str, how: str) -> str:
        return f"``{text}``, {how}." + ("" if formula.left_gradient else " True is 1, and false is 0.")

    aliases = {"add": ["broadcast_plus"], "sub": ["broadcast_minus"]}.get(name, [])
    how = "with axes of length 1 repeated to fit"
    define(Broadcast, f"broadcast_{name}", *aliases, description=describe(formula.text, how), formula=formula)
    if name in ("add", "sub", "mul", "div"):
        return  # the other forms of these are in C++

    old = name.title()
    description = describe(formula.text, "for two arrays of one shape")
    define(Elementwise, f"_{name}", f"_{old}", description=description, formula=formula)
    forms = [(f"_{name}_scalar", f"_{old.replace('_', '')}Scalar", "data", "scalar")]
    if name in ("mod", "power"):
        forms.append((f"_r{name}_scalar", f"_R{old}Scalar", "scalar", "data"))
    for array_side, (scalar_name, alias, left, right) in enumerate(forms):
        description = describe(formula.text.replace("lhs", left).replace("rhs", right), "element by element")
        define(
            WithScalar, scalar_name, alias, description=description, formula=formula, array_side=array_side
        )


for _name, _formula in FORMULAS.items():
    _define_family(_name, _formula)
