"""Checkpoints: a symbol in ``PREFIX-symbol.json``, and its parameters in ``PREFIX-EPOCH.params``.

The epoch is written with four digits, as in ``resnet-0000.params``.
"""

import os
from collections.abc import Mapping

from ._base import files
from ._graph import json_writing, saved_graph
from .base import MXNetError
from .ndarray import NDArray, _params
from .symbol import Symbol, load

__all__ = ["load_checkpoint", "save_checkpoint"]


def _paths(prefix: str | os.PathLike[str], epoch: int) -> tuple[str, str]:
    return f"{os.fspath(prefix)}-symbol.json", f"{os.fspath(prefix)}-{epoch:04d}.params"


def load_checkpoint(
    prefix: str | os.PathLike[str], epoch: int
) -> tuple[Symbol, dict[str, NDArray], dict[str, NDArray]]:
    """Read both files. Returns the symbol, a dict of its arguments, and a dict of its auxiliary states."""
    symbol_path, params_path = _paths(prefix, epoch)
    symbol = load(symbol_path)
    arguments, states = _params.load_model(params_path)
    for name in symbol.list_auxiliary_states():
        if name in arguments and name not in states:  # the file has no prefixes
            states[name] = arguments.pop(name)
    return symbol, arguments, states


def save_checkpoint(
    prefix: str | os.PathLike[str],
    epoch: int,
    symbol: Symbol | None,
    arg_params: Mapping[str, NDArray],
    aux_params: Mapping[str, NDArray],
    remove_amp_cast: bool = True,
) -> None:
    """Write both files or, without a symbol, only the parameters.

    An interrupted save leaves the old model, the new one, or a file whose error says how to finish the save.

    ``arg_params`` and ``aux_params`` hold the arguments and the auxiliary states by name. ``remove_amp_cast``
    has no effect.
    """
    symbol_path, params_path = _paths(prefix, epoch)
    arrays = {f"arg:{name}": array for name, array in arg_params.items()}
    arrays |= {f"aux:{name}": array for name, array in aux_params.items()}
    if symbol is None:
        files.save({params_path: _params.writer(arrays)})
    elif _holds(symbol_path, symbol):  # every epoch stays loadable throughout
        files.save({params_path: _params.writer(arrays), symbol_path: json_writing.writer(symbol._heads)})
    else:
        files.save_pair(symbol_path, json_writing.writer(symbol._heads), params_path, _params.writer(arrays))


def _holds(path: str, symbol: Symbol) -> bool:
    """Whether the file has this very symbol, perhaps as some version of MXNet spelt it."""
    text = symbol.tojson()
    try:
        with files.reading(path) as (file, size):
            saved = saved_graph.read_text(file, size)
        return saved == text.encode(errors="surrogatepass") or load(path).tojson() == text
    except MXNetError:
        return False
