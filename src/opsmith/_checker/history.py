"""Experiments on whether one call leaves traces in another. They run in the child process."""

from contextlib import suppress
from functools import partial

from .._base import _core, platform
from ..base import MXNetError
from .cases import Case
from .mistakes import Mistake, Outcome, Symptom
from .rig import Rig

OVERLAPS = 3  # pairs of calls, since any one pair may happen not to meet


def interleave(rig: Rig, case: Case, other: Case, attributes: dict[str, str]) -> Outcome:
    """A network may use an operator twice before either backward runs, perhaps with other attributes."""
    runs = []
    for is_interrupted in (False, True):
        between = rig.prepare(other)  # early, so that no new seed gives it the same draws
        call = rig.forward(rig.prepare(case))
        if is_interrupted:
            op = rig.definition.configure(rig.op.attributes | attributes) if attributes else rig.op
            with suppress(MXNetError):
                _core.run_forward(op, between)
        rig.seed()  # backward may draw as well
        runs.append(rig.observe("backward", rig.prepare_backward(call)))
    alone, interrupted = runs
    when = "when another forward runs between a forward and its backward"
    return Outcome(list(rig.differences("backward", alone, interrupted, Mistake.SHARED, when)))


def repeat_forward(rig: Rig, case: Case) -> Outcome:
    """Hold the operator to what it says of itself: that it is pure, or that its calls may overlap."""
    first, again = rig.prepare(case), rig.prepare(case)
    alone = rig.observe("forward", first)
    symptoms: list[Symptom] = []
    if rig.op.effects == _core.Effects.none:
        again.state = first.state
        when = "in a second call with the same inputs, though the operator says that it is pure"
        symptoms += rig.differences("forward", alone, rig.observe("forward", again), Mistake.IMPURE, when)
    if rig.op.concurrent and not rig.has_drawn():
        calls = [rig.prepare(each) for each in (case, case.disturbed()) * OVERLAPS]
        runs = platform.in_threads([partial(rig.observe, "forward", call) for call in calls], 2)
        for run in runs[::2]:
            symptoms += rig.differences("forward", alone, run, Mistake.RACE, "when two calls overlap")
    return Outcome(symptoms)
