"""`dubjudge rate`."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dubjudge.api.job import checked_language, checked_text
from dubjudge.api.rating_rows import rate_rows
from dubjudge.cli import options
from dubjudge.cli.exits import Exit
from dubjudge.cli.judge_options import takes_judge
from dubjudge.cli.output import print_json, stdout_kept_clean, warn
from dubjudge.cli.progress import BatchProgress
from dubjudge.core.errors import InputError
from dubjudge.core.files import ResultsFile, json_bytes, open_input, printable
from dubjudge.core.ratings import RatingResult
from dubjudge.core.verdict import RowError
from dubjudge.formats.rating_rows import RatingRow, clip_sides, read_rating_rows
from dubjudge.formats.turns import Turn
from dubjudge.judges.base import Judge
from dubjudge.judges.rubrics.loading import builtin_names, load_rubric
from dubjudge.judges.rubrics.rubric import Rubric
from dubjudge.report.page import open_console
from dubjudge.report.rating import RatingTally, Scale, print_rating, print_rating_summary

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls")
_MANIFEST_SUFFIXES = (".jsonl", ".ndjson", ".json", ".txt", *_TABLE_SUFFIXES)
_RUBRIC_HELP = f"{', '.join(builtin_names())}, or a TOML file."


def _without_calibration(command: Callable[..., Exit]) -> Callable[..., Exit]:
    """A calibration weighs a dub's dimensions, so here that option would do nothing."""

    @wraps(command)
    def run(**arguments: Any) -> Exit:
        return command(calibration=None, **arguments)

    kept = [p for p in inspect.signature(command).parameters.values() if p.name != "calibration"]
    run.__signature__ = inspect.Signature(kept)  # type: ignore[attr-defined]
    return run


@_without_calibration
@takes_judge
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
    judge: Judge,
    as_json: options.AsJson = False,
) -> Exit:
    """Rate speech that has no source clip, carrying on past bad rows."""
    rules = load_rubric(rubric)
    rows: Sequence[RatingRow | RowError]
    pairs = [*([] if text is None else [f"text={text}"]), *(inputs or ())]
    if not any(map(_is_manifest, files)):
        rows = _audio_rows(rules, files, _texts(rules, pairs), language)
    elif len(files) > 1:
        raise InputError("Give one manifest, or only audio files.")
    elif pairs or language:
        raise InputError("--text, --language and --input are for audio files; use columns.")
    else:
        rows = read_rating_rows(files[0], rules.inputs)
    if out is not None and as_json:
        raise InputError("--out already gets JSON; --json prints it instead.")
    if out is not None and out.suffix.lower() in _TABLE_SUFFIXES:
        raise InputError(f"--out {printable(out)} would get JSON Lines; end its name in .jsonl.")

    results = _quietly(rate_rows(rows, rules, judge))
    # A reward has no bounds to draw it between.
    is_reward = bool(getattr(judge, "reward_model", lambda: None)())
    scale = None if is_reward else rules.scale
    if out is None:
        tally = _print(results, scale, as_json=as_json)
    else:
        audio = [path for row in rows if isinstance(row, RatingRow) for path in row.audio_paths]
        protected = [*files, Path(rubric), *(Path(e.audio) for e in rules.examples), *audio]
        with ResultsFile(out, protected) as file:
            tally = _write(results, file, len(rows))
        console = open_console(sys.stderr if file.is_stdout else None)
        print_rating_summary(console, tally, str(out), scale)
    return Exit.ROWS_IN_ERROR if tally.errors else Exit.DONE


def _print(results: Iterable[RatingResult], scale: Scale, *, as_json: bool) -> RatingTally:
    tally = RatingTally()
    for result in results:
        if as_json:
            print_json(result.model_dump_json())
        else:
            print(end="\n" if tally.rows else "")
            print_rating(open_console(), result, scale)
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


def _is_manifest(path: Path) -> bool:
    """Raises `InputError` if it cannot be read, so a mistyped name loads no model."""
    with open_input(path) as file:
        return path.suffix.lower() in _MANIFEST_SUFFIXES or file.read(2) == b'{"'


def _audio_rows(
    rubric: Rubric, files: Sequence[Path], texts: dict[str, str], language: str | None
) -> list[RatingRow]:
    checked_language(language, "--language")
    if rubric.inputs.subject == "dialogue":
        return [RatingRow(printable(files[-1]), (tuple(map(Turn, files)),), texts, language)]
    if rubric.together and len(files) == 2:
        name = " vs ".join(map(printable, files))
        return [RatingRow(name, clip_sides(*files), texts, language)]
    return [RatingRow(printable(file), clip_sides(file), texts, language) for file in files]


def _texts(rubric: Rubric, pairs: Sequence[str]) -> dict[str, str]:
    texts = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--input takes NAME=TEXT, not '{printable(pair)}'.")
        if name not in rubric.inputs.names:
            known = ", ".join(rubric.inputs.names) or "none"
            raise InputError(f"{rubric.name} has no input '{printable(name)}'; it has {known}.")
        if text := checked_text(value, name):
            texts[name] = text
    if lack := rubric.inputs.lack(texts):
        raise InputError(f"The {rubric.name} rubric needs {lack}: give each as --input NAME=TEXT.")
    return texts
