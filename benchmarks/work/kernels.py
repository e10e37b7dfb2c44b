"""Large arrays, where the kernel is all that counts."""

import importlib
import os
import subprocess
import sys

import numpy as np

from . import ROOT, Work


def quadratic(runtime: str, size: int) -> Work:
    mx = importlib.import_module(runtime)
    if runtime == "opsmith":  # MXNet has it built in
        mx.library.load(mx.library.build(ROOT / "tutorials/quadratic_op.cc"), verbose=False)
    x, y = mx.nd.ones(size), mx.nd.zeros(size)

    def run() -> None:
        mx.nd.contrib.quadratic(x, a=1, b=2, c=3, out=y).wait_to_read()

    run()
    assert y[size - 1].asscalar() == 6
    return run


def copy(size: int) -> Work:
    x, y = np.ones((2, size), np.float32)
    return lambda: np.copyto(y, x)


def gemm(runtime: str, source: str = "", operator: str = "") -> Work:
    a, b = np.random.default_rng(0).random((2, 1024, 1024), np.float32)
    if runtime == "numpy":
        return lambda: a @ b
    mx = importlib.import_module(runtime)
    mx.library.load(mx.library.build(ROOT / source), verbose=False)
    function, x, y = getattr(mx.nd, operator), mx.nd.array(a), mx.nd.array(b)
    np.testing.assert_allclose(function(x, y).asnumpy(), a.astype(np.float64) @ b, rtol=1e-4)
    return lambda: function(x, y)


def importing(package: str) -> Work:
    """In a new interpreter, whose own start is included."""
    # An installed package has bytecode, so let the uncounted turn write it.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    return lambda: subprocess.run([sys.executable, "-c", f"import {package}"], env=environment, check=True)
