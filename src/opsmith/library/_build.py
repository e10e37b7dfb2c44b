"""Compiling sources into a library, once: the result is kept until something that went into it changes."""

import json
import os
import re
import tempfile
import time
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from .. import _settings
from .._cache import digest, write_whole
from ..base import BuildError
from . import _cuda, _support
from ._compiler import Compiler, parse_dependencies

SOURCE_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++", _cuda.SUFFIX)

# No -march=native: a library may be sent to another machine. A missing `return` is an error, because
# with optimisation it does not give a wrong value, but a crash.
BASE_FLAGS = (
    "-std=c++17",
    "-O3",
    "-fPIC",
    "-fno-semantic-interposition",
    "-fno-math-errno",
    "-Werror=return-type",
)

# C++ symbols stay private. Otherwise a static inside a template could be shared with the previous version.
_VERSION_SCRIPT = "{ global: *; local: _Z*; };\n"

_FLAGS_WITH_A_VALUE = ("-I", "-D", "-U", "-L", "-l", "-isystem", "-iquote", "-include")
_NVCC_FLAGS_WITH_A_VALUE = ("-arch", "-code", "-gencode", "-maxrregcount", "-Xptxas", "-Xcompiler")
_LINKED_SUFFIXES = (".a", ".o", ".so")


def include_dir() -> Path:
    """The folder to give a compiler with ``-I``. It holds ``mxnet/lib_api.h`` and ``opsmith/backend.h``."""
    return _support.INCLUDE_DIR


def libraries_dir() -> Path:
    """Holds a folder for each list of sources, and in it a folder for each version built from them."""
    return _settings.cache_dir() / "libraries"


def _checked_sources(sources: Sequence[str | os.PathLike[str]]) -> list[Path]:
    if not sources:
        raise BuildError("build needs at least one source file")
    paths = [Path(source).expanduser() for source in sources]
    for path in paths:
        if not path.is_file():
            raise BuildError(f"cannot build {path}: there is no such file")
        if path.suffix not in SOURCE_SUFFIXES:
            raise BuildError(
                f"cannot build {path}: a source's name ends in {', '.join(SOURCE_SUFFIXES)}. "
                "Headers are found through #include, and need not be listed"
            )
    return list(dict.fromkeys(Path(os.path.abspath(path)) for path in paths))  # noqa: PTH100 (keeps links)


