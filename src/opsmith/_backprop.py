"""Backpropagation over a list of operator calls. Autograd and executors both end up here."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from . import _core
from ._dtypes import DENSE
from ._registry import failure
from .base import MXNetError

if TYPE_CHECKING:
    from .ndarray import NDArray


class Request(IntEnum):
    """What to do with a gradient. The numbers are the core's."""

    null = 0
    write = 1
    add = 3


def parse_request(text: object) -> Request:
    if not isinstance(text, str) or text not in Request.__members__:
        raise MXNetError(f"grad_req must be 'write', 'add' or 'null', not {text!r}")
    return Request[text]


class Sink(NamedTuple):
    """Where a gradient that the user asked for goes."""

    array: "NDArray"
    request: Request


@dataclass(eq=False, slots=True)
class Step:
    """One forward call. Keys identify the values that flow between calls; None is a constant."""

    op: _core.Operator
    input_keys: Sequence[Hashable | None]
    output_keys: Sequence[Hashable]
    inputs: "Sequence[_core.Snapshot | NDArray]" = ()
    outputs: "Sequence[_core.Snapshot | NDArray]" = ()
    state: _core.State | None = None
    node_name: str | None = None


def in_node(error: MXNetError, node_name: str | None) -> MXNetError:
    """Add the graph node to an operator's error."""
    if node_name is not None:
        error.args = (f"{error}\n  node: {node_name}",)
    return error


def steps_between(
    steps: Sequence[Step], sources: Iterable[Hashable], heads: Iterable[Hashable]
) -> tuple[list[Step], set[Hashable]]:
    """The steps that a gradient passes on its way from heads to sources, and the values that need one."""
    wanted = set(sources)
    downstream = []
    for step in steps:
        if not step.op.stops_gradient and not wanted.isdisjoint(step.input_keys):
            wanted.update(step.output_keys)
            downstream.append(step)
    reached: set[Hashable] = set(heads)
    between = []
    for step in reversed(downstream):
        if not reached.isdisjoint(step.output_keys):
            reached.update(step.input_keys)
            between.append(step)
    return between[::-1], wanted


class _Sums:
    """The gradient of each value, summed over its uses as they come in."""

    def __init__(self) -> None:
        self.totals: dict[Hashable, NDArray] = {}

    def add(self, key: Hashable, gradient: "NDArray") -> None:
        """Takes the array over, and may write to it."""
        if key in self.totals:
            _core.accumulate(self.totals[key], gradient)
        else:
            self.totals[key] = gradient


def filled_like(array: "NDArray", value: int) -> "NDArray":
    dense = _core.allocate(array.shape, array._dtype, DENSE, array._device)
    if dense._device >= 0:
        dense._numpy().fill(value)
    else:
        _core.fill_on_gpu(dense, filled_like(_core.allocate((), array._dtype), value))
    return dense


def _recall(step: Step, role: str, saved: "Sequence[_core.Snapshot | NDArray]") -> "list[NDArray]":
    arrays = []
    for index, item in enumerate(saved):
        array = item.values() if isinstance(item, _core.Snapshot) else item
        if array is None:
            reason = f"{role} {index} was written to after forward ran, and backward needs its old values"
            raise failure(step.op.name, "backward", reason, step.op.attributes)
        arrays.append(array)
    return arrays


def _run_step(
    step: Step, sums: _Sums, wanted: Collection[Hashable], direct: Mapping[Hashable, Sink], training: bool
) -> None:
    outputs = _recall(step, "output", step.outputs)
    output_grads = [
        sums.totals[key] if key in sums.totals else filled_like(output, 0)
        for key, output in zip(step.output_keys, outputs, strict=True)
    ]
    destinations: list[NDArray | None] = []
    requests = []
    for key in step.input_keys:
        destinations.append(direct[key].array if key in direct else None)
        requests.append(
            direct[key].request if key in direct else Request.write if key in wanted else Request.null
        )

    inputs = _recall(step, "input", step.inputs)
    call = _core.Call(inputs, outputs, output_grads, destinations, requests, step.state, training)
    _core.run_backward(step.op, call)
    for key, gradient in zip(step.input_keys, call.input_grads, strict=True):
        if key in wanted and key not in direct:
            sums.add(key, gradient)


def backpropagate(
    steps: Sequence[Step],
    head_grads: "Sequence[tuple[Hashable, NDArray]]",
    sinks: Mapping[Hashable, Sink],
    training: bool,
) -> None:
    """Carry the heads' gradients back through the steps, which are in the order in which they ran."""
    steps, wanted = steps_between(steps, sinks, (key for key, _ in head_grads))

    # A gradient with one contribution is written or added by the operator itself, straight into its sink.
    uses = Counter(key for step in steps for key in step.input_keys)
    produced = {key for step in steps for key in step.output_keys} | {key for key, _ in head_grads}
    direct = {key: sink for key, sink in sinks.items() if uses[key] == 1 and key not in produced}

    sums = _Sums()
    for key, gradient in head_grads:
        sums.add(key, _core.copy_as(gradient, gradient._stype))
    for step in reversed(steps):
        try:
            _run_step(step, sums, wanted, direct, training)
        except MXNetError as error:
            in_node(error, step.node_name)
            raise
        for key in step.output_keys:
            if key not in sinks:
                sums.totals.pop(key, None)

    for key, (array, request) in sinks.items():
        if key not in direct:
            total = sums.totals[key] if key in sums.totals else filled_like(array, 0)
            (_core.accumulate if request is Request.add else _core.assign)(array, total)


def head_gradients(heads: "Sequence[NDArray]", given: "Sequence[NDArray | None] | None") -> "list[NDArray]":
    """Check the gradients given for the heads. One that is left out is all ones."""
    if given is not None and len(given) != len(heads):
        raise MXNetError(f"backward got {len(given)} head gradients for {len(heads)} outputs")
    gradients = []
    for head, gradient in zip(heads, given or [None] * len(heads), strict=True):
        if gradient is None:
            gradient = filled_like(head, 1)
        elif not isinstance(gradient, _core.Array):
            raise MXNetError(f"a head gradient must be an NDArray, not {type(gradient).__name__}")
        elif (gradient.shape, gradient._dtype) != (head.shape, head._dtype):
            raise MXNetError(
                f"backward got a head gradient of {gradient._summary} for an output of {head._summary}"
            )
        gradients.append(gradient)
    return gradients
