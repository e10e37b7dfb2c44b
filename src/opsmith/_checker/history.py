"""Experiments on whether one call leaves traces in another. They run in the child process."""

from contextlib import suppress
from functools import partial

from .._base import _core, platform
from ..base import MXNetError
from .cases import Case
from .mistakes import Mistake, Outcome, Symptom
from .rig import Rig, Run

OVERLAPS = 3  # pairs of calls, since any one pair may happen not to meet


def interleave(rig: Rig, case: Case, other: Case, other_attributes: dict[str, str]) -> Outcome:
    """A network may use an operator twice before either backward runs."""
    alone, interrupted = Run(), Run()
    for run in (alone, interrupted):
        between = rig.prepare(other)  # early, so that no new seed gives it the same draws
        call = rig.forward(rig.prepare(case))
        if run is interrupted:
            op = (
                rig.definition.configure(rig.op.attributes | other_attributes) if other_attributes else rig.op
            )
            with suppress(MXNetError):
                _core.run_forward(op, between)
        rig.seed()  # backward may draw as well
        rig.observe(run, "backward", rig.prepare_backward(call))
    when = "when another forward runs between a forward and its backward"
    return Outcome(list(rig.differences("backward", alone, interrupted, Mistake.SHARED, when)))


def repeat_forward(rig: Rig, case: Case) -> Outcome:
    """Hold the operator to what it says of itself: that it is pure, or that its calls may overlap."""
    first, again = rig.prepare(case), rig.prepare(case)
    alone, repeated = Run(), Run()
    rig.observe(alone, "forward", first)
    symptoms: list[Symptom] = []
    if rig.op.effects == _core.Effects.none:
        again.state = first.state
        rig.observe(repeated, "forward", again)
        when = "in a second call with the same inputs, though the operator says that it is pure"
        symptoms += rig.differences("forward", alone, repeated, Mistake.IMPURE, when)
    if rig.op.concurrent and not rig.has_drawn():
        calls = [rig.prepare(each) for each in (case, case.disturbed()) * OVERLAPS]
        runs = [Run() for _ in calls]
        jobs = [partial(rig.observe, run, "forward", call) for run, call in zip(runs, calls, strict=True)]
        platform.in_threads(jobs, 2)
        for run in runs[::2]:
            symptoms += rig.differences("forward", alone, run, Mistake.RACE, "when two calls overlap")
    return Outcome(symptoms)
