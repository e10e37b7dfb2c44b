"""Dtypes and storage types, and the numbers that stand for them in the core, in files and in the ABI."""

from typing import Any

import numpy as np
import numpy.typing as npt

from ..base import MXNetError

UNKNOWN = -1

DTYPES: tuple[type[np.generic], ...] = (
    np.float32,
    np.float64,
    np.float16,
    np.uint8,
    np.int32,
    np.int8,
    np.int64,
)
FLOAT32, FLOAT64, FLOAT16, UINT8, INT32, INT8, INT64 = range(len(DTYPES))
FLOATS = (FLOAT32, FLOAT64, FLOAT16)

STYPES = ("default", "row_sparse", "csr")
DENSE, ROW_SPARSE, CSR = range(len(STYPES))

_CODES: dict[np.dtype[Any], int] = {np.dtype(dtype): code for code, dtype in enumerate(DTYPES)}


def dtype_code(dtype: npt.DTypeLike | None) -> int:
    """The number of a dtype, however NumPy lets it be spelt. None means float32."""
    try:
        return FLOAT32 if dtype is None else _CODES[np.dtype(dtype).newbyteorder("=")]
    except (KeyError, TypeError):
        name = getattr(dtype, "__name__", dtype)
        supported = ", ".join(dtype_name(code) for code in range(len(DTYPES)))
        raise MXNetError(f"the dtype {name} is not supported; use one of {supported}") from None


def dtype_name(code: int) -> str:
    return DTYPES[code].__name__


def item_size(code: int) -> int:
    return np.dtype(DTYPES[code]).itemsize


def stype_code(stype: str | None) -> int:
    if stype is not None and stype not in STYPES:
        raise MXNetError(f"there is no storage type {stype!r}; use one of {', '.join(STYPES)}")
    return DENSE if stype is None else STYPES.index(stype)
