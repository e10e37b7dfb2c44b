from pathlib import Path

import pytest

import opsmith as mx
from abi.plain import ACCOUNTS, build_plain

HERE = Path(__file__).parent


@pytest.fixture(scope="session", autouse=True)
def probes():
    for source in ("probes.cc", "faulty.cc"):
        mx.library.load(mx.library.build(HERE / source), verbose=False)


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """Loads the plain C library, and gives a function that reads its accounts."""
    mx.library.load(build_plain(tmp_path_factory.mktemp("plain")), verbose=False)

    def accounts():
        _, numbers = mx.nd.plain_add(mx.nd.ones(1), mx.nd.ones(1))
        return dict(zip(ACCOUNTS, numbers.asnumpy().tolist(), strict=True))

    return accounts


@pytest.fixture
def tally():
    """`tally("states alive")` is how far that count of the probe library has moved during this test."""
    names = ("states alive", "states created", "backward calls")
    before = mx.nd.probe_tallies().asnumpy()
    return lambda name: (mx.nd.probe_tallies().asnumpy() - before)[names.index(name)]
