"""opsmith check: the checker, for every operator of a library, with an exit status that CI can use."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from .._checker import Report, worker
from .._checker.child import Child
from .._checker.examination import examine
from .._checker.session import Job
from .._ops.attributes import SHAPE
from .._ops.registry import python_path
from ..base import MXNetError
from ..library import build
from ..library._flags import SOURCE_SUFFIXES

CLEAN, FINDINGS, NOTHING_CHECKED = 0, 1, 2


def _parse_shapes(
    context: click.Context, option: click.Parameter, texts: Sequence[str]
) -> list[tuple[int, ...]]:
    try:
        shapes = list(map(SHAPE.parse, texts))
        if all(length >= 0 for shape in shapes for length in shape):
            return shapes
    except ValueError:
        pass
    raise click.BadParameter("a shape is a list of lengths, such as 3,4")


def _parse_attributes(
    context: click.Context, option: click.Parameter, texts: Sequence[str]
) -> dict[str, str]:
    if not all(text.find("=") > 0 for text in texts):
        raise click.BadParameter("an attribute is a name and a value, such as eps=0.001")
    return dict(text.split("=", 1) for text in texts)


def _operators_of(child: Child, path: Path, wanted: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Even the loading is left to the child, since it runs the library's code."""
    listing, _ = child.run(worker.list_library, path)
    if not isinstance(listing, worker.Listing):
        problems = [f"cannot load {path}: {symptom.what}" for symptom in listing.symptoms]
        raise MXNetError("\n".join([*problems, *listing.errors.values()]))
    if not listing.operators:
        raise MXNetError(f"{path} registers no operators")
    spellings = [{*names, *map(python_path, names)} for names, _ in listing.operators]
    for name in wanted:
        if not any(name in known for known in spellings):
            available = ", ".join(names[0] for names, _ in listing.operators)
            raise MXNetError(f"{path} has no operator {name!r}; it has {available}")
    for known, (names, packed) in zip(spellings, listing.operators, strict=True):
        if not wanted or known.intersection(wanted):
            yield names[0], packed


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
    callback=_parse_shapes,
    help="The shape of an input. Repeat it for each input in order, and again for further calls.",
)
@click.option(
    "--attr",
    "attributes",
    multiple=True,
    metavar="K=V",
    callback=_parse_attributes,
    help="An attribute. Repeatable.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list, with one report for each operator.")
@click.pass_context
def command(
    context: click.Context,
    path: Path,
    names: Sequence[str],
    shapes: Sequence[tuple[int, ...]],
    attributes: dict[str, str],
    as_json: bool,
) -> None:
    """Look for mistakes in the operators of a library, or of a C++ source. This runs their code.

    The exit status is 0 when they are clean, 1 with findings, and 2 when nothing could be checked.
    """
    reports = []
    try:
        with Child() as child:
            library = build(path) if path.suffix in SOURCE_SUFFIXES else path
            for name, packed in _operators_of(child, library, names):
                reports.append(examine(child, Job(name, packed, attributes, tuple(shapes))))
                if not as_json:
                    click.echo(("\n" if len(reports) > 1 else "") + str(reports[-1]))
    except MXNetError as error:
        click.echo(f"Error: {error}", err=True)
        context.exit(NOTHING_CHECKED)

    if as_json:
        click.echo(json.dumps([report.to_dict() for report in reports], indent=2))
    elif len(reports) > 1:
        click.echo(f"\n{_summary(reports)}")
    if any(report.findings for report in reports):
        context.exit(FINDINGS)
    context.exit(CLEAN if any(report.checked for report in reports) else NOTHING_CHECKED)
