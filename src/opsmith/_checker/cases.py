"""The inputs of one trial, and how their values are made up."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt

from .._base.dtypes import DENSE, DTYPES, FLOATS, ROW_SPARSE, STYPES, dtype_code

Array = npt.NDArray[Any]
Dims = tuple[int, ...]
Codes = tuple[int, ...]

# Each turns numbers between 0 and 1 into values. The first that gives finite results is used, so a logarithm
# gets positive numbers, an arcsine fractions, and an operator that takes labels 0 and 1.
DOMAINS: dict[str, Callable[[Array], Array]] = {
    "from -2 to 2": lambda unit: 4 * unit - 2,
    "from 0.5 to 2": lambda unit: 0.5 + 1.5 * unit,
    "from 0.1 to 0.9": lambda unit: 0.1 + 0.8 * unit,
    "from 1.5 to 3": lambda unit: 1.5 + 1.5 * unit,
    "0 and 1": np.round,
}
USUAL_DOMAIN, WIDE_DOMAIN = next(iter(DOMAINS)), "from -8 to 8"
SPECIAL_VALUES = (0, 1, -1)  # at which formulas tend to divide by zero
_ALL_DOMAINS: dict[str, Callable[[Array], Array]] = {**DOMAINS, WIDE_DOMAIN: lambda unit: 16 * unit - 8}


@dataclass(frozen=True)
class Case:
    arrays: tuple[Array, ...]  # dense, whichever way the operator will get them
    stypes: Codes
    origin: str  # of the values
    training: bool = True

    @property
    def shapes(self) -> tuple[Dims, ...]:
        return tuple(array.shape for array in self.arrays)

    @property
    def dtypes(self) -> Codes:
        return tuple(dtype_code(array.dtype) for array in self.arrays)

    def with_array(self, index: int, array: Array) -> "Case":
        return replace(self, arrays=(*self.arrays[:index], array, *self.arrays[index + 1 :]))

    def cast(self, dtypes: Codes) -> "Case":
        return replace(self, arrays=tuple(map(_cast, self.arrays, dtypes)))

    def disturbed(self) -> "Case":
        """Other values of the same shapes. Whole numbers after the first input may be indices, and stay."""
        arrays = [
            np.array(np.roll(array, 1) * 0.75, array.dtype)
            if index == 0 or np.any(array != np.round(array))
            else array
            for index, array in enumerate(self.arrays)
        ]
        return replace(self, arrays=tuple(arrays))

    def special_points(self, value: int) -> Iterator[tuple["Case", int]]:
        """The value in one place, and then in all. Each case comes with how many elements to compare."""
        everywhere = replace(self, origin=f"every float is {value}")
        for index, array in enumerate(map(np.copy, self.arrays)):
            if array.dtype.kind == "f":
                array.flat[0] = value
                origin = f"{self.origin}, but input {index} starts with {value}"
                yield replace(self.with_array(index, array), origin=origin), 1
                everywhere = everywhere.with_array(index, np.full_like(array, value))
        yield everywhere, 0  # among ties, moving one element says little, so the gradient need only be finite

    @property
    def specs(self) -> str:
        return ", ".join(
            f"{'' if stype == DENSE else STYPES[stype] + ' '}{array.dtype} {array.shape}"
            for array, stype in zip(self.arrays, self.stypes, strict=True)
        )

    def __str__(self) -> str:
        text = f"{self.specs}; {self.origin}" if self.arrays else "none"
        return text if self.training else f"{text}; not training"


def _cast(array: Array, dtype: int) -> Array:
    """Fractions become small whole numbers other than zero, which an integer kernel may divide by."""
    with np.errstate(all="ignore"):
        if dtype not in FLOATS and np.any(array != np.round(array)):
            whole = np.clip(np.ceil(3 * np.abs(np.nan_to_num(array))), 1, 9)
            array = np.where(array < 0, -whole, whole)
        is_unsigned = np.dtype(DTYPES[dtype]).kind == "u"
        return np.asarray(np.abs(array) if is_unsigned else array).astype(DTYPES[dtype])


def made_up(shapes: Sequence[Dims], dtypes: Codes, stypes: Codes, domain: str) -> Case:
    """The same arguments always give the same values."""
    generator = np.random.default_rng(0)
    shortest_axis = min((length for shape in shapes for length in shape), default=1)
    arrays = []
    for shape, dtype, stype in zip(shapes, dtypes, stypes, strict=True):
        unit = generator.random(shape)
        if dtype not in FLOATS and any(other in FLOATS for other in dtypes):
            values = np.floor(unit * shortest_axis)  # integers among floats are most likely indices
        else:
            values = _ALL_DOMAINS[domain](unit)
        values = np.array(_cast(np.asarray(values), dtype))
        if stype != DENSE:
            (values if stype == ROW_SPARSE else values.reshape(-1))[1::3] = 0
        arrays.append(values)
    return Case(tuple(arrays), stypes, f"random values {domain}")
