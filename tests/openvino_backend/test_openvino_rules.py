"""Each translation against the runtime's own operator."""

import numpy as np
import pytest

import opsmith as mx
from opsmith._openvino.rules import RULES
from opsmith._ops.registry import builtins
from partition.graphs import forward, random_arrays

x = mx.sym.var("x")
sym = mx.sym
IMAGES = (2, 4, 7, 6)
COMPARISONS = ["equal", "not_equal", "greater", "greater_equal", "lesser", "lesser_equal"]


def operator(name):
    return getattr(sym._internal if name.startswith("_") else sym, name)


def elementwise():
    positive = sym.abs(x) + 0.1
    yield from (operator(name)(x) for name in ["exp", "negative", "relu", "sigmoid", "square", "tanh"])
    yield from (sym.log(positive), sym.sqrt(positive), sym.clip(x, -0.2, 0.5), sym.add_n(x, x, positive))
    yield from (sym.Activation(x, act_type=t) for t in ["relu", "sigmoid", "softrelu", "softsign", "tanh"])
    yield from (sym.zeros_like(x), sym.ones_like(x), sym.LeakyReLU(x, slope=0.3), sym.LeakyReLU(x, slope=2))
    for name in ["add", "sub", "mul", "div", "power", "maximum", "minimum", *COMPARISONS]:
        left = sym.relu(x) if name in COMPARISONS else positive  # so that some are equal
        yield operator(f"broadcast_{name}")(left, sym.min(sym.relu(x) + (name not in COMPARISONS), axis=0))
        yield operator(f"elemwise_{name}" if len(name) == 3 else f"_{name}")(left, x)
    for name in ["plus", "minus", "rminus", "mul", "div", "rdiv", "power", "rpower", "maximum", "minimum"]:
        yield operator(f"_{name}_scalar")(positive, scalar=0.7)
    yield from (operator(f"_{name}_scalar")(sym.relu(x), scalar=0) for name in COMPARISONS)


def layout():
    yield from (
        x.reshape(0, -1, 2),
        sym.Flatten(x),
        sym.expand_dims(x, -1),
        sym.identity(x),
        sym.BlockGrad(x),
    )
    yield from (x.astype("float32"), sym.Dropout(x), sym.transpose(x), sym.transpose(x, (0, -1, 1, 2)))
    yield from (
        sym.concat(x, -x, dim=-1),
        sym.concat(x, dim=0),
        sym.UpSampling(x, scale=3, sample_type="nearest"),
    )
    yield from (*sym.split(x, num_outputs=2), *sym.split(x, num_outputs=2, axis=-4, squeeze_axis=True))
    small = sym.Crop(x, h_w=(3, 4), offset=(1, 2))
    yield from (small, sym.Crop(x, small, center_crop=True))


def reductions():
    for name in ["sum", "mean", "max", "min"]:
        for attributes in [{}, {"axis": (0, -1), "keepdims": True}, {"axis": 1, "exclude": True}]:
            yield operator(name)(x, **attributes)
    yield sym.sum(x, axis=(0, 1, 2, 3), exclude=True)
    yield from (sym.softmax(x), sym.softmax(x, axis=1, temperature=2), sym.log_softmax(x, axis=-2))
    yield from (sym.SoftmaxActivation(x, mode=mode) for mode in ["instance", "channel"])
    yield from (sym.SoftmaxOutput(x, **a) for a in [{}, {"multi_output": True}, {"preserve_shape": True}])
    yield from (sym.L2Normalization(x, mode=mode) for mode in ["instance", "channel", "spatial"])


