"""The host's side of partitioners, passes and subgraph operators."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import opsmith as mx
from partition.graphs import forward, regions, results

x, y = mx.sym.var("x"), mx.sym.var("y")


@pytest.fixture(scope="module", autouse=True)
def library():
    return mx.library.load(mx.library.build(Path(__file__).with_name("probes.cc")), verbose=False)


def arrays():
    return {"x": mx.nd.array([1, 2]), "y": mx.nd.array([10, 20])}


def test_the_library_lists_its_backends(library):
    assert library.operators == ("_probe_region",)
    assert {"probe_groups", "probe_look"} < set(library.backends) < set(mx.subgraph.list_backends())
    assert "backend probe_groups" in repr(library)


def test_group_numbers():
    symbol = x
    for name, op in [
        ("1", "exp"),
        ("1", "abs"),
        ("any", "relu"),
        ("2", "log"),
        ("out", "tanh"),
        ("2", "sqrt"),
    ]:
        symbol = getattr(mx.sym, op)(symbol, name=name)
    assert regions(symbol.optimize_for("probe_groups")) == [["exp", "abs", "relu"], ["log"], ["sqrt"]]
    rejected = mx.subgraph.report(symbol.optimize_for("probe_groups", reject=1))
    assert [region.name for region in rejected.regions] == ["_op0", "_op2"]
    assert [node.op for node in rejected.stayed] == ["log", "tanh"]


def test_a_namesake_or_a_variable_is_not_swallowed():
    symbol = mx.sym.exp(mx.sym.var("1"), name="1")
    assert symbol.optimize_for("probe_groups").list_arguments() == ["1"]


def test_what_a_review_sees():
    symbol = mx.sym.elemwise_mul(x, mx.sym.abs(y, name="out"), name="1")
    partitioned = symbol.optimize_for("probe_groups", arrays())
    facts = "__ext_shape__=[[2]] __ext_dtype__=[0]"
    assert partitioned.attr("seen").split("; ") == [
        f"x0=null() {facts} isArg=True argName=x isAux=False first=1",
        f"out_output0=null() {facts} isArg=False isAux=False",
        f"1=elemwise_mul(x0:0 out_output0:0 ) {facts}",
        "->1:0 ",
    ]
    assert partitioned.attr("__ext_shape__") == "[[2]]"
    assert "__ext" not in symbol.optimize_for("probe_groups", arrays(), skip_infer=True).attr("seen")


@pytest.mark.parametrize(("options", "edges"), [({}, 2), ({"dedup_subgraph": True}, 1)])
def test_repeated_edges(options, edges):
    square = mx.sym.elemwise_mul(x, x, name="1")
    partitioned = mx.sym.elemwise_add(square, square, name="out").optimize_for("probe_groups", **options)
    assert len([name for name in partitioned.get_internals().list_outputs() if "_op0" in name]) == edges
    assert forward(partitioned, arrays())[0].tolist() == [2 * edges] * 2


def test_a_selector_is_reset_and_filters_again_after_a_cycle(capfd):
    a = mx.sym.exp(x)
    partitioned = mx.sym.relu(a + mx.sym.tanh(a)).optimize_for("probe_selector")
    assert regions(partitioned) == [["elemwise_add", "relu"]]
    assert "reset" in capfd.readouterr().out
    assert regions(mx.sym.relu(a).optimize_for("probe_selector")) == [["exp", "relu"]]
    assert "reset" not in capfd.readouterr().out


def test_strategies_run_in_turn():
    partitioned = mx.sym.relu(mx.sym.exp(x, name="1")).optimize_for("probe_two_steps")
    assert regions(partitioned) == [["_probe_region", "relu"]]
    assert partitioned.infer_shape(x=(3,))[1] == [(3,)]


def test_a_backward_of_its_own_is_used_and_otherwise_the_inner_graph():
    symbol = mx.sym.elemwise_mul(x, y, name="1")
    own = symbol.optimize_for("probe_groups", backward="own")
    assert results(own, arrays())["dx"].tolist() == [7, 7]
    assert results(own, arrays(), grad_req="add")["dx"].tolist() == [15, 15]
    inherited = results(symbol.optimize_for("probe_groups"), arrays())
    assert inherited[0].tolist() == [11, 11]
    np.testing.assert_array_equal(inherited["dx"], results(symbol, arrays())["dx"])
    with pytest.raises(mx.MXNetError, match=r"(?s)_probe_region.*backward.*asked to throw"):
        results(symbol.optimize_for("probe_groups", backward="fail"), arrays())


def test_a_selector_is_freed_before_its_graph(capfd):
    mx.sym.exp(mx.sym.relu(x)).optimize_for("probe_selector", fail="tell")
    assert capfd.readouterr().out == "freed beside 3 nodes\n"


@pytest.mark.parametrize(
    ("layer", "mode_matters"),
    [
        (lambda x: mx.sym.Dropout(x, p=1, name="1"), True),
        (lambda x: mx.sym.BatchNorm(x, name="1"), True),
        (lambda x: mx.sym.BatchNorm(x, use_global_stats=True, name="1"), False),
        (lambda x: mx.sym.exp(x, name="1"), False),
    ],
)
def test_in_training_a_library_runs_only_what_does_not_depend_on_the_mode(layer, mode_matters):
    def output(symbol, training):
        executor = symbol.simple_bind(mx.cpu(), "null", x=(2, 2))
        return executor.forward(training, x=mx.nd.array([[1, 2], [3, 4]]))[0].asnumpy().tolist()

    plain = layer(x)
    partitioned = plain.optimize_for("probe_groups")
    by_the_library = [[1, 1], [1, 1]]  # the sum of the inputs' first elements
    assert output(partitioned, False) == by_the_library
    assert output(partitioned, True) == (output(plain, True) if mode_matters else by_the_library)


def test_extra_inputs():
    args = arrays()
    symbol = mx.sym.elemwise_mul(x, y, name="1").optimize_for("probe_groups", args)
    extended = symbol.optimize_for("probe_extra_input", args)
    assert extended.list_arguments() == list(args) == ["x", "y", "_op0_extra"]
    for copy in (extended, mx.sym.load_json(extended.tojson()), pickle.loads(pickle.dumps(extended))):
        found = results(copy, args)
        assert (found[0].tolist(), found["d_op0_extra"].tolist()) == ([111, 111], [0])
    with pytest.raises(mx.MXNetError, match="made the parameters _op0_extra, but args is None"):
        symbol.optimize_for("probe_extra_input")
    with pytest.raises(mx.MXNetError, match="'_op0_extra' must be on the CPU"):
        symbol.optimize_for("probe_extra_input", {}, fail="gpu")


def test_an_ordinary_operator_can_replace_a_region_that_it_fits():
    assert forward((x * y).optimize_for("probe_ordinary"), arrays())[0].tolist() == [11, 22]
    with pytest.raises(mx.MXNetError, match="has 2 inputs and 1 outputs, but the region has 1 and 1"):
        mx.sym.exp(x).optimize_for("probe_ordinary")


def test_a_saved_count_of_extra_inputs_is_checked_for_an_ordinary_operator_too():
    saved = json.loads((x * y).optimize_for("probe_ordinary").tojson())
    saved["nodes"][-1]["attrs"]["__ext_extra_inputs__"] = "few"
    with pytest.raises(mx.MXNetError, match="is not a count: few"):
        mx.sym.load_json(json.dumps(saved))


def test_a_pass_sees_sparse_arrays_as_dense_and_its_writes_count():
    symbol = mx.sym.exp(x)
    sparse = mx.nd.array([[5, 0]]).tostype("csr")
    assert "first=5" in symbol.optimize_for("probe_look", {"x": sparse}).attr("__seen__")

    args = arrays()
    args["x"].attach_grad()
    with mx.autograd.record():
        square = args["x"] * args["x"]
    symbol.optimize_for("probe_look", args, write=True)
    assert args["x"].asnumpy()[0] == 42
    with pytest.raises(mx.MXNetError, match="written to"):
        square.backward()


@pytest.mark.parametrize(
    ("backend", "fail", "message"),
    [
        ("probe_groups", "supportedOps", "asked to fail"),
        ("probe_groups", "review", "asked to throw"),
        ("probe_selector", "select", "asked to throw"),
        ("probe_selector", "filter", "Filter kept node 1000"),
        ("probe_missing", "", "no_such_operator, which is not an operator"),
        ("probe_look", "operator", "returned a graph that cannot be used.*no_such_operator"),
    ],
)
def test_failures_name_the_backend_and_the_cause(backend, fail, message):
    with pytest.raises(mx.MXNetError, match=rf"\[{backend}\].*{message}"):
        mx.sym.exp(x, name="1").optimize_for(backend, fail=fail)


PRELUDE = """#include "mxnet/lib_api.h"
using namespace mxnet::ext;
MXReturnValue nothing(Graph*, const opsmith::Attrs&) { return MX_SUCCESS; }
"""


def load(source, text):
    source.write_text(PRELUDE + text)
    return mx.library.load(mx.library.build(source), verbose=False)


def test_reloading_replaces_backends_and_another_library_warns(tmp_path):
    load(tmp_path / "a.cc", "REGISTER_PASS(reload_old).setBody(nothing);")
    load(tmp_path / "a.cc", "REGISTER_PASS(reload_new).setBody(nothing);")
    assert [name for name in mx.subgraph.list_backends() if name.startswith("reload")] == ["reload_new"]
    with pytest.warns(UserWarning, match="replaces the backend reload_new of"):
        load(tmp_path / "b.cc", "REGISTER_PASS(reload_new).setBody(nothing);")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("REGISTER_PARTITIONER(p);", "p was registered without addStrategy"),
        ('REGISTER_PARTITIONER(p).addStrategy("s", "op");', "s was registered without setSupportedOps"),
        ("REGISTER_PASS(p);", "p was registered without setBody"),
        ("REGISTER_PASS(atomic_pass).setBody(nothing);", "registers the pass atomic_pass twice"),
    ],
)
def test_a_faulty_library_adds_nothing(tmp_path, text, message):
    good = """REGISTER_PASS(atomic_pass).setBody(nothing);
        REGISTER_OP(atomic_op).input("x").forward([](auto) {});
    """
    with pytest.raises(mx.MXNetError, match=message):
        load(tmp_path / "faulty.cc", good + text)
    assert "atomic_pass" not in mx.subgraph.list_backends()
    assert not hasattr(mx.nd, "atomic_op")
