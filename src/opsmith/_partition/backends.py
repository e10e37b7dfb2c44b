"""Every backend by name: partitioners and passes, from libraries, from Python and our own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._graph.nodes import Heads
from ..base import MXNetError

if TYPE_CHECKING:
    from ..library import Library
    from .job import Job


@dataclass(frozen=True, eq=False)
class Backend:
    """Turns one graph into another. A pass, unlike a partitioner, may change the parameters too."""

    name: str
    apply: Callable[[Heads, "Job"], Heads]
    is_pass: bool = False
    library: "Library | None" = None


registered: dict[str, Backend] = {}
builtins: dict[str, Backend] = {}  # as shipped, even after a library has taken over one of their names


def unregister(name: str) -> None:
    """Remove a backend, and bring back the built-in one that it replaced, if any."""
    del registered[name]
    if name in builtins:
        registered[name] = builtins[name]


def find(name: str) -> Backend:
    if not isinstance(name, str) or name not in registered:
        raise MXNetError(
            f"there is no backend {name!r}; the known ones are {', '.join(sorted(registered))}. "
            "If a library provides it, load that first"
        )
    return registered[name]
