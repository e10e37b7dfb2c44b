"""The CUDA examples. These run on a real GPU, and test_stand_in.py runs them on the stand-in driver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opsmith as mx

pytestmark = pytest.mark.usefixtures("gpu", "libraries")

COEFFICIENTS = {"a": 2, "b": -3, "c": 1}
# The operator in mx.nd or mx.sym, its formula and its slope.
CASES = {
    "relu": (lambda f, x: f.cuda_relu(x), lambda x: np.maximum(x, 0), lambda x: x > 0),
    "state": (lambda f, x: f.cuda_state_relu(x), lambda x: np.maximum(x, 0), lambda x: x > 0),
    "quadratic": (
        lambda f, x: f.contrib.quadratic(x, **COEFFICIENTS),
        lambda x: 2 * x**2 - 3 * x + 1,
        lambda x: 4 * x - 3,
    ),
}


def quadratic(x, **keywords):
    return mx.nd.contrib.quadratic(x, **COEFFICIENTS, **keywords)


def sample(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def close(actual, expected):
    assert_allclose(actual.asnumpy(), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("size", [0, 1, 256, 257, 70001])
@pytest.mark.parametrize("request_", ["write", "add"])
def test_values_and_gradients(gpu, case, size, request_):
    operator, formula, slope = CASES[case]
    values, weights = sample(size), sample(size, seed=1)
    x = mx.nd.array(values, gpu)
    x.attach_grad(request_)
    for _ in range(2):
        with mx.autograd.record():
            y = operator(mx.nd, x)
        y.backward(mx.nd.array(weights, gpu))
    assert y.context == x.grad.context == gpu
    close(y, formula(values))
    close(x.grad, weights * slope(values) * (2 if request_ == "add" else 1))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "uint8", "int8", "int32", "int64"])
def test_each_dtype_agrees_with_the_cpu(gpu, dtype):
    results = []
    for device in (mx.cpu(), gpu):
        x = mx.nd.array([1, 2, 3, 7], device, dtype)
        x.attach_grad()
        with mx.autograd.record():
            y = quadratic(x)
        y.backward()
        results.append([y.asnumpy(), x.grad.asnumpy()])
    assert_array_equal(*results, strict=True)


@pytest.mark.parametrize("case", ["relu", "quadratic"])
def test_the_output_may_be_the_input(gpu, case):
    x = mx.nd.array(sample(300), gpu)
    (mx.nd.cuda_relu if case == "relu" else quadratic)(x, out=x)
    close(x, CASES[case][1](sample(300)))


def test_a_gradient_crosses_devices_and_is_summed(gpu):
    values = sample(2, 3)
    x = mx.nd.array(values)
    x.attach_grad()
    with mx.autograd.record():
        there = x.as_in_context(gpu).reshape(-1).copy()
        parts = [f(there).as_in_context(mx.cpu()) for f in (quadratic, mx.nd.cuda_relu)]
        total = (parts[0] + parts[1]).sum()
    total.backward()
    close(x.grad, 4 * values - 3 + (values > 0))


@pytest.mark.parametrize("case", CASES)
def test_an_executor(gpu, case):
    operator, formula, slope = CASES[case]
    values = sample(4, 5)
    graph = CASES["quadratic"][0](mx.sym, operator(mx.sym, mx.sym.var("x")))
    executor = graph.simple_bind(gpu, grad_req="add", x=(4, 5))
    for _ in range(2):
        (y,) = executor.forward(is_train=True, x=values)
        executor.backward()
    assert y.context == gpu
    assert_allclose(y.asnumpy(), CASES["quadratic"][1](formula(values)), rtol=1e-4, atol=1e-4)
    expected = 2 * (4 * formula(values) - 3) * slope(values)
    assert_allclose(executor.grad_dict["x"].asnumpy(), expected, rtol=1e-4, atol=1e-4)


def test_the_numeric_gradient_check(gpu):
    graph = mx.sym.contrib.quadratic(mx.sym.var("x"), **COEFFICIENTS)
    mx.test_utils.check_numeric_gradient(graph, [sample(2, 2)], ctx=gpu, dtype=np.float64)


def test_workspaces(gpu):
    x, y = sample(100), sample(100, seed=1)
    close(mx.nd.gpu_probe_sum(mx.nd.array(x, gpu), mx.nd.array(y, gpu)), 2 * x + y)


def test_noise_follows_the_seed(gpu):
    x = mx.nd.full(40000, 100, gpu)

    def draws(seed, **where):
        mx.random.seed(seed, **where)
        return [mx.nd.cuda_noisy_relu(x).asnumpy() - 100 for _ in range(2)]

    first, second = draws(7)
    assert abs(first.mean()) < 0.03
    assert abs(first.std() - 1) < 0.03
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03
    assert_array_equal(draws(7, ctx=gpu), [first, second])
    assert not np.array_equal(draws(8)[0], first)
    assert not np.array_equal(draws(7, ctx=mx.cpu())[0], first)


def test_a_missing_backward_is_named(gpu):
    x = mx.nd.ones(2, gpu)
    x.attach_grad()
    with mx.autograd.record():
        y = mx.nd.gpu_probe_sum(x, x)
    with pytest.raises(mx.MXNetError, match="no backward"):
        y.backward()


def test_a_gradient_on_another_device_is_refused(gpu):
    x = mx.nd.ones(2, gpu)
    x.attach_grad()
    with mx.autograd.record():
        y = quadratic(x)
    with pytest.raises(mx.MXNetError, match=r"the gradient of output 0 is on cpu\(0\)"):
        y.backward(mx.nd.ones(2))
