"""Devices: where an array lives."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Self

from .base import MXNetError

__all__ = ["Context", "cpu", "current_context", "gpu"]


@dataclass(frozen=True, repr=False)
class Context:
    """A device. In a ``with`` block it is the one on which new arrays are created."""

    device_type: str
    device_id: int = 0

    def __post_init__(self) -> None:
        if self.device_type not in ("cpu", "gpu") or self.device_id < 0:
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
    """The CPU. All its numbers mean the same device."""
    return Context("cpu", device_id)


def gpu(device_id: int = 0) -> Context:
    """A GPU. The runtime cannot place arrays on one, and says so when asked to."""
    return Context("gpu", device_id)


def current_context() -> Context:
    """The device of the innermost ``with`` block, or else ``cpu(0)``."""
    return _entered.get()[-1]


def _device_of(ctx: Context | None) -> int:
    """The core's number for a device."""
    ctx = current_context() if ctx is None else ctx
    if not isinstance(ctx, Context):
        raise MXNetError(f"ctx must be a device such as mx.cpu(), not {type(ctx).__name__}")
    if ctx.device_type != "cpu":
        raise MXNetError(f"cannot use {ctx}: this runtime computes on the CPU only")
    return ctx.device_id
