"""The runtime of the Opsmith guide. ``import opsmith as mx`` stands in for ``import mxnet``.

The source is meant to be read. Each step here builds on those before it:

1. What an operator is. ``_core.pyi`` lists what the C++ core offers, ``_operators/base.py`` is its operator
   interface as Python sees it, and ``_operators/softmax.py`` is a short, complete operator.
2. How one is found and called: ``_registry.py``, ``_namespaces.py``, ``ndarray/_function.py`` and
   ``_arguments.py``. The arrays are in ``ndarray/_array.py``.
3. Gradients: ``_tape.py`` records calls, ``_backprop.py`` walks them backwards, and ``autograd.py`` is
   what users see of both.
4. Graphs: in ``symbol/``, read ``_graph.py``, ``_compose.py``, ``_inference.py``, ``_memory_plan.py`` and
   ``_program.py``. Then ``executor.py``.
5. Your own operators: ``library/`` compiles and loads C++, and ``operator.py`` takes Python.

The rest only uses these, and can be read in any order: ``_checker/`` looks for an operator's mistakes,
``interop/`` lends operators to PyTorch and JAX, ``_subgraph/`` hands parts of a graph to a compiler,
``_formats/`` and ``gluon/`` open saved models, and ``_cli/`` is the command line.
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import _builtins, autograd, context, ndarray, random
from . import ndarray as nd
from ._base import settings
from .base import MXNetError
from .context import Context, cpu, current_context, gpu

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from . import executor, gluon, interop, library, model, operator, subgraph, symbol, test_utils, viz
    from . import symbol as sym
    from ._checker import check

__version__ = "0.1.0"

__all__ = [
    "Context",
    "MXNetError",
    "autograd",
    "check",
    "context",
    "cpu",
    "current_context",
    "executor",
    "gluon",
    "gpu",
    "interop",
    "library",
    "model",
    "nd",
    "ndarray",
    "operator",
    "random",
    "subgraph",
    "sym",
    "symbol",
    "test_utils",
    "viz",
]

# These are imported at their first use, to keep `import opsmith` quick. A colon picks a name from a module.
_LAZY = {
    "check": "_checker:check",
    "executor": "executor",
    "gluon": "gluon",
    "interop": "interop",
    "library": "library",
    "model": "model",
    "operator": "operator",
    "subgraph": "subgraph",
    "sym": "symbol",
    "symbol": "symbol",
    "test_utils": "test_utils",
    "viz": "viz",
}

settings.apply_thread_count()
_builtins.register_builtins()


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module_name, _, member = _LAZY[name].partition(":")
    module = importlib.import_module(f".{module_name}", __name__)
    globals()[name] = getattr(module, member) if member else module
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)


def load_ipython_extension(shell: "InteractiveShell") -> None:
    """Add the ``%%opsmith`` cell magic. IPython calls this for ``%load_ext opsmith``."""
    from ._magic import register

    register(shell)
