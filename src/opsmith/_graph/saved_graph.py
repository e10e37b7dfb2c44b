"""Symbol JSON as plain, checked data. This step needs no operators, so it can describe any model."""

import json
import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

from .._base.files import lookalike
from .._base.walk import depth_first
from .._base.wording import explained
from ..base import MXNetError

MOST_BYTES = 64 * 2**20
MOST_NESTING = 16  # of graphs inside nodes

CURRENT_VERSION = 10901  # 1.9.1
UNMARKED_VERSION = 800  # files began to state their version in 0.9


class Edge(NamedTuple):
    node: int
    output: int


@dataclass
class SavedNode:
    name: str
    op: str | None  # None for a variable
    attributes: dict[str, str]
    notes: dict[str, str]  # the user's own attributes, in the old files that keep them apart
    inputs: list[Edge]
    subgraphs: "list[SavedGraph]"


@dataclass
class SavedGraph:
    nodes: dict[int, SavedNode]  # by ID: those behind the heads, each after its inputs
    heads: list[Edge]
    version: int

    def all_nodes(self) -> Iterator[SavedNode]:
        """The nodes of this graph and of the graphs inside it."""
        for node in self.nodes.values():
            yield node
            for inner in node.subgraphs:
                yield from inner.all_nodes()


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise MXNetError(f"it has {size:,} bytes, and the limit for symbol JSON is {MOST_BYTES >> 20} MiB")


def read_text(file: BinaryIO, size: int) -> bytes:
    """The content of a symbol file."""
    _refuse_lookalike(file.read(64))  # before the size, since a .params file is often past the limit
    check_size(size)
    file.seek(0)
    return file.read(size)


def _refuse_lookalike(start: bytes) -> None:
    what = lookalike(start)
    if what and what != lookalike(b"{"):
        raise MXNetError(f"it is not symbol JSON but {what}")


def parse(text: str | bytes, from_library: bool = False) -> SavedGraph:
    try:
        document = json.loads(text, strict=False)  # MXNet writes most control characters as they are
    except RecursionError:
        raise MXNetError("its brackets nest far deeper than those of any symbol") from None
    except json.JSONDecodeError as error:
        is_cut = error.doc.lstrip().startswith("{") and not error.doc.rstrip().endswith("}")
        hint = "; it seems to be truncated" if is_cut or error.pos >= len(error.doc) > 0 else ""
        raise MXNetError(f"it is not valid JSON ({error}){hint}") from None
    except ValueError as error:
        raise MXNetError(f"it is not JSON text ({error})") from None
    version = CURRENT_VERSION if from_library else _version(document)
    return _graph(document, version, from_library, depth=0)


def _version(document: Any) -> int:
    match document:
        case {"attrs": {"mxnet_version": ["int", int(version)]}}:
            return version
        case {"attrs": {"mxnet_version": _}}:
            raise MXNetError(f'its "mxnet_version" must have the form ["int", {CURRENT_VERSION}]')
    return UNMARKED_VERSION


def _graph(document: Any, version: int, from_library: bool, depth: int) -> SavedGraph:
    if depth > MOST_NESTING:
        raise MXNetError(f"its subgraphs nest more than {MOST_NESTING} deep, which is the limit")
    match document:
        case {"nodes": list(items), "heads": [_, *_] as head_items}:
            pass
        case _:
            raise MXNetError('it is JSON, but not a symbol, which has a list of "nodes" and some "heads"')

    nodes = []
    for number, item in enumerate(items):
        name = item.get("name") if isinstance(item, dict) else None
        with explained(f"node {number}{f' ({name!r})' if name else ''}: "):
            node = _node(item, len(items))
        node.subgraphs = [_graph(one, version, from_library, depth + 1) for one in item.get("subgraphs", ())]
        nodes.append(node)
    heads = [_edge(item, len(nodes), "a head") for item in head_items]

    order = _inputs_first(nodes, (head.node for head in heads))
    if not from_library:
        _inputs_first(nodes, range(len(nodes)))  # a cycle anywhere means that the file is damaged
    return SavedGraph({number: nodes[number] for number in order}, heads, version)


def _node(item: Any, node_count: int) -> SavedNode:
    if not isinstance(item, dict):
        raise MXNetError("it must be a JSON object")
    op, name = _text(item.get("op"), '"op"'), _text(item.get("name"), '"name"')
    inputs = [_edge(edge, node_count, "an input") for edge in _list(item, "inputs")]
    for number in _list(item, "control_deps"):
        _edge([number, 0], node_count, "a control dependency")
    has_subgraphs = bool(_list(item, "subgraphs"))
    if op == "null" and (inputs or has_subgraphs):
        raise MXNetError("it is a variable, and so can have neither inputs nor subgraphs")

    # Up to 0.8 "param" was for the operator and "attr" for the user. Then "attr" held both, and then "attrs".
    attributes, notes = _attributes(item, "attr"), {}
    if "param" in item:
        attributes, notes = _attributes(item, "param"), attributes
    attributes |= _attributes(item, "attrs")
    return SavedNode(name, None if op == "null" else op, attributes, notes, inputs, [])


def _list(item: dict[str, Any], key: str) -> list[Any]:
    value = item.get(key, [])
    if not isinstance(value, list):
        raise MXNetError(f'"{key}" must be a list')
    return value


def _text(value: Any, role: str) -> str:
    if not isinstance(value, str):
        raise MXNetError(f"{role} must be a string in quotes, not {_excerpt(value)}")
    if "\0" in value or value.encode(errors="replace").decode() != value:
        raise MXNetError(f"{role} holds a NUL character or half of a surrogate pair")
    return value


def _attributes(item: dict[str, Any], key: str) -> dict[str, str]:
    given = item.get(key, {})
    if not isinstance(given, dict):
        raise MXNetError(f'"{key}" must be a JSON object')
    return {_text(name, "an attribute's name"): _text(text, repr(name)) for name, text in given.items()}


def _edge(item: Any, node_count: int, role: str) -> Edge:
    is_edge = isinstance(item, list) and len(item) in (2, 3) and all(type(part) is int for part in item)
    if not is_edge or min(item) < 0:
        raise MXNetError(f"{role} must be [node, output, version], not {_excerpt(item)}")
    if item[0] >= node_count:
        raise MXNetError(f"{role} refers to node {item[0]}, but there are only {node_count} nodes")
    return Edge(item[0], item[1])


def _excerpt(value: Any) -> str:
    return "missing" if value is None else reprlib.repr(value)


def _inputs_first(nodes: list[SavedNode], roots: Iterable[int]) -> list[int]:
    """The IDs behind the roots, depth first. The file itself may list them in any order."""
    order = depth_first(roots, lambda number: (edge.node for edge in nodes[number].inputs))
    done = set()
    for number in order:
        if later := [edge.node for edge in nodes[number].inputs if edge.node not in done]:
            raise MXNetError(f"it has a cycle: node {later[0]} ({nodes[later[0]].name!r}) depends on itself")
        done.add(number)
    return order
