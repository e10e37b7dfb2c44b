"""Writes symbol JSON: a graph as text, for files and for extension libraries."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import BinaryIO

from .._base import files
from . import saved_graph
from .nodes import Entry, Node, ordered_nodes
from .saved_graph import CURRENT_VERSION

# The only escapes that MXNet's reader knows, which rules out json.dumps.
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r", "\t": r"\t"})


def _stored_attributes(node: Node) -> Mapping[str, str]:
    """On reading, an operator would refuse the user's own attributes unless they look like `__x__`."""
    if node.op is None or node.subgraphs:
        return node.attributes
    understood = node.op.attributes
    return {
        key if key in understood or (key.startswith("__") and key.endswith("__")) else f"__{key}__": text
        for key, text in node.attributes.items()
    }


def write_graph(heads: Sequence[Entry]) -> str:
    """The graph as JSON. A node's ID is its position in `ordered_nodes(heads)`."""
    version = f'"attrs": {{"mxnet_version": ["int", {CURRENT_VERSION}]}}'
    return _block("{", [*_graph_members(heads, always_attrs=False), version], "}")


def library_json(heads: Sequence[Entry]) -> str:
    """The form in which MXNet shows a graph to a library: no version, but an `attrs` on every node."""
    return _block("{", _graph_members(heads, always_attrs=True), "}")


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


def _graph_members(heads: Sequence[Entry], always_attrs: bool) -> list[str]:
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
        pairs = [f"{_quoted(key)}: {_quoted(text)}" for key, text in sorted(_stored_attributes(node).items())]
        if pairs or always_attrs:
            members.append(_block('"attrs": {', pairs, "}"))
        members.append(f'"inputs": {edges(node.inputs)}')
        if node.subgraphs:
            inner = [_block("{", _graph_members(one, always_attrs), "}") for one in node.subgraphs]
            members.append(_block('"subgraphs": [', inner, "]"))
        blocks.append(_block("{", members, "}"))

    return [
        _block('"nodes": [', blocks, "]"),
        f'"arg_nodes": {[ids[node] for node in nodes if node.op is None]}',
        f'"node_row_ptr": {list(accumulate((len(node.outputs) for node in nodes), initial=0))}',
        f'"heads": {edges(heads)}',
    ]
