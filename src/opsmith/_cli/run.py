"""opsmith run"""

import os
from pathlib import Path

import click

from .._as_mxnet import SEARCH_PATH
from .._base import platform


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("script", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def command(script: Path, arguments: tuple[str, ...]) -> None:
    """Run a Python script that was written for MXNet.

    In the script, and in any Python that it starts, `import mxnet` gives Opsmith. A part of MXNet that
    Opsmith does not offer can be imported, and raises an error when it is used. ARGUMENTS go to the script.
    """
    folders = [str(SEARCH_PATH), *filter(None, [os.environ.get("PYTHONPATH")])]
    platform.become_python(["--", str(script), *arguments], PYTHONPATH=os.pathsep.join(folders))
