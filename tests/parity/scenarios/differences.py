"""Calls on which Opsmith departs from MXNet on purpose. Each returns something small to compare."""

import importlib.util

from parity.scenarios.operators import function, to_arrays


def added_gradient(mx):
    x = mx.nd.ones(1)
    x.attach_grad("add")
    for _ in range(2):
        with mx.autograd.record():
            y = mx.nd.probe_times_seven(x)
        y.backward()
    return x.grad.asscalar()


def gradient_from_eight_consumers(mx):
    x = mx.sym.var("x")
    executor = mx.sym.Group([mx.sym.probe_times_seven(x) for _ in range(8)]).simple_bind(mx.cpu(), x=(1,))
    executor.forward(is_train=True)
    executor.backward([mx.nd.ones(1)] * 8)
    return executor.grad_dict["x"].asscalar()


def reversed_in_place(mx):
    x = mx.nd.array([1, 2, 3, 4])
    return mx.nd.probe_reverse(x, out=x).asnumpy().tolist()


def first_workspace_survives(mx):
    return bool(mx.nd.probe_workspaces(second=256).asnumpy()[0])


def distinct_versions_of_five_arrays(mx):
    return len({mx.nd.probe_version(mx.nd.ones(1) * 2).asscalar() for _ in range(5)})


def where_a_kernel_fails(mx):
    place = "the call"
    try:
        result = mx.nd.probe_fail(mx.nd.ones(1), step="forward", message="trouble")
        place = "the next read"
        result.asnumpy()
    except mx.MXNetError:
        return place


def an_old_message_repeats(mx):
    for message in ("earlier trouble", "later trouble"):
        try:
            mx.nd.probe_fail(mx.nd.ones(1), step="inferShape", message=message)
        except mx.MXNetError as error:
            text = str(error)
    return "earlier trouble" in text


def partly_known_shape(mx):
    return mx.sym.probe_times_seven(mx.sym.var("x")).infer_shape_partial(x=(0, 3))[1]


def storage_of_a_built_ins_result(mx):
    return (mx.nd.ones((2, 2)).tostype("csr") * 2).stype


def storage_of_a_sparse_arrays_gradient(mx):
    x = mx.nd.ones((2, 2)).tostype("row_sparse")
    x.attach_grad()
    return x.grad.stype


def second_derivative(mx):
    x = mx.nd.array([2])
    x.attach_grad()
    try:
        with mx.autograd.record():
            (slope,) = mx.autograd.grad(mx.nd.log(x), [x], create_graph=True)
        slope.backward()
    except mx.MXNetError:
        return "refused"
    return x.grad.asscalar()


def gradient_after_overwriting_an_input(mx):
    x = mx.nd.array([2])
    x.attach_grad()
    with mx.autograd.record():
        y = mx.nd.square(x)
    x[:] = 5
    try:
        y.backward()
    except mx.MXNetError:
        return "refused"
    return x.grad.asscalar()


def integer_division_by_zero(mx):
    return (mx.nd.ones(1, dtype="int32") / mx.nd.zeros(1, dtype="int32")).asscalar()


def loads_of_one_library(mx, path):
    """How many of five succeed."""
    for count in range(5):
        try:
            mx.library.load(path, verbose=False)
        except mx.MXNetError:
            return count
    return 5


def missing_modules(mx, names):
    return [name for name in names if not importlib.util.find_spec(f"{mx.__name__}.{name}")]


def gradient_of_sum(mx, case):
    (x,) = to_arrays(mx, case.inputs)
    x.attach_grad()
    with mx.autograd.record():
        y = function(mx.nd, case.operator)(x, **case.attributes)
    y.backward()
    return x.grad.asnumpy()
