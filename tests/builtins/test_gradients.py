"""Values against NumPy, and gradients against finite differences under every request."""

import numpy as np
import pytest

import opsmith as mx
from opsmith.test_utils import check_numeric_gradient, check_symbolic_forward

sym = mx.sym


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


ONE, TWO, STRETCHED = [(2, 3)], [(2, 3), (2, 3)], [(2, 1, 3), (4, 1)]
CASES = {
    "relu": (lambda x: sym.relu(x - 1), lambda x: np.maximum(x - 1, 0), ONE),
    "abs": (lambda x: abs(1 - x), lambda x: abs(1 - x), ONE),
    "sigmoid": (sym.sigmoid, lambda x: 1 / (1 + np.exp(-x)), ONE),
    "clip": (lambda x: sym.clip(x, 0.8, 1.2), lambda x: x.clip(0.8, 1.2), ONE),
    **{
        name: (getattr(sym, name), getattr(np, name), ONE)
        for name in ("tanh", "exp", "log", "sqrt", "square", "negative")
    },
    "scalars": (f := lambda x: (2 / x + 3) * 4 / 5 - x**2 + 2**x + x % 0.7 + 3 % x, f, ONE),
    "pairs": (f := lambda x, y: (x + y) * (x - y) / y + x**y + x % y, f, TWO),
    **{
        f"broadcast_{name}": (getattr(sym, f"broadcast_{name}"), function, STRETCHED)
        for name, function in {
            "add": np.add,
            "sub": np.subtract,
            "mul": np.multiply,
            "div": np.divide,
            "power": np.power,
            "maximum": np.maximum,
            "minimum": np.minimum,
            "greater": np.greater,
        }.items()
    },
    "sum": (sym.sum, lambda x: [x.sum()], ONE),
    "sum_exclude": (lambda x: x.sum(1, exclude=True), lambda x: x.sum((0, 2)), [(2, 3, 4)]),
    "mean": (f := lambda x: x.mean((0, -1), keepdims=True), f, [(2, 3, 4)]),
    "max": (f := lambda x: x.max(1), f, ONE),
    "argmax": (f := lambda x: x.argmax(1), f, ONE),
    "transpose": (f := lambda x: x.transpose((1, 2, 0)), f, [(2, 3, 4)]),
    "reshape": (lambda x: x.reshape(-4, 1, -1, -3), lambda x: x.reshape(1, 2, 12), [(2, 3, 4)]),
    "dot": (sym.dot, lambda x, y: np.tensordot(x, y, 1), [(2, 3, 4), (4, 5)]),
    "dot_transposed": (lambda x, y: sym.dot(x, y, True, True), lambda x, y: x.T @ y.T, [(3, 2), (4, 3)]),
    "gemm2": (
        lambda x, y: sym.linalg.gemm2(x, y, transpose_b=True, alpha=2),
        lambda x, y: 2 * x @ y.mT,
        [(2, 3, 4), (2, 5, 4)],
    ),
    "FullyConnected": (
        lambda x, w, b: sym.FullyConnected(x, w, b, num_hidden=4),
        lambda x, w, b: x.reshape(2, 6) @ w.T + b,
        [(2, 3, 2), (4, 6), (4,)],
    ),
    "softmax": (lambda x: sym.softmax(x, axis=0, temperature=2), lambda x: softmax(x / 2, 0), ONE),
    "log_softmax": (sym.log_softmax, lambda x: np.log(softmax(x, -1)), ONE),
}


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(name):
    build, reference, shapes = CASES[name]
    rng = np.random.default_rng(1)
    values = {f"x{i}": rng.uniform(0.5, 1.5, shape) for i, shape in enumerate(shapes)}
    symbol = build(*map(sym.var, values))
    expected = np.asarray(reference(*values.values()), np.float64)
    (output,) = check_symbolic_forward(symbol, values, [expected], rtol=1e-10, dtype=np.float64)
    assert output.shape == expected.shape
    for request in ("write", "add", "null"):
        check_numeric_gradient(symbol, values, grad_nodes=dict.fromkeys(values, request), dtype=np.float64)


def test_softmax_survives_huge_scores():
    scores = mx.nd.array([[1000, 0]])
    np.testing.assert_array_equal(scores.softmax().asnumpy(), [[1, 0]])
    np.testing.assert_array_equal(scores.log_softmax().asnumpy(), [[0, -1000]])


def test_samplers_have_the_moments_asked_for():
    mx.random.seed(0)
    uniform = mx.nd.random.uniform(2, 4, shape=100_000).asnumpy()
    normal = mx.nd.normal(1, 3, out=mx.nd.empty(100_000, dtype="float64")).asnumpy()
    np.testing.assert_allclose([uniform.min(), uniform.mean(), uniform.max()], [2, 3, 4], atol=0.01)
    np.testing.assert_allclose([normal.mean(), normal.std()], [1, 3], atol=0.03)


def test_an_unknown_or_bad_attribute_lists_the_valid_ones():
    for keywords in ({"axes": 1}, {"axis": "first"}):
        with pytest.raises(mx.MXNetError, match=r"\[sum\].*axis \(shape or None.*keepdims"):
            mx.nd.sum(mx.nd.ones(2), **keywords)


def test_powers_are_flat_at_a_zero_exponent_and_at_a_zero_base():
    base, exponent = mx.nd.array([0, 0, 3]), mx.nd.array([0, 2, 0])
    base.attach_grad()
    exponent.attach_grad()
    with mx.autograd.record():
        total = base**exponent + base**0 + 0**exponent
    total.backward()
    np.testing.assert_array_equal(base.grad.asnumpy(), [0, 0, 0])
    np.testing.assert_allclose(exponent.grad.asnumpy(), [0, 0, np.log(3)], rtol=1e-6)
