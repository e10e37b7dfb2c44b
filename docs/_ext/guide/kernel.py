"""An IPython extension for the build's kernels: a shell line that fails raises an exception."""

import sys
from typing import Any

from IPython.utils.text import SList

from . import shell, witness

# Stand-ins that note what these tools compile. Other programs still find the real ones on the PATH.
_WITNESSES = "".join(
    f'{tool}() {{ PATH="${witness.TOOLS_VARIABLE}:$PATH" command {tool} "$@"; }}\n' for tool in witness.TOOLS
)


class ShellError(Exception):
    """A shell command ended with a status other than zero."""


def _run(script: str, show: bool = True) -> str:
    result = shell.run_strictly(script, _WITNESSES)
    if show:
        print(result.stdout, end="", flush=True)
    print(result.stderr, end="", file=sys.stderr, flush=True)
    if result.returncode:
        raise ShellError(f"exit status {result.returncode}")
    return result.stdout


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

    ipython.system = system
    ipython.getoutput = getoutput
    for name in ("bash", "sh", "script"):
        ipython.register_magic_function(bash, "cell", name)
