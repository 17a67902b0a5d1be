"""The `export` and `import` commands."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dubjudge.api.runs import FORMAT_NAMES, read_answer_sheet, write_export
from dubjudge.cli.options import text_option
from dubjudge.cli.output import Exit, warn
from dubjudge.report.audit import add_unmet_answers
from dubjudge.report.page import Page, open_console

_Run = Annotated[
    Path,
    Argument(metavar="RUN", help="The folder that `audit` wrote, or the file that `batch` did."),
]
_Manifest = Annotated[
    Path | None, Option("--manifest", metavar="FILE", help="The manifest that `batch` was given.")
]


def export(
    path: _Run,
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
    confirmed_only: Annotated[
        bool, Option("--confirmed-only", help="Leave out what no reviewer has confirmed.")
    ] = False,
    manifest: _Manifest = None,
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
        confirmed_only=confirmed_only,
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


def import_(
    path: _Run,
    answers: Annotated[
        Path, Argument(metavar="ANSWERS.xlsx", help="The QC report, as the studio sent it back.")
    ],
    *,
    manifest: _Manifest = None,
) -> Exit:
    """Read a studio's answers back into the run that its report came from."""
    imported, audits = read_answer_sheet(path, answers, manifest, warn)
    page = Page(open_console())
    page.line(imported.describe())
    for audit in audits:
        add_unmet_answers(page, audit, names_dub=len(audits) > 1)
    page.print()
    return Exit.DONE
