"""Writes a picture as SVG. It is built as a tree, so a node's name can never be taken for markup."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from .layout import Slot, place
from .picture import FILLS, Box, Picture

# A fixed-width font lets us know a text's width without rendering it.
_CHARACTER_WIDTH, _LINE_HEIGHT, _PADDING = 7.3, 15, 7
_INK, _FAINT_INK = "#1b1f24", "#454d57"
_ARROW_COLOUR = "#7d8590"  # visible on a light page and on a dark one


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
        colour, weight = (_FAINT_INK, "normal") if number else (_INK, "bold")
        _add(svg, "text", line, x=slot.x, y=y, text_anchor="middle", fill=colour, font_weight=weight)


def _draw_arrow(svg: Element, route: Sequence[Slot], end_x: float, label: str) -> None:
    x, y = route[0].x, route[0].y + route[0].height / 2
    path = f"M{x:.1f},{y:.1f}"
    for slot in route[1:]:
        is_last = slot is route[-1]
        next_x, next_y = end_x if is_last else slot.x, slot.y - slot.height / 2 - 7 * is_last
        middle = (y + next_y) / 2
        path += f" C{x:.1f},{middle:.1f} {next_x:.1f},{middle:.1f} {next_x:.1f},{next_y:.1f}"
        x, y = next_x, next_y if is_last else next_y + slot.height
        path += f" V{y:.1f}"
    _add(svg, "path", d=path, fill="none", stroke=_ARROW_COLOUR, stroke_width=1.4)
    _add(svg, "path", d=f"M{x - 4:.1f},{y:.1f} h8 l-4,7 z", fill=_ARROW_COLOUR)
    if label:
        start = route[0]
        _add(svg, "text", label, x=start.x + 7, y=start.y + start.height / 2 + 13, fill=_ARROW_COLOUR)


def draw(picture: Picture) -> str:
    slots = [
        Slot(
            max(map(len, box.lines)) * _CHARACTER_WIDTH + 3 * _PADDING,
            len(box.lines) * _LINE_HEIGHT + 2 * _PADDING,
        )
        for box in picture.boxes
    ]
    routes = place(slots, picture.arrows)

    everything = [*slots, *(slot for route in routes for slot in route)] or [Slot(0, 0)]
    label_ends = [
        slots[arrow.source].x + (len(arrow.label) + 1) * _CHARACTER_WIDTH for arrow in picture.arrows
    ]
    left = min(slot.x - slot.width / 2 for slot in everything) - _PADDING
    width = max([*label_ends, *(slot.x + slot.width / 2 for slot in everything)]) + _PADDING - left
    height = max(slot.y + slot.height / 2 for slot in everything) + 2 * _PADDING
    svg = Element(
        "svg",
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"{left:.0f} {-_PADDING} {width:.0f} {height:.0f}",
        width=f"{width:.0f}",
        height=f"{height:.0f}",
        style="font: 12px monospace; max-width: 100%; height: auto",
    )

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
