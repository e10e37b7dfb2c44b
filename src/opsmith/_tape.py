"""Eager calls, and the record that autograd keeps of them.

There is no list of all calls. Each recorded array points to the call that produced it, and each call to the
calls that produced its inputs, so a record lives exactly as long as some array can reach it.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from . import _core
from ._backprop import Sink, Step
from ._registry import failure
from .base import MXNetError

if TYPE_CHECKING:
    from .ndarray import NDArray


@dataclass(eq=False)
class Variable:
    """Marks an array whose gradient is wanted."""

    sink: Sink


@dataclass(eq=False)
class Record:
    """A recorded call. Backward drops `step`, and with it the saved arrays, unless the graph is retained."""

    number: int  # later calls have larger ones
    step: Step | None
    origins: "Sequence[Variable | Record]"  # of those inputs that autograd follows


class Result(NamedTuple):
    """Marks an array that a recorded call produced."""

    record: Record
    key: Hashable
    snapshot: _core.Snapshot  # tells whether the array still holds what the call produced


_numbers = count()

IN_PLACE_WHILE_RECORDING = (
    "an array that autograd is following cannot be written in place while recording; "
    "write `x = x + y` for `x += y`, or leave the recording first"
)


def key_of(array: "NDArray") -> Hashable | None:
    """What identifies the array's value in backpropagation, or None if it is a constant."""
    mark = array._mark
    if isinstance(mark, Result):
        return None if mark.record.step is None else mark.key
    return mark


def invoke(
    op: _core.Operator, inputs: "Sequence[NDArray]", out: "Sequence[NDArray]" = (), device: int = 0
) -> "list[NDArray]":
    """Run an operator now, and record the call if autograd needs it."""
    call = _core.Call(inputs, out, training=_core.is_training(), device=device)
    recording = _core.is_recording()
    if recording and any(key_of(array) is not None for array in out):
        raise failure(op.name, "the call", IN_PLACE_WHILE_RECORDING, op.attributes)
    if recording and any(key_of(array) is not None for array in inputs):
        return _invoke_recorded(op, call, inputs, out)
    _core.run_forward(op, call)
    return list(out) or call.outputs


def _invoke_recorded(
    op: _core.Operator, call: _core.Call, inputs: "Sequence[NDArray]", out: "Sequence[NDArray]"
) -> "list[NDArray]":
    """A snapshot notices a later write. Of an array that backward does not read, a hollow one is kept."""
    mutable = op.mutable_inputs
    keys = [key_of(array) for array in inputs]
    origins: list[Variable | Record] = []
    saved_inputs: list[_core.Snapshot | NDArray] = []
    for index, array in enumerate(inputs):
        mark = array._mark
        if isinstance(mark, Variable):
            origins.append(mark)
        elif mark is not None and keys[index] is not None:
            if not mark.snapshot.is_current():
                reason = (
                    f"input {index} was written to after it was recorded; detach() it to use it as a constant"
                )
                raise failure(op.name, "recording", reason, op.attributes)
            origins.append(mark.record)
        if index in mutable:
            saved_inputs.append(array._alias())  # it is expected to change
        else:
            saved_inputs.append(_core.Snapshot(array) if op.backward_reads_inputs else array._hollow())

    _core.run_forward(op, call)

    outputs = list(out) or call.outputs
    snapshots = [_core.Snapshot(array) for array in outputs]
    saved_outputs = snapshots if op.backward_reads_outputs else [array._hollow() for array in outputs]
    number = next(_numbers)
    output_keys = [(number, index) for index in range(len(outputs))]
    record = Record(number, Step(op, keys, output_keys, saved_inputs, saved_outputs, call.state), origins)
    for array, key, snapshot in zip(outputs, output_keys, snapshots, strict=True):
        array._mark = Result(record, key, snapshot)
    return outputs


def history(heads: "Iterable[NDArray]") -> tuple[list[Record], list[Variable]]:
    """The calls that led to the heads, oldest first, and the variables that they started from."""
    pending: list[Variable | Record] = []
    for head in heads:
        if head._mark is None:
            raise MXNetError(
                "cannot differentiate an array that autograd did not follow: call attach_grad() on an input, "
                "and compute inside `with mx.autograd.record():`"
            )
        pending.append(head._mark.record if isinstance(head._mark, Result) else head._mark)

    seen = dict.fromkeys(pending)
    while pending:
        item = pending.pop()
        if isinstance(item, Variable):
            continue
        if item.step is None:
            raise MXNetError(
                "backward has already run through these calls; pass retain_graph=True to run it twice"
            )
        fresh = [origin for origin in dict.fromkeys(item.origins) if origin not in seen]
        seen.update(dict.fromkeys(fresh))
        pending += fresh
    records = sorted((item for item in seen if isinstance(item, Record)), key=lambda record: record.number)
    return records, [item for item in seen if isinstance(item, Variable)]
