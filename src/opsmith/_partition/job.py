"""One call of optimize_for, as a backend sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._base.dtypes import DENSE, DTYPES, STYPES, UNKNOWN
from .._graph.inference import Shape, infer_dtypes, infer_shapes
from .._graph.nodes import Graph
from ..ndarray import NDArray

# The one option that is for the host: a value that crosses a region's border several times counts once.
# Backends in Python always have that.
DEDUP_OPTION = "dedup_subgraph"


class Facts(NamedTuple):
    """What is known of each value of a graph, by its number."""

    shapes: Sequence[Shape]  # None unless every dimension is known
    dtypes: Sequence[int]
    sparse_variables: frozenset[int] = frozenset()


@dataclass
class Job:
    """`args` and `aux` are copies of the caller's dicts, and a pass adds its new parameters to them."""

    args: dict[str, NDArray] = field(default_factory=dict)
    aux: dict[str, NDArray] = field(default_factory=dict)
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    dtypes: Mapping[str, Any] = field(default_factory=dict)
    stypes: Mapping[str, int] = field(default_factory=dict)
    skip_infer: bool = False
    options: Mapping[str, str] = field(default_factory=dict)

    def infer(self, graph: Graph) -> Facts:
        """A variable of which nothing is known is taken to be float32, as `simple_bind` would make it."""
        if self.skip_infer:
            return Facts([None] * len(graph.entries), [UNKNOWN] * len(graph.entries))
        arrays = self.args | self.aux

        def used(given: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in given.items() if name in graph.variables}

        shapes = infer_shapes(graph, used({**self.shapes, **{name: x.shape for name, x in arrays.items()}}))
        dtypes = used({**self.dtypes, **{name: DTYPES[x._dtype] for name, x in arrays.items()}})
        codes = {str(code): code for code in range(len(STYPES))}
        declared = {name: codes.get(text, DENSE) for name, text in graph.declared("__storage_type__")}
        stypes = used({**declared, **self.stypes, **{name: x._stype for name, x in arrays.items()}})
        return Facts(
            [shape if shapes.is_known(shape) else None for shape in shapes.facts],
            infer_dtypes(graph, dtypes, assume_float32=True).facts,
            frozenset(graph.variables[name] for name, stype in stypes.items() if stype != DENSE),
        )
