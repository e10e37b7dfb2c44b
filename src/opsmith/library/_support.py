"""The part of a build that is the same for every operator, done once and kept.

Most of a small library's compile time goes into parsing our header and the standard headers behind it, and
into compiling the entry points. So the header is precompiled, and its support code becomes an object file.
"""

import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from .. import _settings
from .._cache import digest
from ._compiler import Compiler, parse_dependencies

INCLUDE_DIR = Path(__file__).resolve().parent.parent / "include"
INCLUDE_FLAGS = (f"-I{INCLUDE_DIR}", f"-I{INCLUDE_DIR / 'mxnet'}")
PREBUILT_FLAG = "-DOPSMITH_PREBUILT_SUPPORT"

EXTENSION, BACKEND = "mxnet/lib_api.h", "opsmith/backend.h"
_HEADER_SPELLINGS = {EXTENSION: EXTENSION, "lib_api.h": EXTENSION, BACKEND: BACKEND}


class Support(NamedTuple):
    header: Path  # with its precompiled form beside it
    object_file: Path


def support_dir() -> Path:
    """Holds a folder for each compiler, header and set of flags."""
    return _settings.cache_dir() / "support"


@functools.cache
def headers_digest() -> str:
    return digest(path.read_bytes() for path in sorted(INCLUDE_DIR.rglob("*")) if path.is_file())


def headers_used(compiler: Compiler, source: Path, flags: Sequence[str]) -> tuple[list[str], bool]:
    """Which of our headers a source includes, and whether one may be forced in ahead of its first line.

    The preprocessor is run without our folder and without the system's, so it is quick, and lists what it
    cannot find. A copy of MXNet's own header that the flags lead to is found, and so not mistaken for ours.
    """
    # With no folder at all to search, GCC gives up on an #include <...> instead of listing it.
    search = ["-nostdinc", f"-I{Path(__file__).parent}"]
    result = compiler.attempt([*flags, "-M", "-MG", "-MT", "scan", *search, "-x", "c++", source])
    files = parse_dependencies(result.stdout)
    used = dict.fromkeys(
        _HEADER_SPELLINGS[file] for file in files if file in _HEADER_SPELLINGS and not Path(file).exists()
    )
    # The extension header defines old DLPack types unless a real dlpack.h has come first.
    return list(used), not any(Path(file).name == "dlpack.h" for file in files)


def _affects_support(flag: str) -> bool:
    """Search paths, warnings and a user's own macros do not. The standard library's macros start with _."""
    return flag.startswith("-D_") or not flag.startswith(
        ("-I", "-iquote", "-isystem", "-include", "-D", "-W")
    )


def prepare(compiler: Compiler, header: str, flags: Sequence[str]) -> Support:
    """Precompile one of our headers and compile its support code, unless an earlier build has."""
    flags = [*filter(_affects_support, flags), PREBUILT_FLAG, *INCLUDE_FLAGS]
    folder = support_dir() / digest([compiler.identity, headers_digest(), header, *flags])
    support = Support(folder / "prelude.h", folder / "support.o")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if (folder / "complete").exists():
            return support
        support.header.write_text(f"#include <{header}>\n")
        support_source = INCLUDE_DIR / header.removesuffix(".h") / "support.cc"
        # Clang would otherwise reject the precompiled header after a reinstall has touched the files.
        is_clang = "clang" in compiler.attempt(["--version"]).stdout
        timeless = ["-Xclang", "-fno-pch-timestamp"] if is_clang else []
        jobs: list[list[str | Path]] = [
            [*flags, *timeless, "-c", "-x", "c++-header", support.header, "-o", f"{support.header}.gch"],
            [*flags, "-c", support_source, "-o", support.object_file],
        ]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda job: compiler.run(job, f"compiling <{header}>"), jobs))
        (folder / "complete").touch()
    return support
