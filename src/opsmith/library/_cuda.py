"""What is different about CUDA sources: nvcc compiles them, and they need CUDA's runtime library."""

import re
import shlex
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from .. import _settings
from ..base import BuildError
from ._compiler import Compiler

SUFFIX = ".cu"

# These go to nvcc and to nobody else. A value follows after "=".
_OWN_FLAGS = (
    *("-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code"),
    *("-lineinfo", "--generate-line-info", "-G", "--device-debug", "-use_fast_math", "--use_fast_math"),
    *("-fmad", "--fmad", "-maxrregcount", "--maxrregcount", "-Xptxas", "-Xcompiler"),
    *("--expt-relaxed-constexpr", "--extended-lambda", "-allow-unsupported-compiler"),
)
# nvcc has to know of these too. It passes the rest to the host's compiler, which also preprocesses GPU code.
_SHARED_FLAG = re.compile(r"-std=c\+\+\d+|-O\d|-g|-w")
_READ_BY_A_SHELL = re.compile(r'[$`"\\]')


def find_nvcc() -> Compiler:
    if shutil.which(shlex.split(_settings.CUDA_COMPILER.read())[0]) is None:
        raise BuildError(
            f"a {SUFFIX} source needs CUDA's compiler, and {_settings.CUDA_COMPILER.read()!r} was not found. "
            "Install the CUDA toolkit and put its bin folder on the PATH, or name nvcc in the environment "
            "variable NVCC. Compiling needs no GPU"
        )
    return Compiler.find(_settings.CUDA_COMPILER.read())


def is_own_flag(flag: str) -> bool:
    return flag.partition("=")[0] in _OWN_FLAGS


def arguments(host: Compiler, flags: Sequence[str], rest: Sequence[str | Path]) -> list[str]:
    """A command line for nvcc, from flags as g++ takes them and arguments as nvcc does."""
    program, *host_flags = host.command
    words = ["-ccbin", program]
    for flag in (*host_flags, *flags):
        if is_own_flag(flag) or _SHARED_FLAG.fullmatch(flag):
            words.append(flag)
        else:
            # nvcc splits this at bare commas, drops the backslashes, and hands the rest to a shell.
            words.append(r"-Xcompiler=\"" + flag.replace(",", r"\,") + r"\"")
    words += map(str, rest)
    _refuse_shell_syntax([program, *host_flags, *flags, *map(str, rest)])
    # nvcc warns about an option that is given twice. As with g++, the last one counts.
    for prefix in ("-std=", "-O"):
        for overridden in [word for word in words if word.startswith(prefix)][:-1]:
            words.remove(overridden)
    return words


def _refuse_shell_syntax(words: Iterable[str]) -> None:
    for word in words:
        if found := _READ_BY_A_SHELL.search(word):
            raise BuildError(
                f"nvcc runs its steps through a shell, which would read the {found[0]} in {word}"
            )


def link_flags(nvcc: Compiler) -> list[str]:
    """CUDA's runtime is linked statically, so that the library loads on a machine without CUDA."""
    plan = nvcc.run(["--dryrun", "-shared", "any.o"], "asking nvcc for its libraries")
    folders = re.findall(r"^#\$ LIBRARIES=(.*)", plan, re.MULTILINE)
    return [*shlex.split(" ".join(folders)), "-lcudart_static", "-ldl", "-lrt"]
