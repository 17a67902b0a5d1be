"""Measure how well a judge agrees with a labelled set: of dubs, or under a rubric."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from dubjudge.api.calls import (
    FilePath,
    check_seed,
    checked_path,
    current_caller,
    optional_path,
    reads_text,
)
from dubjudge.api.judges import BUILDERS, resolve_judge
from dubjudge.api.ratings import rate_rows
from dubjudge.api.rows import audio_paths, judge_rows
from dubjudge.audio.decode import load_clip
from dubjudge.core.errors import InputError
from dubjudge.core.files import ResultsFile, json_bytes, printable
from dubjudge.core.verdict import RowError
from dubjudge.evaluation.benchmark import benchmark, benchmark_rubric
from dubjudge.evaluation.dub_measures import clean_sides
from dubjudge.evaluation.figures import Benchmark, RubricBenchmark
from dubjudge.evaluation.plot import draw_plot
from dubjudge.evaluation.results import JudgedRow, RatedRow, rate_blind, read_ratings, read_results
from dubjudge.evaluation.rubric_measures import score_names
from dubjudge.formats.labelled import LabelledRow, is_labelled, read_labelled
from dubjudge.formats.manifest import ManifestRow
from dubjudge.formats.published.labels import LabelledRating
from dubjudge.formats.published.reading import LabelledSet, open_labelled_set
from dubjudge.judges.base import ConcurrentJudge, Judge
from dubjudge.judges.profiles import Profile, load_profile
from dubjudge.judges.rubrics.rubric import load_rubric

_Row = TypeVar("_Row", JudgedRow, RatedRow)


@reads_text
def bench(
    manifest: FilePath,
    *,
    rubric: FilePath | None = None,
    judge: str | Judge = "acoustic",
    profile: FilePath = "dub",
    verdicts: FilePath | None = None,
    against: FilePath | Judge | None = None,
    by_language: bool = False,
    out: FilePath | None = None,
    plot: FilePath | None = None,
    seed: int = 0,
    encoding: str | None = None,
) -> Benchmark | RubricBenchmark:
    """Measure how well a judge agrees with a labelled set, with a 95% interval on each figure.

    A set of dubs gives a `Benchmark`, and a set that is rated under a rubric a `RubricBenchmark`.
    A row that cannot be read or judged stops nothing: the result lists it, in `unreadable_rows`
    or `judge.errors`. Warnings go to the "dubjudge" logger.

    Args:
        manifest: A manifest whose rows have labels or spans, or a published set.
        rubric: A rubric's name or TOML file, to rate by it and not judge dubs. A published set
            brings its own.
        judge: A judge's name, or a judge object.
        profile: "dub", "voice-clone", "voice-over", "game", or the path of a TOML file.
            For dubs only.
        verdicts: A file of stored results to score, so that nothing is judged.
        against: A second judge, or a file of its verdicts, for a paired test. For dubs only.
        by_language: Whether to give the figures per target language too.
        out: A JSON Lines file that gets the judge's results, to pass as `verdicts` later.
        plot: An SVG file that gets reliability, and accuracy against coverage. For dubs only.
        seed: Seeds every random draw.
        encoding: That of any text file that is not Unicode, such as "cp1250". By default it is
            detected.

    Raises:
        InputError: An argument or the set cannot be used, or `out` is one of the inputs.
        ModelError: A model could not be fetched or run.
    """
    caller, manifest = current_caller(), checked_path(manifest, "manifest")
    out, plot = optional_path(out, "out"), optional_path(plot, "plot")
    verdicts, judge = optional_path(verdicts, "verdicts"), resolve_judge(judge)
    check_seed(seed)
    if not isinstance(by_language, bool):
        raise InputError(f"by_language must be True or False, not {by_language!r}.")
    if verdicts:
        _refuse_judging(judge, out)
    second = None if against is None else _judge_or_file(against)
    if plot and plot.suffix.lower() != ".svg":
        raise InputError(f"{caller.option('plot')} {plot} must end in .svg.")
    if plot and (plot.is_dir() or not plot.parent.is_dir() or plot == out):
        raise InputError(f"Cannot write {plot}: name a file of its own, in a folder that exists.")
    rules, why_not_dubs = load_profile(profile), None

    # With no rubric named, the set is taken for one of dubs unless it cannot be read as such.
    try:
        rows = read_labelled(manifest) if rubric is None else None
    except InputError as error:
        rows, why_not_dubs = None, error
    if rows is None:
        with _open_rubric_set(manifest, rubric, why_not_dubs) as (source, rubric):
            for_dubs = {"against": second, "plot": plot, "profile": profile != "dub"}
            if given := [caller.option(name) for name, value in for_dubs.items() if value]:
                raise InputError(f"{given[0]} is for sets of dubs, and not for a rubric; drop it.")
            caller.refuse_judge_options("calibration", because="A rubric has its own scores")
            return _bench_rubric(source, rubric, judge, verdicts, out, by_language, seed)

    inputs = [manifest, Path(profile)]
    judged, others = _judge_dubs(rows, judge, rules, verdicts, second, out, inputs)
    result = benchmark(manifest, rows, judged, against=others, by_language=by_language, seed=seed)
    if plot:
        plot.write_text(draw_plot(result), encoding="utf-8")
    return result


def _refuse_judging(judge: Judge, out: Path | None) -> None:
    """Stored verdicts leave no use for the arguments that concern new ones."""
    caller = current_caller()
    option, verdicts = caller.option, caller.option("verdicts")
    if out:
        raise InputError(
            f"{option('out')} keeps new verdicts, and with {verdicts} there are none; drop one."
        )
    if isinstance(judge, ConcurrentJudge):
        raise InputError(
            f"With {verdicts} no {option('judge')} is run; "
            f"name a second judge with {option('against')}."
        )
    caller.refuse_judge_options("calibration", "quality", because=f"{verdicts} judges nothing")


def _judge_or_file(against: FilePath | Judge) -> Judge | Path:
    if isinstance(against, Judge) or (isinstance(against, str) and against in BUILDERS):
        return resolve_judge(against)
    path, option = checked_path(against, "against"), current_caller().option("against")
    if not os.path.lexists(against):
        raise InputError(f"{option} {against} is neither a file nor {' or '.join(BUILDERS)}.")
    return path


def _judge_dubs(
    rows: Sequence[LabelledRow | RowError],
    judge: Judge,
    profile: Profile,
    verdicts: Path | None,
    against: Judge | Path | None,
    out: Path | None,
    inputs: list[Path],
) -> tuple[list[JudgedRow], list[JudgedRow] | None]:
    """The labelled rows with the judge's results, and with those of `against`."""
    labelled = [row for row in rows if isinstance(row, LabelledRow) and is_labelled(row)]
    if not labelled:
        raise InputError(next(row.error for row in rows if isinstance(row, RowError)))
    lines, others = [each.row for each in labelled], None
    if isinstance(against, Path):  # first, so that a bad file is refused before the long part
        others = list(map(JudgedRow, labelled, read_results(against, lines)))
        inputs = [*inputs, against]
    if verdicts:
        stored = map(JudgedRow, labelled, read_results(verdicts, lines))
        judged = [_with_speech_time(row, judge) for row in stored]
    else:
        inputs = [*inputs, *(path for line in lines for path in audio_paths(line))]
        judged = _collect(_judge_both_ways(labelled, judge, profile), len(lines), out, inputs)
    if isinstance(against, Judge):
        others = _collect(map(JudgedRow, labelled, judge_rows(lines, against, profile)), len(lines))

    answered = (row for row in judged if not isinstance(row.result, RowError))
    if count := sum(len(clean_sides(row.labelled)) - len(row.speech_s) for row in answered):
        current_caller().say(
            f"False alarms per minute leave out the clean dubs that could not be read: {count}."
        )
    return judged, others


