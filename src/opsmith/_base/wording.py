"""Phrases that many messages need."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

from ..base import MXNetError

MOST_LISTED = 8


def counted(count: int, noun: str) -> str:
    """Such as "1 input" and "2,000 inputs"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(words: Collection[str], most: int = MOST_LISTED) -> str:
    """The first few words, and how many more there are."""
    shown = ", ".join(list(words)[:most])
    return f"{shown} and {len(words) - most} more" if len(words) > most else shown


def quoted(names: Iterable[str]) -> str:
    """Like `listed`, with each name in quotes."""
    return listed([repr(name) for name in names])


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A question to end a message with, if the name looks like a slip for a known one. Otherwise empty."""
    import difflib

    close = difflib.get_close_matches(name, list(known), n=1, cutoff=0.75)
    return f"; did you mean {close[0]!r}?" if close else ""


@contextmanager
def explained(before: str = "", after: str = "") -> Iterator[None]:
    """Put words around the message of any error of ours that is raised inside."""
    try:
        yield
    except MXNetError as error:
        error.args = (f"{before}{error}{after}",)
        raise


def in_node(name: str | None) -> AbstractContextManager[None]:
    """Add the graph's node, if there is one, to an operator's error."""
    return explained(after="" if name is None else f"\n  node: {name}")
