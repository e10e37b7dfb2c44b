"""opsmith check: the checker, for every operator of a library, with an exit status that CI can use."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click

from .._checker import Report, worker
from .._checker.child import Child
from .._checker.examination import examine
from .._checker.session import Job
from .._ops.attributes import SHAPE
from ..base import MXNetError
from ..library import build
from ..library._flags import SOURCE_SUFFIXES

CLEAN, FINDINGS, NOTHING_CHECKED = 0, 1, 2


def _shape(text: str) -> tuple[int, ...]:
    with suppress(ValueError):
        if min(shape := SHAPE.parse(text), default=0) >= 0:
            return shape
    raise click.BadParameter("a shape is a list of lengths, such as 3,4")


def _attribute(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise click.BadParameter("an attribute is a name and a value, such as eps=0.001")
    return name, value


def _operators_of(child: Child, path: Path, wanted: Sequence[str]) -> dict[str, bytes]:
    """Even the loading is left to the child, since it runs the library's code."""
    listing, _ = child.run(worker.list_library, path, wanted)
    if not isinstance(listing, worker.Listing):
        problems = [f"cannot load {path}: {symptom.what}" for symptom in listing.symptoms]
        raise MXNetError("\n".join([*problems, *listing.errors.values()]))
    return listing.packed


def _summary(reports: Sequence[Report]) -> str:
    groups = {
        "clean": sum(report.ok for report in reports),
        "with findings": sum(bool(report.findings) for report in reports),
        "not checked": sum(not report.checked for report in reports),
    }
    return f"{len(reports)} operators: " + ", ".join(f"{n} {name}" for name, n in groups.items() if n)


@click.command("check")
@click.argument("path", metavar="LIB", type=click.Path(path_type=Path))
@click.option("--op", "names", multiple=True, metavar="NAME", help="Check only this operator. Repeatable.")
@click.option(
    "--shape",
    "shapes",
    multiple=True,
    metavar="3,4",
    type=_shape,
    help="The shape of an input. Repeat it for each input in order, and again for further calls.",
)
@click.option(
    "--attr", "attrs", multiple=True, metavar="K=V", type=_attribute, help="An attribute. Repeatable."
)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list, with one report for each operator.")
def command(
    path: Path,
    names: Sequence[str],
    shapes: tuple[tuple[int, ...], ...],
    attrs: Sequence[tuple[str, str]],
    as_json: bool,
) -> None:
    """Look for mistakes in the operators of a library, or of a C++ source. This runs their code.

    The exit status is 0 when they are clean, 1 with findings, and 2 when nothing could be checked.
    """
    reports = []
    try:
        with Child() as child:
            library = build(path) if path.suffix in SOURCE_SUFFIXES else path
            for name, packed in _operators_of(child, library, names).items():
                reports.append(examine(child, Job(name, packed, dict(attrs), shapes)))
                if not as_json:
                    click.echo(("\n" if len(reports) > 1 else "") + str(reports[-1]))
    except MXNetError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(NOTHING_CHECKED)

    if as_json:
        click.echo(json.dumps([report.to_dict() for report in reports], indent=2))
    elif len(reports) > 1:
        click.echo(f"\n{_summary(reports)}")
    if any(report.findings for report in reports):
        sys.exit(FINDINGS)
    sys.exit(CLEAN if any(report.checked for report in reports) else NOTHING_CHECKED)
