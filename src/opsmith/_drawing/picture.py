"""What a drawing of a graph shows: boxes and arrows, not yet placed."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from ..symbol._graph import Entry, Graph, Node, ordered_nodes

Role = Literal["variable", "built-in", "loaded", "subgraph"]

FILLS: dict[Role, str] = {
    "variable": "#eceff1",
    "built-in": "#d6e6fa",
    "loaded": "#ffe2b8",
    "subgraph": "#d3efd9",
}

_LONGEST_LINE = 40
_MOST_DETAILS = 5


class Box(NamedTuple):
    lines: list[str]  # a title, then details
    role: Role


class Arrow(NamedTuple):
    source: int
    target: int
    label: str


class Picture(NamedTuple):
    boxes: list[Box]  # each after those that point to it
    arrows: list[Arrow]


def _line(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return printable if len(printable) <= _LONGEST_LINE else printable[: _LONGEST_LINE - 1] + "…"


def _box(node: Node) -> Box:
    if node.definition is None:
        return Box([_line(node.name)], "variable")
    role: Role = "loaded" if node.definition.library or node.definition.name == "Custom" else "built-in"
    details = [f"{key}={text}" for key, text in node.attributes.items() if not key.startswith("__")]
    if node.subgraphs:
        inner = (inner for heads in node.subgraphs for inner in ordered_nodes(heads))
        counts = Counter(inner.definition.name for inner in inner if inner.definition)
        details = [name if count == 1 else f"{name} × {count}" for name, count in counts.items()]
        role = "subgraph"
    if len(details) > _MOST_DETAILS:
        details[_MOST_DETAILS - 1 :] = [f"and {len(details) - _MOST_DETAILS + 1} more"]
    return Box([_line(text) for text in (node.definition.name, node.name, *details)], role)


def picture_of(
    graph: Graph,
    labels: Mapping[int, str] | None = None,
    is_hidden: Callable[[Node], bool] = lambda node: False,
) -> Picture:
    """`labels` gives the text beside the arrows that carry a value."""
    nodes = dict.fromkeys(entry.node for entry in graph.entries)
    numbers = {node: number for number, node in enumerate(node for node in nodes if not is_hidden(node))}

    def label(value: int, source: Entry) -> str:
        has_several_outputs = len(source.node.outputs) > 1
        return (labels or {}).get(value, f"[{source.output}]" if has_several_outputs else "")

    arrows = [
        Arrow(numbers[source.node], numbers[operation.node], label(value, source))
        for operation in graph.operations
        for value in operation.inputs
        if (source := graph.entries[value]).node in numbers
    ]
    return Picture([_box(node) for node in numbers], arrows)
