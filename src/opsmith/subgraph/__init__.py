"""Backends for ``optimize_for`` written in Python, and a report on what any backend did."""

from .._partition.backends import registered as _registered
from .._partition.partition import Unsupported
from ._backends import Partitioner, register_partitioner, register_pass
from ._report import Leftover, Region, Report, report
from ._views import Node, walk

__all__ = [
    "Leftover",
    "Node",
    "Partitioner",
    "Region",
    "Report",
    "Unsupported",
    "list_backends",
    "register_partitioner",
    "register_pass",
    "report",
    "walk",
]


def list_backends() -> list[str]:
    """The names that ``optimize_for`` accepts now."""
    return sorted(_registered)
