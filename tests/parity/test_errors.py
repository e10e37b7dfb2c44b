"""The ordinary mistakes of tests/errors, in a library built with MXNet's own header."""

import json

import pytest
from click.testing import CliRunner

from errors.ordinary_calls import SOURCE, OrdinaryCalls
from opsmith._cli import main
from parity.harness import EXAMPLES, TESTS


@pytest.fixture(scope="module")
def library(build):
    return build(SOURCE, "wheel_header")


class TestWithMXNetsHeader(OrdinaryCalls):
    pass


def test_the_checker_needs_no_rebuild(build):
    def check(library, *names):
        result = CliRunner().invoke(
            main, ["check", str(library), "--json", *(f"--op={name}" for name in names)]
        )
        return result.exit_code, {report["operator"]: report for report in json.loads(result.stdout)}

    assert check(build(EXAMPLES / "gemm_lib.cc", "wheel_header"))[0] == 0
    expected = {
        "ck_small_workspace": ["bounds"],
        "ck_two_mistakes": ["bounds", "gradient"],
        "ck_unset_shape": ["inference", "outputs"],
        "ck_misreads_int32": ["dtypes"],
        "ck_state_no_backward": [],
    }
    status, reports = check(build(TESTS / "checker/faulty_ops.cc", "wheel_header"), *expected)
    assert status == 1
    assert {name: [f["check"] for f in report["findings"]] for name, report in reports.items()} == expected
