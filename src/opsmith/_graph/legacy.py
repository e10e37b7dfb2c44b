"""Brings the nodes of older symbol files to the form that MXNet 1.9.1 would write."""

from .._ops.attributes import BOOL, SHAPE
from ..base import MXNetError
from .compose import ANNOTATIONS, annotated
from .saved_graph import SavedNode

FIRST_TO_LIST_AUXILIARY_STATES = 900
_FIRST_WITH_NEGATIVE_AXES = 905
_FOR_AN_INPUT = tuple(f"_{name}" for name in ANNOTATIONS)


def _is_annotation(key: str, version: int) -> bool:
    """Such as `lr_mult` or, before 1.0, `weight_lr_mult`, which is meant for one of the operator's inputs."""
    return key in ANNOTATIONS or (version < 10000 and key.endswith(_FOR_AN_INPUT))


def split_attributes(node: SavedNode, version: int) -> tuple[dict[str, str], dict[str, str]]:
    """The attributes that configure the operator, and those that only describe the node."""
    attributes = {key: text for key, text in node.attributes.items() if not _is_annotation(key, version)}
    notes = node.notes | {key: text for key, text in node.attributes.items() if _is_annotation(key, version)}

    is_position = node.op in ("argmax", "argmin")
    if is_position and version < _FIRST_WITH_NEGATIVE_AXES and attributes.get("axis") == "-1":
        del attributes["axis"]  # it meant the whole array
    if node.op in ("Reshape", "reshape"):
        _replace_target_shape(attributes)
    return attributes, annotated(notes)


def _replace_target_shape(attributes: dict[str, str]) -> None:
    """`target_shape` came before `shape`, and wrote 0 for the length that is left over."""
    target, keep_highest = attributes.pop("target_shape", None), attributes.pop("keep_highest", "False")
    try:
        if target is None or SHAPE.parse(attributes.get("shape", "()")):
            return
        codes = [length or -1 for length in SHAPE.parse(target)]
        if BOOL.parse(keep_highest):
            codes[0] = 0
    except (ValueError, KeyError, IndexError):
        raise MXNetError(f"[Reshape] cannot make sense of its shape or target_shape {target!r}") from None
    attributes["shape"] = str(tuple(codes))
