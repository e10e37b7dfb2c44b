"""Arrays of random numbers. :func:`opsmith.random.seed` makes them repeatable.

Without a ``shape``, the result has that of ``out`` or else holds one number. The dtype is a floating-point
one.
"""

import numpy.typing as npt

from ..context import Context
from ._array import NDArray, ShapeLike, as_shape
from ._function import builtin_function

__all__ = ["normal", "randn", "uniform"]


def _sample(
    name: str,
    shape: ShapeLike | None,
    dtype: npt.DTypeLike | None,
    ctx: Context | None,
    out: NDArray | None,
    **parameters: float,
) -> NDArray:
    if out is not None:
        shape = out.shape if shape is None else shape
        dtype = out.dtype if dtype is None else dtype
        ctx = ctx or out.context
    shape = None if shape is None else as_shape(shape)
    sample: NDArray = builtin_function(name)(shape=shape, dtype=dtype, ctx=ctx, out=out, **parameters)
    return sample


def uniform(
    low: float = 0,
    high: float = 1,
    shape: ShapeLike | None = None,
    dtype: npt.DTypeLike | None = None,
    ctx: Context | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """Numbers spread evenly from ``low`` up to ``high``."""
    return _sample("_random_uniform", shape, dtype, ctx, out, low=low, high=high)


def normal(
    loc: float = 0,
    scale: float = 1,
    shape: ShapeLike | None = None,
    dtype: npt.DTypeLike | None = None,
    ctx: Context | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """Normally distributed numbers, with mean ``loc`` and standard deviation ``scale``."""
    return _sample("_random_normal", shape, dtype, ctx, out, loc=loc, scale=scale)


def randn(
    *shape: int,
    loc: float = 0,
    scale: float = 1,
    dtype: npt.DTypeLike | None = None,
    ctx: Context | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """:func:`normal`, with the shape given as separate arguments."""
    return normal(loc, scale, shape or None, dtype, ctx, out)
