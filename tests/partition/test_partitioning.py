"""The algorithm that all backends share, judged by the unpartitioned graph."""

import graphlib
import pickle
import zlib

import numpy as np
import pytest

import opsmith as mx
from opsmith._partition.cycles import Edges, schedule
from partition.graphs import assert_same_results, forward, random_arrays, random_graph, regions, results


@mx.subgraph.register_partitioner("by_operator")
class ByOperator(mx.subgraph.Partitioner):
    def __init__(self, leave=""):
        self.leave = leave.split()

    def supports(self, node):
        return node.op not in self.leave


@mx.subgraph.register_partitioner("by_name")
class ByName(mx.subgraph.Partitioner):
    """Nodes whose names begin alike belong together, and those that begin with "out" stay."""

    def supports(self, node):
        return not node.name.startswith("out")

    def joins(self, producer, consumer):
        return producer.name[0] == consumer.name[0]


@mx.subgraph.register_partitioner("by_chance")
class ByChance(mx.subgraph.Partitioner):
    def __init__(self, seed):
        self.rng = np.random.default_rng(int(seed))
        self.groups = {}

    def supports(self, node):
        self.groups[node] = self.rng.integers(2)
        return self.rng.random() < 0.8

    def joins(self, producer, consumer):
        return self.groups[producer] == self.groups[consumer] or self.rng.random() < 0.3

    def review(self, region):
        return self.rng.random() < 0.85

    def compile(self, region):
        if zlib.crc32(region.tojson().encode()) % 3 == 0:
            raise mx.subgraph.Unsupported("by chance")

        def run(inputs, outputs):
            arrays = dict(zip(region.list_inputs(), map(mx.nd.array, inputs), strict=True))
            for output, value in zip(outputs, region.eval(**arrays), strict=True):
                output[...] = value.asnumpy()

        return run


@mx.operator.register("subgraph_tally")
class TallyProp(mx.operator.CustomOpProp):
    """Adds its state to its input, and then mixes the input into the state: the order of calls shows."""

    def list_auxiliary_states(self):
        return ["state"]

    def infer_shape(self, shapes):
        return shapes, shapes, shapes

    def create_operator(self, ctx, shapes, dtypes):
        return Tally()


class Tally(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0] + aux[0])
        aux[0][:] = 0.5 * aux[0] + 0.25 * in_data[0]

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], out_grad[0])


def tally(x, state, name=None):
    return mx.sym.Custom(x, state, op_type="subgraph_tally", name=name)


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_keep_their_values_and_gradients(seed):
    symbol = random_graph(np.random.default_rng(seed), 25)
    args, _ = random_arrays(symbol)
    once = symbol.optimize_for("by_chance", seed=seed)
    twice = mx.sym.load_json(once.optimize_for("by_chance", seed=seed + 1).tojson())
    assert regions(twice)
    assert sorted(twice.list_arguments()) == sorted(symbol.list_arguments())
    assert_same_results(once, symbol, args, is_train=seed % 2 == 0, grad_req="add")
    assert_same_results(twice, symbol, args, is_train=seed % 2 == 1)


@pytest.mark.parametrize("seed", range(40))
def test_shared_auxiliary_states_are_read_and_written_in_the_same_order(seed):
    rng = np.random.default_rng(seed)
    states, values = [mx.sym.var("s"), mx.sym.var("t")], [mx.sym.var("x")]
    for _ in range(16):
        left, right = (values[index] for index in rng.integers(len(values), size=2))
        state = states[rng.integers(2)]
        values.append(
            [tally(left, state), left - state, left * 0.5, left + right, left - right][rng.integers(5)]
        )
    symbol = mx.sym.Group([values[index] for index in rng.permutation(len(values))[:6]])
    partitioned = symbol.optimize_for("by_chance", seed=seed)
    assert sorted(partitioned.list_auxiliary_states()) == sorted(symbol.list_auxiliary_states())
    assert_same_results(partitioned, symbol, *random_arrays(symbol), is_train=True)


