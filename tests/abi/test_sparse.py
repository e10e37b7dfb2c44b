"""Sparse arrays on their way into a library and out of it. SciPy and NumPy supply the answers."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

import opsmith as mx

MATRIX = np.float32([[0, 1, 2, 0], [0, 0, 0, 0], [3, 0, 4, 0]])
OPERATORS = {"csr": "my_transposecsr", "row_sparse": "my_transposerowsp"}

matrices = arrays(
    np.float32, array_shapes(min_dims=2, max_dims=2, min_side=0), elements=st.sampled_from([0, 0, 1, -2.5])
)
both_formats = pytest.mark.parametrize("stype", OPERATORS)


@pytest.fixture(scope="module", autouse=True)
def transposes(example):
    example("transposecsr")
    example("transposerowsp")


@given(matrices)
def test_csr_from_scipy_and_back(dense):
    result = mx.nd.my_transposecsr(mx.nd.sparse.csr_matrix(scipy.sparse.csr_matrix(dense))).asscipy()
    expected = scipy.sparse.csr_matrix(dense.T)
    assert result.shape == expected.shape
    for part in ("data", "indices", "indptr"):
        assert_array_equal(getattr(result, part), getattr(expected, part))


@given(matrices)
def test_row_sparse_stores_the_occupied_rows(dense):
    result = mx.nd.my_transposerowsp(mx.nd.array(dense).tostype("row_sparse"))
    assert_array_equal(result.indices.asnumpy(), np.flatnonzero(dense.any(axis=0)))
    assert_array_equal(result.asnumpy(), dense.T)


@pytest.mark.parametrize(("stype", "lengths"), [("csr", [2, 4, 4, 4]), ("row_sparse", [1, 8, 2, 0])])
def test_a_kernel_is_told_the_length_of_each_part(stype, lengths):
    assert mx.nd.probe_sparse_lengths(mx.nd.array(MATRIX).tostype(stype)).asnumpy().tolist() == lengths


@both_formats
def test_out_is_allocated_again_by_each_call(stype):
    out = mx.nd.ones((4, 3)).tostype(stype)
    for dense in (MATRIX, np.zeros_like(MATRIX), MATRIX + 1):
        getattr(mx.nd, OPERATORS[stype])(mx.nd.array(dense).tostype(stype), out=out)
        assert_array_equal(out.asnumpy(), dense.T)


@both_formats
def test_a_sparse_array_binds_to_a_plain_variable(stype):
    transpose = getattr(mx.sym, OPERATORS[stype])
    symbol = transpose(transpose(transpose(mx.sym.var("x"))))
    executor = symbol.bind(mx.cpu(), {"x": mx.nd.array(MATRIX).tostype(stype)}, {"x": mx.nd.zeros((3, 4))})
    (result,) = executor.forward(is_train=True)
    assert result.stype == stype
    assert_array_equal(result.asnumpy(), MATRIX.T)
    weights = np.arange(12).reshape(4, 3)
    executor.backward(mx.nd.array(weights))
    assert_array_equal(executor.grad_dict["x"].asnumpy(), weights.T)


@both_formats
@pytest.mark.parametrize("weights", [MATRIX.T, np.zeros((4, 3))])
def test_an_outputs_gradient_may_be_sparse(stype, weights):
    x = mx.nd.ones((3, 4)).tostype(stype)
    x.attach_grad(stype="default")
    with mx.autograd.record():
        y = getattr(mx.nd, OPERATORS[stype])(x)
    y.backward(mx.nd.array(weights).tostype(stype))
    assert_array_equal(x.grad.asnumpy(), weights.T)


@both_formats
def test_a_gradient_flows_through_tostype(stype):
    x = mx.nd.array(MATRIX)
    x.attach_grad()
    weights = np.arange(12).reshape(4, 3)
    with mx.autograd.record():
        y = getattr(mx.nd, OPERATORS[stype])(x.tostype(stype)) * mx.nd.array(weights)
    y.backward()
    assert_array_equal(x.grad.asnumpy(), weights.T)


@both_formats
def test_an_operator_without_storage_inference_refuses_sparse_input(stype):
    with pytest.raises(mx.MXNetError, match=r"dense inputs only.*tostype"):
        mx.nd.probe_times_seven(mx.nd.array(MATRIX).tostype(stype))


@both_formats
def test_storage_inference_can_refuse(stype):
    with pytest.raises(mx.MXNetError, match=f"convert it with tostype\\('{stype}'\\)"):
        getattr(mx.nd, OPERATORS[stype])(mx.nd.array(MATRIX))
