"""Each page with cells as a Jupyter notebook, and as a zip that also holds its sources."""

import io
import json
import shlex
import zipfile
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.typing import ExtensionMetadata

from . import devices
from .pages import Cell, Page
from .plain_markdown import PlainMarkdown
from .state import builds

logger = logging.getLogger(__name__)

_METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python"},
}


def setup(app: Sphinx) -> ExtensionMetadata:
    app.connect("doctree-resolved", _offer)
    return {"parallel_read_safe": True}


def files(page: Page, root: Path, site_url: str = "") -> dict[str, bytes]:
    """The notebook and its sources, by name."""
    markdown = PlainMarkdown(page.path, root, site_url)
    cells = [_cell(cell, markdown) for cell in page.cells]
    # The note goes under the title, which is the first line of the first cell.
    title, _, rest = cells[0]["source"].partition("\n")
    if page.cells[0].kind == "markdown":
        cells[0]["source"] = f"{title}\n\n*{_needs(page)}*\n{rest}"
    notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": _METADATA, "cells": cells}
    return {f"{page.path.stem}.ipynb": json.dumps(notebook, indent=1).encode(), **page.sources}


def archive(name: str, contents: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as bundle:
        for file, content in contents.items():
            # A fixed date in the past: make distrusts a file from the future of the reader's time zone.
            entry = zipfile.ZipInfo(f"{name}/{file}")
            entry.external_attr = 0o644 << 16
            bundle.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _installation(page: Page) -> str:
    """By the checkout's path: a package called opsmith on an index would be a stranger's."""
    extras = ",".join(dict.fromkeys(["notebook", *page.extras]))
    return shlex.join(["pip", "install", f".[{extras}]", *page.packages])


def _needs(page: Page) -> str:
    text = f"To install what this notebook needs, run `{_installation(page)}` in a checkout of Opsmith."
    if needed := devices.needed(page.tags):
        text += f" Some cells also need {needed}."
    if "raises-exception" in page.tags:
        text += " Some cells fail on purpose; if your editor stops at one, go on from the next."
    if page.sources:
        text += f" Keep {', '.join(f'`{name}`' for name in page.sources)} beside it."
    return text


def _cell(cell: Cell, markdown: PlainMarkdown) -> dict[str, Any]:
    if cell.kind == "markdown":
        return {"cell_type": "markdown", "metadata": {}, "source": markdown.convert(cell.text)}
    code, tags = cell.code, cell.tags
    if cell.kind == "console":
        # Stop at the first line that fails, as the build does. An expected failure needs no traceback.
        options = "--no-raise-error " if "raises-exception" in tags else ""
        code = code.replace("%%bash", f"%%bash {options}-e", 1)
    if devices.NEEDS_GPU in tags:
        # With this tag, Run All goes on to the cells that need only nvcc.
        code, tags = f"# Skip this cell if you have no GPU.\n{code}", sorted({*tags, "raises-exception"})
    metadata: dict[str, Any] = {"tags": tags}
    if "solution" in cell.tags:
        metadata["jupyter"] = {"source_hidden": True, "outputs_hidden": True}
    return {
        "cell_type": "code",
        "metadata": metadata,
        "source": code,
        "outputs": [],
        "execution_count": None,
    }


def _offer(app: Sphinx, doctree: nodes.document, name: str) -> None:
    """Write a page's downloads beside its HTML, and link to them under the title."""
    page = builds[app].pages[name]
    if name == app.config.root_doc or all(
        cell.kind == "markdown" or {"remove-cell", "remove-input"} & set(cell.tags) for cell in page.cells
    ):
        return
    try:
        contents = files(page, Path(app.srcdir), app.config.html_baseurl)
    except (OSError, ValueError) as error:
        logger.error("cannot write the page as a notebook: %s", error, location=name)
        return
    stem = page.path.stem
    folder = (app.outdir / name).parent
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{stem}.ipynb").write_bytes(contents[f"{stem}.ipynb"])
    (folder / f"{stem}.zip").write_bytes(archive(stem, contents))
    html = (
        f'<p class="downloads">Run this page yourself: '
        f'<a download href="{quote(stem)}.zip">notebook with sources (.zip)</a> or '
        f'<a download href="{quote(stem)}.ipynb">notebook alone (.ipynb)</a>.<br>'
        f"In a checkout of Opsmith, <code>{escape(_installation(page))}</code> installs what it needs.</p>"
    )
    if title := doctree.next_node(nodes.title):
        title.parent.insert(title.parent.index(title) + 1, nodes.raw("", html, format="html"))
