"""The child process: it takes up one operator at a time, and runs the experiments that it is sent."""

import functools
import io
import pickle
import time
import traceback
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from .._base import _core
from .._ops import registry
from .._ops.registry import Definition, Parameter
from ..base import MXNetError
from ..library import Library
from ..library._load import open_library
from .cases import Case
from .mistakes import Outcome
from .rig import Rig, reason_of

# By name, the fields of a definition that unpacks itself.
PackedRegistry = dict[str, dict[str, Any]]


@functools.cache
def _reopen(path: Path, file: Path) -> Library:
    return Library(path, file)


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        # The child opens the very file that the parent has in memory, beside the libraries that it needs.
        if isinstance(value, Library):
            return _reopen, (value.path, value._file)
        return super().reducer_override(value)


def pack(value: object) -> bytes:
    stream = io.BytesIO()
    _Packer(stream).dump(value)
    return stream.getvalue()


def pack_registry() -> PackedRegistry:
    """The operators that were added to this process, since the one under test may call them."""
    packed = {}
    for name, definition in list(registry.operators.items()):
        if definition is not registry.builtins.get(name):
            with suppress(pickle.PicklingError, TypeError):
                unpack = functools.partial(_create_packed, pack(definition))
                packed[name] = vars(definition) | {"create": unpack, "library": None}
    return packed


def _create_packed(packed: bytes, attributes: Mapping[str, str]) -> _core.Operator:
    definition: Definition = pickle.loads(packed)
    return definition.create(attributes)


def _adopt_registry(packed: PackedRegistry) -> None:
    """Nothing is unpacked or loaded until it is used."""
    for name, fields in packed.items():
        registry.operators[name] = Definition(**fields)
        registry.announce(name)


@dataclass
class Listing(Outcome):
    operators: tuple[tuple[tuple[str, ...], bytes], ...] = ()  # the names of each, and its packed definition


def list_library(rig: Rig, path: Path) -> Listing:
    rig.announce("loading")
    definitions = open_library(path)._definitions
    return Listing(operators=tuple(((d.name, *d.aliases), pack(d)) for d in definitions))


@dataclass
class Facts(Outcome):
    """What the parent, which never makes the operator itself, needs to know of it."""

    input_count: int = 0
    input_names: tuple[str, ...] = ()
    has_backward: bool = False
    mutates_first_input: bool = False
    defaults: tuple[Parameter, ...] = ()  # the attributes that were not given


def take_up(
    rig: Rig, registry: PackedRegistry, packed: bytes, attributes: dict[str, str], likely_input_count: int
) -> Facts:
    """Make this the operator that the following experiments are about."""
    rig.announce("loading")
    _adopt_registry(registry)
    definition = rig.definition = pickle.loads(packed)
    if definition.count_attribute:
        attributes = {definition.count_attribute: str(likely_input_count), **attributes}
    rig.announce("reading the attributes")
    op = rig.op = definition.configure(attributes)
    return Facts(
        input_count=op.input_count,
        input_names=tuple(op.input_names),
        has_backward=op.has_backward,
        mutates_first_input=0 in op.mutable_inputs,
        defaults=tuple(each for each in definition.attributes or () if each.name not in attributes),
    )


@dataclass
class Trial(Outcome):
    is_finite: bool = False
    seconds: float = 0  # of the processor, so that a busy machine does not count


def try_forward(rig: Rig, case: Case) -> Trial:
    started = time.thread_time()
    outputs = rig.outputs(case)
    seconds = time.thread_time() - started
    return Trial(is_finite=all(np.isfinite(output).all() for output in outputs), seconds=seconds)


@functools.cache
def _set_up(fault_descriptor: int, progress_descriptor: int) -> Rig:
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    _core.guard_memory(fault_descriptor)
    return Rig(progress_descriptor)


def perform(
    descriptors: list[int], experiment: Callable[..., Outcome], *arguments: Any
) -> Outcome | Exception:
    """Run one experiment. The first sets the process up."""
    rig = _set_up(*descriptors)
    rig.arrange()
    try:
        return experiment(rig, *arguments)
    except MXNetError as error:
        return Outcome(errors={rig.step: reason_of(error)})
    except Exception as error:
        if rig.step != "loading":  # a fault of the checker's own, which must not pass for the operator's
            error.add_note(traceback.format_exc())
            return error
        return Outcome(errors={rig.step: f"{type(error).__name__}: {error}"})
