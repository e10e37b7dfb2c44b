"""The ``header-reference`` directive: reference entries made from the ``///`` comments of C++ headers."""

import re
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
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
    text = re.sub(r"(`[^`]*`)|<", lambda found: found[1] or r"\<", item.comment)  # <cpu> is no HTML tag
    options = ":no-contents-entry:\n" if item.kind not in ("class", "struct") else ""
    return "".join(blocks) + f"{fence}{{{directive}}} {last}\n{options}\n{text}\n\n{members}\n{fence}\n"


def _join_overloads(entries: nodes.Element) -> None:
    """Move the signature of each function that has no text into the entry after it."""
    for entry in list(entries.findall(addnodes.desc)):
        *signatures, text = entry.children
        if entry["objtype"] == "function" and not text.children:
            next(entry.findall(addnodes.desc, include_self=False, siblings=True))[:0] = signatures
            entry.parent.remove(entry)


class _HeaderReference(SphinxDirective):
    """The argument is a header's path, as ``literalinclude`` takes it."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        _, path = self.env.relfn2path(self.arguments[0])
        self.env.note_dependency(path)
        items = documented(Path(path).read_text(encoding="utf-8"))
        if not items:
            raise self.error(f"{self.arguments[0]} documents nothing with ///")
        items.sort(
            key=lambda item: item.kind != "macro"
        )  # a header defines these last, but users start there
        entries = nodes.container("", *self.parse_text_to_nodes("\n".join(map(_markdown, items))))
        _join_overloads(entries)
        return entries.children
