"""`dubjudge export`."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import Annotated

from typer import Argument, Option

from dubjudge.cli.exits import Exit
from dubjudge.cli.export_formats import FORMATS, Request, list_dubs
from dubjudge.cli.options import text_option
from dubjudge.cli.output import warn
from dubjudge.cli.results_file import check_destination, names_stdout, replace_file
from dubjudge.core.audit import Audit
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.formats.timecode import Clock, settle_clock
from dubjudge.report.page import Page, open_console
from dubjudge.review.batch_run import open_reviewable
from dubjudge.store.run import Run

# The store, its journal and the audit's lock, whether or not they exist just now.
_RUN_FILE_PREFIXES = ("run.sqlite", "audit.lock")


def export(
    path: Annotated[
        Path,
        Argument(
            metavar="RUN", help="The folder that `audit` wrote, or the file that `batch` did."
        ),
    ],
    *,
    format_name: Annotated[
        str | None, text_option("--format", "NAME", f"One of {', '.join(FORMATS)}.")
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
    suffix = out.suffix.lower() if out else ""
    name = _format_name(format_name, suffix)
    chosen = FORMATS[name]
    if chosen.binary_header and out is None:
        raise InputError(f"The {name} format is not text; give --out FILE.")
    if out and (str(out) == "-" or names_stdout(out)):
        out = None

    if name == "votes" and dub is not None:
        raise InputError("Votes are on pairs of dubs; leave out --dub.")

    with open_reviewable(path, manifest, warn) as run:
        audits = run.audits()
        clock = settle_clock(Clock.from_json(run.setting("clock") or {}), fps, start)
        if out:
            _refuse_a_file_of_the_run(out, run.folder)
            inputs = [path, *_inputs(run, audits)]
            check_destination(out, inputs, own_header=chosen.binary_header)
        wanted = audits if dub is None else [_find_dub(audits, dub)]
        data = chosen.write(Request(run, wanted, clock, with_minor, out))
        if (fps or start) and (clock.rate is None or clock.start_s is None):
            warn(f"Timecode is left out: it needs {'--start' if fps else '--fps'} too.")
        if not run.is_current:
            warn(f"{path}: a later audit has not finished, so these are the earlier results.")

    if out is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
    else:
        replace_file(out, data)
        page = Page(open_console())
        page.line(("Wrote ", "bold"), str(out))
        page.print()
    return Exit.DONE


def _format_name(given: str | None, suffix: str) -> str:
    implied = next((name for name in FORMATS if suffix in FORMATS[name].suffixes), None)
    choices = ", ".join(FORMATS)
    if given is None:
        if implied is None:
            raise InputError(f"Give --format: one of {choices}.")
        return implied
    word = given.strip().lower()
    name = next((name for name in FORMATS if word in (name, *FORMATS[name].aliases)), None)
    if name is None:
        raise InputError(f"Unknown format '{printable(given)}'; choose one of {choices}.")
    if implied and implied != name and FORMATS[implied].binary_header:
        raise InputError(
            f"The {name} format would not open as {suffix}; "
            f"give --format {implied}, or another --out."
        )
    return name


def _find_dub(audits: Sequence[Audit], wanted: str) -> Audit:
    spellings: list[Callable[[int, PurePath], str]] = [
        lambda number, _: str(number),
        lambda _, path: str(path),
        lambda _, path: path.name,
        lambda _, path: path.stem,
    ]
    for spell in spellings:
        found = [
            audit
            for number, audit in enumerate(audits, 1)
            if spell(number, PurePath(audit.dub)) == str(PurePath(wanted))
        ]
        if len(found) == 1:
            return found[0]
    raise InputError(
        f"--dub '{printable(wanted)}' does not name one dub; give {list_dubs(audits)}."
    )


def _refuse_a_file_of_the_run(out: Path, folder: Path) -> None:
    target = Path(os.path.realpath(out))
    is_inside = target.parent.is_dir() and target.parent.samefile(folder)
    if is_inside and target.name.lower().startswith(_RUN_FILE_PREFIXES):
        raise InputError(f"--out {printable(out)} is one of the run's files; choose another file.")


def _inputs(run: Run, audits: Sequence[Audit]) -> Iterator[Path]:
    """A track that has moved, or lies in a folder of lines, is spared for not being text."""
    yield from map(Path, run.setting("inputs") or ())
    yield from (Path(name) for audit in audits for name in (audit.source, audit.dub))
