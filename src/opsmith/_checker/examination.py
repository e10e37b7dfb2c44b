"""Decides which experiments to run on an operator, and what their outcomes mean together."""

from contextlib import suppress
from dataclasses import replace
from itertools import product

from .._base.dtypes import FLOAT32, FLOAT64, dtype_name
from .._base.wording import listed
from . import dtypes, gradient, history, memory, requests, worker
from .attributes import other_values
from .cases import DOMAINS, SPECIAL_VALUES, USUAL_DOMAIN, WIDE_DOMAIN, Case, Codes, made_up
from .child import Child
from .ledger import Ledger
from .mistakes import Mistake, Outcome, Symptom
from .report import Report
from .rig import NO_BACKWARD, Placement
from .search import Shapes
from .session import GiveUp, Job, Session
from .shapes import InputFinder

# What elements of the wrong size do to memory.
_SIGNS_OF_MISREADING = (
    Mistake.OVERRUN,
    Mistake.WORKSPACE_OVERRUN,
    Mistake.UNWRITTEN,
    Mistake.ACCUMULATED,
    Mistake.CRASH,
)
# After these, results cannot be compared with anything.
_SPOILERS = (Mistake.UNREPEATABLE, Mistake.UNWRITTEN, Mistake.UNSET)
SLOW_SECONDS = 0.05  # for one forward on a few hundred elements; a large input might pass for an endless loop


def examine(child: Child, job: Job) -> Report:
    ledger = Ledger(job.name, job.attributes)
    try:
        _Examination(Session(child, job, ledger)).run()
    except GiveUp as reason:
        ledger.obstacle = str(reason)
    report = ledger.report()
    if report.findings or child.is_tainted:
        child.stop()  # the next operator must not pay for this one's mistakes
    return report


def _size(case: Case) -> int:
    return sum(array.size for array in case.arrays)


def _may_be_misalignment(outcome: Outcome) -> bool:
    """A kernel that rounds its workspace's address up overruns it only if the address was odd."""
    overruns = any(symptom.is_write for symptom in outcome.showing(Mistake.WORKSPACE_OVERRUN))
    return bool(outcome.fatal_step or outcome.errors or overruns)


