"""Integer arithmetic is exact, wraps around on overflow, or is refused. Python's is the reference."""

import operator
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opsmith as mx

INTEGERS = ("uint8", "int8", "int32", "int64")
each_dtype = pytest.mark.parametrize("dtype", INTEGERS)


def wrapped(number, dtype):
    lowest, span = np.iinfo(dtype).min, 2 ** np.iinfo(dtype).bits
    return (int(number) - lowest) % span + lowest


def integers(dtype):
    lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    edges = st.sampled_from([lowest, highest, max(lowest, -1), 0, 1, 2])
    return edges | st.integers(lowest, highest)


def power(base, exponent):
    return pow(base, exponent, 2**64) if exponent >= 0 else int(Fraction(1, base)) ** (2 + exponent % 2)


EXACT = {
    **{
        name: getattr(operator, name)
        for name in ("add", "sub", "mul", "mod", "eq", "ne", "lt", "le", "gt", "ge")
    },
    "truediv": lambda x, y: int(Fraction(x, y)),
    "pow": power,
    "maximum": max,
    "minimum": min,
}


@each_dtype
@given(st.data())
def test_every_form_of_every_operation(dtype, source):
    x, y, number = (source.draw(integers(kind)) for kind in (dtype, dtype, "int64"))
    left, right = mx.nd.array([x], dtype=dtype), mx.nd.array([y], dtype=dtype)
    forms = [(left, right, x, y), (left, right.reshape(1, 1), x, y)]
    forms += [(left, number, x, number), (number, right, number, y)]
    for name, exact in EXACT.items():
        apply = getattr(operator, name, None) or getattr(mx.nd, name)
        for first, second, *numbers in forms:
            try:
                expected = wrapped(exact(*numbers), dtype)
            except ZeroDivisionError:
                with pytest.raises(mx.MXNetError, match="integer division by zero"):
                    apply(first, second)
            else:
                assert apply(first, second).asnumpy().item() == expected, (name, first, second)


@each_dtype
def test_the_lowest_integer_over_minus_one_wraps_around(dtype):
    lowest = np.iinfo(dtype).min
    x, y = mx.nd.array([lowest], dtype=dtype), mx.nd.array([wrapped(-1, dtype)], dtype=dtype)
    for quotient in (x / y, x / y.reshape(1, 1), x / -1, lowest / y):
        assert quotient.asnumpy().item() == lowest
    for remainder in (x % y, x % -1):
        assert remainder.asnumpy().item() == 0


BY_ZERO = {
    "elemwise_div": lambda x, y: x / y,
    "broadcast_div": lambda x, y: x._apply("broadcast_div", x, y),
    "_div_scalar": lambda x, y: x / 0.5,
    "_rdiv_scalar": lambda x, y: 1 / y,
    "_mod": lambda x, y: x % y,
    "_mod_scalar": lambda x, y: x % 0,
    "_rmod_scalar": lambda x, y: 1 % y,
    "_power_scalar": lambda x, y: y**-1,
    "_rpower_scalar": lambda x, y: 0**-x,
}


@pytest.mark.parametrize("name", BY_ZERO)
@pytest.mark.parametrize("size", [2, 200_000])
def test_division_by_zero_names_the_operator(name, size):
    x, y = mx.nd.full(size, 7, dtype="int32"), mx.nd.ones(size, dtype="int32")
    y[-1] = 0
    symbol = BY_ZERO[name](mx.sym.var("x"), mx.sym.var("y"))
    arguments = {key: {"x": x, "y": y}[key] for key in symbol.list_arguments()}
    for run in (lambda: BY_ZERO[name](x, y), lambda: symbol.eval(**arguments)):
        with pytest.raises(mx.MXNetError, match=rf"(?s)\[{name}\].*integer division by zero"):
            run()


