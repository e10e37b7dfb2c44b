"""opsmith inspect"""

from collections.abc import Iterator
from pathlib import Path

import click

from .._registry import Definition, python_path
from .._signatures import signature
from ..base import MXNetError
from ..library._load import open_library


def _describe_operator(definition: Definition) -> Iterator[str]:
    yield f"{python_path(definition.name)}{signature(definition, ())}"
    if definition.description.strip():
        yield f"    {definition.description.strip().splitlines()[0]}"
    try:
        op = definition.configure({})
    except MXNetError:
        yield "    its inputs and outputs depend on attributes that have to be given"
        return
    facts = [
        f"{count} {noun}{'s' * (count != 1)}"
        for count, noun in ((op.input_count, "input"), (op.output_count, "output"))
    ]
    facts += [f"writes to input {index}" for index in op.mutable_inputs]
    # The ABI cannot tell whether a state class defines Backward.
    facts.append("stateful" if op.stateful else "has a backward" if op.has_backward else "no backward")
    yield f"    {', '.join(facts)}"


@click.command("inspect")
@click.argument("path", type=click.Path(path_type=Path))
def command(path: Path) -> None:
    """List the operators in a library. This loads the library, and so runs its code."""
    library = open_library(path)
    click.echo(f"{path.name}: {len(library.operators)} operator{'s' * (len(library.operators) != 1)}")
    for definition in library._definitions:
        click.echo("\n" + "\n".join(_describe_operator(definition)))
