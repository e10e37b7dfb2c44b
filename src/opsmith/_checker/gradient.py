"""Compares backward with finite differences of forward. It runs in the child process.

Backward, given output gradients dy, should return the derivative of sum(dy * y). That is measured for one
input element at a time. A measurement knows how far it can be trusted: the slopes to its left and right
differ at a kink or a jump, and rounding blurs a small step. Only a disagreement beyond that is a finding.
"""

import time
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from .._dtypes import DENSE
from ..base import MXNetError
from .cases import Array, Case
from .mistakes import Mistake, Outcome, Symptom
from .rig import Rig, differing, position_text, to_numpy

# By the bytes of the coarsest float involved: the first step, relative to the value, and the error allowed.
STEP = {2: 2**-4, 4: 2**-8, 8: 2**-12}
TOLERANCE = {2: 5e-2, 4: 3e-3, 8: 1e-4}
STEP_FACTORS = (1, 1 / 8, 8, 1 / 64, 1 / 512)  # the later ones are tried only while there is disagreement

ALL_ELEMENTS_UP_TO, SAMPLE = 128, 16
SECONDS_FOR_AN_INPUT, FEWEST_ELEMENTS = 2, 4  # a slow operator gets a smaller sample


class Slope(NamedTuple):
    value: float
    bend: float  # the difference between the left and the right slope
    noise: float  # from rounding


class Verdict(NamedTuple):
    """On one element of a gradient."""

    at: tuple[int, ...]
    claimed: float  # by backward
    measured: float
    agrees: bool


class Typical(NamedTuple):
    """The usual magnitudes in one input, beside which an element counts as large or small."""

    value: float
    gradient: float


class _Differences:
    """Measures slopes around one case, by running forward with one element moved."""

    def __init__(self, rig: Rig, case: Case, output_grads: list[Array]) -> None:
        self._rig, self._case = rig, case
        self._floats = [index for index, grad in enumerate(output_grads) if grad.dtype.kind == "f"]
        self._weights = self._joined(output_grads)
        self._centre = self._evaluate(case)
        floats = [array for array in (*case.arrays, *output_grads) if array.dtype.kind == "f"]
        self._precision = min(array.itemsize for array in floats)
        self._epsilon = float(np.finfo(f"f{self._precision}").eps)
        magnitudes = np.abs(self._weights * self._centre)
        self._typical_term = float(np.mean(np.nan_to_num(magnitudes, posinf=0))) if magnitudes.size else 0.0

    def _joined(self, arrays: list[Array]) -> Array:
        return np.concatenate([arrays[index].ravel() for index in self._floats], dtype=np.float64)

    def _evaluate(self, case: Case) -> Array:
        return self._joined(list(map(to_numpy, self._rig.forward(self._rig.prepare(case)).outputs)))

    def _slope(self, index: int, at: tuple[int, ...], step: float) -> Slope | None:
        """None if the step is lost in rounding, or leaves the operator's domain."""
        original = self._case.arrays[index]
        results, steps = [], []
        for signed_step in (step, -step):
            moved = original.copy()
            moved[at] += signed_step
            steps.append(float(moved[at]) - float(original[at]))
            try:
                results.append(self._evaluate(self._case.with_array(index, moved)))
            except MXNetError:
                return None
        if 0 in steps:
            return None
        reached = differing(results[0], self._centre) | differing(results[1], self._centre)
        weights, centre = self._weights[reached], self._centre[reached]
        right, left = (
            (result[reached] - centre) / taken for result, taken in zip(results, steps, strict=True)
        )
        slope = Slope(
            float(weights @ (right + left)) / 2,
            float(np.abs(weights) @ np.abs(right - left)),
            2 * self._epsilon * (float(np.abs(weights) @ np.abs(centre)) + self._typical_term) / step,
        )
        return slope if np.isfinite(slope).all() else None

    def judge(self, index: int, at: tuple[int, ...], claimed: float, typical: Typical) -> Verdict | None:
        """None if finite differences cannot tell."""
        size = abs(float(self._case.arrays[index][at]))
        # A value far smaller than its neighbours may need steps in proportion to either.
        reaches = [reach for reach in dict.fromkeys([max(size, typical.value / 4) or 1.0, size]) if reach]
        slopes = []  # each after how far it might be off
        for reach, factor in product(reaches, STEP_FACTORS):
            slope = self._slope(index, at, STEP[self._precision] * factor * reach)
            if slope is None:
                continue
            scale = abs(slope.value) + typical.gradient / 10
            tolerance = TOLERANCE[self._precision] * scale
            if abs(claimed - slope.value) <= tolerance + min(slope.noise, tolerance):
                return Verdict(at, claimed, slope.value, agrees=True)
            slopes.append((tolerance + slope.noise + slope.bend, slope.value))
        if len(slopes) < 2:
            return None
        # No step agreed. Take the surest slope, and doubt it the more if no other step confirms it.
        (doubt, measured), *others = sorted(slopes)
        doubt += 2 * min(abs(measured - other) for _, other in others)
        if abs(claimed - measured) <= doubt:
            is_sharp = doubt <= (abs(measured) + typical.gradient) / 20
            return Verdict(at, claimed, measured, agrees=True) if is_sharp else None
        return Verdict(at, claimed, measured, agrees=False)  # a NaN ends here too


