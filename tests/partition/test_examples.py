"""lib_custom_op/subgraph_lib.cc and pass_lib.cc, directly and through SymbolBlock."""

import numpy as np
import pytest

import opsmith as mx
from partition.graphs import assert_same_results, conv_net, forward, random_arrays, random_graph, regions

x, y = mx.sym.var("x"), mx.sym.var("y")
IMAGE = (2, 3, 6, 6)


@pytest.fixture(scope="module", autouse=True)
def libraries(example):
    example("subgraph")
    example("pass")


@pytest.mark.parametrize("size", [0, 1, 256, 1001])
def test_every_fused_formula(size):
    a, b = np.random.default_rng(0).uniform(0.5, 2, (2, size)).astype(np.float32)
    top = mx.sym.sqrt(mx.sym.abs(-x) + 1) * mx.sym.log(y * 3) - mx.sym.square(2 - x) / mx.sym.exp(y / 4)
    symbol = mx.sym.relu(top) + mx.sym.sigmoid(5 / y) + mx.sym.Activation(x - 1, act_type="tanh")
    fused = symbol.optimize_for("fuse")
    assert not mx.subgraph.report(fused).stayed
    expected = np.sqrt(a + 1) * np.log(b * 3) - (2 - a) ** 2 / np.exp(b / 4)
    expected = np.maximum(expected, 0) + 1 / (1 + np.exp(-5 / b)) + np.tanh(a - 1)
    np.testing.assert_allclose(forward(fused, {"x": mx.nd.array(a), "y": mx.nd.array(b)})[0], expected, 1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_random_graphs(seed):
    symbol = random_graph(np.random.default_rng(seed), 25)
    args, _ = random_arrays(symbol)
    options = {"dedup_subgraph": seed % 2 == 0, "max_nodes": 5}
    for backend in ("fuse", "fuse_limited"):
        fused = symbol.optimize_for(backend, args if seed % 3 else None, **options)
        assert regions(fused)
        assert_same_results(mx.sym.load_json(fused.tojson()), symbol, args, is_train=True)
    assert max(map(len, regions(fused))) <= 5


def test_other_dtypes_are_left_alone_or_refused():
    symbol, args = mx.sym.exp(x) + 1, {"x": mx.nd.ones(2, dtype="float64")}
    assert regions(symbol.optimize_for("fuse", args)) == []
    with pytest.raises(mx.MXNetError, match="must be float32"):
        forward(symbol.optimize_for("fuse"), args)
    with pytest.raises(mx.MXNetError, match="max_nodes must be a whole number"):
        symbol.optimize_for("fuse_limited", max_nodes="many")


@pytest.mark.parametrize("backend", ["fuse", "openvino"])
@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_a_sparse_input_never_reaches_a_backends_kernel(backend, stype):
    values = np.array([[0, 2], [0, 0]], np.float32)
    partitioned = (mx.sym.exp(x) + 1).optimize_for(backend)
    (output,) = forward(partitioned, {"x": mx.nd.array(values).tostype(stype)})
    np.testing.assert_allclose(output, np.exp(values) + 1, 1e-6)
    assert "sparse" in mx.subgraph.report(partitioned).regions[0].reason


def operators(symbol):
    return [node.op for node in mx.subgraph.report(symbol).stayed]


def conv(data=x, name="conv", **attributes):
    return mx.sym.Convolution(data, kernel=(3, 3), num_filter=6, name=name, **attributes)


def folded(symbol):
    args, aux = random_arrays(symbol, x=IMAGE)
    expected, originals = forward(symbol, args, aux), {name: (a, a.asnumpy()) for name, a in args.items()}
    result = symbol.optimize_for("fold_batchnorm", args, aux)
    assert (sorted(args), sorted(aux)) == (
        sorted(result.list_arguments()),
        sorted(result.list_auxiliary_states()),
    )
    for actual, value in zip(forward(result, args, aux), expected, strict=True):
        np.testing.assert_allclose(actual, value, 1e-4, 1e-4)
    for array, value in originals.values():
        np.testing.assert_array_equal(array.asnumpy(), value)
    return operators(result)


@pytest.mark.parametrize("no_bias", [False, True])
@pytest.mark.parametrize("norm", [{}, {"fix_gamma": False, "eps": 0.3}])
def test_folding(no_bias, norm):
    assert folded(mx.sym.BatchNorm(conv(no_bias=no_bias, num_group=3), **norm)) == ["Convolution"]


def test_folding_with_shared_weights_repeated_names_and_two_norms_in_a_row():
    def norm(data, prefix):
        names = ("gamma", "beta", "mean", "var")
        return mx.sym.BatchNorm(
            data, *(mx.sym.var(prefix + name) for name in names), fix_gamma=False, name="norm"
        )

    assert folded(norm(conv(), "a") + norm(norm(conv(), "b"), "c")) == ["Convolution"] * 2 + ["elemwise_add"]


def test_what_cannot_be_folded_stays():
    shared = conv()
    for symbol in (
        mx.sym.BatchNorm(shared) + shared,
        mx.sym.Group([mx.sym.BatchNorm(shared), shared]),
        mx.sym.BatchNorm(shared, axis=2),
        mx.sym.BatchNorm(mx.sym.relu(shared)),
    ):
        assert "BatchNorm" in folded(symbol)
    assert "BatchNorm" in operators(mx.sym.BatchNorm(shared).optimize_for("fold_batchnorm"))


def block_and_input():
    symbol = mx.sym.sigmoid(conv_net() * 0.1)
    args, aux = random_arrays(symbol, data=IMAGE)
    (expected,) = forward(symbol, args, aux)
    image = args.pop("data")
    return mx.gluon.SymbolBlock(symbol, mx.sym.var("data"), args | aux), image, expected


@pytest.mark.parametrize("as_symbol", [False, True])
def test_a_block_builds_on_each_backend_and_exports(tmp_path, as_symbol):
    block, image, expected = block_and_input()
    for backend in ("fold_batchnorm", "fuse", "openvino"):
        block.optimize_for(mx.sym.var("data", shape=IMAGE) if as_symbol else image, backend=backend)
    assert sorted(block.collect_params()) == [
        "dense_bias",
        "dense_weight",
        "norm_folded_bias",
        "norm_folded_weight",
    ]
    block.export(tmp_path / "net")
    assert regions(mx.sym.load(tmp_path / "net-symbol.json")) == [
        ["Convolution", "relu", "FullyConnected"],
        ["_mul_scalar", "sigmoid"],
    ]
    imported = mx.gluon.SymbolBlock.imports(
        tmp_path / "net-symbol.json", "data", tmp_path / "net-0000.params"
    )
    for network in (block, imported):
        np.testing.assert_allclose(network(image).asnumpy(), expected, 1e-5)


def test_hybridize_with_options_and_no_parameters(tmp_path):
    block = mx.gluon.SymbolBlock(mx.sym.exp(x + 1) * 2 - 3, x)
    block.hybridize(backend="fuse_limited", max_nodes=2)
    values = mx.nd.array([0, 1])
    values.attach_grad()
    with mx.autograd.record():
        output = block(values)
    output.backward()
    np.testing.assert_allclose(values.grad.asnumpy(), 2 * np.exp([1, 2]), 1e-6)

    block.export(tmp_path / "net")
    assert list(map(len, regions(mx.sym.load(tmp_path / "net-symbol.json")))) == [2, 2]
    imported = mx.gluon.SymbolBlock.imports(tmp_path / "net-symbol.json", "x", tmp_path / "net-0000.params")
    np.testing.assert_allclose(imported(values).asnumpy(), 2 * np.exp([1, 2]) - 3, 1e-6)
