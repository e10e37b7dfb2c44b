"""Tests a README, whose blocks must be plain Markdown, by running it as a page."""

import re
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from . import examples, preprocessor, shell
from .execution import execute, text_of
from .pages import Cell, Page, PageError, code_cells
from .runtime import Runtime
from .witness import fingerprint

_SAVE_AS = re.compile(r"<!-- file: (\S+) -->")


def check_readme(path: Path, files: dict[str, bytes], runtime: Runtime) -> None:
    """Run a README among copies of ``files``. Raises PageError at the first block without proof."""
    page = Page(path, [], dict(files))
    quotations: list[tuple[Token, int]] = []  # each with the number of cells above it
    tokens = MarkdownIt().parse(path.read_text(encoding="utf-8-sig"))
    for previous, token in zip([None, *tokens], tokens, strict=False):
        if token.type == "html_block" and "<pre" in token.content:
            raise PageError(_line(token), "a <pre> block cannot be tested")
        if token.type not in ("fence", "code_block"):
            continue
        if previous and (save_as := _SAVE_AS.match(previous.content)):
            page.sources[save_as[1]] = token.content.encode()
        elif (cells := _cells(token, runtime.root)) is not None:
            page.cells += cells
            continue
        quotations.append((token, len(page.cells)))

    outputs, proven = [], {}
    if page.cells:
        run = execute(page, runtime)
        if run.failure:
            raise PageError(*run.failure)
        outputs = [text_of(cell_outputs) for cell_outputs in run.outputs]
        proven = run.proven
    for token, above in quotations:
        if token.info == "text":
            originals, complaint = outputs[:above][-1:], "the block above did not print this"
        else:
            originals = [
                content.decode()
                for content in page.sources.values()
                if (skipped := proven.get(fingerprint(content))) is not None
                and not preprocessor.complaint(token.content, skipped)
            ]
            complaint = "this is not part of a file that the README compiles or runs"
        if not any(_squeezed(token.content) in _squeezed(original) for original in originals):
            raise PageError(_line(token), complaint)


def _cells(block: Token, root: Path) -> list[Cell] | None:
    """The cells that run a block, or None for a block that only quotes."""
    if block.info in ("python", "ipython") or block.content.startswith("%%"):
        return [Cell("python", block.content, _line(block))]
    if block.info == "pycon":
        check = f"__import__({examples.__name__!r}, fromlist=['*']).check_block({block.content!r}, globals())"
        return [Cell("python", f"assert not (_complaint := {check}), _complaint", _line(block))]
    if block.info in shell.LANGUAGES:
        commands = shell.commands(block.content, prompts=False)
        text = "\n".join(f"$ {command}" for command in commands if not shell.run_by_ci(command, root))
        return code_cells("console", text, _line(block), {}) if text else []
    return None


def _line(token: Token) -> int:
    return token.map[0] + 1 if token.map else 1


def _squeezed(text: str) -> str:
    return " ".join(text.split())
