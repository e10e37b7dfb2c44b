"""Operators written in Python, which the child has never heard of. Several are hard to check fairly."""

import signal
import threading
import time

import numpy as np
import pytest

import opsmith as mx


def define(name, forward, backward=None, inputs=1, output_shape=None, is_loss=False):
    """Registers an operator made of two NumPy functions. Its classes are local, as a notebook's are."""

    class Op(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], forward(*(array.asnumpy() for array in in_data)))

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            if backward is None:
                return super().backward(req, out_grad, in_data, out_data, in_grad, aux)
            arrays = [array.asnumpy() for array in (*out_grad, *in_data, *out_data)]
            self.assign(in_grad[0], req[0], backward(*arrays))

    @mx.operator.register(f"ck_{name}_py")
    class Prop(mx.operator.CustomOpProp):
        def __init__(self):
            super().__init__(need_top_grad=not is_loss)

        def list_arguments(self):
            return [f"x{index}" for index in range(inputs)]

        def infer_shape(self, shapes):
            return shapes, [output_shape(*shapes) if output_shape else shapes[0]], []

        def infer_type(self, dtypes):
            assert dtypes[0] in (np.float32, np.float64) and all(d == np.int32 for d in dtypes[1:])
            return dtypes, dtypes[:1], []

        def create_operator(self, ctx, shapes, dtypes):
            return Op()

    return f"ck_{name}_py"


def gradient_row(report):
    return next(row for row in report.checks if row.name == "gradient")


