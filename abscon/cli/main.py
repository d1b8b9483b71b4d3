"""The `abscon` program."""

import importlib
import pkgutil
import sys

import typer

from abscon.cli import commands
from abscon.cli.console import tell
from abscon.errors import AbsconError


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="abscon",
        help="Sample chain-of-thought rationales once; vote, cluster and diagnose them for ever.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        # Its tracebacks can print local variables, API keys among them.
        pretty_exceptions_enable=False,
    )
    for found in pkgutil.iter_modules(commands.__path__):
        command = importlib.import_module(f"{commands.__name__}.{found.name}").command
        name = found.name.rstrip("_")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    try:
        build_app()(prog_name="abscon")
    except AbsconError as error:
        tell(f"abscon: {error}")
        sys.exit(1)
