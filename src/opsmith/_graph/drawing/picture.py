"""What a drawing of a graph shows: boxes and arrows, not yet placed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from ..nodes import Entry, Graph, Node, ordered_nodes

Role = Literal["variable", "built-in", "loaded", "subgraph"]

FILLS: dict[Role, str] = {
    "variable": "#eceff1",
    "built-in": "#d6e6fa",
    "loaded": "#ffe2b8",
    "subgraph": "#d3efd9",
}

# What to do with weights: give each a box, put those of one operator in a single box, or leave them out.
Weights = Literal["apart", "stacked", "hidden"]

_WEIGHT_SUFFIXES = (
    "_weight",
    "_bias",
    "_gamma",
    "_beta",
    "_moving_mean",
    "_moving_var",
    "_running_mean",
    "_running_var",
)
_LONGEST_LINE = 40
_LONGEST_LIST = 5


class Box(NamedTuple):
    lines: list[str]  # an operator's title and then its details, or the names of variables
    role: Role


class Arrow(NamedTuple):
    source: int  # a position in the list of boxes
    target: int
    label: str


class Picture(NamedTuple):
    boxes: list[Box]  # each after those that point to it
    arrows: list[Arrow]


def _line(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return printable if len(printable) <= _LONGEST_LINE else printable[: _LONGEST_LINE - 1] + "…"


def _shortened(items: list[str]) -> list[str]:
    if len(items) <= _LONGEST_LIST:
        return items
    shown = items[: _LONGEST_LIST - 1]
    return [*shown, f"and {len(items) - len(shown)} more"]


def _contents(region: Node) -> list[str]:
    nodes = (node for heads in region.subgraphs for node in ordered_nodes(heads))
    counts = Counter(node.definition.name for node in nodes if node.definition)
    return [name if count == 1 else f"{name} × {count}" for name, count in counts.items()]


def _box(nodes: Sequence[Node]) -> Box:
    """For one operator, or for any number of variables."""
    node = nodes[0]
    if node.definition is None:
        return Box(_shortened([_line(variable.name) for variable in nodes]), "variable")
    role: Role
    if node.subgraphs:
        role, details = "subgraph", _contents(node)
    else:
        role = "loaded" if node.definition.library or node.definition.variant_attribute else "built-in"
        details = [f"{key}={text}" for key, text in node.attributes.items() if not key.startswith("__")]
    return Box([_line(text) for text in (node.definition.name, node.name, *_shortened(details))], role)


def _is_weight(node: Node) -> bool:
    return node.op is None and node.name.endswith(_WEIGHT_SUFFIXES)


def _stacks(graph: Graph) -> dict[Node, list[Node]]:
    """The weights that one operator alone reads, listed under the first of them."""
    readers = Counter(value for operation in graph.operations for value in set(operation.inputs))
    stacks = {}
    for operation in graph.operations:
        own = (graph.entries[value].node for value in dict.fromkeys(operation.inputs) if readers[value] == 1)
        if weights := list(filter(_is_weight, own)):
            stacks[weights[0]] = weights
    return stacks


def picture_of(
    graph: Graph, labels: Mapping[int, str] | None = None, weights: Weights = "stacked"
) -> Picture:
    """`labels` gives the text beside the arrows that carry a value.

    Side by side, the weights of a network make its drawing so wide that a page shrinks it past reading.
    """
    nodes = dict.fromkeys(entry.node for entry in graph.entries)
    stacks = _stacks(graph) if weights == "stacked" else {}
    boxless = {weight for stack in stacks.values() for weight in stack[1:]}
    if weights == "hidden":
        boxless = set(filter(_is_weight, nodes))
    numbers = {node: number for number, node in enumerate(node for node in nodes if node not in boxless)}

    def label(value: int, source: Entry) -> str:
        has_several_outputs = len(source.node.outputs) > 1
        return (labels or {}).get(value, f"[{source.output}]" if has_several_outputs else "")

    arrows = [
        Arrow(numbers[source.node], numbers[operation.node], label(value, source))
        for operation in graph.operations
        for value in operation.inputs
        if (source := graph.entries[value]).node in numbers
    ]
    return Picture([_box(stacks.get(node, [node])) for node in numbers], arrows)
