"""Writes a picture as SVG. It is built as a tree, so a node's name can never be taken for markup."""

from collections.abc import Sequence
from itertools import pairwise
from xml.etree.ElementTree import Element, SubElement, tostring

from .layout import Slot, place
from .picture import FILLS, Box, Picture

# A fixed-width font lets us know a text's width without rendering it.
_CHARACTER_WIDTH, _LINE_HEIGHT, _PADDING = 7.3, 15, 7
_INK, _FAINT_INK = "#1b1f24", "#454d57"
_ARROW_COLOUR = "#7d8590"  # visible on a light page and on a dark one
_ARROWHEAD_LENGTH = 7


def _add(parent: Element, tag: str, text: str | None = None, /, **attributes: float | str) -> None:
    texts = {
        key.replace("_", "-"): f"{v:.1f}" if isinstance(v, float) else str(v) for key, v in attributes.items()
    }
    SubElement(parent, tag, texts).text = text


def _draw_box(svg: Element, box: Box, slot: Slot) -> None:
    left, top = slot.x - slot.width / 2, slot.y - slot.height / 2
    corner = 14 if box.role == "variable" else 4
    size = {"width": slot.width, "height": slot.height}
    _add(svg, "rect", x=left, y=top, **size, rx=corner, fill=FILLS[box.role], stroke=_ARROW_COLOUR)
    for number, line in enumerate(box.lines):
        y = top + _PADDING + (number + 0.75) * _LINE_HEIGHT
        is_title = number == 0 or box.role == "variable"
        colour, weight = (_INK, "bold") if is_title else (_FAINT_INK, "normal")
        _add(svg, "text", line, x=slot.x, y=y, text_anchor="middle", fill=colour, font_weight=weight)


def _draw_arrow(svg: Element, route: Sequence[Slot], end_x: float, label: str) -> None:
    """It runs straight within a row and bends only between rows, so it never passes behind a box."""
    source, target = route[0], route[-1]
    start_y = source.y + source.height / 2
    path = f"M{source.x:.1f},{start_y:.1f}"
    for upper, lower in pairwise(route):
        x = end_x if lower is target else lower.x
        top = upper.y + upper.row_height / 2
        bottom = lower.y - lower.row_height / 2 - _ARROWHEAD_LENGTH
        middle = (top + bottom) / 2
        path += f" V{top:.1f} C{upper.x:.1f},{middle:.1f} {x:.1f},{middle:.1f} {x:.1f},{bottom:.1f}"
    end_y = target.y - target.height / 2 - _ARROWHEAD_LENGTH
    _add(svg, "path", d=f"{path} V{end_y:.1f}", fill="none", stroke=_ARROW_COLOUR, stroke_width=1.4)
    _add(svg, "path", d=f"M{end_x - 4:.1f},{end_y:.1f} h8 l-4,{_ARROWHEAD_LENGTH} z", fill=_ARROW_COLOUR)
    if label:
        _add(svg, "text", label, x=source.x + _PADDING, y=start_y + 13, fill=_ARROW_COLOUR)


def _slot_for(box: Box) -> Slot:
    width = max(map(len, box.lines)) * _CHARACTER_WIDTH + 3 * _PADDING
    return Slot(width, len(box.lines) * _LINE_HEIGHT + 2 * _PADDING)


def _canvas(slots: Sequence[Slot], label_ends: Sequence[float]) -> Element:
    """An empty drawing that is just large enough, and shrinks to fit a narrow page."""
    left = min(slot.x - slot.width / 2 for slot in slots) - _PADDING
    right = max([*label_ends, *(slot.x + slot.width / 2 for slot in slots)]) + _PADDING
    height = max(slot.y + slot.height / 2 for slot in slots) + 2 * _PADDING
    return Element(
        "svg",
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"{left:.0f} {-_PADDING} {right - left:.0f} {height:.0f}",
        width=f"{right - left:.0f}",
        height=f"{height:.0f}",
        style="font: 12px monospace; max-width: 100%; height: auto",
    )


def draw(picture: Picture) -> str:
    slots = list(map(_slot_for, picture.boxes))
    routes = place(slots, picture.arrows)
    everything = [*slots, *(slot for route in routes for slot in route)] or [Slot(0, 0)]
    label_ends = [
        slots[arrow.source].x + (len(arrow.label) + 1) * _CHARACTER_WIDTH for arrow in picture.arrows
    ]
    svg = _canvas(everything, label_ends)

    # Arrows that end at one box are spread along its top, in the order in which they arrive.
    arriving: dict[Slot, list[int]] = {}
    for number, route in sorted(enumerate(routes), key=lambda item: item[1][-2].x):
        arriving.setdefault(route[-1], []).append(number)
    for target, numbers in arriving.items():
        for position, number in enumerate(numbers, start=1):
            end_x = target.x + target.width * (position / (len(numbers) + 1) - 0.5)
            _draw_arrow(svg, routes[number], end_x, picture.arrows[number].label)
    for box, slot in zip(picture.boxes, slots, strict=True):
        _draw_box(svg, box, slot)
    return tostring(svg, encoding="unicode")
