"""The process that holds one runtime. It calls the scenarios that it is sent."""

import importlib
import io
import os
import pickle
import sys
import traceback

import numpy as np


class _Pickler(pickle.Pickler):
    """NumPy 1 cannot read NumPy 2's pickles, so arrays travel in the .npy format."""

    def reducer_override(self, value):
        if not isinstance(value, np.ndarray | np.generic):
            return NotImplemented
        stream = io.BytesIO()
        np.save(stream, value)
        return _read_array, (stream.getvalue(), isinstance(value, np.generic))


def _read_array(data, is_scalar):
    array = np.load(io.BytesIO(data))
    return array[()] if is_scalar else array


def encode(message):
    stream = io.BytesIO()
    _Pickler(stream).dump(message)
    return pickle.dumps(stream.getvalue())  # wrapped, so that an unreadable message is still consumed whole


def serve(package):
    # Whatever the runtime prints goes to the log, and not into the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    mx = importlib.import_module(package)
    while sys.stdin.buffer.peek(1):
        request = pickle.load(sys.stdin.buffer)
        try:
            scenario, args, kwargs = pickle.loads(request)
            reply = encode((True, scenario(mx, *args, **kwargs)))
        except Exception:
            reply = encode((False, traceback.format_exc()))
        replies.write(reply)
        replies.flush()
