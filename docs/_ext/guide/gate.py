"""The gate: a code block without proof that it works fails the build, with its file and line."""

import json
import re
import subprocess
from collections import Counter, defaultdict
from fnmatch import fnmatch
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.directives.code import LiteralInclude
from sphinx.util import logging
from sphinx.util.typing import ExtensionMetadata

from . import devices, examples, preprocessor, shell
from .cache import Slot
from .highlighting import language_of
from .pages import Page
from .runtime import compiler
from .sandbox import sandbox
from .state import builds
from .witness import fingerprint

logger = logging.getLogger(__name__)

_BLOCKS = (nodes.literal_block, nodes.doctest_block, addnodes.productionlist)
_REMOTE = re.compile(
    r"""(?:\b(?:src|srcset|data)=|<link\b[^>]*\bhref=|url\(|@import\s)\s*["']?(?:https?:)?//""", re.IGNORECASE
)
_UNTESTED = (
    "untested code block: make it a {code-cell}, a {literalinclude} of a file that the page compiles "
    "or runs, a >>> example, or commands from .ci/run"
)


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_directive("literalinclude", _Include, override=True)
    app.connect("doctree-read", _check_page, priority=600)
    return {"parallel_read_safe": False}


def generated_block(text: str, language: str = "text") -> nodes.literal_block:
    """For directives: a block of text that the build itself produced, such as a command's help."""
    return nodes.literal_block(text, text, language=language, generated=True)


class _Include(LiteralInclude):
    """``literalinclude``, which also notes where its text came from."""

    def run(self) -> list[nodes.Node]:
        if self.options.keys() & {"prepend", "append"}:
            raise self.error("prepend and append would show text that is in no tested file")
        names = [self.arguments[0], *([self.options["diff"]] if "diff" in self.options else [])]
        files = [str(self.env.relfn2path(name)[1]) for name in names]
        self.options.setdefault("language", language_of(Path(files[0]).name))
        result = super().run()
        for node in result:
            for block in node.findall(nodes.literal_block):
                block["included"] = files
        return result


def _check_page(app: Sphinx, doctree: nodes.document) -> None:
    name = app.env.docname
    counts = builds[app].snippets[name] = Counter()
    docstrings: dict[str, list[nodes.Element]] = defaultdict(list)
    for node in doctree.findall(nodes.Element):
        if isinstance(node, nodes.image | nodes.raw):
            _check_media(node, counts)
        if not isinstance(node, _BLOCKS) or _is_output(node):
            continue
        if node.astext().startswith(">>>") and "included" not in node:
            docstrings[str(node.source)].append(node)
        else:
            counts[_proof(app, name, node)] += 1
    if docstrings:
        _run_examples(app, name, list(docstrings.values()), counts)
    run = builds[app].runs.get(name)
    if run and run.failure:
        counts["untested"] += counts.pop("cell", 1)


def _proof(app: Sphinx, name: str, block: nodes.Element) -> str:
    """The kind of proof that a block has."""
    if block.parent.get("nb_element") == "cell_code_source":
        return "not-run" if block.parent.parent["cell_metadata"]["lacks"] else "cell"
    if "included" in block:
        return _include_proof(app, name, block)
    if block.get("language") in shell.LANGUAGES:
        for command in shell.commands(block.astext(), prompts=False):
            if not shell.run_by_ci(command, Path(app.srcdir)):
                return _refuse(block, f".ci/run does not run {command!r}; use a {{code-cell}} console")
        return "ci"
    if "source" in block:  # from {include} with :literal:, to which MyST gives no line
        lines = builds[app].pages[name].path.read_text(encoding="utf-8").splitlines()
        file = Path(block["source"]).name
        block.line = next((n for n, line in enumerate(lines, 1) if "{include}" in line and file in line), 1)
    return _refuse(block, _UNTESTED)


def _include_proof(app: Sphinx, name: str, block: nodes.Element) -> str:
    build = builds[app]
    run = build.runs.get(name)
    pages_run = {build.pages[other].path for other, result in build.runs.items() if not result.failure}
    for path in map(Path, block["included"]):
        if path in pages_run:
            continue
        skipped = run.proven.get(fingerprint(path.read_bytes())) if run else None
        patterns = app.config.guide_runtime_sources.items()
        flags = [flags for pattern, flags in patterns if fnmatch(str(path), f"{app.srcdir}/{pattern}")]
        if flags:
            try:
                skipped = _compile(app, path, flags[0])
            except subprocess.CalledProcessError as error:
                return _refuse(block, f"{path.name} does not compile:\n{error.stderr}")
        if skipped is not None:
            shown = block.astext()
            if len(block["included"]) > 1:  # a diff
                shown = "\n".join(line[1:] for line in shown.split("\n"))
            if complaint := preprocessor.complaint(shown, skipped):
                return _refuse(block, complaint)
        elif _waits_for_cuda(build.pages[name], path):
            return "not-run"
        elif run and run.failure:
            return "untested"  # the cell that failed has been reported
        else:
            return _refuse(block, f"no cell of this page compiled or ran {path.name}")
    return "listing"


