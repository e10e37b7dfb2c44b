import pytest

from guide import shell


@pytest.mark.parametrize(
    "line",
    [
        "false",
        "false | cat",
        "false && true",
        "echo $(false)",
        "(false; true)",
        "for i in 1 2; do\n  false\n  true\ndone",
        "no-such-program",
        "no-such-program || true",
        "if true; then",
    ],
)
def test_a_failing_line_stops_the_script(line):
    result = shell.run_strictly(f"{line}\necho reached", "")
    assert result.returncode != 0
    assert "reached" not in result.stdout


@pytest.mark.parametrize(
    "line",
    [
        "false || echo a b",
        "echo a \\\n  b",
        "cat <<END\na b\nEND",
        "x='a b'\n# a comment\n\necho $x",
        "if false; then\n  echo no\nelse\n  echo a b\nfi",
        "echo a b |\n  cat",
    ],
)
def test_a_sound_script_runs_as_it_would_in_bash(line):
    result = shell.run_strictly(line, "")
    assert (result.returncode, result.stdout, result.stderr) == (0, "a b\n", "")


def test_only_whole_lines_of_the_ci_script_count(tmp_path):
    (tmp_path / ".ci").mkdir()
    (tmp_path / ".ci/run").write_text(
        "# make\npip install nox\nnox -s docs\nif false; then\n  nox -s lab\nfi\n"
    )
    assert shell.run_by_ci("pip install nox && nox -s docs  # the site", tmp_path)
    for command in ("make", "nox -s doc", "nox -s lab", "nox -s docs && make", "# make"):
        assert not shell.run_by_ci(command, tmp_path)
