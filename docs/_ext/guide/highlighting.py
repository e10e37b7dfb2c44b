"""Highlights a cell in the language of its body: C++ under ``%%opsmith``."""

from collections.abc import Iterator
from typing import Any

from ipython_pygments_lexers import IPython3Lexer
from pygments.lexer import Lexer
from pygments.lexers import CppLexer, find_lexer_class_for_filename
from pygments.token import Name
from sphinx.application import Sphinx
from sphinx.util.typing import ExtensionMetadata


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_lexer("ipython3", CellLexer)
    return {"parallel_read_safe": True}


class CellLexer(Lexer):
    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        first_line, newline, body = text.partition("\n")
        language: Any = None
        match first_line.split():
            case ["%%opsmith", *_]:
                language = CppLexer
            case ["%%writefile", *_, name]:
                language = find_lexer_class_for_filename(name)
        if language is None:
            yield from IPython3Lexer().get_tokens_unprocessed(text)
            return
        yield 0, Name.Decorator, first_line + newline
        for offset, token, value in language().get_tokens_unprocessed(body):
            yield len(first_line + newline) + offset, token, value
