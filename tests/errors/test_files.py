"""A file that cannot be loaded is named, with what is wrong with it, and the next load works."""

import platform
import subprocess

import pytest

import opsmith as mx
from errors.ordinary_calls import SOURCE, assert_works, error_of, functions_of


def missing(path, good):
    pass


def folder(path, good):
    path.mkdir()


def empty(path, good):
    path.touch()


def text(path, good):
    path.write_bytes(SOURCE.read_bytes())


def truncated(path, good):
    path.write_bytes(good[:5000])


def foreign_architecture(path, good):
    riscv = (243).to_bytes(2, "little")
    path.write_bytes(good[:18] + riscv + good[20:])


def compile_c(path, code):
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", path]
    subprocess.run(command, input=code, text=True, check=True)


def no_extension(path, good):
    compile_c(path, "int answer(void) { return 42; }")


def missing_symbol(path, good):
    compile_c(path, "extern int absent; int _opVersion(void) { return absent; }")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (missing, "there is no such file"),
        (folder, "it is a folder"),
        (empty, "it is empty"),
        (text, "it is a text file"),
        (truncated, "it is cut short"),
        (foreign_architecture, f"built for riscv64, and this machine is {platform.machine()}"),
        (no_extension, "not one of operators"),
        (missing_symbol, "undefined symbol: absent"),
    ],
)
def test_a_file_that_is_no_library_of_operators(tmp_path, make, words):
    good, path = mx.library.build(SOURCE), tmp_path / "mes opérateurs.so"
    make(path, good.read_bytes())
    before = mx.operator.get_all_registered_operators()
    message = error_of(mx.library.load, path)
    assert message.startswith(f"cannot load {path}: ") and words in message
    assert mx.operator.get_all_registered_operators() == before

    if not path.is_dir():
        path.write_bytes(good.read_bytes())
        assert_works(functions_of(path).stateless)
