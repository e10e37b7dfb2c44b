"""A framework's graph can hold text but no object, so each definition that is bridged gets a label.

A saved graph takes the label to another process, where it must mean the same operator or none. So it is the
operator's name and the origin of its code, as in ``rms_norm@5f0c…``, with the digest of a library's bytes.
Where that may fit several definitions of one process, it ends in a mark that no other process has.
"""

import uuid

from .._base import locks
from .._ops import registry
from .._ops.registry import Definition
from ..base import MXNetError
from ..library._cache import digest

_PYTHON = "python"  # a class has no digest, so in another process only its name identifies it

_lock = locks.Lock()
_labels: dict[Definition, str] = {}
_definitions: dict[str, Definition] = {}


def _origin(definition: Definition) -> str:
    if definition.library is not None:
        return digest([definition.library._file.read_bytes()])
    return "opsmith" if definition is registry.builtins.get(definition.name) else _PYTHON


def label_of(definition: Definition) -> str:
    with _lock:
        if definition not in _labels:
            origin = _origin(definition)
            label = f"{definition.name}@{origin}"
            if origin == _PYTHON:
                _definitions[label] = definition  # the latest class answers for those of other processes
            if label in _definitions:
                label += f"#{uuid.uuid4().hex}"
            _definitions[label] = definition
            _labels[definition] = label
        return _labels[definition]


def definition_of(label: str) -> Definition:
    if definition := _definitions.get(label) or _definitions.get(label.rpartition("#")[0]):
        return definition
    name = label.rpartition("@")[0]
    if any(known.name == name for known in list(_labels)):
        raise MXNetError(
            f"the program was saved with other code for the operator {name} than this process has bridged; "
            "load the library that it was saved with, or save it again"
        )
    raise MXNetError(f"the program needs the operator {name}; give that to the bridge before you run it")
