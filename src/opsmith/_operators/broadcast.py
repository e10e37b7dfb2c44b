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
    """One operation. In the formulas below, x and y are its operands, and g is its output's gradient."""

    text: str
    value: Callable[[Array, Array], Array]
    # Separate, so that a number's gradient is never computed. A comparison has neither.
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


# What a description has to add to its formula.
_REMARKS = {
    "div": " Integers round towards zero, and an integer divided by zero is zero.",
    "mod": " The result has the divisor's sign, as in Python, and is zero if the divisor is.",
    "maximum": " In a tie, the first gets the gradient.",
    "minimum": " In a tie, the first gets the gradient.",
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
        if rule is None:
            return np.zeros_like(output_grad)
        return np.asarray(rule(widened(output_grad), *self.operands(inputs)))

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
        self.array_side = array_side  # 0 if the array is the left operand, and 1 if it is the right

    def operands(self, inputs: Arrays) -> Arrays:
        if not self.is_int and inputs[0].dtype.kind != "f":
            raise conflict("is_int=False asks for a float result; cast the array")
        pair = [widened(inputs[0]), widened(np.array(self.scalar).astype(inputs[0].dtype))]
        return pair[::-1] if self.array_side else pair

    def gradient(self, output_grads: Arrays, inputs: Arrays, outputs: Arrays) -> Arrays:
        return [self.operand_gradient(self.array_side, output_grads[0], inputs)]


def _define_family(name: str, formula: Formula) -> None:
    """An operation's operators: one that broadcasts, one for equal shapes, and those that take a number."""
    remark = _REMARKS.get(name, "") if formula.left_gradient else " True is 1, and false is 0."

    aliases = {"add": ["broadcast_plus"], "sub": ["broadcast_minus"]}.get(name, [])
    description = f"``{formula.text}``, with axes of length 1 repeated to fit.{remark}"
    define(Broadcast, f"broadcast_{name}", *aliases, description=description, formula=formula)
    if name in ("add", "sub", "mul", "div"):
        return  # the other forms of these are in C++

    old_name = name.title()  # MXNet's aliases, such as _Power and _PowerScalar
    description = f"``{formula.text}``, for two arrays of one shape.{remark}"
    define(Elementwise, f"_{name}", f"_{old_name}", description=description, formula=formula)

    def define_with_scalar(*names: str, array_side: int) -> None:
        left, right = ("scalar", "data") if array_side else ("data", "scalar")
        text = formula.text.replace("lhs", left).replace("rhs", right)
        description = f"``{text}``, element by element.{remark}"
        define(WithScalar, *names, description=description, formula=formula, array_side=array_side)

    define_with_scalar(f"_{name}_scalar", f"_{old_name.replace('_', '')}Scalar", array_side=0)
    if name in ("mod", "power"):  # for the others, another operator does as well with the sides swapped
        define_with_scalar(f"_r{name}_scalar", f"_R{old_name}Scalar", array_side=1)


for _name, _formula in FORMULAS.items():
    _define_family(_name, _formula)
