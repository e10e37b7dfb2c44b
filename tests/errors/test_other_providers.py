"""Backend and Python operators fail in the same form as extensions do."""

import numpy as np
import pytest

import opsmith as mx
from errors.ordinary_calls import differentiate, error_of
from opsmith._base import _core
from opsmith._ops import registry

STEPS = {
    "infer_shape": "shape inference",
    "infer_type": "dtype inference",
    "create_operator": "creating the state",
    "forward": "forward",
    "backward": "backward",
}


@pytest.fixture(scope="module")
def fragile():
    class Fragile(mx.operator.CustomOp):
        def __init__(self, step):
            self.step = step

        def forward(self, is_train, req, in_data, out_data, aux):
            self.step("forward")
            self.assign(out_data[0], req[0], in_data[0] * 2)

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            self.step("backward")
            self.assign(in_grad[0], req[0], out_grad[0] * 2)

    @mx.operator.register("errors_fragile")
    class FragileProp(mx.operator.CustomOpProp):
        def __init__(self, at=""):
            super().__init__()
            self.at = at

        def step(self, name):
            if name == self.at:
                raise ValueError(f"trouble in {name}")

        def infer_shape(self, in_shape):
            self.step("infer_shape")
            return super().infer_shape(in_shape)

        def infer_type(self, in_type):
            self.step("infer_type")
            return super().infer_type(in_type)

        def create_operator(self, ctx, in_shapes, in_dtypes):
            self.step("create_operator")
            return Fragile(self.step)

    return lambda x, **attrs: mx.nd.Custom(x, op_type="errors_fragile", **attrs)


@pytest.mark.parametrize("method", STEPS)
def test_a_python_operator_raises(fragile, method):
    with pytest.raises(mx.MXNetError) as raised:
        differentiate(fragile, [1, 2], at=method)
    text = str(raised.value)
    assert text.startswith(f"[errors_fragile] {STEPS[method]} failed: ValueError: trouble in {method}\n")
    assert "float32 (2,)" in text and isinstance(raised.value.__cause__, ValueError)
    np.testing.assert_array_equal(differentiate(fragile, [1, 2]), [[2, 4], [2, 2]])


@pytest.mark.parametrize(
    ("name", "attrs", "words"),
    [
        ("clip", {"a_min": 0}, "a_max"),
        ("clip", {"a_min": 0, "a_max": "high"}, "high"),
        ("expand_dims", {}, "'axis' is required"),
        ("expand_dims", {"axis": "first"}, "'first' is not a valid value for 'axis'"),
    ],
)
def test_a_built_ins_missing_or_unparsable_attribute(name, attrs, words):
    text = error_of(getattr(mx.nd, name), mx.nd.ones(2), **attrs)
    assert text.startswith(f"[{name}] reading the attributes failed: ") and words in text.splitlines()[0]


@pytest.mark.parametrize("shape", [(), (0,), (2, 0)])
def test_empty_and_0d_arrays(fragile, shape):
    values = np.full(shape, 3, np.float32)
    for function in (fragile, lambda x: x + x, lambda x: mx.nd.broadcast_add(x, x)):
        y, gradient = differentiate(function, values)
        np.testing.assert_array_equal(y, 2 * values, strict=True)
        np.testing.assert_array_equal(gradient, np.full_like(values, 2), strict=True)


def test_an_allocation_that_cannot_be_met():
    assert "out of memory" in error_of(mx.nd.zeros, (2**28, 2**28))
    tall, wide = mx.nd.zeros((2**28, 0)), mx.nd.zeros((0, 2**28))
    text = error_of(mx.nd.dot, tall, wide)
    assert text.startswith("[dot] ") and "out of memory" in text


@pytest.mark.parametrize(
    "name", ["square", "transpose"]
)  # one adds by itself, and one leaves it to the runtime
@pytest.mark.parametrize("onto_input", [False, True])
def test_forward_can_be_asked_to_add(name, onto_input):
    values = np.array([[1, 2], [3, 4]], np.float32)
    x = mx.nd.array(values)
    out = x if onto_input else x.copy()
    _core.run_forward(registry.builtins[name].configure({}), _core.Call([x], [out], requests=[3]))
    np.testing.assert_array_equal(out.asnumpy(), values + getattr(np, name)(values))
