"""Differences that "Coming from MXNet" lists, seen on both sides."""

import pytest

from guide.offered import MXNET_MODULES
from parity.harness import TESTS, RuntimeDied, ScenarioError
from parity.scenarios import differences

# The scenario, what MXNet gives, and what Opsmith gives.
DIFFERENCES = [
    (differences.added_gradient, 7, 14),
    (differences.gradient_from_eight_consumers, 7, 56),
    (differences.reversed_in_place, [4, 3, 3, 4], [4, 3, 2, 1]),
    (differences.first_workspace_survives, False, True),
    (differences.distinct_versions_of_five_arrays, 1, 5),
    (differences.where_a_kernel_fails, "the next read", "the call"),
    (differences.an_old_message_repeats, True, False),
    (differences.partly_known_shape, [(-1, 3)], [(0, 3)]),
    (differences.storage_of_a_built_ins_result, "csr", "default"),
    (differences.second_derivative, -0.25, "refused"),
    (differences.gradient_after_overwriting_an_input, 10, "refused"),
    (differences.storage_of_a_sparse_arrays_gradient, "row_sparse", "default"),
]


@pytest.fixture(scope="module")
def probes(build):
    return build(TESTS / "abi/probes.cc", "wheel_header")


@pytest.fixture(scope="module")
def both(mxnet, ours, probes):
    return mxnet.load(probes), ours.load(probes)


@pytest.mark.parametrize(("scenario", "in_mxnet", "here"), DIFFERENCES)
def test_difference(scenario, in_mxnet, here, both):
    assert [runtime.run(scenario) for runtime in both] == [in_mxnet, here]


def test_a_library_can_be_loaded_any_number_of_times(start, probes):
    assert start("mxnet").run(differences.loads_of_one_library, str(probes)) == 2
    assert start("opsmith").run(differences.loads_of_one_library, str(probes)) == 5


def test_integer_division_by_zero_does_not_end_the_process(start, ours):
    with pytest.raises(ScenarioError, match="integer division by zero"):
        ours.run(differences.integer_division_by_zero)
    with pytest.raises(RuntimeDied):
        start("mxnet").run(differences.integer_division_by_zero)


def test_the_modules_that_the_page_lists_are_mxnets(mxnet):
    assert mxnet.run(differences.missing_modules, MXNET_MODULES) == []
