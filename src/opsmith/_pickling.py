"""Pickling operators and symbols, so that they arrive in another process with the code that they run.

A built-in operator travels as its name, a library as its bytes, and a Python operator as its class. So,
like any pickle, these run code when they are loaded.
"""

import contextlib
import dataclasses
import pickle
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from . import _core, _registry, _settings
from ._cache import digest, store
from ._locks import Lock
from ._operators.custom import PropOperator
from ._registry import Definition
from .base import MXNetError
from .library import Library
from .library._load import open_library, register_library
from .symbol import Symbol
from .symbol._graph import Entry, Node

Reduced = tuple[Callable[..., Any], tuple[Any, ...]]

# Libraries

_lock = Lock()
_libraries: dict[str, Library] = {}  # each that has left or arrived, by the digest of its bytes
_received: dict[Library, object] = {}  # and the origin that it had where it was first loaded


def reduce_library(library: Library) -> Reduced:
    if library in _received:  # passed on as it came, as by Dask's scheduler, so that it is recognised
        return _receive_library, (library.path.name, _received[library], library.path.read_bytes())
    content = library._file.read_bytes()
    _libraries.setdefault(digest([content]), library)
    return _receive_library, (library.path.name, library._origin, content)


def _receive_library(file_name: str, origin: object, content: bytes) -> Library:
    """Load these bytes unless this process has them. The version that arrived last gets the names."""
    key = digest([content])
    with _lock:
        if key not in _libraries:
            folder = _settings.cache_dir() / "received"
            library = open_library(_save(key, file_name, content))
            # A rebuilt library succeeds its earlier version here too, but never one that was loaded here.
            library._origin = folder / digest([origin]) if isinstance(origin, Path) else ("received", origin)
            _libraries[key], _received[library] = library, origin
            needs_names = True
        else:
            library = _libraries[key]
            needs_names = any(_registry.operators.get(each.name) is not each for each in library._definitions)
        if needs_names and library in _received and not _would_displace(library):
            register_library(library)
        return library


def _save(key: str, file_name: str, content: bytes) -> Path:
    try:
        return store("received", key, file_name, content)
    except OSError as error:
        raise MXNetError(
            f"cannot save {file_name} in the cache, which OPSMITH_CACHE_DIR can move: {error}"
        ) from error


def _would_displace(library: Library) -> bool:
    """What was unpickled holds its own operators. It must not change what `mx.nd.name` means to others."""
    names = [name for definition in library._definitions for name in (definition.name, *definition.aliases)]
    holders = [_registry.operators[name].library for name in names if name in _registry.operators]
    return any(holder is None or holder._origin != library._origin for holder in holders)


# Python operators

_is_packing_all: ContextVar[bool] = ContextVar("is_packing_all", default=False)


@dataclasses.dataclass(frozen=True)
class _Packed:
    """The `create` of a Python operator, which is unpickled only if it is used.

    Plain pickle sends a class as its name, which means nothing elsewhere if a notebook defined the class. So
    these bytes are cloudpickle's.
    """

    content: bytes

    def __call__(self, attributes: Mapping[str, str]) -> _core.Operator:
        op: _core.Operator = pickle.loads(self.content)(attributes)
        return op


def _pack(create: Callable[..., _core.Operator]) -> _Packed:
    return create if isinstance(create, _Packed) else _Packed(cloudpickle.dumps(create))


def _pack_all() -> dict[str, _Packed]:
    """`mx.nd.Custom` may be asked for any Python operator, so it takes along all that can travel."""
    if _is_packing_all.get():
        return {}  # a class that mentions `Custom` would otherwise contain itself
    token = _is_packing_all.set(True)
    carried = {}
    try:
        for name, definition in list(_registry.custom_operators.items()):
            with contextlib.suppress(Exception):  # pickling raises whatever the objects choose to
                carried[name] = _pack(definition.create)
    finally:
        _is_packing_all.reset(token)
    return carried


def _create_carried(carried: Mapping[str, _Packed], attributes: Mapping[str, str]) -> _core.Operator:
    create = carried.get(attributes.get("op_type", ""), _registry.builtins["Custom"].create)
    op = create(attributes)
    op.attributes = dict(attributes)
    return op


@dataclasses.dataclass(frozen=True, eq=False)
class _Custom:
    """Stands for `Custom` in a pickle, together with the operators that it is to find on arrival."""

    carried: Mapping[str, _Packed]

    def __reduce__(self) -> Reduced:
        return _receive_custom, (self.carried,)


def _receive_custom(carried: Mapping[str, _Packed]) -> Definition:
    for name, packed in carried.items():
        holder = _registry.custom_operators.get(name)
        if holder is None or (isinstance(holder.create, _Packed) and holder.create != packed):
            _registry.custom_operators[name] = Definition(name, packed, replayable=True)
            _registry.announce("Custom")
    return dataclasses.replace(_registry.builtins["Custom"], create=partial(_create_carried, carried))


# Definitions


def reduce_definition(definition: Definition) -> Reduced:
    if definition.library is not None:
        return _find_in_library, (definition.library, definition.name)
    if definition is _registry.builtins["Custom"]:
        return _receive_custom, (_pack_all(),)
    if definition is _registry.builtins.get(definition.name):
        return _find_builtin, (definition.name,)
    return _unpack_definition, (cloudpickle.dumps(vars(definition)),)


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
    definition: Definition | _Custom | None  # a _Custom arrives as a Definition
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
    customs: dict[tuple[str, type], _Custom] = {}

    def flat(entries: Sequence[Entry]) -> _Entries:
        return [(positions[entry.node], entry.output) for entry in entries]

    def definition_of(node: Node) -> Definition | _Custom | None:
        if not isinstance(node.op, PropOperator) or "op_type" not in node.op.attributes:
            return node.definition
        # The class that the node was made with, whatever has been registered under its name since.
        key = (node.op.name, type(node.op._prop))
        if key not in customs:
            customs[key] = _Custom({node.op.name: _pack(partial(PropOperator, *key))})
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
        assert not isinstance(flat.definition, _Custom)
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
