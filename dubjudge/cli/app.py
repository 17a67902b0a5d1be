"""The commands, gathered into one program."""

from typing import Annotated

import typer

from dubjudge.cli.audit import audit
from dubjudge.cli.batch import batch
from dubjudge.cli.bench import bench
from dubjudge.cli.calibrate import calibrate
from dubjudge.cli.check import check
from dubjudge.cli.compare import compare
from dubjudge.cli.demo import demo
from dubjudge.cli.doctor import doctor, installed_version
from dubjudge.cli.export import export
from dubjudge.cli.faults import faults
from dubjudge.cli.label import label
from dubjudge.cli.rank import rank
from dubjudge.cli.rate import rate
from dubjudge.cli.review import review
from dubjudge.cli.serve import serve
from dubjudge.cli.train import train

app = typer.Typer(
    add_completion=False,
    # Plain help fits any width and encoding.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 done; 1 a --fail-on gate tripped; 2 bad usage or input; "
    "3 a batch ended with rows in error.",
)
for command in (
    demo,
    compare,
    check,
    batch,
    audit,
    rate,
    review,
    export,
    rank,
    bench,
    calibrate,
    faults,
    label,
    train,
    serve,
    doctor,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dubjudge {installed_version('dubjudge') or '(not installed)'}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Judge dubbed speech against its source, and point at each fault in time."""
