"""The ``header-reference`` directive: reference entries made from the ``///`` comments of C++ headers."""

from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from sphinx.util.typing import ExtensionMetadata

from .declarations import Declaration, documented


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_directive("header-reference", _HeaderReference)
    return {"parallel_read_safe": True}


def _markdown(item: Declaration, fence: str = "`````") -> str:
    directive = "c:macro" if item.kind == "macro" else f"cpp:{item.kind}"
    # A MyST directive takes one line of argument. So each overload gets its own, and the last has the text.
    *others, last = item.signatures
    blocks = [f"{fence}{{{directive}}} {signature}\n:no-contents-entry:\n{fence}\n" for signature in others]
    members = "\n".join(_markdown(member, fence[1:]) for member in item.members)
    options = ":no-contents-entry:\n" if item.kind not in ("class", "struct") else ""
    return (
        "".join(blocks) + f"{fence}{{{directive}}} {last}\n{options}\n{item.comment}\n\n{members}\n{fence}\n"
    )


class _HeaderReference(SphinxDirective):
    """The argument is a header's path, as ``literalinclude`` takes it."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        _, path = self.env.relfn2path(self.arguments[0])
        self.env.note_dependency(path)
        items = documented(Path(path).read_text(encoding="utf-8"))
        if not items:
            raise self.error(f"{self.arguments[0]} documents nothing with ///")
        return self.parse_text_to_nodes("\n".join(map(_markdown, items)))
