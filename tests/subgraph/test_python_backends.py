import numpy as np
import pytest

import opsmith as mx
from partition.graphs import assert_same_results, forward, random_arrays, regions

x = mx.sym.var("x")


def backend(name, **methods):
    methods.setdefault("supports", lambda self, node: True)
    mx.subgraph.register_partitioner(name)(type("Backend", (mx.subgraph.Partitioner,), methods))
    return name


def test_a_region_is_compiled_once_for_each_set_of_shapes():
    seen = []

    def compile(self, region):
        seen.append(mx.subgraph.walk(region, lambda node, _: (node.shapes[0], node.dtypes[0]))[0])

        def run(inputs, outputs):
            np.multiply(np.exp(inputs[0]), 2, out=outputs[0])

        return run

    symbol = mx.sym.exp(x) * 2
    partitioned = symbol.optimize_for(backend("py_compiling", compile=compile))
    for shape, dtype in [((2,), np.float32), ((3, 1), np.float32), ((2,), np.float32), ((2,), np.float64)]:
        assert_same_results(partitioned, symbol, *random_arrays(symbol, dtype=dtype, x=shape))
    assert seen == [((2,), np.float32), ((3, 1), np.float32), ((2,), np.float64)]
    (region,) = mx.subgraph.report(partitioned).regions
    assert (region.op, region.compilations, region.backend_runs) == ("_py_compiling_subgraph", 3, 8)


def test_nodes_show_their_neighbours_shapes_and_dtypes():
    seen = {}
    name = backend("py_looking", supports=lambda self, node: seen.setdefault(node.name, node) is None)
    left, right = mx.sym.split(x, num_outputs=2, name="halves")
    mx.sym.elemwise_add(left, right, name="sum").optimize_for(
        name, shape_dict={"x": (3, 4)}, type_dict={"x": "int32"}
    )
    halves, total = seen["halves"], seen["sum"]
    assert (halves.op, halves.attrs, halves.is_output) == ("SliceChannel", {"num_outputs": "2"}, False)
    assert (halves.shapes, halves.dtypes) == ([(3, 2)] * 2, [np.int32] * 2)
    assert (halves.consumers, total.producers, total.is_output) == ([total] * 2, [halves] * 2, True)
    assert halves.producers[0].op is None


def test_the_report_gives_each_reason():
    def supports(self, node):
        if node.op == "log":
            raise mx.subgraph.Unsupported("no logarithms")
        return node.op != "abs"

    name = backend("py_reasons", supports=supports, review=lambda self, region: region.name != "lonely")
    symbol = mx.sym.exp(mx.sym.abs(mx.sym.exp(mx.sym.log(x, name="l"), name="lonely"), name="a"))
    partitioned = symbol.optimize_for(name)
    forward(partitioned, {"x": mx.nd.ones(2)})
    assert str(mx.subgraph.report(partitioned)).splitlines() == [
        "1 region; 3 operators stayed",
        "_op1 (_py_reasons_subgraph): 1 exp",
        "  1 run in the runtime: Backend does not define compile",
        "l (log) stayed: no logarithms",
        "lonely (exp) stayed: the backend turned its region down",
        "a (abs) stayed: the backend does not support it",
    ]


def write_to_input(inputs, outputs):
    inputs[0][...] = 0


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (None, "compile must return a function"),
        (lambda inputs, outputs: inputs[0], "must write into its outputs"),
        (write_to_input, "read-only"),
    ],
)
def test_a_faulty_kernel_is_named(kernel, message):
    partitioned = mx.sym.exp(x).optimize_for(backend("py_faulty", compile=lambda self, region: kernel))
    with pytest.raises(mx.MXNetError, match=f"(?s)_py_faulty_subgraph.*{message}"):
        forward(partitioned, {"x": mx.nd.ones(2)})


def test_registration_mistakes():
    with pytest.raises(TypeError, match="give the backend's name"):
        mx.subgraph.register_partitioner(mx.subgraph.Partitioner)
    with pytest.raises(TypeError, match="not a subclass"):
        mx.subgraph.register_partitioner("py_wrong")(dict)
    with pytest.raises(mx.MXNetError, match="built-in backend"):
        mx.subgraph.register_pass("openvino")
    assert "py_wrong" not in mx.subgraph.list_backends()
    with pytest.raises(mx.MXNetError, match="only a partitioner can place"):
        getattr(mx.nd._internal, f"_{backend('py_direct')}_subgraph")(mx.nd.ones(2))


@mx.subgraph.register_pass("py_prescale")
def prescale(symbol, args, aux, factor):
    def visit(node, inputs):
        if node.name != "w":
            return node.apply(*inputs)
        args["scaled"] = args["w"] * float(factor)
        return mx.sym.var("scaled")

    return mx.sym.Group(mx.subgraph.walk(symbol, visit))


def test_a_pass_swaps_parameters_in_the_callers_dict():
    args = {"w": mx.nd.array([1, 2]), "unrelated": mx.nd.ones(1)}
    rewritten = (x * mx.sym.var("w")).optimize_for("py_prescale", args, factor=3)
    assert sorted(args) == ["scaled", "unrelated"]
    assert forward(rewritten, args | {"x": mx.nd.array([10, 10])})[0].tolist() == [30, 60]


def test_a_dropped_parameter_is_reported_at_the_callers_line():
    mx.subgraph.register_pass("py_only_x")(lambda symbol, args, aux: x)
    with pytest.warns(UserWarning, match="removed w from the graph") as caught:
        (x * mx.sym.var("w")).optimize_for("py_only_x")
    assert caught[0].filename == __file__


def test_a_failed_pass_leaves_the_dict_alone():
    @mx.subgraph.register_pass("py_failing")
    def failing(symbol, args, aux):
        args["x"] = args["new"] = mx.nd.zeros(1)

    given = mx.nd.ones(1)
    args = {"x": given}
    with pytest.raises(mx.MXNetError, match=r"\[py_failing\].*must return a symbol"):
        x.optimize_for("py_failing", args)
    assert list(args) == ["x"]
    assert args["x"] is given


def test_the_environment_chooses_a_backend_at_bind(monkeypatch):
    symbol = mx.sym.exp(x, name="e")
    monkeypatch.setenv("MXNET_SUBGRAPH_BACKEND", backend("py_at_bind"))
    executor = symbol.simple_bind(mx.cpu(), x=(2,))
    assert regions(executor) == [["exp"]]
    executor.forward()
    assert executor.output_dict["e_output"].asnumpy().tolist() == [1, 1]

    monkeypatch.setenv("MXNET_SUBGRAPH_BACKEND", "NONE")
    assert regions(symbol.simple_bind(mx.cpu(), x=(2,))) == []
    for name, message in [("nothing", "no backend 'nothing'"), ("py_prescale", "is a graph pass")]:
        monkeypatch.setenv("MXNET_SUBGRAPH_BACKEND", name)
        with pytest.raises(mx.MXNetError, match=f"MXNET_SUBGRAPH_BACKEND: .*{message}"):
            symbol.simple_bind(mx.cpu(), x=(2,))