def correct_operators():
    def normalise(x):
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-3)

    def normalise_gradient(dy, x, y):
        centred = dy - dy.mean(-1, keepdims=True) - y * (dy * y).mean(-1, keepdims=True)
        return centred / np.sqrt(x.var(-1, keepdims=True) + 1e-3)

    def square_matrix(shape):
        assert len(shape) == 2 and shape[0] == shape[1]
        return shape

    def sort_gradient(dy, x, y):
        return np.take_along_axis(dy, x.argsort(stable=True).argsort(), -1)

    def is_middle(x):
        return (x.argsort(None, stable=True).argsort() == x.size // 2).reshape(x.shape)

    def rows_shape(table, indices):
        assert len(table) == 2
        return [*indices, table[1]]

    def rows_gradient(dy, table, indices, y):
        gradient = np.zeros_like(table)
        np.add.at(gradient, indices, dy)
        return gradient

    return {
        "normalise": (normalise, normalise_gradient),
        "inverse": (np.linalg.inv, lambda dy, x, y: -y.T @ dy @ y.T, 1, square_matrix),
        "sort": (np.sort, sort_gradient),
        "cumsum": (lambda x: x.cumsum(-1), lambda dy, x, y: np.flip(np.flip(dy, -1).cumsum(-1), -1)),
        "cancellation": (lambda x: (x + 100) - 100, lambda dy, x, y: dy),
        "single_inside": (lambda x: np.exp(x.astype(np.float32)), lambda dy, x, y: dy * y),
        "arcsin": (np.arcsin, lambda dy, x, y: dy / np.sqrt(1 - x * x)),
        "tan": (np.tan, lambda dy, x, y: dy * (1 + y * y)),
        "dropout": (lambda x: x * (np.random.random(x.shape) < 0.5), lambda dy, x, y: dy * (y != 0)),
        "median": (
            lambda x: np.full_like(x, x[is_middle(x)].sum()),
            lambda dy, x, y: dy.sum() * is_middle(x),
        ),
        "rows": (lambda table, indices: table[indices], rows_gradient, 2, rows_shape),
    }


@pytest.mark.parametrize("name", correct_operators())
def test_a_correct_gradient_raises_no_alarm(check, name):
    report = check(define(name, *correct_operators()[name]))
    assert report.ok and gradient_row(report).status == "passed", report


# Functions whose rounding is far coarser than their size suggests, or whose slopes are extreme.
DELICATE = {
    "versine": (lambda x: 1 - np.cos(0.05 * x), lambda x: 0.05 * np.sin(0.05 * x)),
    "log_cosh": (lambda x: np.log(np.cosh(0.01 * x)), lambda x: 0.01 * np.tanh(0.01 * x)),
    "magnified": (lambda x: 1e4 * np.log(np.cosh(0.01 * x)), lambda x: 100 * np.tanh(0.01 * x)),
    "stair_on_a_ramp": (lambda x: (x + 1e4) - 1e4 + x, lambda x: 2 + 0 * x),
    "hypotenuse": (lambda x: np.sqrt(x * x + 1e4) - 100, lambda x: x / np.sqrt(x * x + 1e4)),
    "tiny": (lambda x: 1e-12 * x * x, lambda x: 2e-12 * x),
    "huge": (lambda x: 1e12 * np.sin(x), lambda x: 1e12 * np.cos(x)),
    "ripple": (lambda x: np.sin(1000 * x), lambda x: 1000 * np.cos(1000 * x)),
    "saturated": (lambda x: np.tanh(5 * x), lambda x: 5 / np.cosh(5 * x) ** 2),
    "dead_zone": (lambda x: x - np.clip(x, -0.5, 0.5), lambda x: np.abs(x) > 0.5),
    # These have no finite slope at 0, so their backward need give none.
    "cube_root": (np.cbrt, lambda x: 1 / (3 * np.cbrt(x) ** 2)),
    "root_of_size": (lambda x: np.sqrt(np.abs(x)), lambda x: np.sign(x) / (2 * np.sqrt(np.abs(x)))),
    "entropy": (lambda x: x * np.log(np.abs(x) + (x == 0)), lambda x: np.log(np.abs(x)) + 1),
}


def with_dtype(name, function, slope, dtype):
    """An operator that is checked in this dtype alone, since the finer one would find every mistake."""

    def forward(x):
        assert x.dtype == dtype
        return function(x)

    return define(name, forward, lambda dy, x, y: dy * slope(x))


@pytest.mark.parametrize("name", DELICATE)
def test_a_delicate_gradient_raises_no_alarm(check, name):
    function, slope = DELICATE[name]
    report = check(define(name, function, lambda dy, x, y: dy * slope(x)), (3, 5), (64,))
    assert report.ok and gradient_row(report).status == "passed", report


@pytest.mark.parametrize("name", DELICATE)
def test_a_delicate_gradient_may_not_be_off_by_three_percent(check, name):
    function, slope = DELICATE[name]
    report = check(with_dtype(name, function, lambda x: 1.03 * slope(x), np.float32), (3, 5))
    assert [finding.check for finding in report.findings] == ["gradient"], report


def test_a_forward_that_rounding_has_flattened_is_neither_accused_nor_passed(check):
    name = with_dtype("flat", lambda x: np.log(np.cosh(1e-5 * x)), lambda x: 1e-10 * x, np.float32)
    report = check(name, np.array([0.5, -1, 2], np.float32))
    assert report.ok and gradient_row(report).status == "not run", report


@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (lambda x: x + 1e4, np.zeros_like),
        (lambda x: np.maximum(x, 0), lambda x: np.where(x > 0, 1, 0.01)),
        (DELICATE["dead_zone"][0], np.ones_like),
    ],
)
def test_an_output_that_stands_still_hides_no_mistake(check, function, slope):
    report = check(with_dtype("still", function, slope, np.float32), (3, 5))
    assert [finding.check for finding in report.findings] == ["gradient"], report


@pytest.mark.parametrize(
    ("function", "slope", "point"),
    [
        (np.linalg.norm, lambda x, y: x / y, "every float is 0"),
        (np.std, lambda x, y: (x - x.mean()) / (x.size * y), "every float is 0"),
        (np.prod, lambda x, y: y / x, "starts with 0"),
    ],
)
def test_a_reduction_whose_gradient_divides_by_zero(check, function, slope, point):
    name = define("reduction", function, lambda dy, x, y: dy * slope(x, y), output_shape=lambda shape: [1])
    (finding,) = check(name, (3, 5)).findings
    assert "backward gives nan" in finding.what and point in finding.inputs


@pytest.mark.parametrize("name", ["tanh", "exp", "relu", "softmax", "mean", "max"])
def test_half_precision_raises_no_alarm(check, name):
    report = check(name, np.random.default_rng(0).uniform(-4, 4, (3, 5)).astype(np.float16))
    assert report.ok and gradient_row(report).status == "passed", report


