"""Sharing memory with other frameworks, through DLPack."""

from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from .. import _core
from .._dtypes import DENSE
from ..base import DLPackError

if TYPE_CHECKING:
    from typing_extensions import CapsuleType

    from ._array import NDArray

CPU = (1, 0)  # DLPack's device type and index
VERSION = (1, 0)


def is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__")


def as_ndarray(value: Any, copy: bool | None = None) -> "NDArray":
    """Our own array as it is, or another framework's array, shared if possible."""
    return value if isinstance(value, _core.Array) else from_dlpack(value, copy=copy)  # type: ignore[return-value]


def export(
    array: "NDArray",
    stream: object,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> "CapsuleType":
    if stream is not None:
        raise DLPackError(f"an array on the CPU has no stream, so stream must be None, not {stream!r}")
    if dl_device is not None and tuple(dl_device) != CPU:
        raise DLPackError(
            f"cannot export to the DLPack device {tuple(dl_device)}; only the CPU, {CPU}, is supported"
        )
    if copy:
        array = _core.copy_as(array, array._stype)
    if max_version is not None and max_version[0] >= VERSION[0]:
        return _core.to_versioned_capsule(array, bool(copy))
    return _core.to_legacy_capsule(array)


def _ask_for_capsule(producer: Any, copy: bool | None) -> object:
    # PyTorch may note a negation beside the memory instead of doing it, and leaves the note out of a capsule.
    if hasattr(producer, "resolve_neg") and producer.is_neg():
        if copy is False:
            raise BufferError("its memory holds the values before a negation, and copy=False forbids a copy")
        producer = producer.resolve_neg()
    try:
        return producer.__dlpack__(max_version=VERSION, copy=False if copy is False else None)
    except TypeError:  # the standard's way to recognise a producer from before version 1.0
        return producer.__dlpack__()
    except BufferError:
        if copy is False:
            raise
    # DLPack cannot describe every layout, such as that of one field in an array of records.
    return producer.__dlpack__(max_version=VERSION, copy=True)


def from_dlpack(dlpack: Any, *, copy: bool | None = None) -> "NDArray":
    """An array on the memory of another framework's array, or of a DLPack capsule.

    A source that is strided has to be copied. ``copy=False`` refuses that, and ``copy=True`` always copies.
    The result is read-only if the source is, or if its framework is too old to say.

    >>> theirs = np.zeros(3, np.float32)
    >>> ours = mx.nd.from_dlpack(theirs)
    >>> theirs[0] = 5
    >>> ours.asnumpy()
    array([5., 0., 0.], dtype=float32)
    """
    copy = None if copy is None else bool(copy)
    if not is_array(dlpack):
        return _core.from_capsule(dlpack, copy, legacy_is_read_only=False)
    try:
        capsule = _ask_for_capsule(dlpack, copy)
    except BufferError as error:
        kind = f"{type(dlpack).__name__} of dtype {getattr(dlpack, 'dtype', 'unknown')}"
        raise DLPackError(f"the {kind} cannot be shared: {error}") from error
    return _core.from_capsule(capsule, copy, legacy_is_read_only=True)


def from_numpy(ndarray: npt.NDArray[Any], zero_copy: bool = True) -> "NDArray":
    """Take over a NumPy array's memory and dtype.

    As in MXNet, the NumPy array is made read-only. Use :func:`from_dlpack` to write from both sides.
    """
    if not zero_copy:
        return from_dlpack(np.asarray(ndarray), copy=True)
    if not ndarray.flags.c_contiguous:
        raise ValueError("only a C-contiguous array can be shared; pass zero_copy=False to copy this one")
    array = from_dlpack(ndarray, copy=False)
    ndarray.flags.writeable = False
    return array


def _require_ours(data: object) -> None:
    if not isinstance(data, _core.Array):
        raise DLPackError(f"a capsule is made from an NDArray, not {type(data).__name__}")


def to_dlpack_for_read(data: "NDArray") -> "CapsuleType":
    """A capsule for a consumer that will only read. It cannot say "read-only", so such an array is copied."""
    _require_ours(data)
    return _core.to_legacy_capsule(_core.copy_as(data, DENSE) if data._read_only else data)


def to_dlpack_for_write(data: "NDArray") -> "CapsuleType":
    """A capsule for a consumer that may write to the array."""
    _require_ours(data)
    return _core.to_legacy_capsule(data)
