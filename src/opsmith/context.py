"""Devices: where an array lives."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Self

from ._base import _core
from .base import MXNetError

__all__ = ["Context", "cpu", "current_context", "gpu", "num_gpus"]


@dataclass(frozen=True, repr=False)
class Context:
    """A device. In a ``with`` block it is the one on which new arrays are created.

    ``device_type`` is "cpu" or "gpu", and ``device_id`` its number. :func:`cpu` and :func:`gpu` make one.
    """

    device_type: str
    device_id: int = 0

    def __post_init__(self) -> None:
        if not hasattr(self.device_id, "__index__"):
            raise MXNetError(f"a device's number is an integer, not {self.device_id!r}")
        if self.device_type not in ("cpu", "gpu") or not 0 <= self.device_id < 2**31:
            raise MXNetError(f"there is no device {self}")

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])


_entered: ContextVar[tuple[Context, ...]] = ContextVar("contexts", default=(Context("cpu"),))


def cpu(device_id: int = 0) -> Context:
    """The CPU. An array remembers the ``device_id`` that it was given, but all mean the same memory."""
    return Context("cpu", device_id)


def gpu(device_id: int = 0) -> Context:
    """The CUDA GPU of this number, from 0. The driver is looked for when the first array is put on one."""
    return Context("gpu", device_id)


def num_gpus() -> int:
    """The number of CUDA GPUs, which is 0 on a machine without a driver."""
    return _core.gpu_count()


def current_context() -> Context:
    """The device of the innermost ``with`` block, or else ``cpu(0)``."""
    return _entered.get()[-1]


def _device_of(ctx: Context | None) -> int:
    """The core's number for a device: i for cpu(i), and -1 - i for gpu(i)."""
    ctx = current_context() if ctx is None else ctx
    if not isinstance(ctx, Context):
        raise MXNetError(f"ctx must be a device such as mx.cpu(), not {type(ctx).__name__}")
    return ctx.device_id if ctx.device_type == "cpu" else -1 - ctx.device_id


def _context_of(device: int) -> Context:
    return cpu(device) if device >= 0 else gpu(-1 - device)


def _require_cpu(ctx: Context | None, what: str) -> None:
    if (device := _device_of(ctx)) < 0:
        raise MXNetError(f"cannot use {_context_of(device)}: {what} on the CPU only")
