"""A graph as backends written in Python see it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.dtypes import DTYPES, UNKNOWN
from .._graph.nodes import Entry, Graph
from .._graph.nodes import Node as GraphNode
from .._partition.job import Facts, Job
from ..base import MXNetError
from ..symbol._symbol import Symbol


class Node:
    """An operator or a variable in a graph. To use one as a key, rely on its identity: names may repeat."""

    name: str
    """The node's own name."""
    op: str | None
    """The operator's registered name, never an alias, or None for a variable."""
    attrs: dict[str, str]
    """The attributes, as text."""
    producers: "list[Node]"
    """The node behind each input."""
    consumers: "list[Node]"
    """The nodes that read this one, once for each use."""
    is_output: bool
    """Whether the graph returns one of its outputs."""
    shapes: list[tuple[int, ...] | None]
    """The shape of each output, or None where that is not known."""
    dtypes: list[type[np.generic] | None]
    """The dtype of each output, likewise."""

    def __init__(self, node: GraphNode, graph: Graph, facts: Facts) -> None:
        self._node = node
        self.name = node.name
        self.op = node.definition.name if node.definition else None
        self.attrs = dict(node.attributes)
        self.producers, self.consumers = [], []
        self.is_output = False
        values = [graph.values[entry] for entry in node.outputs]
        self.shapes = [facts.shapes[value] for value in values]
        self.dtypes = [
            None if facts.dtypes[value] == UNKNOWN else DTYPES[facts.dtypes[value]] for value in values
        ]

    def __repr__(self) -> str:
        return f"<Node {self.name}: {self.op or 'variable'}>"

    def apply(self, *inputs: Symbol) -> Symbol:
        """This node as it is, but on other inputs. A variable takes none."""
        if len(inputs) != len(self.producers) or not all(
            isinstance(x, Symbol) and len(x) == 1 for x in inputs
        ):
            raise MXNetError(f"{self.name} takes {len(self.producers)} symbols with one output each")
        node = replace(self._node, inputs=tuple(x._heads[0] for x in inputs)) if inputs else self._node
        return Symbol(node.outputs)


def view_nodes(graph: Graph, facts: Facts) -> dict[GraphNode, Node]:
    views = {node: Node(node, graph, facts) for node in graph.nodes}
    for node, view in views.items():
        for entry in node.inputs:
            view.producers.append(views[entry.node])
            views[entry.node].consumers.append(view)
    for entry in graph.heads:
        views[entry.node].is_output = True
    return views


def walk(symbol: Symbol, visit: Callable[[Node, list[Any]], Any]) -> list[Any]:
    """Compute something for each node, producers first, and return the results for the symbol's outputs.

    ``visit(node, inputs)`` gets its own earlier results for the node's inputs. It returns one result, or a
    sequence of them for a node with several outputs. A result can be anything: a symbol to rewrite a graph,
    an array to interpret one, text to compile one. Shapes and dtypes are those that variables declare.

    >>> x = mx.sym.var("x")
    >>> def spell(node, inputs):
    ...     return f"{node.op}({', '.join(inputs)})" if node.op else node.name
    >>> mx.subgraph.walk(mx.sym.exp(x) * x, spell)
    ['elemwise_mul(exp(x), x)']
    """
    graph = symbol._graph
    results: dict[Entry, Any] = {}
    for node, view in view_nodes(graph, Job().infer(graph)).items():
        result = visit(view, [results[entry] for entry in node.inputs])
        outputs = node.outputs
        if len(outputs) == 1:
            result = [result]
        elif not isinstance(result, list | tuple | Symbol) or len(result) != len(outputs):
            raise MXNetError(f"{node.name} has {len(outputs)} outputs, so visit must return as many results")
        results.update(zip(outputs, result, strict=True))
    return [results[entry] for entry in symbol._heads]
