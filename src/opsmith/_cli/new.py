"""opsmith new"""

import keyword
import re
import shlex
import shutil
import sys
from pathlib import Path
from string import Template

import click

from .. import library
from .._ops import registry
from ..library._load import is_reserved

# Each file's name ends in .in, so that no tool takes a template for the real thing.
_TEMPLATES = Path(__file__).parent / "starter"
_PACKAGES_IN_USE = ("mxnet", "numpy", "opsmith", "pip", "pytest", "setuptools")


def _checked_name(folder: Path) -> str:
    """The name of the package, which is also that of its first operator."""
    given = folder.resolve().name
    name = given.replace("-", "_")
    if not re.fullmatch(r"[a-z]([a-z0-9_]*[a-z0-9])?", name):
        problem = "use lower-case letters and digits, joined by _ or -, and start with a letter"
    elif keyword.iskeyword(name):
        problem = "it is a keyword of Python"
    elif name in sys.stdlib_module_names or name in _PACKAGES_IN_USE:
        problem = f"it would clash with the Python module {name}"
    elif name in registry.builtins or is_reserved(name):
        problem = f"Opsmith has something of that name already; try my_{name}"
    else:
        return name
    raise click.BadParameter(f"{given!r} cannot name a project: {problem}", param_hint="NAME")


def _write_project(folder: Path, name: str) -> None:
    for template in _TEMPLATES.rglob("*.in"):
        parts = [name if part == "package" else part for part in template.relative_to(_TEMPLATES).parts]
        file = folder.joinpath(*parts).with_suffix("")
        file.parent.mkdir(parents=True, exist_ok=True)
        text = Template(template.read_text(encoding="utf-8")).substitute(name=name)
        file.write_text(text, encoding="utf-8")
    # With its own copy of the header, the project builds where Opsmith is not installed.
    shutil.copytree(library.include_dir() / "mxnet", folder / "include/mxnet", copy_function=shutil.copyfile)


@click.command("new")
@click.argument("folder", metavar="NAME", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Start a project in the folder NAME.

    It holds an operator called NAME, its tests, and what makes a wheel of it. The folder must be new or
    empty.
    """
    name = _checked_name(folder)
    try:
        if folder.exists() and any(folder.iterdir()):
            raise click.ClickException(f"{folder} exists and is not empty; nothing was written")
        _write_project(folder, name)
    except OSError as error:
        raise click.ClickException(f"cannot write {error.filename}: {error.strerror}") from error
    click.echo(f"Created {folder}, with the operator {name} in src/operators.cc. Next:\n")
    click.echo(
        f"  cd {shlex.quote(str(folder))}\n  python -m pytest\n  python -m pip wheel --wheel-dir dist ."
    )
