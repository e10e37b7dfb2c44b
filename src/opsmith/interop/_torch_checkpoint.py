"""``torch.utils.checkpoint`` runs forward again during backward, even for an operator that has an effect.

If the second result is not the first, the gradient belongs to a value that nobody saw. In a compiled graph
we can have the first result kept. Elsewhere we cannot, so we compare the two.
"""

import sys
from collections.abc import Sequence
from functools import lru_cache
from types import FrameType
from typing import TYPE_CHECKING

import torch.utils.checkpoint
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.utils.module_tracker import ModuleTracker

from ..library._cache import digest
from ._kernels import Kernels

if TYPE_CHECKING:
    from ..ndarray import NDArray


def keep_traced_results() -> None:
    """Take the checkpoint's mark off our calls in the graph that is being traced, if there is one."""
    if tracing := get_proxy_mode():
        for node in tracing.tracer.graph.find_nodes(
            op="call_function", target=torch.ops.higher_order.with_effects
        ):
            if node.args[1].namespace == "opsmith":
                node.meta.pop("recompute", None)


def _is_checkpointed() -> bool:
    module = vars(torch.utils.checkpoint)
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals is not module:
        frame = frame.f_back
    return frame is not None


def _digest(arrays: "Sequence[NDArray]") -> str:
    return digest(part for array in arrays for part in (array._summary, array.asnumpy().tobytes()))


@lru_cache(maxsize=1 << 16)
def _first_result(label: str, attributes: str, inputs: str) -> list[str]:
    """A place for the digest of a call's outputs. Nothing says when its backward is over, so old ones go."""
    return []


def check_repeat(kernels: Kernels, inputs: "Sequence[NDArray]", outputs: "Sequence[NDArray]") -> None:
    if not _is_checkpointed():
        return
    first, result = _first_result(kernels.label, kernels.attributes, _digest(inputs)), [_digest(outputs)]
    if not ModuleTracker().is_bw:
        first[:] = result
    elif first and first != result:
        raise kernels.refusal(
            "torch.utils.checkpoint repeated the call, and it gave another result. Move the call out of the "
            "checkpoint unless the operator could be declared .pure(). If it depends on the training mode, "
            "pass use_reentrant=False to checkpoint, or training=True to to_torch"
        )
