"""Splits regions until the graph in which each region is one node has no cycle.

A region runs as one operator, so it needs all its inputs before it gives any output. If a path leaves it
and comes back, perhaps through other regions, nothing on that path can go first. The cure is found by
pretending to run the graph: whenever nothing can run, the part of a region that is ready is broken off.
Every node and edge is handled a fixed number of times.
"""

from collections.abc import Sequence
from typing import NamedTuple

from .._base.walk import depth_first


class Edges(NamedTuple):
    """A graph of nodes numbered so that producers come first. An edge is listed once for each use."""

    producers: Sequence[Sequence[int]]
    consumers: Sequence[Sequence[int]]

    @classmethod
    def from_producers(cls, producers: Sequence[Sequence[int]]) -> "Edges":
        consumers: list[list[int]] = [[] for _ in producers]
        for node, sources in enumerate(producers):
            for source in sources:
                consumers[source].append(node)
        return cls(producers, consumers)


def _knot_numbers(edges: Edges, unit_of: Sequence[int]) -> list[int]:
    """Numbers the units in running order, giving one number to those that wait for each other.

    These are the strongly connected components, by Kosaraju's method.
    """
    producers: list[list[int]] = [[] for _ in unit_of]
    for node, sources in enumerate(edges.producers):
        producers[unit_of[node]].extend(unit_of[source] for source in sources)
    consumers = Edges.from_producers(producers).consumers

    seen: set[int] = set()
    finished = depth_first(unit_of, consumers.__getitem__)
    numbers = [0] * len(unit_of)
    for number, start in enumerate(reversed(finished)):
        for unit in depth_first([start], producers.__getitem__, seen):
            numbers[unit] = number
    return numbers


def schedule(edges: Edges, regions: Sequence[Sequence[int]]) -> list[list[int]]:
    """All the nodes, in groups that can run one after another.

    A group is a node outside every region, a whole region, or a connected piece of a region. A region that
    lies on no cycle is never split.
    """
    # A unit is a region, which goes by the number of its first node, or a node outside every region.
    unit_of = list(range(len(edges.producers)))
    size = [1] * len(unit_of)
    for region in regions:
        size[region[0]] = len(region)
        for node in region:
            unit_of[node] = region[0]
    knot = _knot_numbers(edges, unit_of)

    groups: list[list[int]] = []
    has_run: set[int] = set()
    ready: list[list[int]] = [[] for _ in unit_of]  # for each unit, the nodes whose inputs it has
    is_ready = [False] * len(unit_of)  # by node
    was_split = [False] * len(unit_of)  # by unit

    def run_piece(start: int) -> None:
        """Break off the ready nodes of one region that are connected to this one."""

        def ready_neighbours(node: int) -> list[int]:
            around = (*edges.producers[node], *edges.consumers[node])
            return [other for other in around if unit_of[other] == unit_of[start] and is_ready[other]]

        if piece := depth_first([start], ready_neighbours, has_run):
            groups.append(sorted(piece))

    for node in sorted(range(len(unit_of)), key=lambda node: knot[unit_of[node]]):
        unit = unit_of[node]
        for producer in edges.producers[node]:
            if unit_of[producer] != unit and producer not in has_run:
                # Its region is still waiting for something, and by the order above, for this very node.
                was_split[unit_of[producer]] = True
                run_piece(producer)
        is_ready[node] = True
        ready[unit].append(node)
        if len(ready[unit]) < size[unit]:
            continue
        if was_split[unit]:
            for member in ready[unit]:
                run_piece(member)
        else:
            has_run.update(ready[unit])
            groups.append(ready[unit])
    return groups
