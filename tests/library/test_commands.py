import subprocess
from pathlib import Path

from click.testing import CliRunner

import opsmith as mx
from opsmith._cli import main


def opsmith(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_build_then_inspect(write_operator, tmp_path):
    source = write_operator("VALUE", "_contrib_listed")
    assert opsmith("build", source, "-o", tmp_path / "out.so", "--", "-DVALUE=1").exit_code == 0
    listing = opsmith("inspect", tmp_path / "out.so").output
    assert "contrib.listed(data=None)" in listing
    assert "1 input, 1 output, no backward" in listing


def test_the_first_word_after_the_double_dash_may_be_a_file_to_link(write_operator, tmp_path):
    helper = ["c++", "-c", "-fPIC", "-xc", "-", "-o", tmp_path / "helper.o"]
    subprocess.run(helper, input=b"int answer(void) { return 42; }", check=True)
    source = write_operator("answer()", "linked", file="v1.a.cc", prelude='extern "C" int answer();')
    result = opsmith("build", source, "--", tmp_path / "helper.o")
    assert result.exit_code == 0, result.stderr
    mx.library.load(result.stdout.strip(), verbose=False)
    assert mx.nd.linked(mx.nd.zeros(1)).asscalar() == 42


def test_failures_are_one_message_and_lose_nothing(write_operator):
    source = write_operator("nonsense", "failing")
    text = source.read_text()
    for arguments, message in [
        (["build", source], "nonsense"),
        (["build", source, "-o", source], "overwrite its source"),
    ]:
        result = opsmith(*arguments)
        assert result.exit_code != 0
        assert isinstance(result.exception, SystemExit)
        assert message in result.stderr
    assert source.read_text() == text


def test_config_points_at_the_headers():
    folder = Path(opsmith("config", "--include-dir").output.strip())
    assert (folder / "mxnet/lib_api.h").is_file()
    assert (folder / "opsmith/backend.h").is_file()
