import pytest

import opsmith as mx
from errors.ordinary_calls import SOURCE, OrdinaryCalls


@pytest.fixture(scope="module")
def library():
    return mx.library.build(SOURCE)


class TestWithOurHeader(OrdinaryCalls):
    pass
