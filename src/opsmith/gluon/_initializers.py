"""First values for parameters that no file supplies."""

import math
from collections.abc import Callable
from functools import partial

from ..base import MXNetError
from ..ndarray import NDArray, random

Initializer = Callable[[str, NDArray], object]  # given a parameter's name, it fills the array

_STYLES = ("normal", "ones", "uniform", "xavier", "zeros")


def _fill(style: str, name: str, array: NDArray) -> None:
    """A style decides only the weights: a random variance could be negative."""
    if name.endswith(("bias", "beta", "_mean")):
        array[...] = 0
    elif name.endswith(("gamma", "_var")):
        array[...] = 1
    elif style in ("zeros", "ones"):
        array[...] = int(style == "ones")
    elif style == "normal":
        array[...] = random.normal(0, 0.01, array.shape)
    else:
        # Xavier's bound keeps the variance of a layer's outputs near that of its inputs.
        fan_in_plus_fan_out = sum(array.shape[:2]) * math.prod(array.shape[2:])
        bound = math.sqrt(6 / max(fan_in_plus_fan_out, 1)) if style == "xavier" else 0.07
        array[...] = random.uniform(-bound, bound, array.shape)


def choose(init: str | Initializer | None) -> Initializer:
    if callable(init):
        return init
    if init is not None and init not in _STYLES:
        raise MXNetError(
            f"init must be a function (name, array) or one of {', '.join(_STYLES)}, not {init!r}"
        )
    return partial(_fill, init or "uniform")
