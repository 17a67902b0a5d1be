"""`dubjudge bench` under a rubric."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

from dubjudge.api.rating_rows import rate_rows
from dubjudge.cli.exits import Exit
from dubjudge.cli.options import text_option
from dubjudge.cli.output import print_json, stdout_kept_clean
from dubjudge.cli.progress import BatchProgress
from dubjudge.core.errors import InputError
from dubjudge.core.files import ResultsFile, json_bytes, printable
from dubjudge.core.verdict import RowError
from dubjudge.evaluation.rubrics.benchmark import benchmark_rubric, score_names
from dubjudge.evaluation.rubrics.outcome import Outcome, rate_blind, read_ratings
from dubjudge.evaluation.rubrics.terminal import print_rubric_benchmark
from dubjudge.formats.published.labels import LabelledRating
from dubjudge.formats.published.reading import LabelledSet, open_labelled_set
from dubjudge.judges.base import Judge
from dubjudge.judges.rubrics.loading import load_rubric
from dubjudge.judges.rubrics.rubric import Rubric
from dubjudge.report.page import open_console

RubricName = Annotated[
    str | None,
    text_option("--rubric", "R", "Judge by a rubric, named or in a TOML file, and not as dubs."),
]


@contextmanager
def open_rubric_set(
    manifest: Path, rubric: str | None, not_dubs: InputError | None
) -> Iterator[tuple[LabelledSet, str]]:
    """The set and its rubric. With none named, `not_dubs` is why it is no set of dubs."""
    with tempfile.TemporaryDirectory(prefix="dubjudge-") as scratch:
        try:
            source = open_labelled_set(manifest, Path(scratch))
        except InputError:
            if not_dubs is None or manifest.suffix.lower() == ".parquet":
                raise
            raise not_dubs from None
        chosen = source.format.rubric if rubric is None else rubric
        has_labels = chosen or source.has_column("winner", "mos", "scores")
        if not_dubs and (source.has_column("reference") or not has_labels):
            raise not_dubs
        if chosen is None:
            raise InputError(
                f"{printable(manifest)}: found no `reference`. Add it to bench dubs, or name what "
                "the labels measure with --rubric, such as quality or naturalness."
            )
        yield source, chosen


def bench_rubric(
    source: LabelledSet,
    rubric_name: str,
    judge: Judge,
    *,
    ratings: Path | None,
    out: Path | None,
    by_language: bool,
    seed: int,
    as_json: bool,
) -> Exit:
    rubric = load_rubric(rubric_name)
    rows = source.rows(rubric.inputs, score_names(rubric), list(rubric.gates))
    labelled = [row for row in rows if isinstance(row, LabelledRating) and row.labels]
    if not labelled:
        raise InputError(_why_unusable(source, rubric, rows))

    outcomes, file = [], None
    with ExitStack() as stack:
        if out:
            audio = (path for each in labelled for path in each.row.audio_paths)
            file = stack.enter_context(ResultsFile(out, [source.path, Path(rubric_name), *audio]))
            if file.is_stdout and as_json:
                raise InputError("--json prints to standard output, so --out must be a file.")
        if ratings:
            stored = read_ratings(ratings, [each.row for each in labelled], rubric.name)
            outcomes = list(map(Outcome, (each.labels for each in labelled), stored))
        else:
            stack.enter_context(stdout_kept_clean())
            results = rate_blind(labelled, partial(rate_rows, rubric=rubric, judge=judge), seed)
            bar = stack.enter_context(BatchProgress(len(labelled)))
            for each, result in zip(labelled, results, strict=True):
                if file:
                    file.write(json_bytes(result.model_dump_json()))
                outcomes.append(Outcome(each.labels, result))
                bar.advance()

    report = benchmark_rubric(source, rubric, rows, outcomes, by_language=by_language, seed=seed)
    if as_json:
        print_json(report.model_dump_json())
    else:
        console = open_console(sys.stderr if file and file.is_stdout else None)
        print_rubric_benchmark(console, report)
    return Exit.ROWS_IN_ERROR if report.unreadable_rows or report.judge.errors else Exit.DONE


def _why_unusable(
    source: LabelledSet, rubric: Rubric, rows: Sequence[LabelledRating | RowError]
) -> str:
    return next(
        (row.error for row in rows if isinstance(row, RowError)),
        f"{printable(source.path)}: no row has a label for {rubric.name}; add `winner` to a pair, "
        f"or to a clip `mos`, or `scores` for any of {', '.join(score_names(rubric))}.",
    )
