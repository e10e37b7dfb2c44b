"""Real MXNet, in the environment that ``nox -s parity`` makes for it."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest

from opsmith import library
from parity.harness import Runtime


@pytest.fixture(scope="session")
def mxnet_python():
    python = os.environ.get("OPSMITH_MXNET_PYTHON")
    if not python or not Path(python).is_file():
        pytest.fail(
            "The parity tests need real MXNet. Run `nox -s parity`, or set OPSMITH_MXNET_PYTHON to a Python "
            f"that has mxnet==1.9.1, numpy==1.23.5 and scipy. It is now {python!r}.",
            pytrace=False,
        )
    return str(Path(python).absolute())


@pytest.fixture(scope="module")
def start(mxnet_python, tmp_path_factory):
    """``start("mxnet")`` or ``start("opsmith")`` gives a new Runtime, which ends with the test module."""
    started = []

    def start(package, **environment):
        python = {"mxnet": mxnet_python, "opsmith": sys.executable}[package]
        started.append(Runtime(python, package, tmp_path_factory.mktemp(package), **environment))
        return started[-1]

    yield start
    for runtime in started:
        runtime.close()


@pytest.fixture(scope="module")
def mxnet(start):
    return start("mxnet")


@pytest.fixture(scope="module")
def plain_mxnet(start):
    """MXNet with its own kernels throughout. By default it hands some float32 calls to MKL-DNN."""
    return start("mxnet", MXNET_MKLDNN_ENABLED="0")


@pytest.fixture(scope="module")
def ours(start):
    return start("opsmith")


@pytest.fixture(scope="session")
def build(mxnet_python, tmp_path_factory):
    """``build(source, header)`` gives a library's path. The header is "our_header" or "wheel_header"."""
    folder = tmp_path_factory.mktemp("wheel_header")

    @functools.cache
    def wheel_flags():
        """The wheel's header, precompiled, and its lib_api.cc as an object file."""
        find = "import importlib.util; print(importlib.util.find_spec('mxnet').submodule_search_locations[0])"
        wheel = Path(subprocess.check_output([mxnet_python, "-c", find], text=True).strip())
        flags = ["-std=c++11", "-fPIC", f"-I{wheel / 'include'}", f"-I{wheel / 'include/mxnet'}"]
        prelude, support = folder / "prelude.h", folder / "lib_api.o"
        prelude.write_text('#include "mxnet/lib_api.h"\n')
        subprocess.run(["g++", *flags, "-x", "c++-header", prelude, "-o", f"{prelude}.gch"], check=True)
        subprocess.run(["g++", *flags, "-c", wheel / "src/lib_api.cc", "-o", support], check=True)
        return [*flags, "-include", prelude, support]

    @functools.cache
    def build(source, header):
        if header == "our_header":
            return library.build(source)
        assert header == "wheel_header"
        output = tmp_path_factory.mktemp("library") / f"lib{Path(source).stem}.so"
        subprocess.run(["g++", "-shared", source, *wheel_flags(), "-o", output], check=True)
        return output

    return build