def _judge_both_ways(
    labelled: Sequence[LabelledRow], judge: Judge, profile: Profile
) -> Iterator[JudgedRow]:
    """Each row's mirror image comes straight after it, while the judge still holds its clips."""
    orders = (row for each in labelled for row in (each.row, _swapped(each.row)) if row)
    results = judge_rows(orders, judge, profile)
    for each in labelled:
        row = JudgedRow(each, next(results), next(results) if each.row.b else None)
        yield _with_speech_time(row, judge)


def _swapped(row: ManifestRow) -> ManifestRow | None:
    if row.b is None:
        return None
    text = row.target_text
    scripts = (text[1], text[0]) if isinstance(text, tuple) else text
    return replace(row, a=row.b, b=row.a, target_text=scripts)


def _with_speech_time(row: JudgedRow, judge: Judge) -> JudgedRow:
    speech_s = {}
    for side in () if isinstance(row.result, RowError) else clean_sides(row.labelled):
        try:
            track = judge.track(load_clip(getattr(row.labelled.row, side)))
        except InputError:  # verdicts can be scored on a machine that lacks the audio
            continue
        speech_s[side] = sum(span.duration_s for span in track.speech)
    return replace(row, speech_s=speech_s)


@contextmanager
def _open_rubric_set(
    manifest: Path, rubric: FilePath | None, why_not_dubs: InputError | None
) -> Iterator[tuple[LabelledSet, FilePath]]:
    """The set and its rubric. A set that was meant to be of dubs raises `why_not_dubs`."""
    with tempfile.TemporaryDirectory(prefix="dubjudge-") as scratch:
        try:
            source = open_labelled_set(manifest, Path(scratch))
        except InputError:
            if why_not_dubs is None or manifest.suffix.lower() == ".parquet":
                raise
            raise why_not_dubs from None
        chosen = source.format.rubric if rubric is None else rubric
        has_labels = chosen or source.has_column("winner", "mos", "scores")
        if why_not_dubs and (source.has_column("reference") or not has_labels):
            raise why_not_dubs
        if chosen is None:
            raise InputError(
                f"{printable(manifest)}: found no `reference`. Add it to bench dubs, or name what "
                f"the labels measure with {current_caller().option('rubric')}, "
                "such as quality or naturalness."
            )
        yield source, chosen


