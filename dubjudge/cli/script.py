"""`dubjudge script`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dubjudge.api.script import check_script
from dubjudge.cli import options
from dubjudge.cli.caller import CommandLine, report_console
from dubjudge.cli.options import text_option
from dubjudge.cli.output import Exit, gate
from dubjudge.report.script import print_script


def script(
    source: Annotated[
        Path,
        Argument(
            metavar="SCRIPT",
            help="A manifest of id, source_text, target_text, source_language and "
            "target_language; a cue sheet with both texts; or the source's cue sheet.",
        ),
    ],
    translation: Annotated[
        Path | None,
        Argument(metavar="TRANSLATION", help="The translation's cue sheet, after the source's."),
    ] = None,
    *,
    out: Annotated[
        Path | None, text_option("--out", "FILE", "Gets one line of JSON per line of the script.")
    ] = None,
    source_language: Annotated[
        str | None, text_option("--source-language", "L", "The source's: en, en-GB, English.")
    ] = None,
    target_language: Annotated[
        str | None, text_option("--target-language", "L", "The translation's.")
    ] = None,
    glossary: Annotated[
        Path | None, text_option("--glossary", "FILE", "Names and terms that it must use.")
    ] = None,
    fps: Annotated[
        str | None, text_option("--fps", "RATE", "Of the timecodes: 23.976, 25, 29.97df...")
    ] = None,
    profile: options.ProfileName = "dub",
    fail_on: Annotated[
        options.Gate, Option("--fail-on", help="Exit with 1 if a line has this status or worse.")
    ] = None,
    no_cache: options.NoCache = False,
) -> Exit:
    """Check a translation as text, before it is recorded."""
    console = report_console(out, as_json=False)
    with CommandLine():
        lines = check_script(
            source,
            translation,
            out=out,
            source_language=source_language,
            target_language=target_language,
            glossary=glossary,
            fps=fps,
            profile=profile,
            cache=not no_cache,
        )
    print_script(console, lines, out)
    if any(line.error for line in lines):
        return Exit.ROWS_IN_ERROR
    return gate((line.status for line in lines), fail_on)
