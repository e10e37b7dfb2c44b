"""Backends for ``optimize_for`` written in Python, and a report on what any backend did."""

from ._subgraph.backends import registered as _registered
from ._subgraph.partition import Unsupported
from ._subgraph.python_backend import Partitioner, register_partitioner, register_pass
from ._subgraph.report import Leftover, Region, Report, report
from ._subgraph.views import Node, walk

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
