"""The one walk over a graph, whatever its nodes are."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def depth_first(roots: Iterable[T], after: Callable[[T], Iterable[T]], seen: set[T] | None = None) -> list[T]:
    """The nodes that the roots lead to, each listed after those that it leads to, from left to right.

    Those in `seen` are left out, and the others are added to it.
    """
    seen = set() if seen is None else seen
    order: list[T] = []
    # Explicit stacks, because graphs are deeper than Python lets calls nest.
    path: list[T] = []
    remaining = [iter(roots)]
    while remaining:
        for node in remaining[-1]:
            if node not in seen:
                seen.add(node)
                path.append(node)
                remaining.append(iter(after(node)))
                break
        else:
            remaining.pop()
            if path:
                order.append(path.pop())
    return order
