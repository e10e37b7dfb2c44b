"""A graph as a flat list, for pickle, which recurses along references while graphs are deep."""

from collections.abc import Sequence
from typing import NamedTuple

from .._base.walk import depth_first
from .._ops.registry import Definition
from .compose import make_operator
from .nodes import Entry, Heads, Node

Entries = list[tuple[int, int]]  # a node's position in the list, and which of its outputs


class FlatNode(NamedTuple):
    name: str
    attributes: dict[str, str]
    definition: Definition | None
    op_attributes: dict[str, str]
    inputs: Entries
    subgraphs: list[Entries]


def flatten(heads: Heads) -> tuple[list[FlatNode], Entries]:
    """Each node comes after its inputs, and after the nodes of its subgraphs."""
    nodes = depth_first(
        (entry.node for entry in heads),
        lambda node: (entry.node for entries in (node.inputs, *node.subgraphs) for entry in entries),
    )
    positions = {node: position for position, node in enumerate(nodes)}

    def numbered(entries: Heads) -> Entries:
        return [(positions[entry.node], entry.output) for entry in entries]

    def flat(node: Node) -> FlatNode:
        if not (node.definition and node.op):
            return FlatNode(node.name, dict(node.attributes), None, {}, [], [])
        operator = node.definition.as_used_by(node.op), node.op.attributes
        edges = numbered(node.inputs), list(map(numbered, node.subgraphs))
        return FlatNode(node.name, dict(node.attributes), *operator, *edges)

    return list(map(flat, nodes)), numbered(heads)


def unflatten(flat_nodes: Sequence[FlatNode], heads: Entries) -> Heads:
    nodes: list[Node] = []

    def linked(entries: Entries) -> Heads:
        return tuple(Entry(nodes[position], output) for position, output in entries)

    for flat in flat_nodes:
        subgraphs = tuple(map(linked, flat.subgraphs))
        op = make_operator(flat.definition, flat.op_attributes, subgraphs) if flat.definition else None
        nodes.append(Node(flat.name, flat.attributes, flat.definition, op, linked(flat.inputs), subgraphs))
    return linked(heads)
