"""What a kernel is given, and what becomes of what it writes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opsmith as mx

X = np.float32([1, 2, 3])


def test_several_outputs_and_the_order_of_backwards_inputs():
    x = mx.nd.array(X)
    x.attach_grad()
    with mx.autograd.record():
        shifted, squared = mx.nd.probe_split(x)
    mx.autograd.backward([shifted, squared], [mx.nd.full(3, 10), mx.nd.full(3, 100)])
    assert_array_equal(shifted.asnumpy(), X + 1)
    assert_array_equal(squared.asnumpy(), X * X)
    assert_array_equal(x.grad.asnumpy(), 10 + 200 * X)


@pytest.mark.parametrize(("used", "expected"), [(0, np.ones(3)), (1, 2 * X)])
def test_an_unused_outputs_gradient_arrives_as_zeros(used, expected):
    x = mx.nd.array(X)
    x.attach_grad()
    with mx.autograd.record():
        y = mx.nd.probe_split(x)[used]
    y.backward()
    assert_array_equal(x.grad.asnumpy(), expected)

    executor = mx.sym.probe_split(mx.sym.var("x"))[used].simple_bind(mx.cpu(), x=(3,))
    executor.forward(is_train=True, x=x)
    executor.backward(mx.nd.ones(3))
    assert_array_equal(executor.grad_dict["x"].asnumpy(), expected)


def test_out_may_be_the_input():
    x = mx.nd.array(X)
    assert mx.nd.probe_reverse(x, out=x) is x
    assert_array_equal(x.asnumpy(), X[::-1])


@pytest.mark.parametrize("value", [True, None, (3,), [1, 2], 1e-7, np.float32, 'it\'s "größer"'])
def test_an_attribute_arrives_as_pythons_text(value):
    assert mx.nd.probe_text(value=value).asnumpy().tobytes().decode() == str(value)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "uint8", "int8", "int32", "int64"])
def test_dltensor_describes_the_array(dtype):
    code, bits = "iuf".index(np.dtype(dtype).kind), 8 * np.dtype(dtype).itemsize
    fields = mx.nd.probe_dltensor(mx.nd.zeros((2, 3), mx.cpu(1), dtype)).asnumpy()
    assert fields.tolist() == [True, 1, 0, code, bits, 1, 2, 2, 3]


def test_extra_inputs_reach_the_state_but_not_inference():
    inputs = mx.nd.zeros((2, 3)), mx.nd.zeros(5, dtype="int32")
    seen = mx.nd.probe_state_inputs(*inputs, __ext_extra_inputs__=1).asnumpy()
    assert seen.tolist() == [True, 0, 0, 2, 3, 4, 5, 0]


def test_a_wrong_number_of_inputs_is_refused():
    with pytest.raises(mx.MXNetError, match=r"probe_times_seven.*1 input.*2"):
        mx.nd.probe_times_seven(mx.nd.ones(1), mx.nd.ones(1))


def test_no_two_computes_overlap():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(mx.nd.probe_linger, [mx.nd.ones(1) for _ in range(12)]))
    assert mx.nd.probe_tallies().asnumpy()[3] == 1


@pytest.mark.parametrize("throws", [{}, {"throws": True}])
@pytest.mark.parametrize(
    "step", ["parseAttrs", "mutateInputs", "inferShape", "inferType", "inferSType", "forward", "backward"]
)
def test_a_failure_in_any_callback_is_raised_with_its_message(step, throws):
    x = mx.nd.ones(2)
    x.attach_grad()
    with pytest.raises(mx.MXNetError) as caught:
        with mx.autograd.record():
            y = mx.nd.probe_fail(x, step=step, message="no luck", **throws)
        y.backward()
    assert "probe_fail" in str(caught.value)
    assert "no luck" in str(caught.value).splitlines()[0]  # later lines repeat the attributes


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("faulty_no_shape", "inferShape left that shape unset"),
        ("faulty_no_state", "without storing a state"),
        ("faulty_gpu_only", "no kernel for the CPU"),
    ],
)
def test_a_librarys_mistake_is_named(name, complaint):
    with pytest.raises(mx.MXNetError, match=complaint):
        getattr(mx.nd, name)(mx.nd.ones(1000))


@pytest.mark.parametrize(("size", "times"), [(1, 2), (100, 2), (1000, 20_000)])
def test_an_output_of_unset_shape_is_refused_however_much_was_written(size, times):
    neighbours = [mx.nd.full(length, 3) for length in range(1, 300)]
    with pytest.raises(mx.MXNetError, match="inferShape left that shape unset"):
        mx.nd.faulty_no_shape(mx.nd.ones(size), times=times)
    assert all((array.asnumpy() == 3).all() for array in neighbours)
    assert mx.nd.faulty_no_shape(mx.nd.full(1, 7)).asnumpy() == 7  # a true scalar
