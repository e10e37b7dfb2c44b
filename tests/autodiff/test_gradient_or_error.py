"""However an array is copied, viewed, converted or written, the gradient is right or there is an error.

Each move is written twice. The reference runs on complex NumPy arrays: a tiny imaginary step in the input
comes out as the derivative, exact to float64.
"""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import opsmith as mx
from opsmith import autograd

SHAPE = (2, 2)
START = np.array([[0.75, -1.25], [0.5, 1.5]])
WEIGHTS = np.array([[1.0, 2.0], [-3.0, 0.5]])

COUNTED = """
#include "mxnet/lib_api.h"
// Adds 1 to each element of its state, and multiplies by the result.
REGISTER_OP(counted).input("x").mutableInput("state")
    .forward<double>([](auto call) {
      for (int64_t i = 0; i < call.input(0).size(); ++i) {
        call.output(0)[i] = call.input(0)[i] * (call.mutableInput(1)[i] += 1);
      }
    })
    .backward<double>([](auto call) {
      for (int64_t i = 0; i < call.input(0).size(); ++i) {
        call.inputGrad(0)[i] = call.outputGrad(0)[i] * call.input(1)[i];
        call.inputGrad(1)[i] = 0;
      }
    });
"""


@pytest.fixture(scope="module", autouse=True)
def counted(tmp_path_factory):
    source = tmp_path_factory.mktemp("counted") / "counted.cc"
    source.write_text(COUNTED)
    mx.library.load(mx.library.build(source), verbose=False)


def ours(values):
    return mx.nd.array(values, dtype="float64")


def zeros(shape=SHAPE):
    return ours(np.zeros(shape))


def same(y):
    return y


def constant(y):
    return y.real + 0j


def added_in_place(y):
    total = ours(WEIGHTS)
    total += y
    return total


def multiplied_in_place(y):
    total = ours(WEIGHTS)
    total *= y
    return total


def through_a_view(write):
    def move(y):
        whole = zeros((2, *SHAPE))
        write(y, whole)
        return whole.sum(0)

    return move


def under_an_earlier_view(y):
    whole = zeros()
    view = whole.reshape(4)
    y.copyto(whole)
    return view.reshape(SHAPE)


def overwritten(write, use_again=False):
    def move(y):
        kept = y * 1
        squared = kept.square()
        with autograd.pause():
            write(kept)
        return squared + kept if use_again else squared

    return move


def counted_twice(y):
    state = zeros()
    return mx.nd.counted(y, state) + mx.nd.counted(y, state)


def state_read_then_written(y):
    state = ours(WEIGHTS)
    return y * state + mx.nd.counted(y, state)


def used_as_a_state(y):
    state = y * 1
    mx.nd.counted(zeros(), state)
    return state * state


def after_its_backward(y):
    kept = y * 2
    autograd.grad(kept, [y])
    return kept


def paused(y):
    with autograd.pause():
        return y * 1


def doubling():
    return mx.sym.var("x") * 2


def listed_then_written(y):
    rows = ours([y[0], y[1]])
    rows[0] = 0
    return rows


def through_outputs(y):
    executor = doubling().bind(mx.cpu(), [zeros()])
    executor.forward(x=y)
    return executor.outputs[0]


def assigned_after_its_backward(y):
    log = zeros()
    log[:] = after_its_backward(y)
    return log


FOLLOWED = {
    "array": (mx.nd.array, same),
    "array on another CPU": (lambda y: mx.nd.array(y, mx.cpu(1)).as_in_context(mx.cpu()), same),
    "copy": (lambda y: y.copy(), same),
    "copy.copy": (copy.copy, same),
    "copy.deepcopy": (copy.deepcopy, same),
    "copyto": (lambda y: y.copyto(zeros()), same),
    "copyto a device": (lambda y: y.copyto(mx.cpu()), same),
    "astype": (lambda y: y.astype("float64"), same),
    "astype without a copy": (lambda y: y.astype("float64", copy=False), same),
    "from_dlpack": (mx.nd.from_dlpack, same),
    "from_dlpack with a copy": (lambda y: mx.nd.from_dlpack(y, copy=True), same),
    "tostype": (lambda y: y.tostype("csr").tostype("default"), same),
    "csr_matrix": (lambda y: mx.nd.sparse.csr_matrix(y) * 1, same),
    "row_sparse_array": (lambda y: mx.nd.sparse.array(mx.nd.sparse.row_sparse_array(y)) * 1, same),
    "reshape": (lambda y: y.reshape(-1).reshape(SHAPE), same),
    "transpose": (lambda y: y.T, lambda y: y.T),
    "slice": (lambda y: y[:, ::-1], lambda y: y[:, ::-1]),
    "whole slice": (lambda y: y[:], same),
    "picked rows": (lambda y: y[[1, 1]], lambda y: y[[1, 1]]),
    "iteration": (lambda y: y + sum(y), lambda y: y + y.sum(0)),
    "out": (lambda y: mx.nd.tanh(y, out=zeros()), np.tanh),
    "added in place": (added_in_place, lambda y: WEIGHTS + y),
    "product": (lambda y: y * mx.nd.tanh(y), lambda y: y * np.tanh(y)),
    "NumPy on the left": (lambda y: WEIGHTS * y, lambda y: WEIGHTS * y),
    "block": (lambda y: mx.gluon.SymbolBlock(doubling(), mx.sym.var("x"))(y), lambda y: 2 * y),
    "state written twice": (counted_twice, lambda y: 3 * y),
    "written through NumPy": (overwritten(lambda kept: np.asarray(kept).fill(7)), np.square),
    "integers": (
        lambda y: y + y.clip(-9, 9).astype("int32").astype("float64") * 0.5,
        lambda y: y + np.trunc(y.real.clip(-9, 9)) * 0.5,
    ),
    "detach": (lambda y: y * y.detach(), lambda y: y * constant(y)),
    "BlockGrad": (lambda y: y * mx.nd.BlockGrad(ours([y])[0]), lambda y: y * constant(y)),
    "pause": (lambda y: y * paused(y), lambda y: y * constant(y)),
    "asnumpy": (lambda y: y * ours(y.asnumpy()), lambda y: y * constant(y)),
    "pickle": (lambda y: y * pickle.loads(pickle.dumps(y)), lambda y: y * constant(y)),
}

