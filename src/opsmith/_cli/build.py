"""opsmith build"""

import shutil
import tempfile
from pathlib import Path

import click

from .. import library
from ..library._flags import is_linked_file


def _is_flag(word: str) -> bool:
    """Click has removed the double dash, so the first flag has to be known by its looks."""
    return word.startswith(("-", "@")) or is_linked_file(word)


@click.command("build")
@click.argument("arguments", nargs=-1, required=True, metavar="SOURCE... [-- FLAG...]")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Copy the library to this file."
)
def command(arguments: tuple[str, ...], output: Path | None) -> None:
    """Compile C++ and CUDA sources into an operator library.

    This prints its path, which is in the build cache unless --output is given. Flags for the compiler and
    files for the linker go after the sources and a double dash:

    \b
        opsmith build ops.cc -o libops.so -- -march=native libhelper.a
    """
    count = next((index for index, word in enumerate(arguments) if _is_flag(word)), len(arguments))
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
