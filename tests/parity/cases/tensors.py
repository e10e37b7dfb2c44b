"""Layout, reductions, products, softmax, constants, samplers and Custom."""

from itertools import product

import numpy as np

from parity.cases import FLOATS, INTEGERS, Case, any_shape, values

DTYPES = FLOATS + INTEGERS
BOOLEANS = (False, True)


def layout(rng):
    for dtype in DTYPES:
        for name in ("_copy", "BlockGrad", "zeros_like", "ones_like", "transpose"):
            yield Case(name, [values(rng, any_shape(rng), dtype)])
        data = values(rng, any_shape(rng), dtype)
        yield Case("transpose", [data], {"axes": tuple(rng.permutation(data.ndim).tolist())})
        yield Case("expand_dims", [data], {"axis": int(rng.integers(-data.ndim - 1, data.ndim + 1))})
        yield Case("Reshape", [data], {"shape": (-1, data.shape[0])})
        for target in DTYPES:
            yield Case(
                "Cast", [values(rng, (9,), dtype, low=0)], {"dtype": target}, gradient=target in FLOATS
            )
    data = values(rng, (2, 3, 4))
    for codes in [
        (4, 0, 2),
        (6, 1, -1),
        (-2,),
        (2, -2, 1),
        (-3, 4),
        (0, -3),
        (-4, 1, 2, -2),
        (0, 0, -4, -1, 2),
    ]:
        yield Case("Reshape", [data], {"shape": codes})
    for codes in [(-1, 0), (-3, 0), (-1, 0, 0)]:
        yield Case("Reshape", [data], {"shape": codes, "reverse": True})


def reductions(rng):
    for name in ("sum", "mean", "max", "min"):
        for dtype in DTYPES:
            yield Case(name, [values(rng, any_shape(rng), dtype)], {"axis": 0})
        for axis, keepdims, exclude in product([None, (), 1, -1, (0, 2), (2, 0, 1)], BOOLEANS, BOOLEANS):
            attributes = {"axis": axis, "keepdims": keepdims, "exclude": exclude}
            yield Case(name, [values(rng, any_shape(rng, 3)).round()], attributes)
        yield Case(name, [np.float32([[1, np.nan, 2], [np.inf, 0, 1]])], {"axis": 1}, gradient=False)
    for name, dtype, axis, keepdims in product(("argmax", "argmin"), DTYPES, (0, 1, -1), BOOLEANS):
        yield Case(
            name, [values(rng, any_shape(rng, 3), dtype).round()], {"axis": axis, "keepdims": keepdims}
        )


def products(rng):
    for dtype, transpose_a, transpose_b in product(("float32", "float64"), BOOLEANS, BOOLEANS):
        flags = {"transpose_a": transpose_a, "transpose_b": transpose_b}
        for left_rank, right_rank in [(1, 1), (1, 2), (2, 2), (3, 2), (2, 3)]:
            left, right = any_shape(rng, left_rank)[1:], any_shape(rng, right_rank)[1:]
            shapes = (4, *left) if transpose_a else (*left, 4), (*right, 4) if transpose_b else (4, *right)
            if left_rank > 1 or not (transpose_a or transpose_b):
                yield Case("dot", [values(rng, shape, dtype) for shape in shapes], flags)
        for batch in [(), (2,), (2, 3)]:
            shapes = (4, 3) if transpose_a else (3, 4), (5, 4) if transpose_b else (4, 5)
            inputs = [values(rng, batch + shape, dtype) for shape in shapes]
            yield Case("_linalg_gemm2", inputs, {**flags, "alpha": 0.5})
    yield Case("_linalg_gemm2", [values(rng, (3, 2, 4)), values(rng, (4, 2, 5))], {"axis": 0})

    for dtype, rank, no_bias, flatten in product(("float32", "float64"), (2, 3, 4), BOOLEANS, BOOLEANS):
        shape = any_shape(rng, rank)
        features = int(np.prod(shape[1:])) if flatten else shape[-1]
        inputs = [values(rng, shape, dtype) for shape in [shape, (3, features), (3,)][: 3 - no_bias]]
        yield Case("FullyConnected", inputs, {"num_hidden": 3, "no_bias": no_bias, "flatten": flatten})


def probabilities(rng):
    for name in ("softmax", "log_softmax"):
        for dtype, axis, temperature in product(FLOATS, (0, 1, -1), (None, 2.0)):
            yield Case(
                name, [values(rng, any_shape(rng, 3), dtype)], {"axis": axis, "temperature": temperature}
            )
        yield Case(name, [np.float32([[1000, 999, -1000], [0, -np.inf, 1]])], gradient=False)


def samplers(rng):
    for dtype, shape in product(FLOATS, [(1,), (3, 5), (200,), (70_000,)]):
        yield Case("_random_uniform", [], {"low": -1, "high": 2.5, "shape": shape, "dtype": dtype})
        yield Case("_random_normal", [], {"loc": 1, "scale": 0.3, "shape": shape, "dtype": dtype})


def python_operators(rng):
    for dtype in ("float32", "float64"):
        inputs = [values(rng, (2, 3), dtype) for _ in range(2)]
        yield Case("Custom", inputs, {"op_type": "scaled_product", "factor": 1.5})


def cases(rng):
    for group in (layout, reductions, products, probabilities, samplers, python_operators):
        yield from group(rng)