@pytest.mark.parametrize("size", [2, 200_000])
def test_a_refused_division_writes_nothing(size):
    x, y = mx.nd.full(size, 8, dtype="int32"), mx.nd.full(size, 2, dtype="int32")
    y[-1] = 0
    for divide in (
        lambda: operator.itruediv(x, y),
        lambda: operator.itruediv(x.reshape(1, -1), y),
        lambda: operator.itruediv(x, 0),
        lambda: operator.imod(x, y),
        lambda: mx.nd._internal._rdiv_scalar(y, scalar=8, out=y),
    ):
        with pytest.raises(mx.MXNetError, match="integer division by zero"):
            divide()
        assert (x.asnumpy() == 8).all()
        assert (y.asnumpy()[:-1] == 2).all()


def test_a_gradient_that_divides_by_zero_is_refused():
    x = mx.nd.array([4, 0], dtype="int32")
    x.attach_grad()
    with mx.autograd.record():
        root = x.sqrt()
    with pytest.raises(mx.MXNetError, match=r"(?s)\[sqrt\].*cannot hold inf"):
        root.backward()


def test_floats_may_be_divided_by_zero():
    x = mx.nd.array([1, 0, -1])
    for quotient in (x / 0, x / (x - x), x / mx.nd.zeros(1)):
        np.testing.assert_array_equal(quotient.asnumpy(), [np.inf, np.nan, -np.inf])
    assert np.isnan(mx.nd.zeros(0).mean().asscalar())


@each_dtype
@given(st.data())
def test_a_mean_does_not_overflow(dtype, source):
    numbers = [number // 4 * 2 for number in source.draw(st.lists(integers(dtype), min_size=1, max_size=4))]
    assert mx.nd.array(numbers, dtype=dtype).mean().asscalar() == int(Fraction(sum(numbers), len(numbers)))


def test_the_mean_of_no_integers_is_refused():
    nothing = mx.nd.zeros((0, 2), dtype="int32")
    with pytest.raises(mx.MXNetError, match=r"(?s)\[mean\].*integer division by zero"):
        nothing.mean(0)
    assert nothing.mean(1).shape == (0,)


@pytest.mark.parametrize("size", [1, 200_000])
@pytest.mark.parametrize(("name", "number"), [("log", 0), ("sqrt", -1), ("exp", 22)])
def test_a_real_result_that_no_integer_can_hold_is_refused(name, number, size):
    with pytest.raises(mx.MXNetError, match=rf"(?s)\[{name}\].*cannot hold"):
        getattr(mx.nd, name)(mx.nd.full(size, number, dtype="int32"))


@pytest.mark.parametrize("apply", [operator.add, operator.mod, operator.lt])
@pytest.mark.parametrize("number", [np.nan, np.inf, 2**63, -1e19])
def test_a_scalar_beyond_int64_is_refused(apply, number):
    with pytest.raises(mx.MXNetError, match="cannot hold"):
        apply(mx.nd.ones(1, dtype="int32"), number)


@each_dtype
def test_casts(dtype):
    lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    inside = [np.nextafter(highest + 1.0, 0), lowest - 0.5, 1.9]
    assert mx.nd.array(inside, dtype="float64").astype(dtype).asnumpy().tolist() == [*map(int, inside)]
    for outside in (np.nan, np.inf, highest + 1, lowest * 1.01 - 1):
        with pytest.raises(mx.MXNetError, match=rf"(?s)\[Cast\].*{dtype} cannot hold"):
            mx.nd.array([0, outside], dtype="float64").astype(dtype)
    assert mx.nd.array([2**40 + 200], dtype="int64").astype(dtype).asscalar() == wrapped(2**40 + 200, dtype)


@pytest.mark.parametrize(("dtype", "highest"), [("int8", 127), ("uint8", 255), ("float16", 2048)])
def test_a_position_that_the_dtype_cannot_hold_is_refused(dtype, highest):
    x = mx.nd.zeros(highest + 2, dtype=dtype)
    x[highest] = 1
    assert x.argmax().asscalar() == highest
    x[highest + 1] = 2
    with pytest.raises(mx.MXNetError, match=f"{dtype} cannot hold the position {highest + 1}"):
        x.argmax()
