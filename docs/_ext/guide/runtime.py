"""What the pages run on: the installed package, its requirements and the tools' versions."""

import hashlib
import importlib.metadata
import importlib.util
import os
import platform
import re
import shlex
import subprocess
import sys
import tomllib
from functools import cache, cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from sphinx.errors import ExtensionError

from . import devices
from .pages import Page, PageError

_IMPORT = re.compile(r"^[ \t]*(?:import (\w+)|from (\w+)[\w.]* import )", re.MULTILINE)
_installed_modules = cache(importlib.metadata.packages_distributions)


def compiler() -> list[str]:
    return shlex.split(os.environ.get("CXX", "c++"))


class Runtime:
    """The package ``name``, whose ``pyproject.toml`` lies in ``root``."""

    def __init__(self, name: str, root: Path) -> None:
        spec = importlib.util.find_spec(name)
        if spec is None or not spec.submodule_search_locations:
            raise ExtensionError(f"the pages need the package {name!r}, which is not installed")
        self.name = name
        self.root = root
        self.folder = Path(next(iter(spec.submodule_search_locations)))
        self._project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]

    @cached_property
    def digest(self) -> str:
        """Changes with any file of the package, and with the code that runs the pages."""
        digest = hashlib.sha256()
        for folder in (self.folder, Path(__file__).parent):
            for path in sorted(folder.rglob("*")):
                if path.is_file() and "__pycache__" not in path.parts:
                    digest.update(bytes(path.relative_to(folder)) + b"\0" + path.read_bytes())
        return digest.hexdigest()

    def versions(self, page: Page) -> list[str]:
        """Name and version of each thing that a page's results depend on."""
        found = [f"{self.name.title()} {self._project['version']}", f"Python {platform.python_version()}"]
        for name in dict.fromkeys(["numpy", *self._requirements(page.extras), *_names(page.packages)]):
            try:
                found.append(f"{name} {importlib.metadata.version(name)}")
            except importlib.metadata.PackageNotFoundError:
                raise PageError(1, f"{name} is not installed; add it to the docs dependency group") from None
        return [*found, self._compiler_version, *devices.versions(page.tags)]

    def check_imports(self, page: Page) -> None:
        """A reader installs only what the page declares, so it may import nothing else."""
        declared = {self.name, "ipython", *_names([*self._project.get("dependencies", []), *page.packages])}
        declared.update(self._requirements(["notebook", *page.extras]))
        for cell in page.cells:
            imports = _IMPORT.findall(cell.text) if cell.kind == "python" else []
            for module in {plain or dotted for plain, dotted in imports} - sys.stdlib_module_names:
                if module in declared:
                    continue
                owners = _names(_installed_modules().get(module, []))
                if owners and declared.isdisjoint(owners):
                    raise PageError(cell.line, f"add {owners[0]} to the page's 'extras' or 'packages'")

    def _requirements(self, extras: list[str]) -> list[str]:
        offered = self._project.get("optional-dependencies", {})
        if unknown := set(extras) - offered.keys():
            raise PageError(1, f"pyproject.toml has no extra named {min(unknown)!r}")
        return _names([requirement for extra in extras for requirement in offered[extra]])

    @cached_property
    def _compiler_version(self) -> str:
        macros = subprocess.check_output([*compiler(), "-dM", "-E", "-x", "c++", os.devnull], text=True)
        version = macros.partition("#define __VERSION__ ")[2].split('"')[1]
        return version if "__clang__" in macros else f"GCC {version}"


def _names(requirements: list[str]) -> list[str]:
    return [canonicalize_name(Requirement(requirement).name) for requirement in requirements]
