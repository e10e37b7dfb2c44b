"""Pickling operators and symbols, so that they arrive in another process with the code that they run.

A built-in operator travels as its name, a library as its bytes, and a Python operator as its class. So,
like any pickle, these run code when they are loaded.
"""

import contextlib
import copyreg
import dataclasses
import pickle
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from . import _core, _registry, _settings
from ._operators.custom import PropOperator
from ._registry import Definition
from .base import MXNetError
from .library import Library
from .library._compiler import digest
from .library._load import open_library, register_library
from .symbol import Symbol
from .symbol._graph import Entry, Node

Reduced = tuple[Callable[..., Any], tuple[Any, ...]]

# Libraries

_lock = threading.Lock()
_libraries: dict[str, Library] = {}  # each that has left or arrived, by the digest of its bytes


def reduce_library(library: Library) -> Reduced:
    content = library._file.read_bytes()
    _libraries.setdefault(digest([content]), library)
    return _receive_library, (library.path.name, digest([str(library._origin)]), content)


def _receive_library(file_name: str, origin: str, content: bytes) -> Library:
    key = digest([content])
    with _lock:
        if key not in _libraries:
            folder = _settings.cache_dir() / "received"
            library = open_library(_save(folder / key / file_name, content))
            library._origin = folder / origin  # a rebuilt library succeeds its earlier version here too
            if not _would_displace(library):
                register_library(library)
            _libraries[key] = library
        return _libraries[key]


def _save(file: Path, content: bytes) -> Path:
    """Workers on one machine share the cache, so none may see a file that is half written."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=file.parent.parent, delete=False) as unfinished:
            unfinished.write(content)
        return Path(unfinished.name).replace(file)
    except OSError as error:
        raise MXNetError(
            f"cannot save {file.name} in the cache, which OPSMITH_CACHE_DIR can move: {error}"
        ) from error


def _would_displace(library: Library) -> bool:
    """What was unpickled holds its own operators. It must not change what `mx.nd.name` means to others."""
    names = [name for definition in library._definitions for name in (definition.name, *definition.aliases)]
    holders = [_registry.operators[name].library for name in names if name in _registry.operators]
    return any(holder is None or holder._origin != library._origin for holder in holders)


# Python operators

_is_packing: ContextVar[bool] = ContextVar("is_packing", default=False)


def _pack(value: object) -> bytes:
    """Plain pickle sends a class as its name, which means nothing elsewhere if a notebook defined it."""
    token = _is_packing.set(True)
    try:
        return bytes(cloudpickle.dumps(value))
    finally:
        _is_packing.reset(token)


@dataclasses.dataclass(frozen=True)
class _CarriedOperators:
    """The `create` of a `Custom` that has travelled. It unpacks only the classes that are asked for."""

    packed: Mapping[str, bytes]

    def __call__(self, attributes: Mapping[str, str]) -> _core.Operator:
        packed = self.packed.get(attributes.get("op_type", ""))
        if packed is None:
            return _registry.builtins["Custom"].create(attributes)
        op: _core.Operator = pickle.loads(packed)(attributes)
        op.attributes = dict(attributes)
        return op


def _custom_with(packed: Mapping[str, bytes]) -> Definition:
    return dataclasses.replace(_registry.builtins["Custom"], create=_CarriedOperators(packed))


def _pack_registered_operators() -> dict[str, bytes]:
    """`mx.nd.Custom` may be asked for any of them, so it takes along all that can travel."""
    packed = {}
    if not _is_packing.get():  # a class that mentions `Custom` would otherwise contain itself
        for name, definition in list(_registry.custom_operators.items()):
            with contextlib.suppress(pickle.PicklingError, TypeError):
                packed[name] = _pack(definition.create)
    return packed


# Definitions


def reduce_definition(definition: Definition) -> Reduced:
    if definition.library is not None:
        return _find_in_library, (definition.library, definition.name)
    if definition is _registry.builtins["Custom"]:
        return _custom_with, (_pack_registered_operators(),)
    if definition is _registry.builtins.get(definition.name):
        return _find_builtin, (definition.name,)
    return _unpack_definition, (_pack(vars(definition)),)


def _find_in_library(library: Library, name: str) -> Definition:
    return next(definition for definition in library._definitions if definition.name == name)


def _find_builtin(name: str) -> Definition:
    if name not in _registry.builtins:
        raise MXNetError(f"the pickle needs the built-in operator {name}, which this Opsmith does not have")
    return _registry.builtins[name]


def _unpack_definition(packed: bytes) -> Definition:
    return Definition(**pickle.loads(packed))


# Symbols

_Entries = list[tuple[int, int]]  # a node's position in the list, and which of its outputs


class _FlatNode(NamedTuple):
    """A node that refers to others by position. Pickle recurses along references, and graphs are deep."""

    name: str
    attributes: dict[str, str]
    definition: Definition | None
    op_attributes: dict[str, str]
    inputs: _Entries
    subgraphs: list[_Entries]


def _number_nodes(heads: Sequence[Entry]) -> dict[Node, int]:
    """Each node comes after its inputs, and after the nodes of its subgraphs."""
    positions: dict[Node, int] = {}
    stack = [(entry.node, False) for entry in heads]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            positions[node] = len(positions)
        elif node not in positions:
            stack.append((node, True))
            stack += [(entry.node, False) for entries in (node.inputs, *node.subgraphs) for entry in entries]
    return positions


def reduce_symbol(symbol: Symbol) -> Reduced:
    positions = _number_nodes(symbol._heads)
    customs: dict[tuple[str, type], Definition] = {}

    def flat(entries: Sequence[Entry]) -> _Entries:
        return [(positions[entry.node], entry.output) for entry in entries]

    def definition_of(node: Node) -> Definition | None:
        if not isinstance(node.op, PropOperator) or "op_type" not in node.op.attributes:
            return node.definition
        # The class that the node was made with, whatever has been registered under its name since.
        key = (node.op.name, type(node.op._prop))
        if key not in customs:
            customs[key] = _custom_with({node.op.name: _pack(partial(PropOperator, *key))})
        return customs[key]

    nodes = [
        _FlatNode(
            node.name,
            dict(node.attributes),
            definition_of(node),
            node.op.attributes if node.op else {},
            flat(node.inputs),
            list(map(flat, node.subgraphs)),
        )
        for node in positions
    ]
    return _rebuild_symbol, (nodes, flat(symbol._heads))


def _rebuild_symbol(flat_nodes: Sequence[_FlatNode], heads: _Entries) -> Symbol:
    nodes: list[Node] = []

    def linked(entries: _Entries) -> tuple[Entry, ...]:
        return tuple(Entry(nodes[position], output) for position, output in entries)

    for flat in flat_nodes:
        subgraphs = tuple(map(linked, flat.subgraphs))
        if flat.definition is None:
            op = None
        elif subgraphs:
            from ._subgraph import make_operator

            op = make_operator(flat.definition, flat.attributes, subgraphs)
        else:
            op = flat.definition.configure(flat.op_attributes)
        nodes.append(Node(flat.name, flat.attributes, flat.definition, op, linked(flat.inputs), subgraphs))
    return Symbol(linked(heads))


copyreg.pickle(Definition, reduce_definition)
copyreg.pickle(Library, reduce_library)
