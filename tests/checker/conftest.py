from pathlib import Path

import pytest

import opsmith as mx
from opsmith._checker import make_job
from opsmith._checker.child import Child
from opsmith._checker.examination import examine

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def faulty_library():
    return mx.library.build(HERE / "faulty_ops.cc")


@pytest.fixture(scope="session")
def faulty(faulty_library):
    mx.library.load(faulty_library, verbose=False)
    mx.library.load(mx.library.build(HERE / "faulty_backend.cc"), verbose=False)


@pytest.fixture(scope="module")
def check():
    """`mx.check`, but with one child process for as long as it stays healthy, as `opsmith check` has it."""
    with Child() as child:
        yield lambda op, /, *inputs, **attrs: examine(child, make_job(op, inputs, attrs))