def test_backward_does_not_write_an_auxiliary_state_again():
    @mx.subgraph.register_partitioner("tally_by_hand")
    class ByHand(ByOperator):
        def compile(self, region):
            def run(inputs, outputs):
                x, state = inputs
                outputs[0][...] = (x + state) ** 2
                state[...] = 0.5 * state + 0.25 * x

            return run

    symbol = mx.sym.square(tally(mx.sym.var("x"), mx.sym.var("s")))
    partitioned = symbol.optimize_for("tally_by_hand")
    assert_same_results(partitioned, symbol, *random_arrays(symbol))
    assert mx.subgraph.report(partitioned).regions[0].backend_runs == 2


def is_acyclic(producers, groups):
    unit = {node: f"group {index}" for index, group in enumerate(groups) for node in group}
    sorter = graphlib.TopologicalSorter()
    for node, sources in enumerate(producers):
        sorter.add(unit.get(node, node), *{unit.get(s, s) for s in sources} - {unit.get(node, node)})
    try:
        sorter.prepare()
    except graphlib.CycleError:
        return False
    return True


def test_any_regions_are_scheduled_without_a_cycle_and_split_only_if_there_was_one():
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(1500):
        producers = [rng.integers(node, size=rng.integers(3)).tolist() if node else [] for node in range(12)]
        labels = rng.integers(8, size=12)
        chosen = [nodes for label in range(4) if (nodes := np.flatnonzero(labels == label).tolist())]
        groups = schedule(Edges.from_producers(producers), chosen)

        position = {node: index for index, group in enumerate(groups) for node in group}
        assert sorted(node for group in groups for node in group) == list(range(12))
        assert all(position[source] <= position[node] for node in range(12) for source in producers[node])
        assert all(len(set(labels[group])) == 1 for group in groups)
        outcomes.add(is_acyclic(producers, chosen))
        assert all(region in groups for region in chosen) == is_acyclic(producers, chosen)
    assert outcomes == {True, False}


def test_a_path_that_leaves_and_returns_splits_the_region():
    a = mx.sym.exp(mx.sym.var("x"))
    symbol = mx.sym.relu(a + mx.sym.tanh(a))
    assert regions(symbol.optimize_for("by_operator")) == [["exp", "tanh", "elemwise_add", "relu"]]
    assert regions(symbol.optimize_for("by_operator", leave="tanh")) == [["exp"], ["elemwise_add", "relu"]]


def test_two_regions_that_wait_for_each_other():
    x = mx.sym.var("x")
    a, b = mx.sym.exp(x, name="a1"), mx.sym.tanh(x, name="b1")
    symbol = mx.sym.Group([mx.sym.elemwise_add(a, b, name="a2"), mx.sym.elemwise_mul(b, a, name="b2")])
    partitioned = symbol.optimize_for("by_name")
    assert_same_results(partitioned, symbol, *random_arrays(symbol))
    assert len(regions(partitioned)) in (3, 4)


def test_a_side_branch_stays_with_the_piece_that_uses_it():
    a, side = mx.sym.exp(mx.sym.var("x")), mx.sym.abs(mx.sym.var("y"))
    symbol = side * (a + mx.sym.tanh(a))
    found = regions(symbol.optimize_for("by_operator", leave="tanh"))
    assert found == [["exp"], ["abs", "elemwise_add", "elemwise_mul"]]


def test_inner_variables_whose_names_would_collide():
    w, w1 = mx.sym.var("w"), mx.sym.var("w1")
    parts = [mx.sym.tanh(w * factor, name="out") for factor in range(12)] + [mx.sym.tanh(w1, name="out")]
    symbol = mx.sym.add_n(*parts, name="sum")
    partitioned = symbol.optimize_for("by_name")
    assert_same_results(partitioned, symbol, *random_arrays(symbol))
    # MXNet would have given several of them one name.
    alike = mx.sym.load_json(partitioned.tojson().replace('"out_output1"', '"out_output0"'))
    assert_same_results(alike, symbol, *random_arrays(symbol))


def test_an_output_that_nothing_differentiates_is_left_alone():
    shifted = mx.sym.var("x") - 1
    symbol = mx.sym.BlockGrad(mx.sym.sqrt(shifted)) + shifted * 2  # the root's slope at 0 is infinite
    partitioned = symbol.optimize_for("by_operator", leave="BlockGrad elemwise_add")
    assert results(partitioned, {"x": mx.nd.ones(3)})["dx"] == pytest.approx(
        results(symbol, {"x": mx.nd.ones(3)})["dx"]
    )


