"""Arrays in .params files."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from .._base import files
from . import _params
from ._array import NDArray


def load(fname: str | os.PathLike[str]) -> Any:
    """The arrays in a ``.params`` file, on the CPU: a dict if they have names, and otherwise a list."""
    return _params.load(fname)


def save(fname: str | os.PathLike[str], data: NDArray | Sequence[NDArray] | Mapping[str, NDArray]) -> None:
    """Write dense or sparse arrays to a file that MXNet reads too. A failure leaves an old file intact.

    ``data`` is an array, a list of arrays, or a dict of them by name. :func:`load` returns it in that form,
    except that one array comes back in a list.
    """
    files.save({fname: _params.writer(data)})