def _typical_size(values: Array) -> float:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)], dtype=np.float64)
    return float(np.median(sizes)) if sizes.size else 0.0


def _elements(values: Array, is_sparse: bool, is_given: bool) -> Iterator[tuple[int, ...]]:
    """The two ends first, since that is where loops go wrong."""
    is_stored = values != 0 if is_sparse else True
    candidates = np.flatnonzero(np.isfinite(values) & is_stored)
    middle = np.random.default_rng(2).permutation(candidates[1:-1])
    if candidates.size > ALL_ELEMENTS_UP_TO:
        middle = middle[: (ALL_ELEMENTS_UP_TO if is_given else SAMPLE) - 2]
    deadline = time.monotonic() + SECONDS_FOR_AN_INPUT
    for number, flat in enumerate(dict.fromkeys([*candidates[:1], *candidates[-1:], *middle])):
        if number >= FEWEST_ELEMENTS and time.monotonic() > deadline:
            return
        yield tuple(map(int, np.unravel_index(flat, values.shape)))


def _gradients(rig: Rig, case: Case, seed: int) -> tuple[list[Array], list[Array]]:
    """Random gradients for the outputs, and what backward makes of them for the inputs."""
    call = rig.prepare_backward(rig.forward(rig.prepare(case)), seed)
    output_grads = list(map(to_numpy, call.output_grads))
    return output_grads, list(map(to_numpy, rig.backward(call).input_grads))


def compare_gradient(rig: Rig, case: Case, is_given: bool) -> Outcome:
    """`is_given` says that the values are the user's, of which more elements are compared."""
    if rig.op.stops_gradient:
        return Outcome(skipped={"gradient": "the operator declares its gradient to be zero"})
    if getattr(rig.op, "is_loss", False):
        return Outcome(skipped={"gradient": "the operator is a loss, whose backward is not its derivative"})
    output_grads, input_grads = _gradients(rig, case, seed=1)
    mutable = rig.op.mutable_inputs
    indices = [i for i, array in enumerate(case.arrays) if array.dtype.kind == "f" and i not in mutable]
    if not indices or not any(grad.dtype.kind == "f" for grad in output_grads):
        return Outcome(skipped={"gradient": "it needs a floating-point input and output"})

    outcome = Outcome()
    differences = _Differences(rig, case, output_grads)
    for index in indices:
        values, claimed = case.arrays[index], input_grads[index]
        typical = Typical(_typical_size(values), _typical_size(claimed))
        elements = _elements(values, case.stypes[index] != DENSE, is_given)
        judged = (differences.judge(index, at, float(claimed[at]), typical) for at in elements)
        verdicts = [verdict for verdict in judged if verdict is not None]
        outcome.measured[f"input {index}"] = bool(verdicts)
        if not all(verdict.agrees for verdict in verdicts):
            _, other_input_grads = _gradients(rig, case, seed=3)
            ignores_output_grad = (
                bool(claimed.any()) and not differing(claimed, other_input_grads[index]).any()
            )
            outcome.symptoms.append(_describe(rig, index, verdicts, ignores_output_grad))
    if any(outcome.measured.values()):
        outcome.cover("backward", "gradient")
    else:
        outcome.skipped["gradient"] = (
            "finite differences could not tell: every element is at a kink or not finite"
        )
    return outcome


def _describe(rig: Rig, index: int, verdicts: list[Verdict], ignores_output_grad: bool) -> Symptom:
    wrong = sorted(verdict for verdict in verdicts if not verdict.agrees)
    first = wrong[0]
    what = (
        f"The gradient of {rig.title(f'input {index}')} is wrong in {len(wrong)} of {len(verdicts)} elements "
        f"compared. At {position_text(first.at)}, backward gives {first.claimed:.5g} and finite differences "
        f"give {first.measured:.5g}."
    )
    ratios = np.divide([each.claimed for each in wrong], [each.measured for each in wrong])
    ratio = float(np.median(ratios))
    mistake = Mistake.GRADIENT
    if ignores_output_grad:
        mistake = Mistake.CHAIN_RULE
        what += " It stays the same when the output's gradient changes."
    elif len(wrong) > 2 and ratio != 0 and np.isfinite(ratio) and np.allclose(ratios, ratio, rtol=1e-2):
        mistake = Mistake.GRADIENT_FACTOR
        what += f" Each wrong element is {ratio:.3g} times what it should be."
    return Symptom(mistake, "backward", f"input_grad {index}", what)