MAY_BE_REFUSED = {
    "list": (lambda y: ours([y[0], y[1]]), same),
    "list, then written": (listed_then_written, lambda y: y * [[0], [1]]),
    "executor's outputs": (through_outputs, lambda y: 2 * y),
    "view after its backward": (
        lambda y: after_its_backward(y).reshape(4)[:].copy().reshape(SHAPE),
        lambda y: 2 * y,
    ),
    "assigned after its backward": (assigned_after_its_backward, lambda y: 2 * y),
    "full": (lambda y: mx.nd.full(SHAPE, y, dtype="float64"), same),
    "sparse values": (lambda y: y.tostype("row_sparse").data.sum() + y, lambda y: y.sum() + y),
    "sparse parts": (lambda y: mx.nd.sparse.row_sparse_array((y, [0, 1])) * 1, same),
    "coordinates": (
        lambda y: mx.nd.sparse.csr_matrix((y.reshape(4), ([0, 0, 1, 1], [0, 1, 0, 1]))) * 1,
        same,
    ),
    "executor": (lambda y: doubling().eval(x=y)[0], lambda y: 2 * y),
    "assigned to a part": (through_a_view(lambda y, whole: whole.__setitem__(0, y)), same),
    "assigned as a list": (through_a_view(lambda y, whole: whole.__setitem__(0, [y[0], y[1]])), same),
    "copied to a part": (through_a_view(lambda y, whole: y.copyto(whole[0])), same),
    "out is a part": (through_a_view(lambda y, whole: mx.nd.tanh(y, out=whole[1])), np.tanh),
    "added to a part": (through_a_view(lambda y, whole: whole[0].__iadd__(y)), same),
    "under an earlier view": (under_an_earlier_view, same),
    "multiplied in place": (multiplied_in_place, lambda y: WEIGHTS * y),
    "doubled in place": (lambda y: (y * 1).__imul__(2), lambda y: 2 * y),
    "overwritten": (overwritten(lambda kept: kept.__setitem__(..., 7)), np.square),
    "overwritten by a view": (overwritten(lambda kept: kept[0].__iadd__(1)), np.square),
    "overwritten and used": (overwritten(lambda kept: np.asarray(kept).fill(7), True), lambda y: y * y + 7),
    "state read, then written": (state_read_then_written, lambda y: y * (2 * WEIGHTS + 1)),
    "used as a state": (used_as_a_state, lambda y: (y + 1) ** 2),
    "after its backward": (after_its_backward, lambda y: 2 * y),
}
MOVES = FOLLOWED | MAY_BE_REFUSED


def reference_gradient(names):
    gradient = np.zeros(SHAPE)
    for index in np.ndindex(SHAPE):
        x = START.astype(complex)
        x[index] += 1e-30j
        y = x
        for name in names:
            y = MOVES[name][1](y)
        gradient[index] = ((y * WEIGHTS).sum() + x.sum()).imag * 1e30
    return gradient


def check(names):
    x = ours(START)
    x.attach_grad()
    try:
        with autograd.record():
            y = x
            for name in names:
                y = MOVES[name][0](y)
            total = (y * ours(WEIGHTS)).sum() + x.sum()  # the second path keeps a cut from being noticed
        total.backward()
    except mx.MXNetError:
        if MAY_BE_REFUSED.keys().isdisjoint(names):
            raise
    else:
        assert_allclose(x.grad.asnumpy(), reference_gradient(names), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", MOVES)
def test_each_move(name):
    check([name])


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(sorted(FOLLOWED)), max_size=5), st.sampled_from(sorted(MOVES)), st.integers(0, 5)
)
def test_chains_of_moves(names, any_move, position):
    check([*names[:position], any_move, *names[position:]])


