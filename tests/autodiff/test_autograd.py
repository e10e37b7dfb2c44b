import gc
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opsmith as mx
from opsmith import autograd


def variable(values, grad_req="write"):
    x = mx.nd.array(values)
    x.attach_grad(grad_req)
    return x


@pytest.mark.parametrize("uses", [1, 2, 9])
@pytest.mark.parametrize(("grad_req", "runs_counted"), [("write", 1), ("add", 3), ("null", 0)])
@pytest.mark.parametrize("provider", ["backend", "numpy", "my_gemm", "state_gemm"])
def test_requests_hold_for_every_provider(example, provider, grad_req, runs_counted, uses):
    example("gemm")
    triple = 3 * mx.nd.array(np.eye(2))
    apply = {"backend": lambda x: x * 3, "numpy": lambda x: mx.nd.dot(x, triple)}.get(
        provider, lambda x: getattr(mx.nd, provider)(x, triple)
    )
    x = variable(np.ones((2, 2)), grad_req)
    for _ in range(3):
        with autograd.record():
            y = sum(apply(x) for _ in range(uses))
        y.backward()
    assert_array_equal(x.grad.asnumpy(), np.full((2, 2), 3 * uses * runs_counted))


def test_head_gradients_weight_the_heads_and_are_left_alone():
    x, weights = variable([1, 2]), mx.nd.array([10, 100])
    with autograd.record():
        y = x * x
        z = y * 2
    autograd.backward([y, z], [weights, None])
    assert_array_equal(x.grad.asnumpy(), [2 * 12, 4 * 102])
    assert_array_equal(weights.asnumpy(), [10, 100])


def test_gradients_pass_through_indexing_reshaping_and_casts():
    x = variable(np.ones((2, 3)))
    with autograd.record():
        y = (
            x[0, 1] * 2
            + x[[1, 1], 2].sum()
            + x.reshape(-1)[3:].astype("float64").copy().sum().astype("float32")
        )
    y.backward()
    assert_array_equal(x.grad.asnumpy(), [[0, 2, 0], [1, 1, 3]])


def test_detached_paused_and_blocked_values_are_constants():
    x = variable([3])
    with autograd.record():
        with autograd.pause():
            paused = x * 1
        y = x * x.detach() * paused * mx.nd.BlockGrad(x)
    y.backward()
    assert x.grad.asscalar() == 27


def test_grad_returns_gradients_and_leaves_the_attached_ones():
    x, unused = variable([2]), variable([5])
    with autograd.record():
        y = x**3
    assert [g.asscalar() for g in autograd.grad(y, [x, unused])] == [12, 0]
    assert x.grad.asscalar() == 0


def test_a_graph_runs_twice_only_if_retained():
    x = variable([2], "add")
    with autograd.record():
        y = x.exp()
    y.backward(retain_graph=True)
    y.backward()
    assert_allclose(x.grad.asscalar(), 2 * np.exp(2), rtol=1e-6)
    with pytest.raises(mx.MXNetError, match="retain_graph"):
        y.backward()


def test_a_write_matters_only_if_backward_needs_the_old_values():
    x = variable([2])
    with autograd.record():
        squared, shifted = x.square(), x + 1
    x[:] = 5
    with pytest.raises(mx.MXNetError, match=r"\[square\].*input 0 was written"):
        squared.backward()
    shifted.backward()
    assert x.grad.asscalar() == 1


def test_writes_that_autograd_cannot_follow_are_refused():
    x = variable([2])
    with autograd.record():
        y = x + 1
        with pytest.raises(mx.MXNetError, match="in place"):
            y += 1
        with pytest.raises(mx.MXNetError, match="in place"):
            y[0] = 1
        with pytest.raises(mx.MXNetError, match="detach"):
            mx.nd.zeros(1)[:] = y
    y[:] = 0
    with autograd.record(), pytest.raises(mx.MXNetError, match="written to after it was recorded"):
        y * 2


def test_an_unrecorded_head_says_what_to_do():
    with pytest.raises(mx.MXNetError, match="attach_grad"):
        (variable([1]) * 2).backward()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: autograd.backward(np.ones(1)), "heads must be an NDArray or a list of them, not ndarray"),
        (lambda x: autograd.grad(x, [3]), "variables must be an NDArray"),
        (lambda x: autograd.mark_variables(x, np.ones(1)), "gradients must be an NDArray"),
        (lambda x: autograd.mark_variables([x, x], [x.copy()]), "1 gradient for 2 variables"),
        (lambda x: autograd.mark_variables(x, x.copy(), ["add", "add"]), "2 requests for 1 variable"),
        (lambda x: autograd.mark_variables([x, x], [x.copy()] * 2, ["add", "sum"]), "not 'sum'"),
        (lambda x: autograd.mark_variables([x, x], [x.copy(), mx.nd.ones(2)]), "cannot be kept in"),
    ],
)
def test_bad_arguments_are_explained_and_mark_nothing(call, message):
    x = mx.nd.ones(1)
    with pytest.raises(mx.MXNetError, match=message):
        call(x)
    assert x.grad is None


def test_a_long_record_needs_no_recursion():
    x = variable([0])
    with autograd.record():
        y = x
        for _ in range(5000):
            y = y + x
    y.backward(retain_graph=True)
    assert x.grad.asscalar() == 5001


def test_a_record_dies_with_its_arrays_without_the_garbage_collector():
    x = variable([1])
    gc.disable()
    try:
        with autograd.record():
            y = x.exp().exp()
        record = weakref.ref(y._mark.record.origins[0])
        del y
        assert record() is None
    finally:
        gc.enable()


def test_each_thread_has_its_own_switches():
    seen = []
    with autograd.record():
        thread = threading.Thread(
            target=lambda: seen.append((autograd.is_recording(), autograd.is_training()))
        )
        thread.start()
        thread.join()
        seen.append((autograd.is_recording(), autograd.is_training()))
    assert seen == [(False, False), (True, True)]