class _Examination:
    """First finds one case that works, the model. Then varies its dtypes, shapes, values and attributes."""

    def __init__(self, session: Session) -> None:
        self._session, self._job, self._ledger = session, session.job, session.ledger
        self._finder = InputFinder(session)
        self._with_backward = session.facts.has_backward
        self._placement = Placement.AT_END
        self._domain = USUAL_DOMAIN
        self._sound: dict[str, list[Case]] = {"forward": [], "backward": []}  # with results to compare
        self._errors: dict[str, dict[str, str]] = {"forward": {}, "backward": {}}  # by step and inputs
        if not self._with_backward:
            self._ledger.skipped["gradient"] = NO_BACKWARD

    def run(self) -> None:
        job, finder = self._job, self._finder
        shape_lists = finder.given() if job.shapes else finder.small()
        accepted = finder.dtypes(job.case.dtypes if job.case else None)
        try:
            model = self._first_working_case(shape_lists, accepted)
            if model is not None:
                trusted = self._examine_dtypes(model, accepted)
                self._examine_shapes(model, shape_lists, trusted)
                self._examine_special_points()
                self._examine_history({})
        finally:
            self._settle_errors()
        if model is not None:
            self._examine_attributes(self._like(model, trusted[0]))

    def run_briefly(self, model: Case, defaults: dict[str, str]) -> bool:
        """One case like the model, which worked with the `defaults`. False if forward returns on none."""
        is_alike = len(model.arrays) == self._session.facts.input_count
        if self._job.case and not is_alike:
            return False
        shape_lists = self._finder.like(model.shapes)
        accepted = self._finder.dtypes(model.dtypes if is_alike else None)
        case = self._first_working_case(shape_lists, accepted[:1])
        if case is not None:
            self._examine_case(case)
            self._examine_special_points()
            self._examine_history(defaults)
            self._settle_errors()
        return case is not None

    # Choosing inputs

    def _first_working_case(self, shape_lists: list[Shapes], accepted: list[Codes]) -> Case | None:
        """Inputs on which forward returns, with finite results if there are any such."""
        for shapes in shape_lists:
            for codes in accepted[:1] if self._job.case else accepted:
                if stypes := self._finder.storage_types(shapes, codes):
                    if case := self._try_values(shapes, codes, stypes[0]):
                        return case
                    if self._session.has_crashed:
                        break
        if not self._ledger.tried:
            self._finder.give_up()
        return None

    def _try_values(self, shapes: Shapes, codes: Codes, stypes: Codes) -> Case | None:
        """A case from the first domain that suits the operator, if any does and forward does not crash."""
        if not self._session.facts.has_cpu_kernel:
            raise GiveUp("the operator has no kernel for the CPU, and only that can be checked")
        best = None
        for domain in [USUAL_DOMAIN] if self._job.case else DOMAINS:
            case = self._job.case or made_up(shapes, codes, stypes, domain)
            trial = self._session.run(worker.try_forward, case)
            if isinstance(trial, worker.Trial):
                if best is None or trial.is_finite:
                    best, self._domain = case, domain
                if trial.is_finite:
                    break
            elif trial.fatal_step or domain == USUAL_DOMAIN:
                self._record(trial, case)
                if trial.fatal_step:
                    return None
        if best and self._domain != USUAL_DOMAIN:  # it was right to refuse the others
            self._errors["forward"].pop(str(made_up(shapes, codes, stypes, USUAL_DOMAIN)), None)
        return best

    def _like(self, model: Case, codes: Codes) -> Case:
        """The model, with other dtypes."""
        if codes == model.dtypes:
            return model
        if self._job.case:
            return replace(model.cast(codes), origin="the given values, converted")
        return made_up(model.shapes, codes, model.stypes, self._domain)

    # Experiments

    def _record(self, outcome: Outcome, case: Case) -> None:
        self._ledger.record(outcome, str(case))
        self._ledger.tried.append(self._ledger.full(str(case)))
        for step, error in outcome.errors.items():
            self._errors["backward" if step == "backward" else "forward"].setdefault(str(case), error)

    def _examine_memory(self, case: Case) -> Outcome:
        """Nothing is recorded yet, since the caller may put all the symptoms down to a misread dtype."""
        with_backward = self._with_backward and case.training
        outcome = self._session.run(memory.compare_runs, case, with_backward)
        earlier = []
        if outcome.fatal_step == "backward":  # forward can still be checked
            earlier, with_backward = outcome.symptoms, False
            outcome = self._session.run(memory.compare_runs, case, with_backward)
            outcome.skipped["gradient"] = "backward did not return"
        if outcome.errors.get("backward") == NO_BACKWARD:  # for a state, only a call can tell
            self._ledger.skipped["gradient"] = outcome.errors.pop("backward")
            with_backward = self._with_backward = False
        if not outcome.fatal_step and set(outcome.errors) <= {"backward"}:
            guarded = self._probe_ends(case, with_backward and not outcome.errors)
            outcome.symptoms[:0] = guarded.symptoms
            outcome.covered |= guarded.covered
        outcome.symptoms += earlier
        return outcome

    def _probe_ends(self, case: Case, with_backward: bool) -> Outcome:
        """Memory that ends at its guard starts at an odd address, which a correct kernel need not accept."""
        outcome = self._session.run(memory.probe_guards, case, with_backward, self._placement, may_crash=True)
        if self._placement is Placement.ALIGNED_AT_END or not _may_be_misalignment(outcome):
            return outcome
        aligned = self._session.run(memory.probe_guards, case, with_backward, Placement.ALIGNED_AT_END)
        if _may_be_misalignment(aligned):  # so it is not
            return aligned if outcome.fatal_step or outcome.errors else outcome
        self._placement = Placement.ALIGNED_AT_END
        self._ledger.notes.append(
            "The kernel needs aligned memory, which a new array has, but a slice or another framework's "
            "array may not. A read just past the end was looked for only in arrays whose size is a multiple "
            "of 64 bytes."
        )
        return aligned

    def _examine_results(self, case: Case, memory_outcome: Outcome) -> None:
        """The gradient and the requests, if the results are sound enough to be compared."""
        if memory_outcome.showing(*_SPOILERS):
            for check in ("gradient", "requests"):
                self._ledger.skipped.setdefault(check, "it needs complete and repeatable results")
            return
        has_backward = memory_outcome.has_finished("backward")
        if memory_outcome.has_finished("forward"):
            self._record(self._session.run(requests.try_requests, case, has_backward), case)
            self._sound["forward"].append(case)
        if has_backward and all(array.size for array in case.arrays):
            sample = gradient.ALL_ELEMENTS_UP_TO if self._job.case else None
            self._record(self._session.run(gradient.compare_gradient, case, sample), case)
            self._sound["backward"].append(case)

    def _examine_case(self, case: Case) -> None:
        outcome = self._examine_memory(case)
        self._record(outcome, case)
        self._examine_results(case, outcome)

    def _examine_dtypes(self, model: Case, accepted: list[Codes]) -> list[Codes]:
        """Run with each dtype, and return those worth trying with other shapes."""
        cases = {codes: self._like(model, codes) for codes in dict.fromkeys([model.dtypes, *accepted])}
        main = model.dtypes
        outcomes = {main: self._examine_memory(model)}
        try:
            for codes in list(cases)[1:]:
                outcomes[codes] = self._examine_memory(cases[codes])
            main = self._choose_main_dtype(cases, outcomes)
        finally:
            self._record(outcomes[main], cases[main])
        self._examine_results(cases[main], outcomes[main])

        working = [codes for codes, outcome in outcomes.items() if outcome.has_finished("forward")]
        trusted = [main, *(codes for codes in working if codes != main and codes[0] == FLOAT64)]
        misread = {
            codes: sign
            for codes, outcome in outcomes.items()
            if codes != main and (sign := self._judge_dtype(cases[codes], outcome, outcomes[main], trusted))
        }
        if misread:
            self._report_misreading(misread, cases, main)
        elif len(outcomes) > 1 and outcomes[main].showing(*_SPOILERS):
            self._ledger.skipped["dtypes"] = "it needs complete and repeatable results"
        elif not main:
            self._ledger.skipped["dtypes"] = "the operator has no inputs"
        elif working:
            self._ledger.covered.add(("dtypes", "forward"))
            self._ledger.details["dtypes"] = "reads " + ", ".join(dtype_name(codes[0]) for codes in working)
        return [codes for codes in trusted if codes not in misread]

    def _choose_main_dtype(self, cases: dict[Codes, Case], outcomes: dict[Codes, Outcome]) -> Codes:
        """The first, unless it is the one that is misread, by a kernel written for doubles."""
        first = next(iter(cases))
        wide = next((codes for codes in cases if codes[:1] == (FLOAT64,)), first)
        is_suspect = outcomes[first].showing(Mistake.OVERRUN) and not outcomes[first].fatal_step
        if not is_suspect or outcomes[wide].symptoms or outcomes[wide].errors:
            return first
        comparison = self._session.run(dtypes.compare_dtypes, cases[first], [wide], False)
        return wide if comparison.showing(Mistake.MISREAD) else first

    def _judge_dtype(
        self, case: Case, outcome: Outcome, main: Outcome, trusted: list[Codes]
    ) -> Symptom | None:
        """The sign that this dtype is misread. Anything else that it shows is recorded as it is."""
        known = {symptom.key for symptom in main.symptoms}
        if signs := [sign for sign in outcome.showing(*_SIGNS_OF_MISREADING) if sign.key not in known]:
            self._ledger.tried.append(str(case))
            return signs[0]
        self._record(outcome, case)
        if not outcome.has_finished("forward") or main.showing(*_SPOILERS):
            return None
        has_backward = outcome.has_finished("backward") and main.has_finished("backward")
        comparison = self._session.run(dtypes.compare_dtypes, case, trusted, has_backward, may_crash=True)
        if signs := comparison.showing(Mistake.MISREAD):
            return signs[0]
        if case.dtypes[0] in (FLOAT32, FLOAT64):  # float16 is too coarse to add anything
            self._examine_results(case, outcome)
        return None

    def _report_misreading(
        self, misread: dict[Codes, Symptom], cases: dict[Codes, Case], main: Codes
    ) -> None:
        names = [dtype_name(codes[0]) for codes in misread]
        codes, sign = next(iter(misread.items()))
        for check in ("completion", "bounds", "outputs"):
            self._ledger.details[check] += f", with {dtype_name(main[0])}"
        what = (
            f"Inference accepts {', '.join(names)}, which the kernel does not handle as it does "
            f"{dtype_name(main[0])}. With {names[0]}: {sign.what}"
        )
        self._ledger.add(sign._replace(mistake=Mistake.MISREAD, what=what), str(cases[codes]))

    def _examine_shapes(self, model: Case, shape_lists: list[Shapes], trusted: list[Codes]) -> None:
        """Outside training, then with wider values, other shapes, sparse inputs, and awkward sizes."""

        def examine_with(shapes: Shapes, codes: Codes, domain: str = self._domain) -> None:
            for stypes in self._finder.storage_types(shapes, codes)[:1]:
                self._examine_case(made_up(shapes, codes, stypes, domain))

        main = trusted[0]
        self._examine_case(replace(self._like(model, main), training=False))
        if self._job.case:
            return
        if self._domain == USUAL_DOMAIN:
            examine_with(model.shapes, trusted[-1], WIDE_DOMAIN)
        for shapes in shape_lists:
            if shapes != model.shapes:
                examine_with(shapes, main)
        takes_zeros = self._domain == USUAL_DOMAIN or any(model.stypes)
        for stypes in self._finder.storage_types(model.shapes, main) if takes_zeros else ():
            if stypes != model.stypes and not self._session.facts.mutates_first_input:
                self._examine_case(made_up(model.shapes, main, stypes, self._domain))
        if self._job.shapes or not model.shapes:
            return

        for shapes in self._finder.awkward(model.shapes[0]):
            examine_with(shapes, main)
        largest = max(self._sound["forward"], key=_size, default=model)
        trial = self._session.run(worker.try_forward, largest)
        if isinstance(trial, worker.Trial) and trial.seconds > SLOW_SECONDS:
            self._ledger.notes.append("The operator is slow, so it was not tried with a large input.")
            return
        for shapes in self._finder.large(model.shapes[0]):
            examine_with(shapes, main)

    def _examine_special_points(self) -> None:
        for model, value in product(() if self._job.case else self._sound["backward"][:1], SPECIAL_VALUES):
            for case, sample in model.special_points(value):
                outcome = self._session.run(gradient.compare_gradient, case, sample)
                if outcome.has_met_pole or "forward" in outcome.errors:
                    break  # the operator has no derivative at this value, and owes none
                self._record(outcome, case)

    def _examine_history(self, defaults: dict[str, str]) -> None:
        """Calls after and beside each other. Then backward after a forward that was not its own."""
        if largest := max(self._sound["forward"], key=_size, default=None):  # long calls overlap best
            self._record(self._session.run(history.repeat_forward, largest), largest)
        if not self._sound["backward"]:
            return
        model, *rest = self._sound["backward"]
        others = [model.disturbed(), *(case for case in rest if case.shapes != model.shapes)]
        trials: list[tuple[Case, dict[str, str]]] = [(other, {}) for other in others]
        if defaults:
            trials.append((model, defaults))
        for other, attributes in trials:
            text = "the default attributes" if attributes else f"other values of {other.specs}"
            outcome = self._session.run(history.interleave, model, other, attributes)
            self._ledger.record(outcome, f"{model}; then a forward with {text}")
            if outcome.symptoms:
                return

    def _examine_attributes(self, model: Case) -> None:
        """Each that the caller did not give, and then all together, since one may switch another on."""
        defaults = {
            each.name: each.default for each in self._session.facts.defaults if each.default is not None
        }

        def is_accepted(chosen: dict[str, str]) -> bool:
            self._ledger.chosen = ", ".join(f"{name}={text}" for name, text in chosen.items())
            job = replace(self._job, attributes=self._job.attributes | chosen)
            with suppress(GiveUp):
                session = Session(self._session.child, job, self._ledger)
                if _Examination(session).run_briefly(model, defaults):
                    return True
            return self._session.has_crashed  # a crash is no refusal

        together: dict[str, str] = {}
        for attribute in self._session.facts.defaults:
            for candidates in other_values(attribute):
                accepted = (chosen for text in candidates if is_accepted(chosen := {attribute.name: text}))
                together |= next(accepted, {})
        if len(together) > 1:
            is_accepted(together)
        if untried := [name for name in defaults if name not in together]:
            self._ledger.notes.append(
                f"Only the default was tried for {listed(untried)}. To check another value, pass it."
            )

    def _settle_errors(self) -> None:
        """A step may refuse some inputs with an error, but not all of them, and not the user's own."""
        for step, errors in self._errors.items():
            if not errors:
                continue
            inputs, error = next(iter(errors.items()))
            if ("completion", step) not in self._ledger.covered or (
                inputs == str(self._job.case) and not self._ledger.chosen
            ):
                what = f"{step.capitalize()} fails on inputs that inference accepts: {error}"
                self._ledger.add(Symptom(Mistake.ERROR, step, "", what), inputs)
                self._ledger.skipped.setdefault("gradient", f"{step} fails")
            else:
                others = f" and {len(errors) - 1} more" if len(errors) > 1 else ""
                self._ledger.notes.append(
                    f"{step.capitalize()} refuses {self._ledger.full(inputs.partition(';')[0])}{others}, "
                    f"which inference accepts: {error}"
                )
