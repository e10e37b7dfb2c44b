"""Runs the cells of one page in a Jupyter kernel, and judges each one's outcome."""

import re
import subprocess
from dataclasses import dataclass, field
from typing import Any

from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import v4

from .pages import Cell, Page
from .runtime import Runtime
from .sandbox import Sandbox, fingerprint, sandbox

Output = dict[str, Any]  # in the notebook format

_SECONDS_PER_CELL = 900
# The kernel copies what native code prints into the cell. The terminal needs no second copy.
_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# These mean that the example itself is broken, not that it showed the mistake it was written to show.
_ACCIDENTS = {"NameError", "SyntaxError", "IndentationError", "ImportError", "ModuleNotFoundError"}


@dataclass
class Run:
    outputs: list[list[Output]]  # one list for each of the page's cells
    proven: list[str] = field(default_factory=list)  # fingerprints of the files compiled or run
    failure: tuple[int, str] | None = None  # line and message


def execute(page: Page, runtime: Runtime) -> Run:
    """Run a page from top to bottom, or to the first cell that fails."""
    run = Run([[] for _ in page.cells])
    with sandbox(page.sources, runtime) as box:
        kernel = _Kernel(box)
        with kernel.setup_kernel(cwd=box.folder, env=box.variables, cleanup_kc=True, **_QUIET):
            outputs, reply = kernel.run(f"%load_ext {__package__}.kernel")
            if reply["status"] != "ok":
                raise RuntimeError(f"the kernel cannot be made strict: {text_of(outputs)}")
            for cell, outputs in zip(page.cells, run.outputs, strict=True):
                if cell.kind == "markdown" or cell.lacks:
                    continue
                problem = _run_cell(kernel, cell, outputs)
                outputs[:] = _scrubbed(outputs, box)
                box.collect_proofs()
                if problem:
                    run.failure = (cell.line, _COLOUR.sub("", problem))
                    break
        run.proven = sorted(box.proven)
    run.failure = run.failure or _unused_file(page, run.proven)
    return run


def _unused_file(page: Page, proven: list[str]) -> tuple[int, str] | None:
    """Saving a program does not test it: a later cell must use it, or show that it fails."""
    mistakes = "\n".join(cell.text for cell in page.cells if "raises-exception" in cell.tags)
    for cell in page.cells:
        if cell.lacks:
            continue
        if saved := re.fullmatch(r"%%writefile (\S+\.(?:cc|cpp|cu|py))\n(.*?)\n?", cell.text, re.DOTALL):
            name, text = saved.groups()
            if fingerprint(f"{text}\n".encode()) not in proven and name not in mistakes:
                return cell.line, f"no cell of this page compiled or ran {name}"
    return None


def text_of(outputs: list[Output]) -> str:
    """All that a cell printed, returned or raised."""
    return "".join(
        output.get("text") or output.get("evalue") or output.get("data", {}).get("text/plain", "") + "\n"
        for output in outputs
    )


class _Kernel(NotebookClient):
    """A kernel in the sandbox's Python, which reports an error instead of raising it."""

    def __init__(self, box: Sandbox) -> None:
        class Manager(AsyncKernelManager):
            def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
                return [
                    *(str(box.python), "-m", "ipykernel_launcher", "-f", self.connection_file),
                    "--HistoryManager.enabled=False",
                    "--InlineBackend.figure_formats=retina",
                ]

        # Sockets in the sandbox, rather than TCP ports for which parallel kernels would race.
        manager = Manager(transport="ipc", ip=str(box.scratch / "socket"))
        super().__init__(
            v4.new_notebook(), manager, timeout=_SECONDS_PER_CELL, startup_timeout=180, allow_errors=True
        )
        self.shutdown_kernel = "immediate"
        self.reply: dict[str, Any] = {}
        self.on_cell_executed = lambda execute_reply, **_: self.reply.update(execute_reply)

    def run(self, code: str) -> tuple[list[Output], dict[str, Any]]:
        cell = v4.new_code_cell(code)
        self.nb.cells.append(cell)
        self.reply["content"] = {"status": "ok"}  # an empty cell gets no reply
        self.execute_cell(cell, len(self.nb.cells) - 1)
        return cell.outputs, self.reply["content"]


def _run_cell(kernel: _Kernel, cell: Cell, outputs: list[Output]) -> str | None:
    """Fill in a cell's outputs, and say what is wrong with them."""
    try:
        produced, reply = kernel.run(cell.code)
    except DeadKernelError:
        return "the cell crashed the kernel"
    except CellTimeoutError:
        return f"the cell ran for more than {_SECONDS_PER_CELL} seconds"
    outputs += produced
    errors = [output for output in outputs if output["output_type"] == "error"]
    stderr = text_of([output for output in outputs if output.get("name") == "stderr"])
    raised = reply["status"] != "ok" or bool(errors)

    if "raises-exception" in cell.tags:
        if not raised:
            return "the cell is tagged raises-exception, but raised nothing"
        if reply.get("ename") in _ACCIDENTS and "expect" not in cell.options:
            return f"the cell raised {reply['ename']}: {reply['evalue']}; if on purpose, add :expect:"
        for error in errors:
            error["traceback"] = [f"{error['ename']}: {error['evalue']}"]
            if error["ename"] == "ShellError":
                outputs.remove(error)  # a terminal shows only what the command printed
    elif raised:
        traceback = "\n".join(line for error in errors for line in error["traceback"])
        if reply.get("ename") == "ShellError":
            traceback = ""
        return f"the cell failed: {reply.get('ename')}\n{text_of(outputs)}\n{traceback}".rstrip()
    elif "shows-warning" in cell.tags:
        if not stderr:
            return "the cell is tagged shows-warning, but wrote nothing to stderr"
    elif stderr:
        return f"the cell wrote to stderr:\n{stderr}"

    shown = f"{reply.get('ename', '')}: {text_of(outputs)}"
    if str(cell.options.get("expect", "")) not in shown:
        return f"expected {cell.options['expect']!r} in the cell's output, but got:\n{shown.lstrip(': ')}"
    return None


def _scrubbed(value: Any, box: Sandbox) -> Any:
    if isinstance(value, str):
        return box.scrub(value)
    if isinstance(value, list):
        return [_scrubbed(item, box) for item in value]
    if isinstance(value, dict):
        encoded = ("image/png", "image/jpeg", "image/gif")
        return {key: item if key in encoded else _scrubbed(item, box) for key, item in value.items()}
    return value