def _joined_flags(flags: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Makes one flag of "-I", "folder", so that each can be judged on its own."""
    if isinstance(flags, str):
        raise BuildError(f"flags is a list of arguments, such as {flags.split()}, not one string")
    words = (os.fspath(flag) for flag in flags)
    joints = dict.fromkeys(_FLAGS_WITH_A_VALUE, "") | dict.fromkeys(_NVCC_FLAGS_WITH_A_VALUE, "=")
    return [word + joints[word] + next(words, "") if word in joints else word for word in words]


def is_linked_file(word: str) -> bool:
    """Such as `helper.o` or `libm.so.6`."""
    path = Path(word)
    if word.startswith("-") or path.suffix in SOURCE_SUFFIXES:
        return False
    return any(suffix in _LINKED_SUFFIXES for suffix in path.suffixes)


def _is_for_linker(flag: str) -> bool:
    return flag.startswith(("-l", "-L", "-Wl,")) or is_linked_file(flag)


def _needs_nvcc(sources: Sequence[Path]) -> bool:
    return any(source.suffix == _cuda.SUFFIX for source in sources)


class _Compiled(NamedTuple):
    objects: list[Path]  # what the step made: object files or, after linking, the library
    files_read: list[Path]
    messages: str


def _compile(compiler: Compiler, source: Path, flags: Sequence[str], stem: Path) -> _Compiled:
    """Compile one source to `stem`.o. The result also lists the support code to link it with."""
    host_flags = [flag for flag in flags if not _cuda.is_own_flag(flag)]
    headers, may_force = _support.headers_used(compiler, source, host_flags)
    supports = [_support.prepare(compiler, header, host_flags) for header in headers]
    ours = [*_support.INCLUDE_FLAGS, *([_support.PREBUILT_FLAG] if supports else [])]
    # Error messages and docstrings then name the file alone, wherever it was built.
    ours.append(f"-fmacro-prefix-map={source.parent}/=")
    object_file, rule = stem.with_suffix(".o"), stem.with_suffix(".d")
    job: list[str | Path] = ["-MMD", "-MT", "object", "-MF", rule, "-c", source, "-o", object_file]
    doing = f"compiling {source.name}"
    if source.suffix == _cuda.SUFFIX:  # nvcc has no precompiled headers
        messages = _cuda.find_nvcc().run(_cuda.arguments(compiler, [*flags, *ours], job), doing)
    else:
        prelude = ["-include", str(supports[0].header)] if supports and may_force else []
        messages = compiler.run([*host_flags, *ours, *prelude, *job], doing)
    files_read = [Path(file).absolute() for file in parse_dependencies(os.fsdecode(rule.read_bytes()))]
    return _Compiled([object_file, *(support.object_file for support in supports)], files_read, messages)


def _link(compiler: Compiler, objects: Sequence[Path], flags: Sequence[str], library: Path) -> str:
    """Returns the linker's warnings."""
    script = library.with_name("exports")
    script.write_text(_VERSION_SCRIPT)
    exports = ["-Xlinker", f"--version-script={script}"]
    return compiler.run(
        ["-shared", "-pthread", *objects, *flags, *exports, "-o", library], f"linking {library.name}"
    )


def _compile_and_link(
    compiler: Compiler, sources: Sequence[Path], flags: Sequence[str], library: Path
) -> _Compiled:
    compile_flags = [*BASE_FLAGS, *(flag for flag in flags if not _is_for_linker(flag))]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = [
            pool.submit(_compile, compiler, source, compile_flags, library.with_name(str(number)))
            for number, source in enumerate(sources)
        ]
        results = [job.result() for job in jobs]

    objects = list(dict.fromkeys(path for result in results for path in result.objects))
    link_flags = [flag for flag in flags if not flag.startswith("-include") and not _cuda.is_own_flag(flag)]
    if _needs_nvcc(sources):
        link_flags += _cuda.link_flags(_cuda.find_nvcc())
    messages = "".join(result.messages for result in results) + _link(compiler, objects, link_flags, library)

    ours = (_support.INCLUDE_DIR, _support.support_dir())  # the headers' digest covers these
    files = [
        path for result in results for path in result.files_read if not any(map(path.is_relative_to, ours))
    ]
    files += [Path(flag).absolute() for flag in flags if is_linked_file(flag)]
    return _Compiled([library], list(dict.fromkeys(files)), messages)


def _contents_digest(files: Sequence[Path]) -> str:
    return digest(
        part for file in files for part in (file, file.read_bytes() if file.is_file() else b"missing")
    )


def _shortened(messages: str, sources: Sequence[Path]) -> str:
    """The compiler's messages without the folders, which the reader knows or has no use for."""
    folders = {_support.INCLUDE_DIR, *(source.parent for source in sources)} - {Path("/")}
    for folder in sorted(folders, reverse=True):  # an inner folder before the one that holds it
        messages = messages.replace(f"{folder}/", "")
    return re.sub(re.escape(str(_support.support_dir())) + r"/\w+/", "", messages)


def _build_version(
    compiler: Compiler, sources: Sequence[Path], flags: Sequence[str], folder: Path
) -> tuple[Path, list[Path]]:
    """The library, and the files that went into it. The caller holds the folder's lock."""
    compilers = compiler.identity + (_cuda.find_nvcc().identity if _needs_nvcc(sources) else "")
    # Relative paths in the flags mean something else in another folder.
    recipe = digest([compilers, _support.headers_digest(), *BASE_FLAGS, *flags, Path.cwd() if flags else ""])
    # Only compiling shows which headers the sources include, so the latest build left a list of them.
    file_list = folder / f"{recipe}.json"
    name = f"lib{sources[0].stem}.so"

    def location(files: Sequence[Path]) -> Path:
        return folder / digest([recipe, _contents_digest(files)]) / name

    if file_list.exists():
        files = list(map(Path, json.loads(file_list.read_bytes())))
        if location(files).exists():
            return location(files), files

    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        started = Path(scratch).stat().st_mtime_ns
        (built,), files, messages = _compile_and_link(compiler, sources, flags, Path(scratch) / name)
        library = location(files)
        # If a file was saved while the compiler ran, nobody can tell which version it read. Such a result
        # is handed out, but under a name that no later build will look for.
        if any(started < file.stat().st_mtime_ns <= time.time_ns() for file in files):
            library = folder / digest([built.read_bytes()]) / name
        library.parent.mkdir(exist_ok=True)
        built.replace(library)
        write_whole(file_list, json.dumps(list(map(str, files))).encode())
    if messages:
        warnings.warn(f"the compiler warns:\n{_shortened(messages, sources).rstrip()}", stacklevel=3)
    return library, files


def build(*sources: str | os.PathLike[str], flags: Iterable[str | os.PathLike[str]] = ()) -> Path:
    """Compile C++ and CUDA sources into a library for :func:`load`, and return its path.

    The sources may include ``mxnet/lib_api.h`` or ``opsmith/backend.h``. ``flags`` is a list of arguments
    for the compiler and the linker, such as ``["-Iinclude", "libhelper.a"]``, which come after
    ``-std=c++17 -O3``. A failure raises :class:`~opsmith.base.BuildError`.

    Nothing is compiled again until a source, a header that it includes (other than the system's), the flags,
    a linked file that they name or the compiler change. The very first build takes several seconds more, to
    precompile our header.

    nvcc compiles the ``.cu`` sources, and gets the flags that are its own, such as ``-arch=native``. Neither
    building nor loading such a library needs a GPU.
    """
    paths, words = _checked_sources(sources), _joined_flags(flags)
    compiler = Compiler.find()
    folder = libraries_dir() / digest(paths)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            library, files = _build_version(compiler, paths, words, folder)
    except BuildError as error:
        raise BuildError(_shortened(str(error), paths)) from None
    except OSError as error:
        raise BuildError(f"cannot build in the cache, which OPSMITH_CACHE_DIR can move: {error}") from error

    if log := _settings.BUILD_LOG.read():
        with Path(log).open("a") as stream:
            stream.write(json.dumps({"files": list(map(str, files))}) + "\n")
    return library
