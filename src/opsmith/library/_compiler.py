"""Running the C++ compiler. Arguments go to it as they are: no shell reads them."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import _settings
from ..base import BuildError


def digest(parts: Iterable[str | bytes | Path]) -> str:
    """A short name that differs whenever any of the parts does."""
    hashed = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else os.fsencode(part)
        hashed.update(len(data).to_bytes(8) + data)
    return hashed.hexdigest()[:20]


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    identity: str  # changes when the compiler is replaced, and is found without running it

    @classmethod
    def find(cls, command: str | None = None) -> "Compiler":
        name, *arguments = shlex.split(command or _settings.COMPILER.read())
        program = shutil.which(name)
        if program is None:
            raise BuildError(
                f"no C++ compiler: {name!r} was not found. Install g++ or clang++ (on Debian and Ubuntu, "
                "`apt install g++`), or name one in the environment variable CXX"
            )
        file = Path(program).resolve()
        status = file.stat()
        return cls(
            (program, *arguments), digest([file, *arguments, f"{status.st_size} {status.st_mtime_ns}"])
        )

    def attempt(self, arguments: Sequence[str | Path]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self.command, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )

    def run(self, arguments: Sequence[str | Path], doing: str) -> str:
        """Returns the compiler's warnings."""
        result = self.attempt(arguments)
        if result.returncode != 0:
            raise BuildError(
                f"{doing} failed:\n{result.stderr.rstrip() or f'exit status {result.returncode}'}"
            )
        return result.stderr


def parse_dependencies(rule: str) -> list[str]:
    """The files in a make rule as compilers write it, in which a backslash keeps a space in a name."""
    words = re.findall(r"(?:\\[ #]|\S)+", rule.partition(":")[2].replace("\\\n", " "))
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]
