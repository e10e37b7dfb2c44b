"""Which shapes to try an operator with: small ones of each rank, then the sizes at which loops go wrong.

This is the parent's side of search.py, so it finds the dtypes and storage types to go with them too.
"""

from collections.abc import Iterable, Iterator
from itertools import product
from math import prod
from typing import NoReturn

from .._base.wording import counted
from . import search
from .cases import Codes, Dims
from .ledger import Ledger
from .mistakes import Outcome
from .search import Found, Shapes
from .session import GiveUp, Session

# Each row holds shapes for the first input, of which the first that inference accepts is used. Lengths differ
# where they can, so that swapping two axes shows.
SMALL = (
    [(3, 5), (5, 5), (4, 4)],
    [(13,), (4,), (3,)],
    [(2, 3, 5), (3, 3, 3), (2, 4, 4)],
    [(2, 3, 7, 9), (2, 4, 8, 8)],
)
# For an operator that accepts none of those.
UNUSUAL = [(2, 3, 4, 5, 6), *product(range(1, 17)), *product(range(1, 9), repeat=2), (1, 3, 32, 32)]
_ByRank = dict[int, list[Dims]]
# Every row of these is a multiple of 64 bytes, so even aligned memory ends right at its guard.
ALIGNED: _ByRank = {1: [(64,)], 2: [(4, 16), (16, 16)], 3: [(2, 4, 16)], 4: [(2, 4, 16, 16)]}
ODD: _ByRank = {1: [(563,)], 2: [(33, 17), (23, 23)], 3: [(5, 11, 9)], 4: [(3, 5, 11, 9)]}
# More than 32,768 elements, from where a backend kernel is shared among threads.
LARGE_SIZE = 33_667
LARGE: _ByRank = {
    1: [(LARGE_SIZE,)],
    2: [(257, 131), (191, 191), (256, 144)],
    3: [(17, 45, 47)],
    4: [(3, 3, 61, 67)],
}

# Each array is held in a dozen copies while runs are compared.
MOST_GIVEN_ELEMENTS, MOST_AXES = 1 << 25, 32


class InputFinder:
    """Asks the operator's inference, in the child, which inputs it accepts."""

    def __init__(self, session: Session, ledger: Ledger) -> None:
        self._session, self._ledger = session, ledger
        self._count = session.facts.input_count
        self._may_ask = True  # until inference crashes on an unknown shape
        self._refusal = ""  # the first of the current search, to explain why it found nothing

    def _keep(self, outcome: Outcome) -> Found:
        """Record what a search showed about inference."""
        self._ledger.record(outcome, outcome.inputs)
        if not isinstance(outcome, Found):
            return Found()
        self._refusal = self._refusal or outcome.refusal
        return outcome

    def _complete(self, known: Shapes, wanted: int = 1, limit: int = search.MOST_ELEMENTS) -> list[Shapes]:
        """Up to `wanted` ways to give the other inputs shapes: by guessing, asking, and guessing harder."""
        missing = self._count - len(known)
        outcome = self._session.run(search.guess_shapes, known, wanted, limit, False)
        if (shapes := self._keep(outcome).shapes) or outcome.fatal_step or missing <= 0:
            return shapes
        if self._may_ask:
            # An operator need not cope with unknown shapes, so a crash here is not held against it.
            outcome = self._session.run(search.ask_for_shapes, known, limit, may_crash=True)
            self._may_ask = outcome.fatal_step is None
            if isinstance(outcome, Found) and outcome.shapes:
                return outcome.shapes
        if missing == 1:
            return []
        return self._keep(self._session.run(search.guess_shapes, known, wanted, limit, True)).shapes

    def _first_of(self, candidates: Iterable[Dims], wanted: int = 1) -> list[Shapes]:
        return next(filter(None, (self._complete((shape,), wanted) for shape in candidates)), [])

    def given(self, shapes: Shapes) -> list[Shapes]:
        """Fewer shapes than inputs are completed, and several times as many are several calls."""
        count = self._count
        if count == 0 or (len(shapes) > count and len(shapes) % count):
            self.refuse_count(len(shapes))
        for shape in shapes:
            if prod(max(length, 1) for length in shape) > MOST_GIVEN_ELEMENTS or len(shape) > MOST_AXES:
                limits = f"{MOST_GIVEN_ELEMENTS:,} elements and {MOST_AXES} axes"
                raise GiveUp(f"the shape {shape} is too large to check; the limits are {limits}")
        found = []
        for start in range(0, len(shapes), count):
            self._refusal = ""
            known = shapes[start : start + count]
            found += self._complete(known, limit=MOST_GIVEN_ELEMENTS) or self.give_up()
        return found

    def small(self) -> list[Shapes]:
        found: list[Shapes] = []
        for candidates in SMALL:
            # Several partners for the first shape show inference that never compares its inputs.
            found += self._first_of(candidates, wanted=1 if found else 3)
        return list(dict.fromkeys(found or self._first_of(UNUSUAL))) or self.give_up(
            "no shape that was tried is accepted, so give the inputs or their shapes. For example, "
        )

    def like(self, model: Shapes, is_fixed: bool) -> list[Shapes]:
        """These shapes or similar ones, for an operator whose attributes have changed."""
        found = self._complete(model) if model or not self._count else []
        return found if found or is_fixed else self._first_of([*model[:1], *(row[0] for row in SMALL)])

    def awkward(self, model: Dims) -> Iterator[Shapes]:
        """Variations on a shape that works. If all else is fixed, the first axis may still be free."""
        rank, rest = len(model), model[1:]
        yield from self._first_of([(1,) * rank, (1, *rest)])
        yield from self._first_of([*ALIGNED.get(rank, ()), (16, *rest)])
        yield from self._first_of([*ODD.get(rank, ()), (33, *rest)])
        if rest:
            yield from self._first_of([(0, *rest)])

    def large(self, model: Dims) -> list[Shapes]:
        rest = model[1:]
        odd_length = (LARGE_SIZE // prod(rest)) | 1
        return self._first_of([*LARGE.get(len(model), ()), (odd_length, *rest)])

    def dtypes(self, given: Codes | None) -> list[Codes]:
        self._refusal = ""
        accepted = self._keep(self._session.run(search.find_dtypes, given)).codes or self.give_up()
        self._refusal = ""  # refusing some dtypes explains no later failure
        return accepted

    def storage_types(self, shapes: Shapes, dtypes: Codes, given: Codes | None) -> list[Codes]:
        found = self._keep(self._session.run(search.find_stypes, shapes, dtypes, given)).codes
        if found:  # the last of the three kinds of inference
            self._ledger.covered.add(("inference", "forward"))
        return found

    def refuse_count(self, given: int) -> NoReturn:
        raise GiveUp(f"the operator takes {counted(self._count, 'input')}, but was given {given}")

    def give_up(self, advice: str = "") -> NoReturn:
        raise GiveUp(advice + self._refusal if self._refusal else "inference did not return")
