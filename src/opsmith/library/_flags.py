"""Putting a build's flags into a form in which each can be judged on its own."""

import os
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..base import BuildError

SOURCE_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++", ".cu")
_LINKED_SUFFIXES = (".a", ".o", ".so")

SEARCH = ("-I", "-iquote", "-isystem", "-idirafter")
FORCED = ("-include", "-imacros")
# A flag whose value may be the next word, and how the two start as one word.
JOINED = {flag: flag for flag in (*SEARCH, *FORCED, "-D", "-U", "-L", "-l")} | {"-Xlinker": "--for-linker="}


def expanded(flags: Iterable[str | os.PathLike[str]], inside: tuple[str, ...] = ()) -> Iterator[str]:
    """The words, with each @file replaced by the words in that file."""
    if isinstance(flags, str):
        raise BuildError(f"flags is a list of arguments, such as {flags.split()}, not one string")
    for word in (os.fspath(flag) for flag in flags):
        if word in inside:
            raise BuildError(f"the flags in {word[1:]} name that file again")
        if not word.startswith("@"):
            yield word
            continue
        try:
            words = shlex.split(os.fsdecode(Path(word[1:]).read_bytes()))
        except (OSError, ValueError) as error:
            raise BuildError(f"cannot read the flags in {word[1:]}: {error}") from None
        yield from expanded(words, (*inside, word))


def joined(flags: Iterable[str]) -> list[str]:
    """Makes one flag of "-I", "folder"."""
    words = iter(flags)
    return [JOINED[word] + next(words, "") if word in JOINED else word for word in words]


def is_linked_file(word: str) -> bool:
    """Such as `helper.o` or `libm.so.6`."""
    path = Path(word)
    if word.startswith("-") or path.suffix in SOURCE_SUFFIXES:
        return False
    return any(suffix in _LINKED_SUFFIXES for suffix in path.suffixes)


def is_for_linker(flag: str) -> bool:
    return flag.startswith(("-l", "-L", "-Wl,", "--for-linker=")) or is_linked_file(flag)
