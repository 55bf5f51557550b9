"""The `clbgs` command. Each subcommand is the `command` of the module of its name."""

from importlib import import_module
from typing import Any

import click

from clbgs.errors import error

_COMMANDS = ("demo", "run", "exec", "eval", "bench", "devices")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # Imported on demand, so that no command waits for another's libraries.
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except error as failure:
            raise click.ClickException(str(failure)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="clbgs")
def main() -> None:
    """Background subtraction on any OpenCL device."""
