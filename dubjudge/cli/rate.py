"""`dubjudge rate`."""

import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dubjudge.api.ratings import (
    TABLE_SUFFIXES,
    rate_rows,
    read_command_line_rows,
    rubric_names,
    score_range,
)
from dubjudge.cli import options
from dubjudge.cli.options import takes_judge
from dubjudge.cli.output import Exit, print_json, stdout_kept_clean, warn
from dubjudge.cli.progress import BatchProgress
from dubjudge.core.errors import InputError
from dubjudge.core.files import ResultsFile, json_bytes, printable
from dubjudge.core.ratings import RatingResult
from dubjudge.core.verdict import RowError
from dubjudge.report.page import open_console
from dubjudge.report.rating import RatingTally, Scale, print_rating, print_rating_summary

if TYPE_CHECKING:
    from dubjudge.judges.base import Judge

_RUBRIC_HELP = f"{', '.join(rubric_names())}, or a TOML file."


# A calibration weighs a dub's dimensions, so here that option would do nothing.
@partial(takes_judge, without="calibration")
def rate(
    rubric: Annotated[str, Argument(metavar="RUBRIC", help=_RUBRIC_HELP)],
    files: Annotated[
        list[Path], Argument(metavar="MANIFEST|AUDIO...", help="One manifest, or audio files.")
    ],
    out: Annotated[
        Path | None, Option("--out", metavar="RATINGS.jsonl", help="Gets one line of JSON per row.")
    ] = None,
    text: Annotated[
        str | None, options.text_option("--text", "T", "Audio files: what they should say.")
    ] = None,
    language: Annotated[
        str | None, options.text_option("--language", "L", "Audio files: their language.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        options.text_option("--input", "NAME=TEXT", "Audio files: a text such as role=A pirate."),
    ] = None,
    *,
    judge: "Judge",
    as_json: options.AsJson = False,
    verbose: options.Verbose = False,
) -> Exit:
    """Rate speech that has no source clip, carrying on past bad rows."""
    texts = [*([] if text is None else [f"text={text}"]), *(inputs or ())]
    rules, rows = read_command_line_rows(rubric, files, texts, language)
    if out is not None and as_json:
        raise InputError("--out already gets JSON; --json prints it instead.")
    if out is not None and out.suffix.lower() in TABLE_SUFFIXES:
        raise InputError(f"--out {printable(out)} would get JSON Lines; end its name in .jsonl.")

    results = _quietly(rate_rows(rows, rules, judge))
    scale = score_range(rules, judge)
    if out is None:
        tally = _print(results, scale, as_json=as_json, verbose=verbose)
    else:
        audio = [path for row in rows if not isinstance(row, RowError) for path in row.audio_paths]
        protected = [*files, Path(rubric), *(Path(e.audio) for e in rules.examples), *audio]
        with ResultsFile(out, protected) as file:
            tally = _write(results, file, len(rows))
        console = open_console(sys.stderr if file.is_stdout else None)
        print_rating_summary(console, tally, str(out), scale)
    return Exit.ROWS_IN_ERROR if tally.errors else Exit.DONE


def _print(
    results: Iterable[RatingResult], scale: Scale, *, as_json: bool, verbose: bool
) -> RatingTally:
    tally = RatingTally()
    for result in results:
        if as_json:
            print_json(result.model_dump_json())
        else:
            print(end="\n" if tally.rows else "")
            print_rating(open_console(), result, scale, verbose=verbose)
        tally.add(result)
    return tally


def _write(results: Iterable[RatingResult], file: ResultsFile, total: int) -> RatingTally:
    tally = RatingTally()
    with BatchProgress(total) as bar:
        for result in results:
            file.write(json_bytes(result.model_dump_json()))
            tally.add(result)
            if isinstance(result, RowError):
                warn(f"Row {result.id or tally.rows} was not rated: {result.error}")
            bar.advance()
    return tally


def _quietly(results: Iterator[RatingResult]) -> Iterator[RatingResult]:
    """Standard output is the caller's again between one result and the next."""
    while True:
        with stdout_kept_clean():
            result = next(results, None)
        if result is None:
            return
        yield result
