"""Runs one piece of code on real MXNet and on Opsmith, and compares what comes back.

A *scenario* is a function in a module of ``parity.scenarios``. It takes the package as its first argument,
and returns NumPy arrays, numbers and text, nested in lists, tuples and dicts as it likes::

    def double(mx, values):
        return (mx.nd.array(values) * 2).asnumpy()

    def test_double(mxnet, ours):
        assert_same(ours.run(double, [1, 2]), mxnet.run(double, [1, 2]))
"""

import contextlib
import os
import pickle
import subprocess
from pathlib import Path

import numpy as np

from parity.worker import encode

TESTS = Path(__file__).parents[1]
EXAMPLES = TESTS.parent / "lib_custom_op"

# Relative and absolute. Sums may be taken in another order; other dtypes must match exactly.
TOLERANCES = {"float16": 4e-3, "float32": 1e-5, "float64": 1e-12}


class ScenarioError(Exception):
    """The scenario raised. The text is its traceback."""


class RuntimeDied(Exception):
    """The process ended in the middle of a scenario."""


class Runtime:
    """A process that has imported one package. It keeps its libraries from one scenario to the next."""

    def __init__(self, python, package, folder, **environment):
        self.package = package
        self._log = folder / "log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [python, "-c", f"from parity.worker import serve; serve({package!r})"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=folder,
                # Spinning OpenMP threads would only slow down arrays this small.
                env={**os.environ, "PYTHONPATH": str(TESTS), "OMP_NUM_THREADS": "1", **environment},
            )

    def run(self, scenario, *args, **kwargs):
        """What ``scenario(mx, *args, **kwargs)`` returns there."""
        try:
            self._process.stdin.write(encode((scenario, args, kwargs)))
            self._process.stdin.flush()
            succeeded, result = pickle.loads(pickle.load(self._process.stdout))
        except (BrokenPipeError, EOFError):
            status = self._process.wait()
            raise RuntimeDied(f"{self.package} exited with status {status}:\n{self.log()[-3000:]}") from None
        if not succeeded:
            raise ScenarioError(f"in {self.package}:\n{result}")
        return result

    def load(self, *libraries):
        """Load extension libraries. MXNet takes an operator's name twice at most, so use a new process."""
        for library in libraries:
            self.run(_load, str(library))
        return self

    def log(self):
        """All that the process has printed."""
        return self._log.read_text(errors="replace")

    def close(self):
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()


def _load(mx, path):
    mx.library.load(path, verbose=False)


def assert_same(actual, expected, tolerance=None, where="result"):
    """Structure, shapes and dtypes must be equal, and floating-point arrays close. 0 asks for equality."""
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys(), where
        for key in expected:
            assert_same(actual[key], expected[key], tolerance, f"{where}[{key!r}]")
    elif isinstance(expected, list | tuple):
        assert isinstance(actual, list | tuple), f"{where}: {actual!r} != {expected!r}"
        assert len(actual) == len(expected), f"{where}: {actual!r} != {expected!r}"
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_same(*pair, tolerance, f"{where}[{index}]")
    elif isinstance(expected, np.ndarray):
        bound = TOLERANCES.get(expected.dtype.name, 0) if tolerance is None else tolerance
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=bound, atol=bound, err_msg=where, strict=True)
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=where, strict=True)
    else:
        assert actual == expected, f"{where}: {actual!r} != {expected!r}"
