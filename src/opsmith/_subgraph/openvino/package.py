"""The one place that imports OpenVINO."""

import importlib
import os
import sys
import threading
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from functools import cache
from typing import Any

from ...base import MXNetError

_lock = threading.Lock()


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


@cache
def core() -> Any:
    return openvino().Core()
