"""Functions of one array, arithmetic and comparisons."""

import numpy as np

from parity.cases import FLOATS, INTEGERS, Case, any_shape, values

DTYPES = FLOATS + INTEGERS
COMPARISONS = ("equal", "not_equal", "greater", "greater_equal", "lesser", "lesser_equal")
ARITHMETIC = ("add", "sub", "mul", "div")


def unary(rng):
    for dtype in DTYPES:
        for name in ("relu", "square", "abs", "negative", "sigmoid", "tanh", "exp"):
            yield Case(name, [values(rng, any_shape(rng), dtype)])
        for name in ("log", "sqrt"):
            yield Case(name, [values(rng, any_shape(rng), dtype, low=0.25, high=20)])
        yield Case("clip", [values(rng, any_shape(rng), dtype)], {"a_min": 1, "a_max": 2})
    edges = np.float32([0, -0.0, 1, -1, 1e-30, 100, -100, np.inf, -np.inf, np.nan])
    for name in ("relu", "square", "abs", "negative", "sigmoid", "tanh", "exp", "log", "sqrt"):
        yield Case(name, [edges])
    yield Case("clip", [edges], {"a_min": -1, "a_max": 1})
    yield Case("clip", [values(rng, (20,), "int32")], {"a_min": -1.5, "a_max": 1.5})


def operands(rng, operation, shapes, dtype):
    if operation == "power":
        return [values(rng, shape, dtype, low=0.5) for shape in shapes]
    left, right = (values(rng, shape, dtype) for shape in shapes)
    if operation in ("div", "mod"):
        return [np.where(abs(array) < 0.5, 2, array).astype(dtype) for array in (left, right)]
    if operation in (*COMPARISONS, "maximum", "minimum"):
        return [left.round(), right.round()]  # so that there are ties
    return [left, right]


def broadcast_shapes(rng):
    shape = any_shape(rng)
    left, right = (tuple(dim if rng.random() < 0.6 else 1 for dim in shape) for _ in range(2))
    return (left, right[rng.integers(len(right)) :])[:: rng.choice([1, -1])]


def binary(rng):
    for operation in (*ARITHMETIC, "mod", "power", "maximum", "minimum", *COMPARISONS):
        name = f"elemwise_{operation}" if operation in ARITHMETIC else f"_{operation}"
        for dtype in DTYPES:
            yield Case(name, operands(rng, operation, [any_shape(rng)] * 2, dtype))
        for dtype in (*DTYPES, "float32", "float32", "float32"):
            yield Case(f"broadcast_{operation}", operands(rng, operation, broadcast_shapes(rng), dtype))
    edges = np.float32([0, 2, -2, np.inf, -np.inf, np.nan])
    for operation in (*ARITHMETIC, "mod", "power", "maximum", "minimum", *COMPARISONS):
        yield Case(f"broadcast_{operation}", [edges[:, None], edges[None, :]], gradient=False)


def with_scalar(rng):
    arithmetic = ("plus", "minus", "rminus", "mul", "div", "rdiv", "mod", "rmod", "power", "rpower")
    for operation in (*arithmetic, "maximum", "minimum", *COMPARISONS):
        for dtype in DTYPES:
            for scalar in (2, 1.5):
                data, _ = operands(rng, operation.removeprefix("r"), [any_shape(rng)] * 2, dtype)
                yield Case(f"_{operation}_scalar", [data], {"scalar": scalar})
        # With an integer array this makes MXNet compute in float64, which we do not implement.
        yield Case(f"_{operation}_scalar", [np.float32([1, 2, 3])], {"scalar": 1.5, "is_int": False})


def cases(rng):
    yield from unary(rng)
    yield from binary(rng)
    yield from with_scalar(rng)
