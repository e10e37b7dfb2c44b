"""The ``offered`` directive: lists of what the runtime has and lacks, read from the runtime itself."""

from collections.abc import Iterable, Mapping

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from sphinx.util.typing import ExtensionMetadata

# The modules that users of MXNet 1.9.1 import. A parity test checks the names.
MXNET_MODULES = (
    *("attribute", "autograd", "base", "callback", "context", "engine", "error", "executor"),
    *("executor_manager", "gluon", "image", "initializer", "io", "kvstore", "library", "log", "lr_scheduler"),
    *("metric", "model", "module", "monitor", "name", "ndarray", "ndarray.random", "ndarray.sparse"),
    *("notebook", "numpy", "numpy_extension", "onnx", "operator", "optimizer", "profiler", "random"),
    *("recordio", "registry", "rnn", "rtc", "runtime", "symbol", "test_utils", "util", "visualization"),
)


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_directive("offered", _Offered)
    return {"parallel_read_safe": True}


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names, key=str.lower) if not name.startswith("_"))


def _table(headings: str, rows: Mapping[str, Iterable[str]]) -> str:
    lines = [f"| `{key}` | {_names(names)} |" for key, names in rows.items()]
    return "\n".join([f"| {headings} |", "|---|---|", *lines])


def _lists() -> dict[str, str]:
    import opsmith
    from opsmith._as_mxnet import our_module
    from opsmith._ops import registry

    modules = {name: our_module(f"mxnet.{name}") for name in MXNET_MODULES}
    contents = {f"mx.{name}": module.__all__ for name, module in modules.items() if module}
    # Objects rather than classes, since some attributes are set by a constructor.
    x = opsmith.sym.var("x", shape=(1,))
    objects = (opsmith.nd.ones(1), x, x.simple_bind(opsmith.cpu()), opsmith.gluon.SymbolBlock(x + 1, x))
    methods = {type(example).__name__: dir(example) for example in objects}
    return {
        "modules": _table("Module | Names", contents),
        "methods": _table("Class | Methods and properties", methods),
        "operators": _names(map(registry.python_path, registry.builtins)),
        "missing-modules": _names(name for name, module in modules.items() if not module),
    }


class _Offered(SphinxDirective):
    """The argument names one of the lists."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()  # the list can change while the page stays the same
        return self.parse_text_to_nodes(_lists()[self.arguments[0]])
