"""Rules for the operators that work element by element, and for those that only rearrange or reduce."""

import functools
from collections.abc import Callable
from typing import Any

from ..._dtypes import FLOAT32
from .rules import RULES, Rule, Site, Value, float_attribute, integers, number, reshape, rule

# Functions of one array

UNARY: dict[str, Callable[[Any, Value], Value]] = {
    "abs": lambda ops, x: ops.absolute(x),
    "exp": lambda ops, x: ops.exp(x),
    "log": lambda ops, x: ops.log(x),
    "negative": lambda ops, x: ops.negative(x),
    "relu": lambda ops, x: ops.relu(x),
    "sigmoid": lambda ops, x: ops.sigmoid(x),
    "sqrt": lambda ops, x: ops.sqrt(x),
    "square": lambda ops, x: ops.multiply(x, x),
    "tanh": lambda ops, x: ops.tanh(x),
}
ACTIVATIONS = UNARY | {
    # OpenVINO's softplus dips just below zero for very negative x, which a logarithm would not forgive.
    "softrelu": lambda ops, x: ops.relu(ops.softplus(x)),
    "softsign": lambda ops, x: ops.softsign(x),
}


def _add_unary(name: str) -> None:
    RULES[name] = Rule(lambda ops, site: UNARY[name](ops, site.x))


@rule("Activation")
def _activation(ops: Any, site: Site) -> Value:
    return ACTIVATIONS[site.op.act_type](ops, site.x)


def _bounds(op: Any) -> tuple[float, float]:
    return float_attribute(op.attributes, "a_min"), float_attribute(op.attributes, "a_max")


def _odd_bounds(op: Any) -> str | None:
    low, high = _bounds(op)
    return None if low <= high else "OpenVINO needs a_min to be at most a_max"


@rule("clip", objection=_odd_bounds)
def _clip(ops: Any, site: Site) -> Value:
    return ops.clamp(site.x, *_bounds(site.op))


@rule("zeros_like", "ones_like")
def _filled(ops: Any, site: Site) -> Value:
    return ops.broadcast(number(site.op.value), integers(site.shape))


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


def _add_binary(name: str) -> None:
    function = BINARY[name]

    def scalar(site: Site) -> Value:
        return number(float_attribute(site.op.attributes, "scalar"))

    same_shape = f"elemwise_{name}" if name in ("add", "sub", "mul", "div") else f"_{name}"
    RULES[same_shape] = RULES[f"broadcast_{name}"] = Rule(lambda ops, site: function(ops, *site.inputs))
    stem = {"add": "plus", "sub": "minus"}.get(name, name)
    RULES[f"_{stem}_scalar"] = Rule(lambda ops, site: function(ops, site.x, scalar(site)))
    if name in ("sub", "div", "power"):
        RULES[f"_r{stem}_scalar"] = Rule(lambda ops, site: function(ops, scalar(site), site.x))


for _name in UNARY:
    _add_unary(_name)
for _name in BINARY:
    _add_binary(_name)


@rule("add_n")
def _add_n(ops: Any, site: Site) -> Value:
    return functools.reduce(ops.add, site.inputs)


# Layout


@rule("Reshape", "Flatten", "expand_dims", "_copy", "BlockGrad")
@rule("Cast", objection=lambda op: None if op.dtype == FLOAT32 else "only float32 is handed to OpenVINO")
@rule("Dropout", objection=lambda op: "it draws random numbers" if op.mode == "always" else None)
def _same_elements(ops: Any, site: Site) -> Value:
    return site.x


@rule("transpose")
def _transpose(ops: Any, site: Site) -> Value:
    return ops.transpose(site.x, integers(site.op.order(len(site.shape))))


@rule("Concat")
def _concat(ops: Any, site: Site) -> Value:
    return ops.concat(list(site.inputs), site.op.dim % len(site.shape))


@rule("SliceChannel")
def _split(ops: Any, site: Site) -> Value:
    return ops.split(site.x, integers(site.op.axis % len(site.shape)), site.op.num_outputs).outputs()


@rule("Crop")
def _crop(ops: Any, site: Site) -> Value:
    rectangle = site.op.rectangle(site.shape, site.output_shapes[0][2:])
    starts, stops = [side.start for side in rectangle], [side.stop for side in rectangle]
    return ops.slice(site.x, integers(starts), integers(stops), integers([1, 1]), integers([2, 3]))


@rule("UpSampling")
def _upsample(ops: Any, site: Site) -> Value:
    batch, channels, height, width = site.shape
    pixels = reshape(site.x, [batch * channels, height, 1, width, 1])
    return ops.tile(pixels, integers([1, 1, site.op.scale, 1, site.op.scale]))


# Reductions


@rule("sum", "mean", "max", "min")
def _reduce(ops: Any, site: Site) -> Value:
    axes = site.op.axes(len(site.shape))
    return getattr(ops, f"reduce_{site.op.name}")(site.x, integers(axes), keep_dims=True) if axes else site.x
