"""Cuts regions out of a graph as graphs of their own, and puts one node in the place of each."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from .._base.walk import depth_first
from .._graph.nodes import Entry, Graph, Heads, Node
from .cycles import Edges, schedule

# One use of a value: the consumer and which of its inputs, or None and which of the graph's heads.
Use = tuple[Node | None, int]


@dataclass(eq=False)
class Cut:
    """A region as a graph of its own. The graph's nth variable stands for the nth input."""

    members: list[int]  # numbers of nodes in the outer graph
    heads: Heads
    inputs: list[tuple[Use, Entry]]  # these two hold values of the outer graph
    outputs: list[Entry]
    positions: dict[Use, int]  # which output serves each use outside


def _uses_in_walk_order(graph: Graph) -> list[tuple[Use, Entry]]:
    """Every edge, as a depth-first walk from the heads comes back over it. That is MXNet's order."""
    unvisited = {node: [((node, i), entry) for i, entry in enumerate(node.inputs)] for node in graph.nodes}
    heads: list[tuple[Use, Entry]] = [((None, index), entry) for index, entry in enumerate(graph.heads)]
    return depth_first(heads, lambda edge: unvisited.pop(edge[1].node, ()))


class UniqueNames:
    """`w0`, `w1` and so on. Both `w` and `w1` could lead to `w10`, so a number may be skipped."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._taken: set[str] = set()

    def after(self, stem: str) -> str:
        while (name := f"{stem}{self._counts[stem]}") in self._taken:
            self._counts[stem] += 1
        self._taken.add(name)
        return name


def cut_regions(
    graph: Graph,
    regions: Sequence[list[int]],
    merge_repeats: bool,
    describe: Callable[[Use, Entry], tuple[str, Mapping[str, str]]],
) -> Iterator[Cut]:
    """Each edge across a region's border becomes an input or an output, or each value if `merge_repeats`.

    `describe` gives the stem of an input variable's name, and its attributes. A region is cut only when it
    is asked for, so those can depend on what became of the earlier ones.
    """
    region_of = {graph.nodes[number]: index for index, region in enumerate(regions) for number in region}
    entering: list[list[tuple[Use, Entry]]] = [[] for _ in regions]
    leaving: list[list[tuple[Use, Entry]]] = [[] for _ in regions]
    for use, entry in _uses_in_walk_order(graph):
        consumer, _ = use
        source = region_of.get(entry.node)
        target = None if consumer is None else region_of.get(consumer)
        if source != target:
            if target is not None:
                entering[target].append((use, entry))
            if source is not None:
                leaving[source].append((use, entry))

    def key(use: Use, entry: Entry) -> object:
        """Edges with equal keys share an input or an output."""
        return graph.values[entry] if merge_repeats else use

    def cut(index: int) -> Cut:
        names = UniqueNames()
        variables: dict[object, Entry] = {}
        stand_ins: dict[Use, Entry] = {}
        inputs = []
        for use, entry in entering[index]:
            if key(use, entry) not in variables:
                stem, attributes = describe(use, entry)
                variables[key(use, entry)] = Entry(Node(names.after(stem), attributes), 0)
                inputs.append((use, entry))
            stand_ins[use] = variables[key(use, entry)]

        copies: dict[Node, Node] = {}
        for node in (graph.nodes[number] for number in regions[index]):
            sources = (
                stand_ins.get((node, position)) or Entry(copies[entry.node], entry.output)
                for position, entry in enumerate(node.inputs)
            )
            copies[node] = replace(node, inputs=tuple(sources))

        outputs = {key(use, entry): entry for use, entry in leaving[index]}
        numbers = {output: number for number, output in enumerate(outputs)}
        inner_heads = tuple(Entry(copies[entry.node], entry.output) for entry in outputs.values())
        positions = {use: numbers[key(use, entry)] for use, entry in leaving[index]}
        return Cut(regions[index], inner_heads, inputs, list(outputs.values()), positions)

    return map(cut, range(len(regions)))


def replace_regions(
    graph: Graph,
    edges: Edges,
    replacements: Mapping[Cut, Node],
    attributes_of: Callable[[int], Mapping[str, str]],
) -> Heads:
    """A copy of the graph with a node for each cut. `attributes_of` speaks for the operators that stay."""
    cut_of = {graph.nodes[number]: cut for cut in replacements for number in cut.members}
    copies: dict[Node | Cut, Node] = {}

    def moved(use: Use, entry: Entry) -> Entry:
        if cut := cut_of.get(entry.node):
            return Entry(copies[cut], cut.positions[use])
        return Entry(copies[entry.node], entry.output)

    for first, *_ in schedule(edges, [cut.members for cut in replacements]):
        node = graph.nodes[first]
        if cut := cut_of.get(node):
            inputs = tuple(moved(use, entry) for use, entry in cut.inputs)
            copies[cut] = replace(replacements[cut], inputs=inputs)
        elif node.op is None:
            copies[node] = node
        else:
            inputs = tuple(moved((node, index), entry) for index, entry in enumerate(node.inputs))
            copies[node] = replace(node, inputs=inputs, attributes=attributes_of(first))
    return tuple(moved((None, index), entry) for index, entry in enumerate(graph.heads))
