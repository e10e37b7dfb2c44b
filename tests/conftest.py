import functools
from pathlib import Path

import pytest
from hypothesis import settings

import opsmith as mx

EXAMPLES = Path(__file__).parent.parent / "lib_custom_op"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def example():
    """Builds and loads one of the example libraries: `example("gemm")`."""
    build = functools.cache(lambda name: mx.library.build(EXAMPLES / f"{name}_lib.cc"))
    return lambda name: mx.library.load(build(name), verbose=False)
