"""Inference through a library's callbacks, when some or all of the inputs are unknown."""

import numpy as np
import pytest

import opsmith as mx


def weighted(**declared):
    return mx.sym.probe_with_weight(mx.sym.var("x", **declared), mx.sym.var("weight"))


def test_an_inputs_shape_is_filled_in():
    assert weighted().infer_shape(x=(4, 3)) == ([(4, 3), (3, 2)], [(4, 3)], [])


def test_an_inputs_dtype_is_filled_in():
    assert weighted().infer_type(x="float64") == ([np.float64, np.float64], [np.float64], [])


def test_what_is_known_gets_through_partial_inference():
    assert weighted(shape=(0, 3)).infer_shape_partial() == ([(0, 3), (3, 2)], [(0, 3)], [])


def test_partial_inference_of_nothing_finds_nothing():
    assert weighted().infer_shape_partial() == ([(), ()], [()], [])


def test_a_filled_in_shape_may_not_contradict_a_given_one():
    with pytest.raises(mx.MXNetError, match=r"(?s)probe_with_weight.*\(3, 2\)"):
        weighted().infer_shape(x=(4, 3), weight=(5, 2))
    with pytest.raises(mx.MXNetError, match=r"(?s)probe_with_weight.*\(3, 2\)"):
        mx.nd.probe_with_weight(mx.nd.ones((4, 3)), mx.nd.ones((5, 2)))


def test_a_filled_in_dtype_may_not_contradict_a_given_one():
    with pytest.raises(mx.MXNetError, match=r"(?s)probe_with_weight.*int32"):
        mx.nd.probe_with_weight(mx.nd.ones((4, 3)), mx.nd.ones((3, 2), dtype="int32"))


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
def test_an_arrays_shape_is_literal(shape):
    assert mx.nd.probe_times_seven(mx.nd.ones(shape)).shape == shape


def test_a_declared_input_becomes_a_parameter_of_the_right_shape(example):
    example("rmsnorm")
    symbol = mx.sym.rms_norm(mx.sym.var("x"), name="norm")
    assert symbol.list_arguments() == ["x", "norm_gamma"]
    assert symbol.infer_shape(x=(5, 8))[0] == [(5, 8), (8,)]
