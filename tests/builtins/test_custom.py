import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opsmith as mx


class Counted(mx.operator.CustomOp):
    """Scales its input, and counts its training calls. It ignores `req`, as many real operators do."""

    def __init__(self, factor):
        self.factor = factor

    def forward(self, is_train, req, in_data, out_data, aux):
        out_data[0][:] = in_data[0] * self.factor
        out_data[1][:] = in_data[0].sum()
        aux[0] += is_train

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        in_grad[0][:] = out_grad[0] * self.factor + out_grad[1]


@mx.operator.register("counted")
class CountedProp(mx.operator.CustomOpProp):
    def __init__(self, factor):
        super().__init__()
        self.factor = float(factor)

    def list_outputs(self):
        return ["scaled", "total"]

    def list_auxiliary_states(self):
        return ["calls"]

    def infer_shape(self, in_shape):
        return in_shape, [in_shape[0], [1]], [[1]]

    def create_operator(self, ctx, in_shapes, in_dtypes):
        return Counted(self.factor)


def test_eager_call_with_an_unused_output_and_an_add_request():
    x, calls = mx.nd.array([1, 2]), mx.nd.zeros(1)
    x.attach_grad("add")
    for _ in range(2):
        with mx.autograd.record():
            scaled, total = mx.nd.Custom(x, calls, factor=3, op_type="counted")
        scaled.backward()
    assert_array_equal(scaled.asnumpy(), [3, 6])
    assert_array_equal(x.grad.asnumpy(), [6, 6])
    assert (total.asscalar(), calls.asscalar()) == (3, 2)


def test_a_symbol_names_and_infers_its_parts():
    symbol = mx.sym.Custom(factor=3, op_type="counted", name="n")
    assert symbol.list_arguments() + symbol.list_auxiliary_states() == ["n_data", "n_calls"]
    assert symbol.list_outputs() == ["n_scaled", "n_total"]
    assert symbol.infer_shape(n_data=(4,)) == ([(4,)], [(4,), (1,)], [(1,)])
    mx.test_utils.check_numeric_gradient(symbol, [np.arange(3.0)], [[0]], dtype=np.float64)


def register_filler(compute):
    class Filler(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], compute())

    @mx.operator.register("filler")
    class FillerProp(mx.operator.CustomOpProp):
        def create_operator(self, ctx, in_shapes, in_dtypes):
            return Filler()


def test_registering_again_replaces_the_operator():
    for value in (1, 2):
        register_filler(lambda value=value: value)
        assert mx.nd.Custom(mx.nd.zeros(1), op_type="filler").asscalar() == value


def test_an_exception_keeps_its_traceback():
    register_filler(lambda: 1 / 0)
    with pytest.raises(mx.MXNetError, match=r"\[filler\] forward failed: ZeroDivisionError") as caught:
        mx.nd.Custom(mx.nd.zeros(1), op_type="filler")
    assert caught.value.__cause__.__traceback__ is not None


def test_a_missing_backward_is_an_error_and_not_a_zero():
    register_filler(lambda: 1)
    x = mx.nd.zeros(1)
    x.attach_grad()
    with mx.autograd.record():
        y = mx.nd.Custom(x, op_type="filler")
    with pytest.raises(mx.MXNetError, match="no backward"):
        y.backward()


def test_a_wrong_type_or_keyword_is_named():
    with pytest.raises(mx.MXNetError, match="so far: .*counted.*not 'countd'"):
        mx.nd.Custom(mx.nd.zeros(1), op_type="countd")
    with pytest.raises(mx.MXNetError, match="unexpected keyword argument 'facto'"):
        mx.sym.Custom(facto=1, op_type="counted")
