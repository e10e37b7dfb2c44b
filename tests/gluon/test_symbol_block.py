"""SymbolBlock and its parameters."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import numpy as np
import pytest

import opsmith as mx
from opsmith.gluon import SymbolBlock

X, W = mx.sym.var("x"), mx.sym.var("w")


def scaling(weight=(2, 3)):
    return SymbolBlock(mx.sym.broadcast_mul(X, W), X, {"w": mx.nd.array(weight)})


def values(array):
    return array.asnumpy().tolist()


def classifier():
    features = mx.sym.BatchNorm(mx.sym.Convolution(X, kernel=(3, 3), num_filter=2, name="conv"), name="bn")
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(features, num_hidden=4, name="fc"), name="prob")


def test_both_names():
    assert mx.gluon.nn.SymbolBlock is mx.gluon.SymbolBlock


def test_outputs_belong_to_the_caller():
    block, x = SymbolBlock([X * 2, X], [X]), mx.nd.array([1, 2])
    doubled, same = block(x)
    block(mx.nd.array([5, 5]))
    assert (values(doubled), values(same), values(x)) == ([2, 4], [1, 2], [1, 2])


def test_numpy_and_sparse_inputs():
    assert values(scaling()(np.array([1, 2], np.float32))) == [2, 6]
    assert values(scaling()(mx.nd.array([[0, 2]]).tostype("csr"))) == [[0, 6]]


def test_later_writes_to_parameters_are_seen(tmp_path):
    weight, x = mx.nd.array([2, 3]), mx.nd.ones(2)
    block = SymbolBlock(X * W, X, {"arg:w": weight})
    assert values(block(x)) == [2, 3]
    weight[0] = 7
    assert values(block(x)) == [7, 3]
    block.collect_params()["w"].set_data([4, 5])
    assert values(block(x)) == values(weight) == [4, 5]


def test_a_parameter_may_be_loaded_in_another_dtype(tmp_path):
    block = SymbolBlock(X * W.astype("float32"), X, {"w": mx.nd.ones(2)})
    block(mx.nd.ones(2))
    mx.nd.save(tmp_path / "w.params", {"w": mx.nd.array([8, 9], dtype="int32")})
    block.load_parameters(tmp_path / "w.params")
    assert block.params["w"].dtype == np.int32
    assert values(block(mx.nd.ones(2))) == [8, 9]


def test_blocks_share_parameters():
    block = scaling()
    other = SymbolBlock(X + W, X, params=block.collect_params())
    block.params["w"].data()[:] = 10
    assert values(other(mx.nd.ones(2))) == [11, 11]


@mx.operator.register("block_tally")
class TallyProp(mx.operator.CustomOpProp):
    """Counts its calls in an auxiliary state, and lists the states that were made."""

    created: ClassVar = []

    def list_auxiliary_states(self):
        return ["count"]

    def infer_shape(self, shapes):
        return shapes, shapes, [(1,)]

    def create_operator(self, ctx, shapes, dtypes):
        self.created.append(tuple(shapes[0]))
        return Tally()


class Tally(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        aux[0][:] = aux[0] + 1
        self.assign(out_data[0], req[0], in_data[0] * is_train)


def test_states_last_while_the_shapes_recur():
    TallyProp.created.clear()
    count = mx.nd.zeros(1)
    block = SymbolBlock(mx.sym.Custom(X, W, op_type="block_tally"), X, {"w": count})
    for length in (2, 3, 2, 3, 2):
        block(mx.nd.ones(length))
    assert (TallyProp.created, count.asscalar()) == ([(2,), (3,)], 5)
    for length in (*range(10, 18), 2):
        block(mx.nd.ones(length))
    assert TallyProp.created[-1] == (2,), "only the latest few executors are kept"


def test_an_input_may_be_a_state_and_operators_learn_of_training():
    block, count = SymbolBlock(mx.sym.Custom(X, W, op_type="block_tally"), [X, W]), mx.nd.zeros(1)
    assert values(block(mx.nd.ones(1), count)) == [0]
    with mx.autograd.train_mode():
        assert values(block(mx.nd.ones(1), count)) == [1]
    assert count.asscalar() == 2


def test_gradients_through_two_calls():
    block, x = scaling(), mx.nd.array([5, 7])
    x.attach_grad()
    with mx.autograd.record():
        y = block(block(x))  # x * w * w
    block(mx.nd.zeros(2))
    y.backward()
    assert values(x.grad) == [4, 9]
    assert values(block.params["w"].grad()) == [20, 42]


def test_gradient_requests():
    block = scaling()
    parameter = block.params["w"]
    parameter.grad_req = "add"
    for _ in range(2):
        with mx.autograd.record():
            y = block(mx.nd.array([5, 7]))
        y.backward()
    assert values(parameter.grad()) == [10, 14]
    block.params.zero_grad()
    assert values(parameter.grad()) == [0, 0]
    block.params.setattr("grad_req", "null")
    with pytest.raises(mx.MXNetError, match="grad_req is 'null'"):
        parameter.grad()


def test_a_frozen_network_feeds_a_head_that_learns():
    block, head = SymbolBlock(classifier(), X), mx.nd.ones((1, 4))
    block.initialize()
    head.attach_grad()

    def step():
        with mx.autograd.record(train_mode=False):
            probabilities = block(mx.nd.ones((1, 1, 4, 4)))
            loss = probabilities * head
        loss.backward()
        return probabilities

    with pytest.raises(mx.MXNetError, match=r"(?s)SoftmaxOutput.*no backward"):
        step()
    block.collect_params().setattr("grad_req", "null")
    assert values(step()) == values(head.grad)


def test_initialization_waits_for_the_shapes():
    block, images = SymbolBlock(classifier(), X), mx.nd.ones((3, 1, 4, 4))
    assert "prob_label" not in block.params
    with pytest.raises(mx.MXNetError, match="no value yet for 'conv_weight'.*initialize"):
        block(images)
    block.initialize()
    assert block.params["conv_weight"].shape == (2, 0, 3, 3)
    with pytest.raises(mx.MXNetError, match="call the block once"):
        block.params["conv_weight"].data()

    np.testing.assert_allclose(block(images).asnumpy().sum(1), 1, rtol=1e-6)
    weight = block.params["fc_weight"].data().asnumpy()
    assert weight.shape == (4, 8)
    assert 0.035 < abs(weight).max() <= 0.07
    assert values(block.params["bn_moving_var"].data()) == [1, 1]
    assert values(block.params["fc_bias"].data()) == [0] * 4


@pytest.mark.parametrize("style", ["normal", "ones", "uniform", "xavier", "zeros"])
def test_a_block_that_waits_for_its_shapes_can_be_pickled(style):
    block = SymbolBlock(classifier(), X)
    block.initialize(style)
    twin = pickle.loads(pickle.dumps(block))
    assert twin(mx.nd.ones((1, 1, 4, 4))).shape == (1, 4)
    assert values(twin.params["bn_gamma"].data()) == [1, 1]


def test_initializers():
    x = mx.sym.var("x", shape=(1, 100), dtype="float64")
    block = SymbolBlock(mx.sym.FullyConnected(x, num_hidden=50, name="fc"), x)
    weight = block.params["fc_weight"]
    block.initialize("xavier")
    assert weight.data().dtype == np.float64
    assert weight.data().asnumpy().var() == pytest.approx(2 / 150, rel=0.1)
    block.initialize("zeros")
    assert weight.data().asnumpy().any(), "a parameter that has a value keeps it"
    block.initialize("normal", force_reinit=True)
    assert weight.data().asnumpy().std() == pytest.approx(0.01, rel=0.1)
    block.initialize(lambda name, array: array.__setitem__(..., len(name)), force_reinit=True)
    assert set(values(block.params["fc_bias"].data())) == {7}
    with pytest.raises(mx.MXNetError, match="init must be"):
        block.initialize("orthogonal")


def test_export_and_import(tmp_path):
    block, images = SymbolBlock(classifier(), X), mx.nd.random.normal(shape=(2, 1, 4, 4))
    block.initialize()
    expected = block(images)
    block.export(tmp_path / "net", epoch=3)
    assert "aux:bn_moving_var" in mx.nd.load(tmp_path / "net-0003.params")
    imported = SymbolBlock.imports(tmp_path / "net-symbol.json", "x", tmp_path / "net-0003.params")
    assert values(imported(images)) == values(expected)
    assert imported(mx.nd.ones((5, 1, 4, 4))).shape == (5, 4)


def test_export_without_parameters(tmp_path):
    SymbolBlock(X + W, [X, W]).export(tmp_path / "sum")
    block = SymbolBlock.imports(tmp_path / "sum-symbol.json", ["x", "w"], tmp_path / "sum-0000.params")
    assert values(block(mx.nd.ones(1), mx.nd.ones(1))) == [2]


def test_a_file_that_does_not_fit_changes_nothing(tmp_path):
    block = SymbolBlock(X * W + mx.sym.var("b"), X, {"w": mx.nd.ones(2), "b": mx.nd.ones(2)})
    path, five = tmp_path / "other.params", mx.nd.full(2, 5)
    for arrays, message in [
        ({"w": five}, "no array for 'b'"),
        ({"w": five, "b": five, "c": five}, "no parameter 'c'"),
        ({"w": five, "b": mx.nd.ones(3)}, r"'b' has shape \(2,\), and cannot take \(3,\)"),
    ]:
        mx.nd.save(path, arrays)
        with pytest.raises(mx.MXNetError, match=f"other.params does not fit the model: .*{message}"):
            block.load_parameters(path)
        assert values(block(mx.nd.ones(2))) == [2, 2]
    mx.nd.save(path, {"w": five, "c": five})
    block.load_parameters(path, allow_missing=True, ignore_extra=True)
    assert values(block(mx.nd.ones(2))) == [6, 6]


def test_symbols_in_symbols_out():
    symbol = scaling()(mx.sym.var("y") + 1)
    assert values(symbol.eval(y=mx.nd.array([1, 2]), w=mx.nd.array([10, 100]))[0]) == [20, 300]


def test_copies_are_independent():
    block = scaling()
    block(mx.nd.ones(2))
    twin = copy.deepcopy(block)
    block.params["w"].set_data([0, 0])
    assert values(twin(mx.nd.ones(2))) == [2, 3]


def test_threads_do_not_mix_their_inputs():
    block = SymbolBlock(mx.sym.sum(mx.sym.abs(X)), X)
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda value: block(mx.nd.full(2**16, value)).asscalar(), range(64))
    assert list(totals) == [value * 2**16 for value in range(64)]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: SymbolBlock(X * W, X + 1), "must be a variable"),
        (lambda: SymbolBlock(X * W, [X, X]), "listed twice"),
        (lambda: SymbolBlock(X * W, mx.sym.var("data")), "no variable 'data'; it has 'x', 'w'"),
        (lambda: scaling()(), "one input for each of 'x', but got 0"),
        (lambda: scaling()([1, 2]), "must be an array"),
        (lambda: SymbolBlock(X * W, [X, W])(X, mx.nd.ones(1)), "all arrays or all symbols"),
        (lambda: scaling().params["w"].set_data([1, 2, 3]), "cannot take"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(mx.MXNetError, match=message):
        mistake()


# Backends. This stands in for one, so as to see exactly what a block hands over. Real ones are in
# tests/partition.


@pytest.fixture
def backend_calls(monkeypatch):
    calls = []

    def optimize_for(symbol, backend, args, aux, ctx, shapes, dtypes, **options):
        if backend != "shift":
            raise mx.MXNetError("no such backend")
        calls.append((sorted(args), shapes, options))
        name = f"shift{len(calls)}"
        args[name] = mx.nd.full(2, 100)
        return symbol + mx.sym.var(name)

    monkeypatch.setattr(mx.sym.Symbol, "optimize_for", optimize_for)
    return calls


def test_hybridize_runs_the_backend_once_at_the_next_call(backend_calls, tmp_path):
    block = scaling()
    block(mx.nd.ones(2))
    block.hybridize(backend="shift", static_alloc=True, level=2)
    with pytest.raises(mx.MXNetError, match="has not run yet"):
        block.export(tmp_path / "net")
    assert values(block(mx.nd.ones(2))) == values(block(mx.nd.ones(2))) == [102, 103]
    assert backend_calls == [(["w", "x"], {}, {"level": 2})]


def test_mxnets_hints_never_reach_the_backend(backend_calls):
    block = scaling()
    block.hybridize(True, "shift", True, True, True, inline_limit=1, level=2)
    block.optimize_for(mx.nd.ones(2), backend="shift", static_alloc=True, forward_bulk_size=4)
    assert [options for _, _, options in backend_calls] == [{"level": 2}]


def test_optimize_for_builds_on_itself_and_adopts_parameters(backend_calls):
    block = scaling()
    weight = block.params["w"]
    block.optimize_for(mx.sym.var("any", shape=(2,)), backend="shift", level=1)
    with pytest.raises(mx.MXNetError, match="no such backend"):
        block.optimize_for(mx.nd.ones(2), backend="typo")
    block.optimize_for(mx.nd.ones(2), backend="shift")
    assert backend_calls == [(["w"], {"x": (2,)}, {"level": 1}), (["shift1", "w", "x"], {}, {"level": 1})]
    assert list(block.params) == ["w", "shift1", "shift2"]
    assert block.params["w"] is weight
    block.hybridize()
    assert values(block(mx.nd.ones(2))) == [202, 203]


def test_a_copy_made_while_recording_has_gradients_of_its_own():
    x = mx.sym.var("x")
    block = mx.gluon.SymbolBlock(x * mx.sym.var("w"), x, {"w": mx.nd.array([2])})
    with mx.autograd.record():
        first = block(mx.nd.array([1]))
        clone = copy.deepcopy(block)
        (first + clone(mx.nd.array([10]))).backward()
    assert [each.params["w"].grad().asscalar() for each in (block, clone)] == [1, 10]