def test_values_outside_the_domain_raise_no_alarm(check):
    assert check("log", [-1, 0, 2]).ok


def test_a_wrong_gradient_is_found_by_either_name():
    name = define("wrong", np.sin, lambda dy, x, y: dy * np.sin(x))
    for report in (mx.check(name, (3,)), mx.check(mx.nd.Custom, (3,), op_type=name)):
        assert [finding.check for finding in report.findings] == ["gradient"]
        assert "input 0 (x0)" in report.findings[0].what


def test_a_mistake_that_only_large_values_show(check):
    name = define("relu6", lambda x: np.clip(x, 0, 6), lambda dy, x, y: dy * (x > 0))
    assert [finding.check for finding in check(name).findings] == ["gradient"]


def test_a_loss_may_ignore_its_outputs_gradient(check):
    report = check(define("loss", np.tanh, lambda dy, x, y: y - 1, is_loss=True))
    assert report.ok and gradient_row(report).status == "not run"


def test_no_backward_is_no_fault(check):
    report = check(define("forward_only", np.tanh))
    assert report.ok and gradient_row(report).detail == "the operator has no backward"


def test_a_backward_that_fails_in_similar_words_is_a_finding(check):
    def backward(dy, x, y):
        raise RuntimeError("the cache has no gradient for this key")

    (finding,) = check(define("similar_words", np.tanh, backward), (2,)).findings
    assert "Backward fails" in finding.what and "for this key" in finding.what


def test_a_forward_that_fails_in_similar_words_is_a_finding(check):
    def forward(x):
        raise RuntimeError("the table has no kernel for the CPU of this machine")

    (finding,) = check(define("no_kernel", forward), (2,)).findings
    assert "Forward fails" in finding.what and "of this machine" in finding.what


def test_the_report_names_an_input_whose_gradient_could_not_be_measured(check):
    report = check("elemwise_mul", [1, 2], [3, 4])
    assert gradient_row(report).detail == "agrees with finite differences"
    report = check("broadcast_maximum", [1, 5], [1])  # a tie, and one element of the first input beside it
    assert gradient_row(report).detail.endswith("(but they could not tell for input 1)")


def test_a_signal_without_a_name_is_a_finding(check):
    number = signal.SIGRTMIN + 1
    (finding,) = check(define("signalled", lambda x: signal.raise_signal(number)), (2,)).findings
    assert f"crashed with a signal ({number})" in finding.what


def test_an_unseeded_generator_is_found(check):
    report = check(define("unseeded", lambda x: np.random.default_rng().random(x.shape)))
    assert [finding.check for finding in report.findings] == ["repeatability"]


def test_an_exception_is_a_finding(check):
    (finding,) = check(define("typo", lambda x: x.transposed)).findings
    assert "AttributeError" in finding.what and "transposed" in finding.what


def test_refusing_some_inputs_is_only_a_note(check):
    report = check(define("matrices", lambda x: x[:, ::-1]))
    assert report.ok and "refuses float32 (13,)" in report.notes[0]


def test_a_slow_operator_is_spared_the_large_input_and_the_report_says_so(check):
    def slow(x):
        deadline = time.thread_time() + 0.06 * (x.size > 500)
        while time.thread_time() < deadline:
            pass
        return x

    report = check(define("slow", slow))
    assert report.ok and "not tried with a large input" in report.notes[0]
    assert not any("257" in inputs for inputs in report.tried)


def test_it_may_call_a_loaded_library_and_another_python_operator(example):
    example("relu")
    inner = define("inner", np.square)

    def forward(x):
        return mx.nd.Custom(mx.nd.my_relu(mx.nd.array(x)), op_type=inner).asnumpy()

    report = mx.check(define("outer", forward), (4,))
    assert report.ok and not report.notes, report


def test_an_operator_that_cannot_travel_says_so():
    lock = threading.Lock()
    with pytest.raises(mx.MXNetError, match="cannot be sent .* cannot pickle '_thread.lock'"):
        mx.check(define("locked", lambda x: x * lock.locked()))
