"""Making arrays. The dtype is float32 unless you say otherwise, as in MXNet."""

from typing import Any

import numpy as np
import numpy.typing as npt

from .._base import _core
from .._base.dtypes import DENSE, dtype_code, stype_code
from ..base import MXNetError
from ..context import Context, _device_of
from . import sparse
from ._array import NDArray, ShapeLike, as_shape, copy_of


def array(source_array: Any, ctx: Context | None = None, dtype: npt.DTypeLike | None = None) -> NDArray:
    """A copy of a list or of any array. Only another NDArray, or a SciPy matrix, keeps its dtype.

    >>> mx.nd.array(np.arange(3)).dtype
    <class 'numpy.float32'>
    """
    if hasattr(source_array, "tocsr"):
        return sparse.csr_matrix(source_array, ctx=ctx, dtype=dtype)
    return copy_of(source_array, ctx, dtype)


def empty(
    shape: ShapeLike, ctx: Context | None = None, dtype: npt.DTypeLike | None = None, stype: str | None = None
) -> NDArray:
    """An array whose values are whatever its memory held before."""
    return _core.allocate(as_shape(shape), dtype_code(dtype), stype_code(stype), _device_of(ctx))


def full(
    shape: ShapeLike,
    val: float,
    ctx: Context | None = None,
    dtype: npt.DTypeLike | None = np.float32,
    out: NDArray | None = None,
) -> NDArray:
    """An array with the value ``val`` everywhere."""
    if out is None:
        out = empty(shape, ctx, dtype)
    elif out.shape != as_shape(shape):
        raise MXNetError(f"out= has shape {out.shape}, but shape {as_shape(shape)} was asked for")
    out[...] = val
    return out


def zeros(
    shape: ShapeLike,
    ctx: Context | None = None,
    dtype: npt.DTypeLike | None = None,
    stype: str | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """An array of zeros, dense or sparse."""
    if stype_code(stype) != DENSE and out is None:
        return empty(shape, ctx, dtype, stype)
    return full(shape, 0, ctx, dtype, out)


def ones(
    shape: ShapeLike,
    ctx: Context | None = None,
    dtype: npt.DTypeLike | None = None,
    out: NDArray | None = None,
) -> NDArray:
    """An array of ones."""
    return full(shape, 1, ctx, dtype, out)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: None = None,
    ctx: Context | None = None,
    dtype: npt.DTypeLike | None = np.float32,
) -> NDArray:
    """Numbers ``step`` apart, from ``start`` up to but not including ``stop``, each ``repeat`` times.

    With one number, they run from 0 up to it. ``infer_range`` has no effect.
    """
    if step == 0:
        raise MXNetError("arange cannot take a step of 0")
    return array(np.arange(start, stop, step).repeat(repeat), ctx, dtype)


def waitall() -> None:
    """Wait for the work queued on every GPU. A call on the CPU has finished when it returns."""
    _core.wait_for_all_gpus()