def test_dropout_differentiates_the_mask_that_it_used():
    x = mx.sym.var("x")
    executor = mx.sym.Dropout(x * 1).optimize_for("by_operator").simple_bind(mx.cpu(), x=(200,))
    output = executor.forward(is_train=True, x=np.ones(200))[0].asnumpy()
    executor.backward()
    assert set(output) == {0, 2}
    np.testing.assert_array_equal(executor.grad_dict["x"].asnumpy(), output)


def test_inference_passes_through_a_region_in_both_directions():
    symbol = mx.sym.FullyConnected(mx.sym.exp(mx.sym.var("x")), num_hidden=3, name="f")
    partitioned = symbol.optimize_for("by_operator")
    assert partitioned.infer_shape(x=(2, 5)) == ([(2, 5), (3, 5), (3,)], [(2, 3)], [])
    assert partitioned.infer_type(f_bias="float64")[0] == [np.float64] * 3
    behind = mx.sym.exp(mx.sym.var("x")).optimize_for("by_operator") + mx.sym.var("y")
    assert behind.infer_shape(y=(7,))[0] == [(7,), (7,)]
    with pytest.raises(mx.MXNetError, match=r"(?s)FullyConnected.*node: f\b.*node: _op0"):
        partitioned.infer_shape(x=(2, 5), f_weight=(3, 4))


def test_sparse_values_cross_a_region(example):
    example("transposecsr")
    partitioned = mx.sym.my_transposecsr(mx.sym.var("x")).optimize_for("by_operator")
    values = np.array([[0, 2, 0], [1, 0, 0]], np.float32)
    (output,) = partitioned.eval(x=mx.nd.array(values).tostype("csr"))
    assert output.stype == "csr"
    np.testing.assert_array_equal(output.asnumpy(), values.T)


def test_a_deep_graph_with_a_cycle_in_every_block_costs_few_questions():
    questions = []

    @mx.subgraph.register_partitioner("counting")
    class Counting(ByOperator):
        def joins(self, producer, consumer):
            questions.append(producer)
            return True

    symbol = mx.sym.var("x")
    for _ in range(1500):
        symbol = (symbol + mx.sym.tanh(symbol)) * 0.5
    partitioned = symbol.optimize_for("counting", leave="tanh")
    assert regions(partitioned) == [["elemwise_add", "_mul_scalar"]] * 1500
    assert len(questions) < 2 * 3000
    np.testing.assert_array_equal(*(forward(s, {"x": mx.nd.ones(2)}) for s in (partitioned, symbol)))


def test_a_partitioned_symbol_is_saved_loaded_and_pickled(tmp_path):
    symbol = random_graph(np.random.default_rng(3), 12)
    partitioned = symbol.optimize_for("by_operator", leave="sigmoid")
    partitioned.save(tmp_path / "graph.json")
    for copy in (mx.sym.load(tmp_path / "graph.json"), pickle.loads(pickle.dumps(partitioned))):
        assert copy.tojson() == partitioned.tojson()
        assert mx.subgraph.report(copy) == mx.subgraph.report(partitioned)
        assert_same_results(copy, symbol, *random_arrays(symbol))


def test_a_graph_without_operators():
    assert mx.sym.var("x").optimize_for("by_operator").list_outputs() == ["x"]


def test_an_unknown_backend_lists_the_known_ones():
    with pytest.raises(mx.MXNetError, match=r"no backend 'openvin'.*by_operator.*ngraph.*openvino"):
        mx.sym.var("x").optimize_for("openvin")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"args": [mx.nd.ones(2)]}, "args must be a dict"),
        ({"args": {"x": 3}}, "'x' in args must be an array"),
        ({"args": {"x": mx.nd.ones(2), "y": mx.nd.ones(3)}}, r"(?s)\[by_operator\].*elemwise_add"),
        ({"stype_dict": {"x": "coo"}}, "no storage type 'coo'"),
        ({"leave": "a\0b"}, "NUL"),
        ({"unknown": 1}, "cannot be made with the options"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(mx.MXNetError, match=message):
        (mx.sym.var("x") + mx.sym.var("y")).optimize_for("by_operator", **arguments)
