"""An IPython extension for the build's kernels: no failure goes unseen."""

import ast
import sys
import traceback
from contextlib import redirect_stdout
from io import StringIO
from typing import Any

from IPython.utils.text import SList

from . import shell, witness

# Stand-ins that note what these tools compile. Other programs still find the real ones on the PATH.
_WITNESSES = "".join(
    f'{tool}() {{ PATH="${witness.TOOLS_VARIABLE}:$PATH" command {tool} "$@"; }}\n' for tool in witness.TOOLS
)


class ShellError(Exception):
    """A shell command ended with a status other than zero."""


class NoSuchCommand(Exception):
    """The shell found no such program, or could not start it."""


def _run(script: str, show: bool = True) -> str:
    result = shell.run_strictly(script, _WITNESSES)
    if show:
        print(result.stdout, end="", flush=True)
    print(result.stderr, end="", file=sys.stderr, flush=True)
    if result.returncode in (126, 127):
        raise NoSuchCommand(result.stderr.strip())
    if result.returncode:
        raise ShellError(f"exit status {result.returncode}")
    return result.stdout


def _stopped_early(code: str, error: BaseException) -> bool:
    """Whether the error came before the cell's last statement."""
    lines = (
        line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_name == "<module>"
    )
    failed, statements = next(lines, sys.maxsize), ast.parse(code).body
    while statements and isinstance(last := statements[-1], ast.With):
        statements = [*statements[:-1], *last.body]
    return len(statements) > 1 and failed < statements[-1].lineno


def load_ipython_extension(ipython: Any) -> None:
    def system(command: str) -> None:
        _run(ipython.var_expand(command, depth=1))

    def getoutput(command: str, split: bool = True, depth: int = 0) -> Any:
        output = _run(ipython.var_expand(command, depth=depth + 1), show=False)
        return SList(output.splitlines()) if split else output

    def bash(line: str, cell: str) -> None:
        if line.strip():
            raise ShellError("on a page, a shell cell starts with %%bash alone")
        _run(cell)

    lenient_cd = ipython.find_line_magic("cd")

    def cd(line: str) -> None:
        with redirect_stdout(StringIO()) as printed:
            lenient_cd(line)
        if "[Errno" in printed.getvalue():  # IPython only prints this
            raise FileNotFoundError(printed.getvalue().strip())
        print(printed.getvalue(), end="")

    def after_cell(result: Any) -> None:
        error = result.error_in_exec
        if error and _stopped_early(ipython.transform_cell(result.info.raw_cell), error):
            print(shell.UNREACHED, file=sys.stderr, flush=True)

    ipython.system = system
    ipython.getoutput = getoutput
    ipython.automagic = False  # or a magic without its % would escape the build's list
    ipython.events.register("post_run_cell", after_cell)
    ipython.register_magic_function(cd, "line", "cd")
    for name in ("bash", "sh"):
        ipython.register_magic_function(bash, "cell", name)
