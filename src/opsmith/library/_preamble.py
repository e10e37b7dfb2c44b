"""What comes before our header in a source, which decides how much of the work can be done beforehand.

A precompiled header has to come first. Moving ours there changes nothing only if it passes nothing but
standard headers, and macros that it never mentions.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ._compiler import Compiler, Plan
from ._flags import FORCED
from ._inputs import Record
from ._support import HEADER_SPELLINGS, PREBUILT_FLAG, PRELUDE, mentions

_SHOW_DIRECTIVES = ("-dD", "-dI")
_SPELLING = "|".join(map(re.escape, HEADER_SPELLINGS))
# With -dI, the output has each #include. One that succeeded is followed by the marker that enters its file.
_OURS_NOT_FOUND = re.compile(rf'\n#include [<"]({_SPELLING})[>"](?!.*\n+(?:# \d+ .*\n)?# 1 ".*" 1)')
_COMMENT_OR_INCLUDE = r"\s|//[^\n\\]*\n|/\*(?:[^*\\]|\*(?!/))*\*/|#include <\w+>(?= *(?:\n|//))"
_PLAIN_START = re.compile(rf'(?:{_COMMENT_OR_INCLUDE})*(#include [<"]({_SPELLING})[>"])')
_MARKER = re.compile(r'\n# \d+ "(.*)"( [12])?.*')
# These change the layout of types that a library shares with the support code.
_CHANGES_LAYOUT = re.compile(r"#(define|undef) (_GLIBCXX|_LIBCPP)|#pragma pack")

_before_any_source: dict[Plan, tuple[str, list[str]]] = {}  # the macros and folders that a plan starts with


def _shortcut(compiler: Compiler, source: Path, flags: Sequence[str]) -> tuple[str, list[str]] | None:
    """The preprocessor would slow each edit, so the usual start of a source is known by its looks."""
    start = _PLAIN_START.match(source.read_text(encoding="latin-1"))
    plan = compiler.plan(flags)
    if not start or any(word.startswith(FORCED) for word in plan.words()):
        return None
    if plan not in _before_any_source:
        _before_any_source[plan] = compiler.preprocess(os.devnull, [*flags, *_SHOW_DIRECTIVES])
    text, folders = _before_any_source[plan]

    def homes(name: str) -> list[str]:
        return [folder for folder in (str(source.parent), *folders) if Path(folder, name).exists()]

    library = homes("cstddef")
    is_usual = all(homes(name) == library for name in re.findall(r"#include <(\w+)>", start[0]))
    return (f"{text}\n{start[1]}\n", folders) if library and is_usual and not homes(start[2]) else None


class Preamble(NamedTuple):
    header: str | None  # the first of ours that the source includes
    text: str  # the preprocessor's output up to there
    folders: list[str]  # where the compiler looks for headers

    @classmethod
    def of(cls, compiler: Compiler, source: Path, flags: Sequence[str]) -> "Preamble":
        """The preprocessor is run without our folder, so it stops at our header.

        A copy of MXNet's own header that the flags lead to is found, and so not mistaken for ours.
        """
        known = _shortcut(compiler, source, flags)
        text, folders = known or compiler.preprocess(source, [*flags, *_SHOW_DIRECTIVES])
        if stop := _OURS_NOT_FOUND.search(text):
            return cls(HEADER_SPELLINGS[stop[1]], text[: stop.start()], folders)
        return cls(None, "", folders)

    def _own_lines(self, support: Record) -> Iterator[str]:
        """The lines that come from neither the compiler nor a standard header."""
        # A standard header is the C++ library's, or one that ours includes anyway, such as <math.h>.
        included = set(map(os.path.normpath, support.sources))
        library = tuple(file.removesuffix("vector") for file in included if file.endswith("/vector"))
        pieces = _MARKER.split(self.text)
        is_standard = [False]  # for each file that is open
        for file, step, text in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
            if step == " 1":
                path = os.path.normpath(file)
                is_standard.append(is_standard[-1] or path in included or path.startswith(library))
            elif step == " 2":
                is_standard.pop()
            if not is_standard[-1] and file != "<built-in>":
                # The support code was compiled with the same flags for the standard library.
                given = ("#define _", "#undef ") if file.startswith("<command") else ()
                lines = map(str.strip, text.splitlines())
                yield from (line for line in lines if line and not line.startswith(("#include", *given)))

    def flags_to_reuse(self, support: Record, can_precompile: bool) -> list[str]:
        """They take nothing from the support, or only its code, or its precompiled header as well."""
        lines = list(self._own_lines(support))
        if any(map(_CHANGES_LAYOUT.match, lines)):
            return []
        macros = (re.match(r"#(?:define|undef) (\w+)", line) for line in lines)
        if can_precompile and all(macro and not mentions(support, macro[1]) for macro in macros):
            return [PREBUILT_FLAG, "-include", str(support.product.with_name(PRELUDE))]
        return [PREBUILT_FLAG]
