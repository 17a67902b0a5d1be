"""The commands, gathered into one program."""

from importlib import import_module
from typing import Annotated, Any

import typer

# Each is a function of this name in a module of this name.
COMMANDS = (
    "demo",
    "compare",
    "check",
    "batch",
    "audit",
    "rate",
    "review",
    "export",
    "rank",
    "bench",
    "calibrate",
    "faults",
    "label",
    "train",
    "serve",
    "doctor",
)


def build_program(wanted: str | None = None) -> Any:
    """With the wanted command alone, if it is one: importing them all is slow."""
    app = typer.Typer(
        add_completion=False,
        # Plain help fits any width and encoding.
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog="Exit status: 0 done; 1 a --fail-on gate tripped; 2 bad usage or input; "
        "3 a batch ended with rows in error.",
    )
    app.callback()(_program)
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        app.command()(getattr(import_module(f"dubjudge.cli.{name}"), name))
    return typer.main.get_command(app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from dubjudge.cli.doctor import installed_version

        print(f"dubjudge {installed_version('dubjudge') or '(not installed)'}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Judge dubbed speech against its source, and point at each fault in time."""
