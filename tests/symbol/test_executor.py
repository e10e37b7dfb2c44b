import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import opsmith as mx

A, B = mx.sym.var("a"), mx.sym.var("b")


@pytest.mark.parametrize("as_dict", [False, True])
def test_bind_takes_lists_or_dicts_and_a_request_for_each(as_dict):
    def collection(*values):
        return dict(zip("abc", values, strict=True)) if as_dict else list(values)

    args = collection(*(mx.nd.array([value]) for value in (2, 3, 5)))
    grads = collection(*(mx.nd.array([100]) for _ in range(3)))
    executor = (A * B * mx.sym.var("c")).bind(mx.cpu(), args, grads, collection("write", "add", "null"))
    assert executor.forward()[0].asscalar() == 30
    executor.backward(mx.nd.array([2]))
    assert [grad.asscalar() for grad in executor.grad_arrays] == [30, 120, 100]


def test_an_executor_sees_later_writes_to_its_arguments():
    a = mx.nd.ones(2)
    executor = (A * 2).bind(mx.cpu(), [a])
    a[:] = 4
    assert_array_equal(executor.forward()[0].asnumpy(), [8, 8])
    assert_array_equal(executor.forward(a=np.array([1, 2]))[0].asnumpy(), [2, 4])


def test_variables_of_one_name_are_one_argument():
    executor = (A * mx.sym.var("a")).simple_bind(mx.cpu(), a=(1,))
    executor.forward(a=[3])
    executor.backward()
    assert executor.grad_dict["a"].asscalar() == 6


def test_simple_bind_spreads_a_dtype_and_defaults_the_rest():
    executor = mx.sym.Group([A + B, mx.sym.var("c").relu()]).simple_bind(
        None, type_dict={"a": "int32"}, a=1, c=1
    )
    assert [array.dtype for array in executor.arg_arrays] == [np.int32, np.int32, np.float32]


def test_mistakes_are_named():
    one = mx.nd.ones(1)
    with pytest.raises(mx.MXNetError, match="no array for b"):
        (A + B).bind(mx.cpu(), {"a": one})
    with pytest.raises(mx.MXNetError, match="grad_req must be"):
        A.relu().bind(mx.cpu(), [one], [one.copy()], "plus")
    executor = A.square().simple_bind(mx.cpu(), a=(1,))
    with pytest.raises(mx.MXNetError, match="forward pass"):
        executor.backward()
    with pytest.raises(mx.MXNetError, match=r"bound with shape \(1,\)"):
        executor.forward(a=np.ones(2))
    executor.forward()
    executor.arg_dict["a"][:] = 2
    with pytest.raises(mx.MXNetError, match="written to after forward"):
        executor.backward()


@pytest.mark.parametrize(
    ("link", "grad_req", "buffers"),
    [
        (mx.sym.tanh, "null", 1),  # in place
        (mx.sym.transpose, "null", 2),  # two take turns
        (lambda x: x + 1, "write", 1),  # backward reads nothing
        (mx.sym.tanh, "write", 100),  # backward reads every output
    ],
)
def test_a_chain_holds_only_the_buffers_that_it_needs(link, grad_req, buffers):
    chain = A
    for _ in range(100):
        chain = link(chain)
    assert len(chain.simple_bind(mx.cpu(), grad_req, a=(4, 4))._program.buffers) == buffers


# Each works on symbols and on NumPy arrays, given the module's functions.
STEPS = [
    lambda f, x, y: x + y,
    lambda f, x, y: x - y,
    lambda f, x, y: f.tanh(x * y),
    lambda f, x, y: f.tanh(x),
    lambda f, x, y: 1 - x * 0.5,
    lambda f, x, y: f.transpose(x),
    lambda f, x, y: f.tanh(f.dot(x, y)),
]


@given(
    st.lists(
        st.tuples(st.sampled_from(STEPS), st.integers(1, 4), st.integers(1, 4)), min_size=1, max_size=12
    ),
    st.lists(st.integers(1, 5), min_size=1, max_size=3),
)
def test_reusing_memory_never_changes_a_result(recipe, heads):
    def run(functions, a, b):
        values = [a, b]
        for step, left, right in recipe:
            values.append(step(functions, values[-left % len(values)], values[-right % len(values)]))
        return [values[-head % len(values)] for head in heads]

    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 2, 2))
    graph = mx.sym.Group(run(mx.sym, A, B))
    args = {"a": mx.nd.array(a, dtype="float64"), "b": mx.nd.array(b, dtype="float64")}
    for gradients in (None, {name: mx.nd.zeros_like(array) for name, array in args.items()}):
        executor = graph.bind(mx.cpu(), args, gradients)
        for _ in range(2):
            assert_allclose([out.asnumpy() for out in executor.forward()], run(np, a, b), atol=1e-12)
    assert_array_equal([array.asnumpy() for array in args.values()], [a, b])

    executor.backward()
    # A complex step gives NumPy's derivative along a direction, with no rounding error.
    direction = np.array([[1.0, -2.0], [3.0, 0.5]])
    slope = np.sum(run(np, a + 1e-30j * direction, b + 0j)).imag / 1e-30
    assert_allclose(np.sum(gradients["a"].asnumpy() * direction), slope, atol=1e-9)
