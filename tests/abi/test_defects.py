"""Defects of MXNet's host that ours must not have. parity/test_differences.py shows several in MXNet."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opsmith as mx

CSR = "compressed sparse rows, spelled out at length"


@pytest.mark.parametrize(("name", "slope"), [("probe_times_seven", 7), ("probe_counter", 1)])
def test_grad_req_add_adds_in_autograd(name, slope):
    x = mx.nd.ones(2)
    x.attach_grad("add")
    for _ in range(3):
        with mx.autograd.record():
            y = getattr(mx.nd, name)(x)
        y.backward()
    assert_array_equal(x.grad.asnumpy(), [3 * slope] * 2)


def test_grad_req_add_adds_in_an_executor():
    gradient = mx.nd.full(2, 100)
    symbol = mx.sym.probe_times_seven(mx.sym.var("x"))
    executor = symbol.bind(mx.cpu(), [mx.nd.ones(2)], [gradient], grad_req="add")
    executor.forward(is_train=True)
    executor.backward(mx.nd.ones(2))
    assert_array_equal(gradient.asnumpy(), [107, 107])


@pytest.mark.parametrize("consumers", [2, 8, 20])
def test_a_value_with_many_consumers_gets_every_gradient(consumers):
    x = mx.sym.var("x")
    symbol = mx.sym.Group([mx.sym.probe_times_seven(x) for _ in range(consumers)])
    executor = symbol.simple_bind(mx.cpu(), x=(1,))
    executor.forward(is_train=True)
    executor.backward([mx.nd.ones(1)] * consumers)
    assert executor.grad_dict["x"].asscalar() == 7 * consumers


def test_grad_req_null_computes_and_writes_nothing(tally):
    gradients = {"x": mx.nd.full(1, 100), "y": mx.nd.full(1, 100)}
    symbol = mx.sym.probe_split(mx.sym.var("x"))[0] + mx.sym.var("y")
    executor = symbol.bind(mx.cpu(), [mx.nd.ones(1)] * 2, gradients, grad_req={"x": "null", "y": "write"})
    executor.forward(is_train=True)
    executor.backward(mx.nd.ones(1))
    assert [gradient.asscalar() for gradient in gradients.values()] == [100, 1]
    assert tally("backward calls") == 0


def test_an_unknown_rank_is_not_counted_as_minus_one_elements(plain):
    symbol = mx.sym.plain_add(mx.sym.var("a"), mx.sym.var("b"))
    assert symbol.infer_shape_partial()[0] == [(), ()]  # the ranks add up to less than 0
    assert symbol.infer_shape(b=(2, 3, 4))[0] == [(2, 3, 4), (2, 3, 4)]  # one too few would be reserved
    assert plain()["lowest rank"] == -1


def test_the_marker_of_an_unknown_dimension_is_not_taken_for_a_length():
    symbol = mx.sym.faulty_unknown_length(mx.sym.var("x"))
    assert symbol.infer_shape_partial(x=(2,))[1] == [(0,)]
    with pytest.raises(mx.MXNetError, match=r"faulty_unknown_length.*shape"):
        mx.nd.faulty_unknown_length(mx.nd.ones(2))


def test_arithmetic_on_the_marker_is_not_believed():
    assert mx.sym.faulty_padded(mx.sym.var("x")).infer_shape_partial(x=(0, 4))[1] == [(0, 7)]


@pytest.mark.parametrize("length", [2**32 - 1, 2**32 + 5])
def test_a_dimension_beyond_32_bits_is_refused(length):
    with pytest.raises(mx.MXNetError, match=f"{length} is too large"):
        mx.nd.probe_times_seven(mx.nd.empty((0, length)))
    with pytest.raises(mx.MXNetError, match=f"{length} is too large"):
        mx.sym.probe_times_seven(mx.sym.var("x")).infer_shape(x=(length,))


@pytest.mark.parametrize("second", [0, 256, 1 << 22])
def test_a_second_workspace_leaves_the_first_alone(second):
    survived, misalignment = mx.nd.probe_workspaces(second=second).asnumpy()
    assert (survived, misalignment) == (True, 0)


def test_an_old_message_is_not_repeated():
    for message in ("first trouble", "second trouble"):
        with pytest.raises(mx.MXNetError, match=message) as caught:
            mx.nd.probe_fail(mx.nd.ones(1), step="forward", message=message)
    assert "first trouble" not in str(caught.value)


def test_the_queue_is_not_read_again_after_each_callback(plain):
    with pytest.raises(mx.MXNetError, match="without a message"):
        mx.nd.plain_add(mx.nd.ones(1), mx.nd.ones(1), fail=True)
    assert plain()["messages read"] == 0


@pytest.mark.parametrize("index", [-1, 1, 1000])
def test_a_mutable_inputs_index_is_checked(index):
    with pytest.raises(mx.MXNetError, match=f"mutateInputs names input {index}, which does not exist"):
        mx.nd.faulty_mutate(mx.nd.ones(1), index=index)


def test_mutable_input_indices_and_shapes_are_given_back(plain):
    for length in range(1, 4):
        mx.sym.plain_add(mx.sym.var("a"), mx.sym.var("b")).infer_shape(a=(length,))
    assert plain()["blocks held"] == 0


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ({"output": 1}, "output 1, which does not exist"),
        ({"output": -1}, "output -1, which does not exist"),
        ({"indptr": 2}, "an indptr of 2, which does not suit output 0"),
        ({"storage": "dense"}, "does not suit output 0"),
        ({"column": 3}, "ind(ex|ices)"),
    ],
)
def test_a_sparse_allocation_is_checked(mistake, complaint):
    attributes = {"storage": CSR, "output": 0, "indptr": 3, "column": 1} | mistake
    with pytest.raises(mx.MXNetError, match=complaint):
        mx.nd.faulty_sparse(mx.nd.ones((2, 3)), **attributes)


def test_storage_inference_can_read_a_long_attribute():
    # Text this long lives on the heap, where a dangling pointer would find something else.
    result = mx.nd.faulty_sparse(mx.nd.ones((2, 3)), storage=CSR, output=0, indptr=3, column=1)
    assert result.stype == "csr"
    assert_array_equal(result.asnumpy(), [[0, 1, 0], [0, 0, 0]])


def test_no_two_arrays_share_a_version_even_at_one_address():
    versions = [mx.nd.probe_version(mx.nd.full(8, value)).asscalar() for value in range(20)]
    assert len(set(versions)) == 20


def test_a_version_changes_with_each_write_and_only_then():
    x = mx.nd.ones(2)
    first, unchanged = (mx.nd.probe_version(x).asscalar() for _ in range(2))
    x[0] = 5
    assigned = mx.nd.probe_version(x).asscalar()
    mx.nd.probe_times_seven(mx.nd.ones(2), out=x)
    assert first == unchanged
    assert len({first, assigned, mx.nd.probe_version(x).asscalar()}) == 3


def test_memory_that_numpy_can_write_never_looks_unchanged():
    x = mx.nd.ones(2)
    shared = np.asarray(x)
    before = mx.nd.probe_version(x).asscalar()
    shared[0] = 5
    assert mx.nd.probe_version(x).asscalar() != before
