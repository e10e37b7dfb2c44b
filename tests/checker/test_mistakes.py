"""Each faulty operator gets the finding that it deserves, and no other."""

import numpy as np
import pytest

import opsmith as mx

pytestmark = pytest.mark.usefixtures("faulty")

# The operator, then for each finding its check, its step and some of its words.
MISTAKES = {
    "write_after": [
        ("bounds", "forward", "wrote past the end of output 0: it has 15 elements, and element 15")
    ],
    "write_before": [
        ("bounds", "forward", "wrote before the start of output 0: it has 15 elements, and element -1")
    ],
    "read_after": [("bounds", "forward", "read past the end of input 0")],
    "read_before": [("bounds", "forward", "read before the start of input 0")],
    "gradient_after": [("bounds", "backward", "wrote past the end of the gradient of input 0")],
    "read_gradient_before": [("bounds", "backward", "read before the start of the gradient of output 0")],
    "copy_too_much": [
        ("bounds", "forward", "read past the end of input 0"),
        ("bounds", "forward", "wrote past the end of output 0"),
    ],
    "run_away": [
        ("completion", "forward", "SIGSEGV"),
        ("bounds", "forward", "wrote past the end of output 0"),
    ],
    "small_workspace": [("bounds", "forward", "wrote past the end of the workspace: it has 56 bytes")],
    "reads_past_workspace": [("bounds", "forward", "read past the end of the workspace")],
    "large_only": [("bounds", "forward", "it has 33,667 elements")],
    "shapes_not_compared": [("bounds", "forward", "read past the end of input 1")],
    "aligned_tail": [
        ("bounds", "forward", "wrote past the end of output 0: it has 15 elements, and element 15")
    ],
    "sparse_overrun": [("bounds", "forward", "wrote past the end of the values of output 0")],
    "threaded": [("bounds", "forward", "read past the end of input 0")],
    "skip_tail": [("outputs", "forward", "left 3 of 15 elements of output 0 unwritten. The first is [2, 2]")],
    "skip_negatives": [("outputs", "forward", "unwritten")],
    "sparse_unwritten": [("outputs", "forward", "left 1 of 10 elements")],
    "empty_backward": [("outputs", "backward", "left 15 of 15 elements of the gradient of input 0")],
    "accumulate": [("outputs", "forward", "15 of 15 elements of output 0 depend on what it held")],
    "scale_by_zero": [("outputs", "forward", "depend on what it held")],
    "accumulate_gradient": [("outputs", "backward", "depend on what it held")],
    "scalar_sum": [("outputs", "forward", "depend on what it held"), ("outputs", "forward", "unwritten")],
    "change_input": [("inputs", "forward", "of input 0, which it may only read")],
    "change_gradient": [("inputs", "backward", "15 of 15 elements of the gradient of output 0")],
    "half_gradient": [("gradient", "backward", "0.5 times what it should be")],
    "slightly_off": [("gradient", "backward", "1.01 times what it should be")],
    "no_chain_rule": [("gradient", "backward", "stays the same when the output's gradient changes")],
    "one_wrong": [
        ("gradient", "backward", "wrong in 1 of 15 elements compared. At [1, 2], backward gives 0 ")
    ],
    "nan_gradient": [("gradient", "backward", "backward gives nan")],
    "wrong_relu": [("gradient", "backward", "finite differences give 0.")],
    "two_mistakes": [("bounds", "backward", "wrote past the end"), ("gradient", "backward", "0.5 times")],
    "own_generator": [("repeatability", "forward", "differ in a second run with the same seed")],
    "stale_workspace": [("repeatability", "forward", "when the workspace starts with other contents")],
    "misreads_float64": [("dtypes", "forward", "Inference accepts float64,")],
    "misreads_float32": [("dtypes", "forward", "Inference accepts float32,")],
    "misreads_float16": [("dtypes", "forward", "Inference accepts float16,")],
    "misreads_int32": [("dtypes", "forward", "Inference accepts int32,")],
    "misreads_input_only": [("dtypes", "forward", "Inference accepts float64,")],
    "unset_dtype": [("inference", "dtype inference", "left the dtype of output 0 unset")],
    "unset_shape": [
        ("inference", "shape inference", "left that shape unset"),
        ("outputs", "forward", "unwritten"),
    ],
    "backend_unset": [("inference", "shape inference", "left the shape of output 0 unset")],
    "inference_crash": [("completion", "shape inference", "SIGABRT")],
    "null": [("completion", "forward", "segmentation fault (SIGSEGV) at a null pointer")],
    "abort": [("completion", "forward", "(SIGABRT). It printed:\nlast words")],
    "exit": [("completion", "forward", "ended the process, with exit status 0")],
    "recurse": [("completion", "forward", "SIGSEGV")],
    "backward_null": [("completion", "backward", "null pointer")],
    "forward_throws": [("completion", "forward", "not today")],
    "backward_throws": [("completion", "backward", "not today")],
    "forward_assigns": [("requests", "forward", "ignores a request to add to output 0")],
    "backward_assigns": [("requests", "backward", "ignores a request to add to the gradient of input 0")],
    "not_in_place": [("requests", "forward", "may share memory with input 0")],
}


