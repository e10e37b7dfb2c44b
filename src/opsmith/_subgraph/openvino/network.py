"""Rules for the layers of a network."""

import math
from typing import Any

from .rules import Site, Value, along, integers, number, reshape, rule


@rule("Convolution", weights=(1, 2))
def _convolution(ops: Any, site: Site) -> Value:
    op, weight = site.op, site.inputs[1]
    window = (list(op.stride), list(op.pad), list(op.pad), list(op.dilate))
    if op.num_group == 1:
        result = ops.convolution(site.x, weight, *window)
    else:
        grouped = reshape(weight, [op.num_group, op.num_filter // op.num_group, *site.input_shapes[1][1:]])
        result = ops.group_convolution(site.x, grouped, *window)
    return result if op.no_bias else ops.add(result, along(site.inputs[2], 1, len(site.shape)))


@rule("FullyConnected", weights=(1, 2))
def _fully_connected(ops: Any, site: Site) -> Value:
    rows = reshape(site.x, [-1, site.input_shapes[1][1]])
    result = ops.matmul(rows, site.inputs[1], transpose_a=False, transpose_b=True)
    return result if site.op.no_bias else ops.add(result, site.inputs[2])


@rule("dot")
def _dot(ops: Any, site: Site) -> Value:
    (left, right), (left_shape, right_shape), op = site.inputs, site.input_shapes, site.op
    left = reshape(left, [left_shape[0], -1] if op.transpose_a else [-1, left_shape[-1]])
    right = reshape(right, [-1, right_shape[-1]] if op.transpose_b else [right_shape[0], -1])
    return ops.matmul(left, right, op.transpose_a, op.transpose_b)


@rule("_linalg_gemm2", objection=lambda op: None if op.axis == -2 else "only axis=-2 is translated")
def _gemm2(ops: Any, site: Site) -> Value:
    product = ops.matmul(*site.inputs, site.op.transpose_a, site.op.transpose_b)
    return ops.multiply(product, number(site.op.alpha))


@rule("BatchNorm", weights=(1, 2, 3, 4))
def _batch_norm(ops: Any, site: Site) -> Value:
    # A factor and an offset, which OpenVINO works out once and then folds into a convolution before them.
    x, gamma, beta, mean, variance = site.inputs
    deviation = ops.sqrt(ops.add(variance, number(site.op.eps)))
    scale = ops.divide(number(1) if site.op.fix_gamma else gamma, deviation)
    shift = ops.subtract(beta, ops.multiply(mean, scale))
    scale, shift = (along(vector, site.op.axis, len(site.shape)) for vector in (scale, shift))
    return ops.add(ops.multiply(x, scale), shift)


@rule("L2Normalization")
def _l2_normalization(ops: Any, site: Site) -> Value:
    rank = len(site.shape)
    axes = {"instance": range(1, rank), "channel": [1], "spatial": range(2, rank)}[site.op.mode]
    squares = ops.reduce_sum(ops.multiply(site.x, site.x), integers(axes), keep_dims=True)
    return ops.divide(site.x, ops.sqrt(ops.add(squares, number(site.op.eps))))


@rule("LeakyReLU", weights=(1,))
def _leaky_relu(ops: Any, site: Site) -> Value:
    if site.op.act_type == "leaky":
        return ops.prelu(site.x, reshape(number(site.op.slope), [1]))
    gamma, rank = site.inputs[1], len(site.shape)
    return ops.prelu(site.x, gamma if site.input_shapes[1] == site.shape else along(gamma, 1, rank))


def _pooling_objection(op: Any) -> str | None:
    if op.global_pool:
        return None
    if op.pool_type != "max" and op.pooling_convention == "full":
        return f"OpenVINO divides differently in {op.pool_type} pooling with pooling_convention='full'"
    if any(pad >= size for pad, size in zip(op.pad, op.kernel, strict=True)):
        return "a window that lies wholly in the padding has no value in OpenVINO"
    return None


@rule("Pooling", objection=_pooling_objection)
def _pooling(ops: Any, site: Site) -> Value:
    op = site.op
    if op.global_pool:
        reduce = {"max": ops.reduce_max, "avg": ops.reduce_mean, "sum": ops.reduce_sum}[op.pool_type]
        return reduce(site.x, integers(range(2, len(site.shape))), keep_dims=True)

    stride, pad, kernel = list(op.stride), list(op.pad), list(op.kernel)
    if op.pool_type == "max":
        # The full convention is the valid one with enough padding at the end for the last window.
        axes = zip(site.shape[2:], site.output_shapes[0][2:], stride, pad, kernel, strict=True)
        ends = [
            max(before, (count - 1) * step + size - before - length)
            for length, count, step, before, size in axes
        ]
        return ops.max_pool(site.x, stride, [1] * len(kernel), pad, ends, kernel).output(0)
    is_sum = op.pool_type == "sum"
    mean = ops.avg_pool(site.x, stride, pad, pad, kernel, not is_sum and op.count_include_pad is False)
    return ops.multiply(mean, number(math.prod(kernel))) if is_sum else mean


@rule("softmax", "log_softmax")
def _softmax(ops: Any, site: Site) -> Value:
    scores = site.x if site.op.temperature is None else ops.divide(site.x, number(site.op.temperature))
    return getattr(ops, site.op.name)(scores, site.op.axis % len(site.shape))


def _softmax_per_example(ops: Any, site: Site) -> Value:
    return ops.softmax(reshape(site.x, [site.shape[0], -1]), 1)


@rule("SoftmaxActivation")
def _softmax_activation(ops: Any, site: Site) -> Value:
    return ops.softmax(site.x, site.op.axis % len(site.shape))


@rule("SoftmaxOutput")
def _softmax_output(ops: Any, site: Site) -> Value:
    if site.op.multi_output or site.op.preserve_shape:
        return ops.softmax(site.x, 1 if site.op.multi_output else len(site.shape) - 1)
    return _softmax_per_example(ops, site)
