"""What is different about CUDA sources: nvcc compiles them, and they need CUDA's runtime library."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from .._base import platform, settings
from ..base import BuildError
from . import _flags
from ._compiler import Compiler, Plan

SUFFIX = ".cu"

_HELP_ENTRY = re.compile(r"^(--[\w-]+)( [^\s(-])?.*?\((-[\w-]+)\)", re.MULTILINE)  # --name <value> (-short)
# nvcc lists these too, but g++ has them as well, and so they are for every source. How each starts for g++.
_COMMON = {
    **_flags.JOINED,
    **{flag: flag for flag in ("-O", "-g", "-w", "-pg", "-m64", "-Wreorder", "-Wno-deprecated-declarations")},
    **{flag: f"{flag}=" for flag in ("-std", "-ftemplate-depth", "-ftemplate-backtrace-limit")},
}
# Of those, nvcc has to know of these. It passes the rest to g++, which also preprocesses GPU code.
_SHARED_FLAG = re.compile(r"-std=c\+\+\d+|-O\d|-g|-w")
_CHOOSES_GPUS = re.compile(r"(^|\s)(-arch|-code|-gencode|--gpu-architecture|--gpu-code|--generate-code)\b")
_READ_BY_A_SHELL = re.compile(r'[$`"\\]')

_gpus_here: dict[object, set[str]] = {}


class Nvcc:
    """nvcc, with those of a build's flags that are its own. The rest are `host_flags`."""

    def __init__(self, host: Compiler, words: Sequence[str]) -> None:
        command = settings.CUDA_COMPILER.read()
        if platform.find_program(shlex.split(command)[0]) is None:
            raise BuildError(
                f"a {SUFFIX} source needs CUDA's compiler, and {command!r} was not found. Install the CUDA "
                "toolkit and put its bin folder on the PATH, or name nvcc in the environment variable NVCC. "
                "Compiling needs no GPU"
            )
        self.compiler, self._host = Compiler(command), host
        help_text, _ = self.compiler.run(["--help"], "running nvcc")
        self._flags, self.host_flags = _sort_flags(words, help_text)
        added = [os.environ.get(f"NVCC_{end}_FLAGS", "") for end in ("PREPEND", "APPEND")]
        if not _CHOOSES_GPUS.search(" ".join([command, *added, *self._flags])):
            self._flags += self._flags_for_gpus_here()
        steps = self._dry_run()
        self._variables: dict[str, str] = defaultdict(str)
        self._variables.update(re.findall(r"(?m)^(\w+)=(.*)", "\n".join(steps)))
        commands = [step for step in steps if not re.match(r"\w+=", step)]
        self.plan = Plan.of([*self.compiler.command, *commands, self._variables["LIBRARIES"]])

    def _dry_run(self, *flags: str) -> list[str]:
        _, _, said = self.compiler.attempt(self.arguments([], ["--dryrun", *flags, "-c", f"any{SUFFIX}"]))
        return re.findall(r"(?m)^#\$ (.*)", said)

    def _flags_for_gpus_here(self) -> list[str]:
        """Machine code for this machine's GPUs, beside nvcc's default, whose PTX serves any other."""

        def targets(*flags: str) -> set[str]:
            return set(re.findall(r"ptxas .*-arch=sm_(\w+)", "\n".join(self._dry_run(*flags))))

        # Asking starts the GPU's driver, which is slow, and the answer stays the same.
        key = (self.compiler.command, os.environ.get(settings.VISIBLE_GPUS.name))  # unset is not empty
        if key not in _gpus_here:
            _gpus_here[key] = targets("-arch=native")
        default = targets()
        added = [f"-gencode=arch=compute_{gpu},code=sm_{gpu}" for gpu in sorted(_gpus_here[key] - default)]
        return [*(f"-arch=sm_{gpu}" for gpu in default), *added] if added else []

    def arguments(self, host_flags: Sequence[str], rest: Sequence[str | Path]) -> list[str]:
        """A command line, from flags as g++ takes them and arguments as nvcc does."""
        program, *flags = *self._host.command, *host_flags
        if flags and not flags[0].startswith("-"):  # as in "ccache g++": nvcc takes only one word
            program = platform.find_program(flags[0]) or flags[0]
            del flags[0]
        for word in (program, *flags, *self._flags, *map(str, rest)):
            if bad := _READ_BY_A_SHELL.search(word):
                raise BuildError(
                    f"nvcc runs its steps through a shell, which would read the {bad[0]} in {word}"
                )
        words = ["-ccbin", program]
        for flag in flags:
            # nvcc splits this at bare commas, drops the backslashes, and hands the rest to a shell.
            passed_on = r"-Xcompiler=\"" + flag.replace(",", r"\,") + r"\""
            words.append(flag if _SHARED_FLAG.fullmatch(flag) else passed_on)
        # nvcc warns about an option that is given twice. As with g++, the last one counts.
        for prefix in ("-std=", "-O"):
            for overridden in [word for word in words if word.startswith(prefix)][:-1]:
                words.remove(overridden)
        return [*words, *self._flags, *map(str, rest)]

    def include_flags(self) -> list[str]:
        """Lead g++ to the headers that nvcc would find."""
        texts = [flag.partition("=")[2] for flag in self._flags if flag.startswith("-Xcompiler=")]
        texts = [text.replace(",", " ") for text in texts]
        texts += [self._variables["INCLUDES"], self._variables["SYSTEM_INCLUDES"]]
        return shlex.split(" ".join(texts))

    def link_flags(self, objects: Sequence[Path], scratch: Path) -> list[str]:
        """CUDA's runtime is linked statically, so that the library loads on a machine without CUDA."""
        flags = [*shlex.split(self._variables["LIBRARIES"]), "-lcudart_static", "-ldl", "-lrt"]
        if "-rdc=true" not in self._flags:
            return flags
        # GPU code that calls into other sources has to be linked by nvcc first.
        linked = str(scratch / "device.o")
        self.compiler.run(self.arguments(["-fPIC"], ["-dlink", *objects, "-o", linked]), "linking GPU code")
        return [linked, "-lcudadevrt", *flags]

    def files(self) -> set[str]:
        """nvcc, the programs that it runs, and the files that they are given."""
        path = os.pathsep.join([self._variables["CICC_PATH"], self._variables["PATH"]])
        names = {"nvcc", *(Path(step.partition(" ")[0].strip('"')).name for step in self.plan.commands)}
        return self.plan.files() | set(
            filter(None, (platform.find_program(name, path=path) for name in names))
        )


def _sort_flags(flags: Sequence[str], help_text: str) -> tuple[list[str], list[str]]:
    """nvcc's own flags, which are those that its help lists, and the others, in g++'s spelling."""
    entries = _HELP_ENTRY.findall(help_text)
    options = {name: (short, bool(value)) for long, value, short in entries for name in (long, short)}
    own, others, words = [], [], _flags.joined(flags)
    while words:
        name, equals, value = (word := words.pop(0)).partition("=")
        short, takes_value = options.get(name, ("", False))
        is_apart = takes_value and not equals and bool(words)
        value = words[0] if is_apart else value
        # Both have a -Werror. nvcc's takes one of the kinds that its help quotes.
        if not short or (name == "-Werror" and f"'{value.partition(',')[0]}'" not in help_text):
            others.append(word)
            continue
        del words[:is_apart]
        if short in _COMMON:
            others.append(_COMMON[short] + value)
        else:
            own.append(f"{short}={value}" if takes_value else short)
    return own, others