def _bench_rubric(
    source: LabelledSet,
    rubric_name: FilePath,
    judge: Judge,
    ratings: Path | None,
    out: Path | None,
    by_language: bool,
    seed: int,
) -> RubricBenchmark:
    rubric = load_rubric(rubric_name)
    rows = source.rows(rubric.inputs, score_names(rubric), list(rubric.gates))
    labelled = [row for row in rows if isinstance(row, LabelledRating) and row.labels]
    if not labelled:
        no_label = (
            f"{printable(source.path)}: no row has a label for {rubric.name}; add `winner` to a "
            f"pair, or to a clip `mos`, or `scores` for any of {', '.join(score_names(rubric))}."
        )
        raise InputError(next((row.error for row in rows if isinstance(row, RowError)), no_label))
    clips, labels = zip(*labelled, strict=True)
    if ratings:
        rated = list(map(RatedRow, labels, read_ratings(ratings, clips, rubric.name)))
    else:
        results = rate_blind(labelled, partial(rate_rows, rubric=rubric, judge=judge), seed)
        inputs = [source.path, Path(rubric_name), *(p for row in clips for p in row.audio_paths)]
        rated = _collect(map(RatedRow, labels, results), len(labels), out, inputs)
    return benchmark_rubric(source, rubric, rows, rated, by_language=by_language, seed=seed)


def _collect(
    rows: Iterable[_Row], total: int, out: Path | None = None, inputs: Iterable[Path] = ()
) -> list[_Row]:
    """Wait for the rows, writing each one's result to `out` as it comes."""
    done = []
    with (
        ResultsFile(out, inputs) if out else nullcontext() as file,
        current_caller().working(total) as advance,
    ):
        for row in rows:
            if file:
                file.write(json_bytes(row.result.model_dump_json()))
            done.append(row)
            advance()
    return done
