"""Runs compilers on the extension header, with every warning as an error."""

import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
INCLUDE = ROOT / "src/opsmith/include"
EXAMPLES = ROOT / "lib_custom_op"
PREBUILT = "-DOPSMITH_PREBUILT_SUPPORT"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def run(*command, stdin=None):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def compile_cxx(*arguments, compiler="g++", standard=17, stdin=None):
    run(compiler, f"-std=c++{standard}", "-fPIC", *STRICT, f"-I{INCLUDE}", *arguments, stdin=stdin)


def exported_symbols(library):
    """Maps the mangled name of each symbol that the library exports to nm's letter for its kind."""
    rows = (line.split(maxsplit=2) for line in run("nm", "-D", "--defined-only", library).splitlines())
    return {name: kind for _, kind, name in rows}
