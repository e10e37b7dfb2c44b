"""First values for parameters that no file supplies."""

import math
from collections.abc import Callable

from ..base import MXNetError
from ..ndarray import NDArray, random

Initializer = Callable[[str, NDArray], object]  # given a parameter's name, it fills the array


def _fill(array: NDArray, values: NDArray | float) -> None:
    array[...] = values


def _uniform(array: NDArray, bound: float) -> None:
    array[...] = random.uniform(-bound, bound, array.shape)


def _xavier(name: str, array: NDArray) -> None:
    """Keeps the variance of a layer's outputs near that of its inputs."""
    fan_in_plus_fan_out = sum(array.shape[:2]) * math.prod(array.shape[2:])
    _uniform(array, math.sqrt(6 / max(fan_in_plus_fan_out, 1)))


_BY_NAME: dict[str, Initializer] = {
    "normal": lambda name, array: _fill(array, random.normal(0, 0.01, array.shape)),
    "ones": lambda name, array: _fill(array, 1),
    "uniform": lambda name, array: _uniform(array, 0.07),
    "xavier": _xavier,
    "zeros": lambda name, array: _fill(array, 0),
}


def choose(init: str | Initializer | None, parameter_name: str) -> Initializer:
    """A function decides everything. A name decides only the weights: a random variance could be negative."""
    if callable(init):
        return init
    if init is not None and init not in _BY_NAME:
        raise MXNetError(
            f"init must be a function (name, array) or one of {', '.join(_BY_NAME)}, not {init!r}"
        )
    if parameter_name.endswith(("bias", "beta", "_mean")):
        return _BY_NAME["zeros"]
    if parameter_name.endswith(("gamma", "_var")):
        return _BY_NAME["ones"]
    return _BY_NAME[init or "uniform"]