def statuses(report):
    return {row.name: row.status for row in report.checks}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_found(check, name):
    # Each crash costs a new process, so most of those operators get one shape only.
    report = check(
        f"ck_{name}", *[(3, 5)] * (name in ("run_away", "abort", "exit", "recurse", "backward_null"))
    )
    assert not report.ok
    assert len(report.findings) == len(MISTAKES[name]), report
    for kind, step, words in MISTAKES[name]:
        found = [
            f for f in report.findings if f.check == kind and f.where.startswith(step) and words in f.what
        ]
        assert found, report
        assert found[0].inputs and found[0].cause
        assert statuses(report)[kind] == "failed"


def test_every_check_has_a_faulty_operator(check):
    assert {kind for findings in MISTAKES.values() for kind, _, _ in findings} == set(
        statuses(check("ck_correct"))
    )


@pytest.mark.parametrize("name", ["correct", "relu", "sawtooth", "backend_correct"])
def test_a_correct_operator_passes(check, name):
    report = check(f"ck_{name}")
    assert report.ok, report
    assert statuses(report)["gradient"] == "passed"


@pytest.mark.parametrize("name", ["needs_alignment", "demands_alignment", "rounds_workspace_up"])
def test_needing_aligned_memory_is_no_finding(check, name):
    report = check(f"ck_{name}")
    assert report.ok, report
    assert statuses(report)["bounds"] == "passed"
    assert "needs aligned memory" in report.notes[0]


@pytest.mark.parametrize("name", ["no_backward", "state_no_backward"])
def test_having_no_backward_is_no_fault_and_no_pass(check, name):
    report = check(f"ck_{name}")
    assert report.ok and not report.notes, report
    rows = {row.name: row for row in report.checks}
    assert (rows["gradient"].status, rows["gradient"].detail) == ("not run", "the operator has no backward")
    assert rows["bounds"].detail.endswith("(forward only)")


@pytest.mark.parametrize("name", ["ck_relu", "ck_sawtooth", "abs", "max", "relu"])
@pytest.mark.parametrize("offset", [0, 1e-7, -1e-4, 1e-3])
def test_kinks_and_jumps_raise_no_alarm(check, name, offset):
    report = check(name, np.array([0, 0, 1, -1, 2, 2, 0.5], np.float32) + np.float32(offset))
    assert report.ok, report


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_the_size_of_the_values_does_not_matter(check, scale):
    values = np.array([1, -2, 3, 0.5], np.float32) * np.float32(scale)
    assert statuses(check("ck_correct", values))["gradient"] == "passed"
    assert statuses(check("ck_half_gradient", values))["gradient"] == "failed"


def test_a_gradient_that_cannot_be_measured_is_not_passed(check):
    assert statuses(check("ck_relu", np.zeros(3, np.float32)))["gradient"] == "not run"


def test_what_a_crash_prevented_is_not_passed(check):
    rows = statuses(check("ck_null", (3,)))
    assert [name for name, status in rows.items() if status == "passed"] == ["inference"]
    rows = statuses(check("ck_backward_null", (3,)))
    assert (rows["outputs"], rows["gradient"]) == ("passed", "not run")


def test_an_endless_loop_is_a_finding(monkeypatch):
    monkeypatch.setenv("OPSMITH_CHECK_TIMEOUT", "1.5")
    (finding,) = mx.check("ck_spin").findings
    assert finding.what == "Forward had not returned after 1.5 s, and was stopped."


def test_a_finding_names_the_line(tmp_path):
    source = tmp_path / "lined.cc"
    source.write_text(
        '#include "mxnet/lib_api.h"\n'
        'REGISTER_OP(ck_lined).input("data").forward([](auto call) {\n'
        "  auto y = call.output(0);\n"
        "  for (int64_t i = 0; i <= y.size(); ++i) y[i] = 1;\n"
        "});\n"
    )
    mx.library.load(mx.library.build(source, flags=["-g", "-O0"]), verbose=False)
    assert mx.check("ck_lined", (3,)).findings[0].where == "forward, lined.cc, line 4"
