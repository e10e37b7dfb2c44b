"""Arrays, and every registered operator as a function that runs at once. Also known as ``mx.nd``."""

from typing import TYPE_CHECKING, Any

from .._arithmetic import maximum, minimum, power
from .._namespaces import expose_operators
from . import random, sparse
from ._array import NDArray
from ._creation import arange, array, empty, full, ones, waitall, zeros
from ._dlpack import from_dlpack, from_numpy, to_dlpack_for_read, to_dlpack_for_write
from ._function import OperatorFunction as _OperatorFunction
from ._saving import load, save
from .random import normal, uniform

__all__ = [
    "NDArray",
    "arange",
    "array",
    "empty",
    "from_dlpack",
    "from_numpy",
    "full",
    "load",
    "maximum",
    "minimum",
    "normal",
    "ones",
    "power",
    "random",
    "save",
    "sparse",
    "to_dlpack_for_read",
    "to_dlpack_for_write",
    "uniform",
    "waitall",
    "zeros",
]

expose_operators(__name__, _OperatorFunction)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
