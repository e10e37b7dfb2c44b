"""Places boxes in rows, so that every arrow points down and few of them cross."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from .picture import Arrow

GAP_ACROSS, GAP_DOWN = 18, 36
_SWEEPS = 4  # down the rows and up again, moving each slot towards those that it is joined to


@dataclass(eq=False)
class Slot:
    """Room in a row: for a box, or for an arrow that passes through. `x` and `y` are its centre."""

    width: float
    height: float
    x: float = 0
    y: float = 0
    row_height: float = 0  # that of the tallest box beside it
    above: list["Slot"] = field(default_factory=list, repr=False)
    below: list["Slot"] = field(default_factory=list, repr=False)

    @property
    def is_leaf(self) -> bool:
        """Whether it is a variable with a single use, such as a weight."""
        return not self.above and len(self.below) == 1


def _row_numbers(count: int, arrows: Sequence[Arrow]) -> list[int]:
    rows = [0] * count
    for arrow in arrows:
        rows[arrow.target] = max(rows[arrow.target], rows[arrow.source] + 1)
    # A variable sits just above its first use, rather than at the very top.
    first_use: dict[int, int] = {}
    for arrow in arrows:
        if rows[arrow.source] == 0:
            first_use[arrow.source] = min(first_use.get(arrow.source, count), rows[arrow.target])
    return [first_use.get(box, row + 1) - 1 for box, row in enumerate(rows)]


def _compromise(wishes: Sequence[tuple[Slot, float]]) -> float:
    """The mean of what some slots would like. Leaves give way, or they would bend a chain into a stair."""
    return fmean([wish for slot, wish in wishes if not slot.is_leaf] or [wish for _, wish in wishes])


def _arrange(row: list[Slot], wishes: dict[Slot, float]) -> None:
    """Put each slot as near to its wish as the others allow. Slots that collide move as one block."""
    row.sort(key=lambda slot: wishes[slot] + GAP_ACROSS * slot.is_leaf)  # in doubt, a leaf goes to the right
    edge = 0.0
    for slot in row:  # first pack the row tightly
        slot.x = edge + slot.width / 2
        edge += slot.width + GAP_ACROSS
    blocks: list[list[tuple[Slot, float]]] = []  # the slots of each, and how far they would like to move
    for slot in row:
        blocks.append([(slot, wishes[slot] - slot.x)])
        while len(blocks) > 1 and _compromise(blocks[-2]) > _compromise(blocks[-1]):
            blocks[-2:] = [blocks[-2] + blocks[-1]]
    for block in blocks:
        shift = _compromise(block)
        for slot, _ in block:
            slot.x += shift


def _middle(slots: Sequence[Slot]) -> float:
    return _compromise([(slot, slot.x) for slot in slots])


def place(boxes: Sequence[Slot], arrows: Sequence[Arrow]) -> list[list[Slot]]:
    """Set each box's position, and return the slots that each arrow visits, its ends included."""
    numbers = _row_numbers(len(boxes), arrows)
    rows: list[list[Slot]] = [[] for _ in range(max(numbers, default=0) + 1)]
    for box, number in zip(boxes, numbers, strict=True):
        rows[number].append(box)

    routes = []
    for arrow in arrows:
        route = [boxes[arrow.source]]
        for number in range(numbers[arrow.source] + 1, numbers[arrow.target]):
            route.append(Slot(0, 0))
            rows[number].append(route[-1])
        route.append(boxes[arrow.target])
        for upper, lower in pairwise(route):
            upper.below.append(lower)
            lower.above.append(upper)
        routes.append(route)

    top = 0.0
    for row in rows:
        height = max((slot.height for slot in row), default=0)
        _arrange(row, dict.fromkeys(row, 0))
        for slot in row:
            slot.y, slot.row_height = top + height / 2, height
        top += height + GAP_DOWN

    for _ in range(_SWEEPS):
        for row in rows:
            _arrange(row, {slot: _middle(slot.above or [slot]) for slot in row})
        for row in reversed(rows):
            _arrange(row, {slot: _middle(slot.below or [slot]) for slot in row})
    return routes