def layers():
    yield sym.Convolution(x, kernel=(3, 2), num_filter=5, stride=(2, 1), pad=(1, 2), dilate=(1, 2))
    yield sym.Convolution(x, kernel=(3, 3), num_filter=8, num_group=4, no_bias=True)
    yield sym.Convolution(x.reshape(0, 0, -1), kernel=(3,), num_filter=2, num_group=2)
    yield sym.Convolution(x.reshape(0, 2, 2, 7, 6), kernel=(2, 2, 2), num_filter=3)
    yield from (
        sym.FullyConnected(x, num_hidden=3),
        sym.FullyConnected(x, num_hidden=3, flatten=False, no_bias=True),
    )
    yield from (sym.BatchNorm(x), sym.BatchNorm(x, fix_gamma=False, eps=0.2, axis=-1))
    yield from (
        sym.LeakyReLU(x, sym.var(f"g{len(s)}{s[0]}", shape=s), act_type="prelu") for s in [(4,), (1,), IMAGES]
    )
    yield sym.LeakyReLU(sym.sum(x, axis=(0, 1, 2)), act_type="prelu")
    yield from (
        sym.dot(x, x, transpose_a=True),
        sym.dot(x, x, transpose_b=True),
        sym.dot(x, sym.transpose(x)),
    )
    yield from (sym.linalg.gemm2(x, x, transpose_a=True, alpha=2), sym.linalg.gemm2(x, x, transpose_b=True))


def pooling():
    for pool_type in ["max", "avg", "sum"]:
        yield sym.Pooling(x, pool_type=pool_type, global_pool=True)
        for include in [True, False]:
            yield sym.Pooling(
                x, pool_type=pool_type, kernel=(3, 2), stride=(2, 1), pad=(1, 1), count_include_pad=include
            )
    for size, stride, pad in [(2, 2, 0), (3, 2, 1), (1, 3, 0), (2, 3, 1)]:
        window = {"kernel": (size,) * 2, "stride": (stride,) * 2, "pad": (pad,) * 2}
        yield sym.Pooling(x, pooling_convention="full", **window)


FAMILIES = [elementwise, layout, reductions, layers, pooling]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("weights", ["constants", "inputs"])
def test_translations(family, weights):
    symbol = sym.Group(list(family()))
    args, aux = random_arrays(symbol, x=IMAGES)
    loans = [np.asarray(array) for array in (args | aux).values() if weights == "inputs"]
    # With a first operator in common, the family is one region and compiles once.
    whole = mx.gluon.SymbolBlock(symbol, x)(sym.identity(x))
    compiled = sym.Group(whole).optimize_for("openvino", args, aux)
    pairs = zip(symbol.list_outputs(), forward(compiled, args, aux), forward(symbol, args, aux), strict=True)
    for name, actual, expected in pairs:
        np.testing.assert_allclose(actual, expected, 1e-4, 1e-5, err_msg=name, strict=True)
    report = mx.subgraph.report(compiled)
    assert ([region.backend_runs for region in report.regions], report.stayed) == ([1], [])
    del loans


def test_every_rule_is_tested_and_few_built_ins_have_none():
    tested = {node.op for family in FAMILIES for node in mx.subgraph.report(sym.Group(list(family()))).stayed}
    assert tested == set(RULES)
    left = {definition.name for definition in builtins.values()} - tested - {"Custom", "_openvino_subgraph"}
    assert {name for name in left if "mod" not in name and "random" not in name} == {"argmax", "argmin"}


def test_softrelu_is_never_negative():
    compiled = sym.Activation(x, act_type="softrelu").optimize_for("openvino")
    assert forward(compiled, {"x": mx.nd.array(np.linspace(-40, 0, 200))})[0].min() >= 0


@pytest.mark.parametrize(
    ("symbol", "reason"),
    [
        (sym.Pooling(x, kernel=(2, 2), stride=(2, 2), pool_type="avg", pooling_convention="full"), "'full'"),
        (sym.Pooling(x, kernel=(1, 1), pad=(1, 1)), "wholly in the padding"),
        (sym.Pooling(x, kernel=(40, 40), pool_type="sum"), "so large a window"),
        (sym.LeakyReLU(x, slope=1e-40), "slope"),
        (x % 3, "remainder"),
        (sym.clip(x, 1, 0), "a_min"),
        (x.astype("int32"), "only float32"),
        (sym.Dropout(x, mode="always"), "random"),
        (sym.argmax(x), "no translation"),
        (sym.linalg.gemm2(x, x, axis=0), "axis=-2"),
    ],
)
def test_what_stays_and_why(symbol, reason):
    (stayed,) = mx.subgraph.report(sym.load_json(symbol.optimize_for("openvino").tojson())).stayed
    assert reason in stayed.reason
