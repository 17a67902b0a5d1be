"""The `export` command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dubjudge.api.runs import FORMAT_NAMES, write_export
from dubjudge.cli.options import text_option
from dubjudge.cli.output import Exit, warn
from dubjudge.report.page import Page, open_console


def export(
    path: Annotated[
        Path,
        Argument(
            metavar="RUN", help="The folder that `audit` wrote, or the file that `batch` did."
        ),
    ],
    *,
    format_name: Annotated[
        str | None, text_option("--format", "NAME", f"One of {', '.join(FORMAT_NAMES)}.")
    ] = None,
    out: Annotated[
        Path | None, Option("--out", metavar="FILE", help="Without it, text is printed.")
    ] = None,
    dub: Annotated[
        str | None, text_option("--dub", "D", "Only this dub: its number, from 1, or its name.")
    ] = None,
    fps: Annotated[
        str | None, text_option("--fps", "R", "The frame rate for timecode: 25, 29.97df.")
    ] = None,
    start: Annotated[
        str | None, text_option("--start", "TC", "The timecode at which the tracks start.")
    ] = None,
    with_minor: Annotated[
        bool, Option("--all", help="Put minor findings in markers, pickups and the page too.")
    ] = False,
    manifest: Annotated[
        Path | None,
        Option("--manifest", metavar="FILE", help="The manifest that `batch` was given."),
    ] = None,
) -> Exit:
    """Write an audit as a report, a page, a pickup list, markers or labels."""
    data, paths = write_export(
        path,
        format_name,
        out,
        dub=dub,
        fps=fps,
        start=start,
        with_minor=with_minor,
        manifest=manifest,
        warn=warn,
    )
    if paths:
        page = Page(open_console())
        page.line(("Wrote ", "bold"), str(out))
        page.print()
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
    return Exit.DONE
