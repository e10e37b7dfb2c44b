"""Loading a library: everything in it is checked first, and then registered in one step."""

import json
import os
import sys
import threading
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from .. import _core, _registry, _settings
from .._registry import Definition, Parameter
from .._subgraph import backends
from .._subgraph.extension import read_backends, subgraph_definition
from ..base import MXNetError
from . import _elf, _private_copy
from ._build import libraries_dir
from ._compiler import digest


class Library:
    """What :func:`load` added to the runtime."""

    path: Path
    """The file that was asked for."""
    operators: tuple[str, ...]
    """The registered names of its operators."""
    backends: tuple[str, ...]
    """The names of its partitioners and graph passes, for ``optimize_for``."""

    def __init__(self, path: Path, file: Path) -> None:
        self.path = path
        self._file = file  # the one that is in memory; it never changes
        self._definitions, self._backends = _read_contents(_core.SharedObject(os.fsencode(file)), self)
        self.operators = tuple(definition.name for definition in self._definitions)
        self.backends = tuple(backend.name for backend in self._backends)
        self._origin: object = None  # libraries of one origin are versions of each other

    def __repr__(self) -> str:
        return f"<Library {self.path.name}: {self._summary}>"

    def __reduce__(self) -> tuple[Any, ...]:
        from .._pickling import reduce_library

        return reduce_library(self)

    @property
    def _summary(self) -> str:
        names = [*self.operators, *(f"backend {name}" for name in self.backends)]
        return ", ".join(names) or "no operators"


def _extension_definition(
    extension: _core.ExtensionLibrary, index: int, registration: _core.ExtensionRegistration, library: Library
) -> Definition:
    if registration.is_subgraph_op:
        return subgraph_definition(extension, index, library)
    create = partial(extension.configure, index)
    if registration.declaration is None:
        return Definition(registration.name, create, library=library)
    declared = json.loads(registration.declaration)
    inputs = tuple(Parameter(item["name"], "NDArray", item["description"]) for item in declared["inputs"])
    attributes = tuple(Parameter(**item) for item in declared["attributes"])
    return Definition(
        registration.name, create, declared["description"], inputs or None, attributes, library=library
    )


def _read_contents(
    shared_object: _core.SharedObject, library: Library
) -> tuple[list[Definition], list[backends.Backend]]:
    is_backend, is_extension = shared_object.exports("opsmith_backend"), shared_object.exports("_opVersion")
    if not is_backend and not is_extension:
        raise MXNetError(
            "it is a shared library, but not one of operators: it exports neither _opVersion, "
            "which mxnet/lib_api.h provides, nor opsmith_backend, which opsmith/backend.h does"
        )
    definitions, graph_backends = [], []
    if is_backend:
        definitions += _registry.backend_definitions(_core.BackendLibrary(shared_object), library)
    if is_extension:
        extension = _core.ExtensionLibrary(shared_object)
        definitions += [
            _extension_definition(extension, *item, library) for item in enumerate(extension.registrations)
        ]
        graph_backends = read_backends(extension, library)

    seen = set()
    for name in (name for definition in definitions for name in (definition.name, *definition.aliases)):
        if name in seen:
            raise MXNetError(f"it registers the operator {name} twice")
        seen.add(name)
    return definitions, graph_backends


_lock = threading.RLock()
_opened: dict[tuple[Path, str], Library] = {}  # by path and content
_current: dict[Path, Library] = {}  # the version last loaded from each origin


def _capture_output_under_ipython() -> None:
    ipython = sys.modules.get("IPython")
    _core.capture_output(
        ipython is not None and ipython.get_ipython() is not None and _settings.CAPTURE_OUTPUT.read() != "0"
    )


def open_library(path: str | os.PathLike[str]) -> Library:
    """Load a library's code and check it, without registering anything."""
    given = Path(path).expanduser()
    try:
        file = given.resolve()
        if not file.is_file():
            raise MXNetError("it is a folder" if file.is_dir() else "there is no such file")
        content = file.read_bytes()
        key = (file, digest([content]))
        with _lock:
            _capture_output_under_ipython()
            if key not in _opened:
                _elf.check(content)
                is_ours = file.is_relative_to(libraries_dir())  # already named after its content
                _opened[key] = Library(
                    given.absolute(), file if is_ours else _private_copy.make(file, content)
                )
                _opened[key]._origin = file.parent.parent if is_ours else given.absolute()
            return _opened[key]
    except (MXNetError, OSError) as error:
        raise MXNetError(f"cannot load {given}: {error}") from None


def _warn_of_replacements(library: Library) -> None:
    from .. import ndarray, symbol

    for definition in library._definitions:
        for name in (definition.name, *definition.aliases):
            existing = _registry.operators.get(name)
            if existing is None:
                if name in (*ndarray.__all__, *symbol.__all__, *_registry.NAMESPACES, "op"):
                    problem = f"Opsmith uses the name {name} itself, so the operator is mx.nd.op.{name}"
                    warnings.warn(f"{library.path.name}: {problem}", stacklevel=4)
            elif existing.library is None:
                warnings.warn(f"{library.path.name} replaces the built-in operator {name}", stacklevel=4)
            elif existing.library._origin != library._origin:
                warnings.warn(
                    f"{library.path.name} replaces the operator {name} of {existing.library.path.name}",
                    stacklevel=4,
                )
    for name in library.backends:
        old = backends.registered.get(name)
        if old and (old.library is None or old.library._origin != library._origin):
            owner = f" of {old.library.path.name}" if old.library else ""
            warnings.warn(f"{library.path.name} replaces the backend {name}{owner}", stacklevel=4)


def register_library(library: Library) -> None:
    with _lock:
        _warn_of_replacements(library)  # first, since a warning may be set to raise
        if isinstance(library._origin, Path):
            previous = _current.get(library._origin)
            for name in [
                name for name, old in _registry.operators.items() if previous and old.library is previous
            ]:
                _registry.unregister(name)
            for backend in previous._backends if previous else ():
                if backends.registered.get(backend.name) is backend:
                    backends.unregister(backend.name)
            _current[library._origin] = library
        _registry.register(library._definitions)
        backends.registered.update({backend.name: backend for backend in library._backends})


def load(path: str | os.PathLike[str], verbose: bool = True) -> Library:
    """Load a library, and add its operators to ``mx.nd`` and ``mx.sym``. This runs the library's code.

    The library is an MXNet extension, whichever header built it, or a library of backend operators. Loading
    a file again after rebuilding it gives the new code; symbols and executors made earlier keep the old.
    Its partitioners and graph passes become backends of ``optimize_for``.
    Replacing a built-in operator or another library's warns. If anything is wrong, nothing is added.
    """
    library = open_library(path)
    register_library(library)
    if verbose:
        print(f"Loaded {library.path.name}: {library._summary}")
    return library
