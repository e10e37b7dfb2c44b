"""Seeding the random states that extension libraries and the built-in samplers draw from."""

import numbers
from typing import Literal

from . import _core
from .context import Context, _device_of
from .ndarray.random import normal, randn, uniform

__all__ = ["normal", "randn", "seed", "uniform"]


def seed(seed_state: int, ctx: Context | Literal["all"] = "all") -> None:
    """Seed the random states, which all CPU devices share. The numbers drawn are those that MXNet draws.

    ``seed_state`` is any integer. Each GPU has states of its own, for extension libraries. ``ctx`` names the
    device to seed, and "all" seeds every one, each differently.

    >>> mx.random.seed(7)
    >>> first = mx.nd.random.uniform(shape=3).asnumpy()
    >>> mx.random.seed(7)
    >>> np.array_equal(first, mx.nd.random.uniform(shape=3).asnumpy())
    True
    """
    if not isinstance(seed_state, numbers.Integral):
        raise ValueError(f"a seed is an integer, not {seed_state!r}")
    _core.seed(int(seed_state) % 2**32, None if ctx == "all" else _device_of(ctx))
