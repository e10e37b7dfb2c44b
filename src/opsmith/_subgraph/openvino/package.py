"""The one place that imports OpenVINO."""

import importlib
import sys
import threading
from functools import cache
from typing import Any

from ...base import MXNetError

_TELEMETRY = "openvino_telemetry"
_lock = threading.Lock()


@cache
def openvino() -> Any:
    """Left alone, the import reports itself to an analytics service and writes to the home folder.

    OpenVINO falls back on a stub that does neither if it cannot import its telemetry package, and None in
    `sys.modules` makes that import fail. Unlike the opt-out variable, this works with every version.
    """
    with _lock:
        previous = sys.modules.get(_TELEMETRY)
        sys.modules[_TELEMETRY] = None  # type: ignore[assignment]
        try:
            return importlib.import_module("openvino")
        except ImportError as error:
            raise MXNetError(
                f"this backend needs OpenVINO ({error}); install it with: pip install 'opsmith[openvino]'"
            ) from None
        finally:
            del sys.modules[_TELEMETRY]
            if previous is not None:
                sys.modules[_TELEMETRY] = previous


@cache
def core() -> Any:
    return openvino().Core()
