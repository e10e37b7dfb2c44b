"""The ``opsmith`` command. Each subcommand has a module of its own."""

import importlib
from typing import Any

import click

from .. import __version__
from ..base import MXNetError

COMMANDS = ("new", "build", "inspect", "check", "run", "config")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f".{cmd_name}", __name__).command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MXNetError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands)
@click.version_option(__version__, prog_name="opsmith")
def main() -> None:
    """Build and examine tensor operators."""
