import importlib.metadata
import shutil
from pathlib import Path

import pytest

import opsmith as mx

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def nvcc():
    if shutil.which(mx._base.settings.CUDA_COMPILER.read().split()[0]) is None:
        pytest.skip("there is no nvcc")


@pytest.fixture(scope="session")
def gpu():
    if mx.context.num_gpus() == 0:
        pytest.skip("there is no GPU")
    return mx.gpu()


@pytest.fixture(scope="session")
def curand_flags():
    """Finds cuRAND's headers in their wheel. They are set apart from any other CUDA headers beside them."""
    folder = mx._base.settings.cache_dir() / "tests" / f"curand-{importlib.metadata.version('nvidia-curand')}"
    folder.mkdir(parents=True, exist_ok=True)
    for file in importlib.metadata.files("nvidia-curand"):
        if file.suffix == ".h" and not (folder / file.name).exists():
            shutil.copy(file.locate(), folder)
    return [f"-I{folder}"]


@pytest.fixture(scope="session")
def libraries(nvcc, curand_flags):
    """Every CUDA example, and the probes, built and loaded."""
    # The stand-in has a cuRAND of its own.
    flags = [] if "stand_in" in mx._base.settings.CUDA_COMPILER.read() else curand_flags
    paths = [
        mx.library.build(ROOT / "lib_custom_op/relu_lib.cu", flags=flags),
        mx.library.build(ROOT / "tutorials/quadratic_op.cc", ROOT / "tutorials/quadratic_op.cu"),
        mx.library.build(Path(__file__).parent / "probes.cu"),
    ]
    return [mx.library.load(path, verbose=False) for path in paths]