@pytest.mark.parametrize("way", ["executor", "region", "block"])
def test_each_node_of_a_graph_sees_the_state_that_its_forward_saw(way):
    x, state = mx.sym.var("x"), mx.sym.var("state")
    graph = mx.sym.counted(x, state) + mx.sym.counted(x, state)
    if way == "region":
        everything = type("Everything", (mx.subgraph.Partitioner,), {"supports": lambda self, node: True})
        mx.subgraph.register_partitioner("everything")(everything)
        graph = graph.optimize_for("everything", type_dict={"x": "float64"})
    value = ours([5])
    value.attach_grad()
    if way == "block":
        block = mx.gluon.SymbolBlock(graph, x, {"state": zeros(1)})
        block.collect_params().setattr("grad_req", "write")
        with autograd.record():
            block(value).backward()
    else:
        executor = graph.bind(mx.cpu(), [value], [value.grad], aux_states=[zeros(1)])
        executor.forward(is_train=True)
        executor.backward()
    assert value.grad.asscalar() == 1 + 2


def test_a_graph_reads_a_state_before_a_later_node_writes_it():
    x, state = mx.sym.var("x"), mx.sym.var("state")
    executor = (x * state + mx.sym.counted(x, state)).bind(
        mx.cpu(), [ours([5])], [zeros(1)], "write", [ours([10])]
    )
    executor.forward()
    executor.backward()
    assert executor.grad_dict["x"].asscalar() == 10 + 11


def test_a_graph_refuses_a_gradient_through_a_value_that_is_written():
    x, y = mx.sym.var("x"), mx.sym.var("y")
    doubled = x * 2
    executor = (mx.sym.counted(y, doubled) + doubled).simple_bind(
        mx.cpu(), type_dict={"x": "float64"}, x=(1,)
    )
    executor.forward()
    with pytest.raises(mx.MXNetError, match=r"\[counted\].*writes input 1"):
        executor.backward()


def test_a_variable_may_be_a_state_until_it_is_used_again():
    x, state = ours([5]), ours([1])
    x.attach_grad()
    state.attach_grad()
    for count in (2, 3):
        with autograd.record():
            y = state * 10 + mx.nd.counted(x, state)
        y.backward()
        assert (x.grad.asscalar(), state.grad.asscalar()) == (count, 10)
    with autograd.record():
        mx.nd.counted(x, state)
        y = state * 10
    with pytest.raises(mx.MXNetError, match=r"\[counted\].*writes input 1"):
        y.backward()


def test_attaching_again_redirects_what_is_recorded():
    x = ours([3])
    x.attach_grad()
    with autograd.record():
        y = x * x
    x.attach_grad()
    y.backward()
    assert x.grad.asscalar() == 6


def test_a_buffer_serves_one_recording_after_another():
    x, buffer = ours([3]), zeros(1)
    x.attach_grad()
    for factor in (2, 5):
        with autograd.record():
            (x * factor).copyto(buffer)
        buffer.backward()
        assert x.grad.asscalar() == factor
    buffer[:] = 7
    with autograd.record():
        (x * buffer).backward()
    assert x.grad.asscalar() == 7


def test_a_finished_result_can_be_logged_and_reset_while_recording():
    x, total, log = ours([3]), zeros(1), zeros(3)
    x.attach_grad()
    with autograd.record():
        for step in range(3):
            loss = x * (step + 1)
            loss.backward()
            total += loss
            log[step] = loss
            assert total._mark.record.origins == ()  # it keeps no chain of calls alive
            loss.reshape(1, 1)[0][:] = 0
            assert loss.asscalar() == 0
    assert (total.asscalar(), log.asnumpy().tolist()) == (18, [3, 6, 9])


def register_counter(counts_forwards):
    class Counts(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            aux[0] += counts_forwards
            out_data[0][:] = in_data[0]

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            aux[0] += 1
            in_grad[0][:] = out_grad[0]

    @mx.operator.register("counts_backwards")
    class Prop(mx.operator.CustomOpProp):
        def list_auxiliary_states(self):
            return ["count"]

        def infer_shape(self, in_shape):
            return in_shape, in_shape, in_shape

        def create_operator(self, ctx, shapes, dtypes):
            return Counts()


def three_uses(state):
    x = ours([1])
    x.attach_grad()
    with autograd.record():
        return sum(mx.nd.Custom(x, state, op_type="counts_backwards") for _ in range(3))


@pytest.mark.parametrize("make", [zeros, lambda size: mx.nd.from_dlpack(np.zeros(size))])
def test_what_backward_writes_to_a_state_is_kept_or_refused(make):
    register_counter(counts_forwards=0)
    three_uses(state := make(1)).backward()
    assert state.asscalar() == 3
    register_counter(counts_forwards=10)
    with pytest.raises(mx.MXNetError, match="wrote to input 1, which a later forward has changed"):
        three_uses(make(1)).backward()
