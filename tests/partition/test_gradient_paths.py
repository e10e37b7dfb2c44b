"""A region passes a gradient only where its own operators would, though it is one node with one backward."""

import numpy as np
import pytest

import opsmith as mx
from partition.graphs import regions

x, w = mx.sym.var("x"), mx.sym.var("w")


class Identity(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0])


class Loss(Identity):
    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], in_data[0] * 5)


@mx.operator.register("paths_forward_only")
class ForwardOnlyProp(mx.operator.CustomOpProp):
    def create_operator(self, ctx, shapes, dtypes):
        return Identity()


@mx.operator.register("paths_loss")
class LossProp(mx.operator.CustomOpProp):
    def __init__(self):
        super().__init__(need_top_grad=False)

    def create_operator(self, ctx, shapes, dtypes):
        return Loss()


@mx.subgraph.register_partitioner("paths_by_name")
class ByName(mx.subgraph.Partitioner):
    def supports(self, node):
        return node.name != "outside"


def forward_only(data, name="outside"):
    return mx.sym.Custom(data, op_type="paths_forward_only", name=name)


def loss(data, name="outside"):
    return mx.sym.Custom(data, op_type="paths_loss", name=name)


def blocked(data, name="outside"):
    return mx.sym.BlockGrad(data, name=name)


def gradients(symbol, wanted, head_value=1):
    """At x = 0 and w = 3, from an executor."""
    args = {"x": mx.nd.zeros(1), "w": mx.nd.full(1, 3)}
    found = {name: mx.nd.full(1, 100) for name in wanted}
    executor = symbol.bind(mx.cpu(), args, found)
    executor.backward([mx.nd.full(1, head_value) for _ in executor.forward()])
    return [found[name].asscalar() for name in wanted]


@pytest.fixture(params=["paths_by_name", "fuse"])
def backend(request, example):
    example("subgraph")
    return request.param


def test_an_output_that_depends_on_no_wanted_input_needs_no_backward_after_it(backend):
    shifted = x + 2
    partitioned = mx.sym.Group([forward_only(shifted), shifted * w]).optimize_for(backend)
    assert regions(partitioned) == [["_plus_scalar", "elemwise_mul"]]
    assert gradients(partitioned, "w") == [2]
    with pytest.raises(mx.MXNetError, match="has no backward"):
        gradients(partitioned, "x")


@pytest.mark.parametrize("before", [forward_only, loss])
def test_an_input_that_feeds_only_a_blocked_output_needs_no_backward_before_it(backend, before):
    doubled = w * 2
    partitioned = mx.sym.Group([blocked(before(w) + doubled), doubled]).optimize_for(backend)
    assert regions(partitioned) == [["_mul_scalar", "elemwise_add"]]
    assert gradients(partitioned, "w") == [2]


def test_a_gradient_that_stops_inside_a_region_makes_no_nan_before_it():
    root = mx.sym.sqrt(x, name="outside")  # its slope at 0 is infinite
    assert gradients((blocked(root, "inside") + w).optimize_for("paths_by_name"), "xw") == [0, 1]


def test_a_loss_inside_a_region_ignores_even_a_head_gradient_of_zero():
    doubled = w * 2
    symbol = mx.sym.Group([loss(doubled, "inside"), doubled])
    assert gradients(symbol.optimize_for("paths_by_name"), "w", head_value=0) == [5 * 6 * 2]


def test_a_recorded_block_follows_the_same_paths():
    doubled = w * 2
    symbol = mx.sym.Group([forward_only(w) + doubled, doubled]).optimize_for("paths_by_name")
    value = mx.nd.ones(1)
    value.attach_grad()
    with mx.autograd.record():
        _, result = mx.gluon.SymbolBlock(symbol, [w])(value)
    result.backward()
    assert value.grad.asscalar() == 2


def gradients_or_failure(symbol, wanted):
    try:
        return gradients(symbol, wanted)
    except mx.MXNetError as error:
        assert "has no backward" in str(error)
        return "no backward"


def test_random_graphs_fail_exactly_when_they_did_before_partitioning():
    rng = np.random.default_rng(0)
    failures = []
    for _ in range(150):
        values = [x, w]
        for _ in range(8):
            left, right = (values[index] for index in rng.integers(len(values), size=2))
            name = str(rng.choice(["inside", "outside"], p=[0.7, 0.3]))
            unary = [forward_only(left, name), blocked(left, name)]
            values.append([*unary, *[mx.sym.elemwise_add(left, right, name=name)] * 2][rng.integers(4)])
        symbol = mx.sym.Group([*values[-2:], x, w])
        once = symbol.optimize_for("paths_by_name")
        for wanted in ("x", "w"):
            expected = gradients_or_failure(symbol, wanted)
            assert gradients_or_failure(once, wanted) == expected
            assert gradients_or_failure(once.optimize_for("paths_by_name"), wanted) == expected
            failures.append(expected == "no backward")
    assert 50 < sum(failures) < 250
