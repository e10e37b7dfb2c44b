"""Rules for the operators that work element by element, and for those that only rearrange or reduce."""

import functools
import math
from collections.abc import Callable
from typing import Any

from .._base.dtypes import FLOAT32
from .bounds import FINITE
from .rules import (
    RULES,
    Rule,
    Site,
    Value,
    float_attribute,
    integers,
    largest_input,
    reshape,
    rule,
    sum_of_all,
)

# Functions of one array

UNARY: dict[str, Callable[[Any, Site], Value]] = {
    "abs": lambda ops, site: ops.absolute(site.x),
    "exp": lambda ops, site: ops.exp(site.x),
    "log": lambda ops, site: ops.log(site.x),
    "negative": lambda ops, site: ops.negative(site.x),
    "sqrt": lambda ops, site: ops.sqrt(site.x),
    "square": lambda ops, site: ops.multiply(site.x, site.x),
}
ACTIVATIONS: dict[str, Callable[[Any, Site], Value]] = {
    # OpenVINO's own relu and clamp fuse with a convolution, but lose NaN.
    "relu": lambda ops, site: ops.relu(site.x) if site.is_finite else ops.clip(site.x, 0, math.inf),
    "sigmoid": lambda ops, site: ops.sigmoid(site.x),
    "softrelu": lambda ops, site: ops.softplus(site.x),
    "softsign": lambda ops, site: ops.softsign(site.x),
    "tanh": lambda ops, site: ops.tanh(site.x),
}
RULES.update({name: Rule(translate) for name, translate in UNARY.items()})
RULES.update({name: Rule(ACTIVATIONS[name], bound=largest_input) for name in ("relu", "sigmoid", "tanh")})


@rule("Activation", bound=lambda site: site.bounds[0] + 1)
def _activation(ops: Any, site: Site) -> Value:
    return ACTIVATIONS[site.op.act_type](ops, site)


def _limits(op: Any) -> tuple[float, float]:
    return float_attribute(op.attributes, "a_min"), float_attribute(op.attributes, "a_max")


def _odd_limits(op: Any) -> str | None:
    low, high = _limits(op)
    return None if low <= high else "OpenVINO needs a_min to be at most a_max"


@rule("clip", objection=_odd_limits, bound=lambda site: max(map(abs, _limits(site.op))))
def _clip(ops: Any, site: Site) -> Value:
    return (ops.clamp if site.is_finite else ops.clip)(site.x, *_limits(site.op))


@rule("zeros_like", "ones_like")
def _filled(ops: Any, site: Site) -> Value:
    return ops.broadcast(ops.hide(site.op.value), integers(site.shape))


# Functions of two arrays, or of an array and a number

Binary = Callable[[Any, Value, Value], Value]


def _comparison(name: str) -> Binary:
    return lambda ops, x, y: ops.convert(getattr(ops, name)(x, y), "f32")


BINARY: dict[str, Binary] = {
    "add": lambda ops, x, y: ops.add(x, y),
    "sub": lambda ops, x, y: ops.subtract(x, y),
    "mul": lambda ops, x, y: ops.multiply(x, y),
    "div": lambda ops, x, y: ops.divide(x, y),
    "power": lambda ops, x, y: ops.power(x, y),
    "maximum": lambda ops, x, y: ops.maximum(x, y),
    "minimum": lambda ops, x, y: ops.minimum(x, y),
    "equal": _comparison("equal"),
    "not_equal": _comparison("not_equal"),
    "greater": _comparison("greater"),
    "greater_equal": _comparison("greater_equal"),
    "lesser": _comparison("less"),
    "lesser_equal": _comparison("less_equal"),
}


def _sum_of_inputs(site: Site) -> float:
    return sum(site.bounds)


def _add_binary(name: str) -> None:
    function = BINARY[name]

    def scalar(ops: Any, site: Site) -> Value:
        return ops.hide(float_attribute(site.op.attributes, "scalar"))

    same_shape = f"elemwise_{name}" if name in ("add", "sub", "mul", "div") else f"_{name}"
    fields: dict[str, Any] = {"bound": _sum_of_inputs} if name == "add" else {}
    RULES[same_shape] = RULES[f"broadcast_{name}"] = Rule(
        lambda ops, site: function(ops, *site.inputs), **fields
    )
    stem = {"add": "plus", "sub": "minus"}.get(name, name)
    RULES[f"_{stem}_scalar"] = Rule(lambda ops, site: function(ops, site.x, scalar(ops, site)))
    if name in ("sub", "div", "power"):
        RULES[f"_r{stem}_scalar"] = Rule(lambda ops, site: function(ops, scalar(ops, site), site.x))


for _name in BINARY:
    _add_binary(_name)


@rule("_power_scalar")
def _power_scalar(ops: Any, site: Site) -> Value:
    # The general power takes one element at a time, so the common exponents go around it.
    exponent = site.op.scalar
    if exponent in (1, 2, 3, 4):
        return functools.reduce(ops.multiply, [site.x] * int(exponent))
    return ops.sqrt(site.x) if exponent == 0.5 else ops.power(site.x, ops.hide(exponent))


@rule("add_n", bound=_sum_of_inputs)
def _add_n(ops: Any, site: Site) -> Value:
    return functools.reduce(ops.add, site.inputs)


# Layout

_moves = functools.partial(rule, bound=largest_input)


@_moves("Reshape", "Flatten", "expand_dims", "_copy", "BlockGrad")
@_moves("Cast", objection=lambda op: None if op.dtype == FLOAT32 else "only float32 is handed to OpenVINO")
@_moves("Dropout", objection=lambda op: "it draws random numbers" if op.mode == "always" else None)
def _same_elements(ops: Any, site: Site) -> Value:
    return site.x


@_moves("transpose")
def _transpose(ops: Any, site: Site) -> Value:
    return ops.transpose(site.x, integers(site.op.order(len(site.shape))))


@_moves("Concat")
def _concat(ops: Any, site: Site) -> Value:
    return ops.concat(list(site.inputs), site.op.dim % len(site.shape))


@_moves("SliceChannel")
def _split(ops: Any, site: Site) -> Value:
    return ops.split(site.x, integers(site.op.axis % len(site.shape)), site.op.num_outputs).outputs()


@_moves("Crop")
def _crop(ops: Any, site: Site) -> Value:
    rectangle = site.op.rectangle(site.shape, site.output_shapes[0][2:])
    starts, stops = [side.start for side in rectangle], [side.stop for side in rectangle]
    return ops.slice(site.x, integers(starts), integers(stops), integers([1, 1]), integers([2, 3]))


@_moves("UpSampling")
def _upsample(ops: Any, site: Site) -> Value:
    batch, channels, height, width = site.shape
    pixels = reshape(site.x, [batch * channels, height, 1, width, 1])
    return ops.tile(pixels, integers([1, 1, site.op.scale, 1, site.op.scale]))


# Reductions


@rule("sum", "mean", "max", "min", bound=sum_of_all, ceiling=FINITE)
def _reduce(ops: Any, site: Site) -> Value:
    axes = site.op.axes(len(site.shape))
    return getattr(ops, site.op.name)(site.x, axes) if axes else site.x