def _waits_for_cuda(page: Page, path: Path) -> bool:
    """Whether the file is named by a cell that this machine could not run."""
    return path.suffix == ".cu" and any(
        cell.lacks == devices.NVCC and path.name in cell.text for cell in page.cells
    )


def _compile(app: Sphinx, path: Path, flags: list[str]) -> preprocessor.Skipped:
    """Compile one of the runtime's own files. Returns the lines that the compiler did not see."""
    build = builds[app]
    neighbours = [file.read_bytes() for file in sorted(path.parent.iterdir()) if file.is_file()]
    name = str(path.relative_to(app.srcdir))
    slot = Slot(build.cache / "compiled", name, neighbours, flags, build.runtime.digest)
    skipped: preprocessor.Skipped | None = slot.load()
    if skipped is None:
        command = [*compiler(), "-fsyntax-only", *flags, "-x", "c++", "-"]
        source = f'#include "{path}"\n'
        subprocess.run(command, input=source, cwd=app.srcdir, capture_output=True, text=True, check=True)
        kept = preprocessor.kept_lines(path, flags, Path(app.srcdir)).get(path.resolve(), set())
        skipped = preprocessor.skipped_lines(path.read_text(encoding="utf-8"), kept)
        slot.store(skipped)
    return skipped


def _run_examples(
    app: Sphinx, name: str, docstrings: list[list[nodes.Element]], counts: Counter[str]
) -> None:
    build = builds[app]
    page = build.pages[name]
    blocks = [block for docstring in docstrings for block in docstring]
    texts = [[block.astext() for block in docstring] for docstring in docstrings]
    request = {"setup": app.config.guide_doctest_setup, "docstrings": texts}
    inputs = (request, page.sources, build.runtime.digest, build.runtime.versions(page))
    slot = Slot(build.cache / "examples", name, *inputs)
    complaints = slot.load()
    if complaints is None:
        with sandbox(page.sources, build.runtime) as box:
            answer = box.scratch / "answer.json"
            result = subprocess.run(
                [box.python, "-m", examples.__name__],
                input=json.dumps({**request, "answer": str(answer)}),
                cwd=box.folder,
                env=box.variables,
                capture_output=True,
                text=True,
            )
            complaints = json.loads(answer.read_bytes()) if answer.exists() else [""] * len(blocks)
            if result.stderr or not answer.exists():
                complaints[0] += (
                    f"\nThe page's examples ended with status {result.returncode}:\n{result.stderr}"
                )
        if not any(complaints):
            slot.store(complaints)
    for block, complaint in zip(blocks, complaints, strict=True):
        counts[_refuse(block, f"wrong example: {complaint}") if complaint else "example"] += 1


def _check_media(node: nodes.Element, counts: Counter[str]) -> None:
    if isinstance(node, nodes.image):
        if not node.get("alt", "").strip():
            _refuse(node, "a picture needs alternative text; give it, or its cell, an :alt: option")
        if "://" in node["uri"]:
            _refuse(node, "a page may fetch nothing from another host")
        return
    html = node.astext()
    if re.search(r"<pre\b", html, re.IGNORECASE) and not _is_output(node):
        counts[_refuse(node, _UNTESTED)] += 1
    if re.search(r"""<img\b(?![^>]*\balt=["']?\w)""", html, re.IGNORECASE):
        _refuse(node, "a picture needs alternative text")
    if _REMOTE.search(html):
        _refuse(node, "a page may fetch nothing from another host")


def _is_output(node: nodes.Element) -> bool:
    """Whether the build produced this: as a cell's output, in a directive, or to quote an error."""
    while node is not None:
        if node.get("nb_element") == "cell_code_output" or node.get("generated"):
            return True
        if isinstance(node, nodes.system_message):
            return True
        node = node.parent
    return False


def _refuse(node: nodes.Element, message: str) -> str:
    while not node.line and node.parent:
        node = node.parent
    logger.error("%s", message, location=node)
    return "untested"
