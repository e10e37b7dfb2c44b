"""The one place that imports OpenVINO and starts its compiler."""

import importlib
import os
import sys
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from functools import cache
from typing import Any

from .._base import platform
from .._base.locks import Lock
from ..base import MXNetError

_lock = Lock()
_started_in: int | None = None  # the process that has OpenVINO's threads
# A fork waits for the import to end. In the child it never would.
platform.at_fork(before=_lock.__enter__, after_in_parent=_lock.__exit__, after_in_child=_lock.__exit__)


@contextmanager
def _temporarily(mapping: MutableMapping[str, Any], key: str, value: object) -> Iterator[None]:
    previous = {key: mapping[key]} if key in mapping else {}
    mapping[key] = value
    try:
        yield
    finally:
        del mapping[key]
        mapping.update(previous)


@cache
def openvino() -> Any:
    """Left alone, the import reports itself to an analytics service and writes to the home folder.

    Older telemetry packages do not know the opt-out variable. So their import is also made to fail, by a None
    in `sys.modules`, and OpenVINO then falls back on a stub that does nothing.
    """
    with (
        _lock,
        _temporarily(os.environ, "OPENVINO_TELEMETRY_OPTOUT", "1"),
        _temporarily(sys.modules, "openvino_telemetry", None),
    ):
        try:
            return importlib.import_module("openvino")
        except ImportError as error:
            raise MXNetError(
                f"this backend needs OpenVINO ({error}); install it with: pip install 'opsmith[openvino]'"
            ) from None


def is_forked() -> bool:
    """If so, OpenVINO may wait for threads that are gone, or for locks that they held."""
    return _started_in not in (None, os.getpid())


@cache
def _compiler() -> Any:
    global _started_in
    _started_in = os.getpid()
    return openvino().Core()


def compile_model(model: Any, threads: int) -> Any:
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",  # on some processors the default is bfloat16
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,
        "PERFORMANCE_HINT": "LATENCY",
    }
    try:
        return _compiler().compile_model(model, "CPU", settings)
    except RuntimeError:
        # Snippets, its quicker way to fuse elementwise operators, fails when it runs out of registers.
        return _compiler().compile_model(model, "CPU", settings | {"SNIPPETS_MODE": "DISABLE"})
