"""Places boxes in rows, so that every arrow points down and few of them cross."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from .picture import Arrow

GAP_ACROSS, GAP_DOWN = 18, 36
_SWEEPS = 4


@dataclass(eq=False)
class Slot:
    """Room in a row: for a box, or for an arrow that passes through. `x` and `y` are its centre."""

    width: float
    height: float
    x: float = 0
    y: float = 0
    above: list["Slot"] = field(default_factory=list, repr=False)
    below: list["Slot"] = field(default_factory=list, repr=False)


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


def _arrange(row: list[Slot], wishes: dict[Slot, float]) -> None:
    """Put each slot as near to its wish as the others allow. Slots that collide move as one block."""
    row.sort(key=wishes.__getitem__)
    offsets, edge = [], 0.0  # where the centres would be if the row were packed tightly from 0
    for slot in row:
        offsets.append(edge + slot.width / 2)
        edge += slot.width + GAP_ACROSS
    blocks: list[list[float]] = []  # for each block, how far each of its slots would like to be shifted
    for slot, offset in zip(row, offsets, strict=True):
        blocks.append([wishes[slot] - offset])
        while len(blocks) > 1 and fmean(blocks[-2]) > fmean(blocks[-1]):
            blocks[-2:] = [blocks[-2] + blocks[-1]]
    shifts = [shift for block in blocks for shift in [fmean(block)] * len(block)]
    for slot, offset, shift in zip(row, offsets, shifts, strict=True):
        slot.x = offset + shift


def place(boxes: Sequence[Slot], arrows: Sequence[Arrow]) -> list[list[Slot]]:
    """Set each box's position, and return the slots that each arrow visits, its ends included."""
    numbers = _row_numbers(len(boxes), arrows)
    rows: list[list[Slot]] = [[] for _ in range(max(numbers, default=0) + 1)]
    for box, number in zip(boxes, numbers, strict=True):
        rows[number].append(box)

    heights = [max((box.height for box in row), default=0) for row in rows]
    routes = []
    for arrow in arrows:
        route = [boxes[arrow.source]]
        for number in range(numbers[arrow.source] + 1, numbers[arrow.target]):
            route.append(Slot(0, heights[number]))
            rows[number].append(route[-1])
        route.append(boxes[arrow.target])
        for upper, lower in pairwise(route):
            upper.below.append(lower)
            lower.above.append(upper)
        routes.append(route)

    top = 0.0
    for row, height in zip(rows, heights, strict=True):
        _arrange(row, dict.fromkeys(row, 0))
        for slot in row:
            slot.y = top + height / 2
        top += height + GAP_DOWN

    def pull(row: list[Slot], upwards: bool) -> None:
        _arrange(
            row, {slot: fmean(n.x for n in (slot.above if upwards else slot.below) or [slot]) for slot in row}
        )

    for _ in range(_SWEEPS):
        for row in rows:
            pull(row, upwards=True)
        for row in reversed(rows):
            pull(row, upwards=False)
    return routes
