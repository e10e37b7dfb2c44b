"""Which nodes the backend takes."""

from .._graph.nodes import Heads
from .._ops.registry import Definition
from .._partition.job import DEDUP_OPTION, Job
from .._partition.partition import ExplainingStrategy
from ..base import MXNetError
from .package import openvino
from .translation import check_node


class _Strategy(ExplainingStrategy):
    def __init__(self, heads: Heads, job: Job, definition: Definition) -> None:
        super().__init__(heads, definition)
        self.facts = job.infer(self.graph)

    def check(self, number: int) -> None:
        check_node(self.graph.nodes[number], self.graph, self.facts)


def partition(heads: Heads, job: Job, definition: Definition) -> Heads:
    if unknown := sorted(set(job.options) - {DEDUP_OPTION}):
        raise MXNetError(f"this backend has no options, but was given {', '.join(unknown)}")
    openvino()  # if it is missing, say so now and not at the first run
    return _Strategy(heads, job, definition).partition()
