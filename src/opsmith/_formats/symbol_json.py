"""Symbol JSON: a graph as text. Files hold it, and extension libraries are given it and return it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from itertools import accumulate
from types import ModuleType
from typing import BinaryIO

from .. import _core, _registry
from .._backprop import in_node
from .._wording import counted
from ..base import MXNetError
from ..symbol._graph import Entry, Node, ordered_nodes
from . import files, legacy, saved_graph
from .saved_graph import CURRENT_VERSION, Edge, SavedGraph, SavedNode

MOST_VALUES = 2_000_000  # a few bytes of attributes can ask for many outputs

# Reading


def read_graph(text: str | bytes, *, from_library: bool = False) -> tuple[Entry, ...]:
    """The heads of the graph. Only `nodes` and `heads` count: in any order, less what no head depends on.

    A library's JSON states no version, but is not therefore an old file.
    """
    return build(saved_graph.parse(text, from_library))


def load(path: files.PathLike) -> tuple[Entry, ...]:
    with files.reading(path) as (file, size):
        return read_graph(saved_graph.read_text(file, size))


def _subgraph_package() -> ModuleType:
    """Importing it also registers the operators that the built-in backends leave in a graph."""
    return import_module(".._subgraph", __package__)


def operator_name(node: SavedNode) -> str:
    """All operators written in Python are saved as `Custom`, and told apart by an attribute."""
    return f"Custom:{node.attributes.get('op_type', '')}" if node.op == "Custom" else str(node.op)


def is_loaded(node: SavedNode) -> bool:
    if node.subgraphs:
        _subgraph_package()
    if node.op == "Custom" and "op_type" in node.attributes:
        return node.attributes["op_type"] in _registry.custom_operators
    return node.op is None or node.op in _registry.operators


def advice(missing: Iterable[str]) -> str:
    """What to do about operators that are not loaded."""
    is_python = [name.startswith("Custom:") for name in missing]
    steps = []
    if not all(is_python):
        steps.append("load their library with mx.library.load")
    if any(is_python):
        steps.append("import the module that calls mx.operator.register")
    return " and ".join(steps)


def build(saved: SavedGraph) -> tuple[Entry, ...]:
    """Give each saved node its operator, and return the heads."""
    missing = Counter(operator_name(node) for node in saved.all_nodes() if not is_loaded(node))
    if missing:
        listed = ", ".join(f"{name!r} ({counted(count, 'node')})" for name, count in missing.items())
        raise MXNetError(f"it uses operators that are not loaded: {listed}; first {advice(missing)}")
    return _Builder().graph(saved)


class _Builder:
    def __init__(self) -> None:
        self._value_count = 0

    def graph(self, saved: SavedGraph) -> tuple[Entry, ...]:
        nodes: dict[int, Node] = {}
        for number, item in saved.nodes.items():
            subgraphs = tuple(map(self.graph, item.subgraphs))
            try:
                inputs = [_entry(nodes, edge) for edge in item.inputs]
                node = make_node(item, inputs, subgraphs, saved.version)
            except MXNetError as error:
                in_node(error, item.name)
                raise
            nodes[number] = node
            self._value_count += _output_count(node)
            if self._value_count > MOST_VALUES:
                raise MXNetError(f"its nodes have more than {MOST_VALUES:,} outputs, which is the limit")
        return tuple(_entry(nodes, head) for head in saved.heads)


def _output_count(node: Node) -> int:
    return node.op.output_count if node.op else 1


def _entry(nodes: Mapping[int, Node], edge: Edge) -> Entry:
    node = nodes[edge.node]
    if edge.output >= _output_count(node):
        raise MXNetError(
            f"an edge refers to output {edge.output} of {node.name!r}, which has only {_output_count(node)}"
        )
    return Entry(node, edge.output)


def make_node(
    saved: SavedNode, inputs: Sequence[Entry], subgraphs: tuple[tuple[Entry, ...], ...], version: int
) -> Node:
    attributes, notes = legacy.split_attributes(saved, version)
    if saved.op is None:
        return Node(saved.name, notes | attributes)

    definition = _registry.operators[saved.op]
    op: _core.Operator
    if subgraphs:
        op = _subgraph_package().make_operator(definition, attributes, subgraphs)
    else:
        if definition.count_attribute:
            attributes.setdefault(definition.count_attribute, str(len(inputs)))
        op = definition.configure(attributes)

    if version < legacy.FIRST_TO_LIST_AUXILIARY_STATES:  # so make the variables that the file leaves out
        states = {index for index in op.mutable_inputs if index >= len(inputs)}
        omitted = [name for index, name in enumerate(op.input_names) if index in states]
        inputs = [*inputs, *(Entry(Node(f"{saved.name}_{name}", {}), 0) for name in omitted)]
    if len(inputs) != op.input_count:
        reason = f"it takes {counted(op.input_count, 'input')}, but has {len(inputs)}"
        raise _registry.failure(definition.name, "reading the node", reason, attributes)
    return Node(saved.name, notes | attributes, definition, op, tuple(inputs), subgraphs)


# Writing

# The only escapes that MXNet's reader knows, which rules out json.dumps.
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r", "\t": r"\t"})

AttributesOf = Callable[[Node], Mapping[str, str]]


def stored_attributes(node: Node) -> Mapping[str, str]:
    """On reading, an operator would refuse the user's own attributes unless they look like `__x__`."""
    if node.op is None or node.subgraphs:
        return node.attributes
    understood = node.op.attributes
    return {
        key if key in understood or (key.startswith("__") and key.endswith("__")) else f"__{key}__": text
        for key, text in node.attributes.items()
    }


