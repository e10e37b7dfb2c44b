"""Running the C++ compiler. Arguments go to it as they are: no shell reads them."""

import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import _settings
from .._cache import digest
from ..base import BuildError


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
        identity = digest([file, *arguments, f"{status.st_size} {status.st_mtime_ns}"])
        return cls((program, *arguments), identity)

    def attempt(self, arguments: Sequence[str | Path]) -> subprocess.CompletedProcess[str]:
        """Run the compiler, and leave it to the caller to judge the result."""
        return subprocess.run(
            [*self.command, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )

    def run(self, arguments: Sequence[str | Path], doing: str) -> str:
        """Run the compiler and return its warnings. `doing` names the step in an error."""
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
