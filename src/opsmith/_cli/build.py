"""opsmith build"""

import shutil
import tempfile
from pathlib import Path

import click

from .. import library


@click.command("build")
@click.argument("arguments", nargs=-1, required=True, metavar="SOURCE... [-- FLAG...]")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Copy the library to this file."
)
def command(arguments: tuple[str, ...], output: Path | None) -> None:
    """Compile C++ and CUDA sources into an operator library, and print its path.

    Compiler flags go after the sources and a double dash.
    """
    count = next((index for index, word in enumerate(arguments) if word.startswith("-")), len(arguments))
    sources, flags = arguments[:count], arguments[count:]
    if output and output.resolve() in (Path(source).resolve() for source in sources):
        raise click.UsageError(f"the library would overwrite its source, {output}")
    built = library.build(*sources, flags=flags)
    if output:
        try:
            # Renamed into place, because writing over a library crashes whoever has it loaded.
            with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
                Path(shutil.copy(built, scratch)).replace(output)
        except OSError as error:
            raise click.ClickException(f"cannot write {output}: {error.strerror}") from error
    click.echo(output or built)