def write_graph(
    heads: Sequence[Entry],
    *,
    with_version: bool = True,
    always_attrs: bool = False,
    attributes_of: AttributesOf = stored_attributes,
) -> str:
    """The graph as JSON. A node's ID is its position in `ordered_nodes(heads)`.

    Libraries expect no top-level `attrs` (not `with_version`), but an `attrs` on every node (`always_attrs`).
    """
    members = _graph_members(heads, always_attrs, attributes_of)
    if with_version:
        members.append(f'"attrs": {{"mxnet_version": ["int", {CURRENT_VERSION}]}}')
    return _block("{", members, "}")


def writer(heads: Sequence[Entry]) -> files.Writer:
    """For `files.save`. It refuses to write a file that could not be read again."""

    def write(file: BinaryIO) -> None:
        text = write_graph(heads).encode(errors="surrogatepass")
        saved_graph.check_size(len(text))
        saved_graph.parse(text)
        file.write(text)

    return write


def _quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def _block(opening: str, members: Sequence[str], closing: str) -> str:
    if not members:
        return opening + closing
    return opening + ("\n" + ",\n".join(members)).replace("\n", "\n  ") + "\n" + closing


def _graph_members(heads: Sequence[Entry], always_attrs: bool, attributes_of: AttributesOf) -> list[str]:
    nodes = ordered_nodes(heads)
    ids = {node: number for number, node in enumerate(nodes)}
    writes: Counter[Node] = Counter()  # an edge's version is how often its variable has been written to

    def edges(entries: Sequence[Entry]) -> list[list[int]]:
        return [[ids[entry.node], entry.output, writes[entry.node]] for entry in entries]

    blocks = []
    for node in nodes:
        if node.op is not None:
            written = (node.inputs[index].node for index in node.op.mutable_inputs)
            writes.update(source for source in written if source.op is None)
        members = [
            f'"op": {_quoted(node.definition.name if node.definition else "null")}',
            f'"name": {_quoted(node.name)}',
        ]
        pairs = [f"{_quoted(key)}: {_quoted(text)}" for key, text in sorted(attributes_of(node).items())]
        if pairs or always_attrs:
            members.append(_block('"attrs": {', pairs, "}"))
        members.append(f'"inputs": {edges(node.inputs)}')
        if node.subgraphs:
            inner = [
                _block("{", _graph_members(one, always_attrs, attributes_of), "}") for one in node.subgraphs
            ]
            members.append(_block('"subgraphs": [', inner, "]"))
        blocks.append(_block("{", members, "}"))

    return [
        _block('"nodes": [', blocks, "]"),
        f'"arg_nodes": {[ids[node] for node in nodes if node.op is None]}',
        f'"node_row_ptr": {list(accumulate(map(_output_count, nodes), initial=0))}',
        f'"heads": {edges(heads)}',
    ]
