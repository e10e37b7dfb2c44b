"""The compiler backend: each region is translated to OpenVINO's operators, and compiled for the CPU.

translation.py decides which nodes to take and builds the model, by the rules in elementwise.py and
network.py, from the operators in arithmetic.py. region.py compiles and runs it, and bounds.py tells which
runs to trust.
"""

from ... import _registry
from ..._registry import Definition
from ...base import MXNetError
from .. import backends
from ..cutting import Heads
from ..job import DEDUP_OPTION, Job
from ..operator import NeedsGraph
from ..partition import ExplainingStrategy
from .package import openvino
from .region import OPERATOR_NAME, CompiledRegion
from .translation import check_node

DEFINITION = Definition(
    OPERATOR_NAME,
    NeedsGraph(CompiledRegion),
    "Runs a region that OpenVINO compiles. It cannot be called directly.",
)


class _Strategy(ExplainingStrategy):
    def __init__(self, heads: Heads, job: Job) -> None:
        super().__init__(heads, DEFINITION)
        self.facts = job.infer(self.graph)

    def check(self, number: int) -> None:
        check_node(self.graph.nodes[number], self.graph, self.facts)


def _partition(heads: Heads, job: Job) -> Heads:
    if unknown := sorted(set(job.options) - {DEDUP_OPTION}):
        raise MXNetError(f"this backend has no options, but was given {', '.join(unknown)}")
    openvino()  # if it is missing, say so now and not at the first run
    return _Strategy(heads, job).partition()


def register() -> None:
    _registry.register([DEFINITION])
    _registry.builtins[OPERATOR_NAME] = DEFINITION
    for name in ("openvino", "ngraph"):  # nGraph now lives inside OpenVINO
        backends.registered[name] = backends.builtins[name] = backends.Backend(name, _partition)
