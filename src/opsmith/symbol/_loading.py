"""Symbols from symbol JSON."""

import os

from .._base.wording import explained
from .._graph import json_reading, saved_graph
from ._symbol import Symbol


def load(fname: str | os.PathLike[str]) -> Symbol:
    """The symbol in a ``-symbol.json`` file, saved here or by any MXNet up to 1.9.1.

    Opening a file runs no code, so first load the libraries of any custom operators that it uses.
    """
    return Symbol(json_reading.load(fname))


def load_json(json_str: str) -> Symbol:
    """The symbol that a string of symbol JSON describes.

    >>> text = mx.sym.relu(mx.sym.var("x"), name="y").tojson()
    >>> mx.sym.load_json(text).list_outputs()
    ['y_output']
    """
    if not isinstance(json_str, str):
        raise TypeError(f"load_json takes a string, not {type(json_str).__name__}; for a file, use load")
    with explained("cannot read the symbol's text: "):
        saved_graph.check_size(len(json_str))
        return Symbol(json_reading.read_graph(json_str.removeprefix("\ufeff")))
