"""One call of optimize_for, as a backend sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._dtypes import DENSE, DTYPES, STYPES, UNKNOWN
from ..ndarray import NDArray
from ..symbol._graph import Graph
from ..symbol._inference import Shape, infer_dtypes, infer_shapes


class Facts(NamedTuple):
    """What is known of each value of a graph, by its number."""

    shapes: Sequence[Shape]  # None unless every dimension is known
    dtypes: Sequence[int]
    sparse_variables: frozenset[int] = frozenset()

    @classmethod
    def nothing(cls, graph: Graph) -> "Facts":
        return cls([None] * len(graph.entries), [UNKNOWN] * len(graph.entries))

    @classmethod
    def declared_in(cls, graph: Graph) -> "Facts":
        return Job({}, {}, {}, {}, {}, False, {}).infer(graph)


@dataclass
class Job:
    """`args` and `aux` are copies of the caller's dicts, and a pass adds its new parameters to them."""

    args: dict[str, NDArray]
    aux: dict[str, NDArray]
    shapes: Mapping[str, Shape]
    dtypes: Mapping[str, Any]
    stypes: Mapping[str, int]
    skip_infer: bool
    options: Mapping[str, str]

    def infer(self, graph: Graph) -> Facts:
        """A variable of which nothing is known is taken to be float32, as `simple_bind` would make it."""
        if self.skip_infer:
            return Facts.nothing(graph)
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
