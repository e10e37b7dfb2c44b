"""A comparison is worth something only if it reaches real MXNet, and if it can fail."""

import numpy as np
import pytest

from parity.harness import RuntimeDied, ScenarioError, assert_same
from parity.scenarios import basics


def test_each_side_is_what_it_claims(mxnet, ours):
    assert mxnet.run(basics.identify) == ("mxnet", "1.9.1")
    assert ours.run(basics.identify)[0] == "opsmith"


def test_arrays_cross_between_numpy_versions(mxnet):
    values = np.arange(6, dtype="int32").reshape(2, 3)
    assert_same(mxnet.run(basics.double, values), values * 2)


def test_an_error_comes_back_and_the_process_goes_on(ours):
    with pytest.raises(ScenarioError, match="AttributeError"):
        ours.run(basics.double, None)
    assert ours.run(basics.identify)


def test_a_crash_is_reported_with_the_log(start):
    with pytest.raises(RuntimeDied, match="status 3:\nlast words"):
        start("opsmith").run(basics.exit_abruptly)


@pytest.mark.parametrize(
    "wrong",
    [
        {"y": [np.float32([1, 1.001])]},
        {"y": [np.float64([1, 1])]},
        {"y": [np.float32([1])]},
        {"y": [np.float32([1, np.nan])]},
        {"y": []},
        {},
    ],
)
def test_a_difference_fails(wrong):
    with pytest.raises(AssertionError):
        assert_same(wrong, {"y": [np.float32([1, 1])]})
