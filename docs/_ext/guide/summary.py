"""Says on each page how its snippets were tested, and totals that in ``{snippet-totals}``."""

from collections import Counter
from html import escape

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from sphinx.util.typing import ExtensionMetadata

from . import devices
from .state import builds

# For each kind of proof: a column heading, then the words for one snippet and for several.
_KINDS = {
    "cell": ("Cells run", "cell ran", "cells ran"),
    "listing": ("Listings", "listing was compiled or run", "listings were compiled or run"),
    "example": ("Examples run", "example ran", "examples ran"),
    "ci": ("Run by CI", "shell example is run by CI", "shell examples are run by CI"),
    "not-run": ("Needed CUDA", "needed CUDA and was left out", "needed CUDA and were left out"),
}


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_directive("snippet-totals", _Totals)
    app.connect("doctree-resolved", _summarise)
    return {"parallel_read_safe": True}


class _Totals(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        return [nodes.container(snippet_totals=True)]  # filled once every page has been read


def _summarise(app: Sphinx, doctree: nodes.document, name: str) -> None:
    build = builds[app]
    for container in doctree.findall(nodes.container):
        if container.get("snippet_totals"):
            container += nodes.raw("", _table(app, name), format="html")
    if (report := devices.report(build.pages[name].tags)) and (title := doctree.next_node(nodes.title)):
        title.parent.insert(title.parent.index(title) + 1, nodes.note("", nodes.paragraph("", report)))
    if counts := build.snippets[name]:
        text = f"{_sentence(counts)} Built with {', '.join(build.runtime.versions(build.pages[name]))}."
        doctree += nodes.paragraph("", text, classes=["proof"])


def _sentence(counts: Counter[str]) -> str:
    tested = counts.total() - counts["untested"] - counts["not-run"]
    details = [
        f"{counts[kind]} {one if counts[kind] == 1 else several}"
        for kind, (_, one, several) in _KINDS.items()
        if counts[kind]
    ]
    how = f" ({', '.join(details)})" if details else ""
    return f"Snippets tested on this page: {tested} of {counts.total()}{how}."


def _table(app: Sphinx, here: str) -> str:
    def row(label: str, counts: Counter[str]) -> str:
        numbers = [*(counts[kind] for kind in _KINDS), counts["untested"]]
        return f"<tr><td>{label}</td>{''.join(f'<td>{number}</td>' for number in numbers)}</tr>"

    def link(name: str) -> str:
        address = app.builder.get_relative_uri(here, name) or "#"
        return f'<a href="{escape(address)}">{escape(app.env.titles[name].astext())}</a>'

    snippets = builds[app].snippets
    headings = ["Page", *(words[0] for words in _KINDS.values()), "Untested"]
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    in_reading_order = dict.fromkeys([*app.env.collect_relations(), *sorted(snippets)])
    body = "".join(row(link(name), snippets[name]) for name in in_reading_order if snippets.get(name))
    total = row("Whole site", sum(snippets.values(), Counter()))
    table = f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody><tfoot>{total}</tfoot>"
    return f'<div class="pst-scrollable-table-container"><table class="table totals">{table}</table></div>'
