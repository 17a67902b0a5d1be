"""Measure how well a judge agrees with a labelled set: of dubs, or under a rubric."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from dubjudge.api.calls import (
    FilePath,
    Monitor,
    checked_path,
    checked_seed,
    naming_arguments,
    optional_path,
)
from dubjudge.api.judges import BUILDERS, resolve_judge
from dubjudge.api.rating_rows import rate_rows
from dubjudge.api.rows import audio_paths, judge_rows
from dubjudge.audio.decode import load_clip
from dubjudge.core.errors import InputError
from dubjudge.core.files import ResultsFile, json_bytes, printable
from dubjudge.core.record import Record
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
from dubjudge.judges.rubrics.loading import load_rubric
from dubjudge.judges.rubrics.rubric import Rubric

OpenJudge = Callable[[], AbstractContextManager[Judge]]


@dataclass(frozen=True)
class BenchRequest:
    """The arguments of `bench`, once their types are checked."""

    manifest: Path
    rubric: FilePath | None
    judge: Judge
    profile: FilePath
    verdicts: Path | None
    # A file of verdicts, or a second judge, which is opened only when the first has finished.
    against: str | OpenJudge | None
    by_language: bool
    out: Path | None
    plot: Path | None
    seed: int
    monitor: Monitor = field(default_factory=Monitor)
    # Called once the set is known to be for a rubric, to refuse what only dubs can use.
    on_rubric: Callable[[], None] = lambda: None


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
        profile: "dub", "voice-clone", "voice-over", or the path of a TOML file. For dubs only.
        verdicts: A file of stored results to score, so that nothing is judged.
        against: A second judge, or a file of its verdicts, for a paired test. For dubs only.
        by_language: Whether to give the figures per target language too.
        out: A JSON Lines file that gets the judge's results, to pass as `verdicts` later.
        plot: An SVG file that gets reliability, and accuracy against coverage. For dubs only.
        seed: Seeds every random draw.

    Raises:
        InputError: An argument or the set cannot be used, or `out` or `plot` is one of the inputs.
        ModelError: A model could not be fetched or run.
    """
    if not isinstance(by_language, bool):
        raise InputError(f"by_language must be True or False, not {by_language!r}.")
    request = BenchRequest(
        manifest=checked_path(manifest, "manifest"),
        rubric=rubric,
        judge=resolve_judge(judge),
        profile=profile,
        verdicts=optional_path(verdicts, "verdicts"),
        against=_second_judge(against),
        by_language=by_language,
        out=optional_path(out, "out"),
        plot=optional_path(plot, "plot"),
        seed=checked_seed(seed),
    )
    with naming_arguments():
        result = run_bench(request)
    write_plot(request, result)
    return result


def run_bench(request: BenchRequest) -> Benchmark | RubricBenchmark:
    """With no rubric named, the set is taken for one of dubs unless it cannot be read as such."""
    _check(request)
    profile, why_not_dubs = load_profile(request.profile), None
    if request.rubric is None:
        try:
            rows = read_labelled(request.manifest)
        except InputError as error:
            why_not_dubs = error
        else:
            return _bench_dubs(request, rows, profile)
    with _open_rubric_set(request.manifest, request.rubric, why_not_dubs) as (source, rubric):
        return _bench_rubric(request, source, rubric)


def write_plot(request: BenchRequest, result: Benchmark | RubricBenchmark) -> None:
    """Apart from `run_bench`, so that a failure here need not cost the figures."""
    if request.plot and isinstance(result, Benchmark):
        request.plot.write_text(draw_plot(result), encoding="utf-8")


def _second_judge(against: FilePath | Judge | None) -> str | OpenJudge | None:
    if against is None:
        return None
    if isinstance(against, os.PathLike) or (isinstance(against, str) and against not in BUILDERS):
        return os.fspath(against)
    if not isinstance(against, str | Judge):
        raise InputError(f"against must be a judge or a path, not {type(against).__name__}.")
    return partial(nullcontext, resolve_judge(against))


def _check(request: BenchRequest) -> None:
    against, plot = request.against, request.plot
    if request.verdicts and request.out:
        raise InputError("--out keeps new verdicts, and with --verdicts there are none; drop one.")
    if request.verdicts and isinstance(request.judge, ConcurrentJudge):
        raise InputError("With --verdicts no --judge is run; name a second judge with --against.")
    if isinstance(against, str) and not os.path.lexists(against):
        raise InputError(f"--against {against} is neither a file nor {' or '.join(BUILDERS)}.")
    if plot and plot.suffix.lower() != ".svg":
        raise InputError(f"--plot {plot} must end in .svg.")
    if plot and (
        plot.is_dir() or not plot.parent.is_dir() or plot == request.out or _is_input(plot, request)
    ):
        raise InputError(f"Cannot write {plot}: name a file of its own, in a folder that exists.")


def _is_input(path: Path, request: BenchRequest) -> bool:
    inputs = (request.manifest, request.verdicts, request.against, request.profile)
    files = (each for each in inputs if isinstance(each, str | os.PathLike))
    return os.path.realpath(path) in map(os.path.realpath, files)


def _bench_dubs(
    request: BenchRequest, rows: Sequence[LabelledRow | RowError], profile: Profile
) -> Benchmark:
    judge, against, monitor = request.judge, request.against, request.monitor
    labelled = [row for row in rows if isinstance(row, LabelledRow) and is_labelled(row)]
    if not labelled:
        raise InputError(next(row.error for row in rows if isinstance(row, RowError)))
    lines = [each.row for each in labelled]
    # Files are read first, so that a bad one is refused before the long part.
    others = read_results(Path(against), lines) if isinstance(against, str) else None
    stored = read_results(request.verdicts, lines) if request.verdicts else None

    inputs = [
        request.manifest,
        Path(request.profile),
        *(p for line in lines for p in audio_paths(line)),
    ]
    inputs += [Path(against)] if isinstance(against, str) else []
    with _results_writer(request.out, inputs) as keep, monitor.running_models():
        if stored is None:
            judged = []
            with monitor.count(len(labelled), "row") as advance:
                for row in _judge_both_ways(labelled, judge, profile):
                    keep(row.result)
                    judged.append(_with_speech_time(row, judge))
                    advance()
        else:
            judged = [_with_speech_time(row, judge) for row in map(JudgedRow, labelled, stored)]
        if callable(against):
            others = []
            with against() as second, monitor.count(len(lines), "row") as advance:
                for result in judge_rows(lines, second, profile):
                    others.append(result)
                    advance()

    answered = (row for row in judged if not isinstance(row.result, RowError))
    if count := sum(len(clean_sides(row.labelled)) - len(row.speech_s) for row in answered):
        monitor.warn(
            f"False alarms per minute leave out the clean dubs that could not be read: {count}."
        )
    return benchmark(
        request.manifest,
        rows,
        judged,
        against=None if others is None else list(map(JudgedRow, labelled, others)),
        by_language=request.by_language,
        seed=request.seed,
    )


def _judge_both_ways(
    labelled: Sequence[LabelledRow], judge: Judge, profile: Profile
) -> Iterator[JudgedRow]:
    """Each row's mirror image comes straight after it, while the judge still holds its clips."""
    orders = (row for each in labelled for row in (each.row, _swapped(each.row)) if row)
    results = judge_rows(orders, judge, profile)
    for each in labelled:
        yield JudgedRow(each, next(results), next(results) if each.row.b else None)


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
                "the labels measure with --rubric, such as quality or naturalness."
            )
        yield source, chosen


def _bench_rubric(
    request: BenchRequest, source: LabelledSet, rubric_name: FilePath
) -> RubricBenchmark:
    for_dubs = {
        "--against": request.against,
        "--plot": request.plot,
        "--profile": request.profile != "dub",
    }
    if given := [flag for flag, value in for_dubs.items() if value]:
        raise InputError(f"{given[0]} is for sets of dubs, and not for a rubric; drop it.")
    request.on_rubric()
    rubric, monitor = load_rubric(rubric_name), request.monitor
    rows = source.rows(rubric.inputs, score_names(rubric), list(rubric.gates))
    labelled = [row for row in rows if isinstance(row, LabelledRating) and row.labels]
    if not labelled:
        raise InputError(_why_unusable(source, rubric, rows))

    if request.verdicts:
        results = read_ratings(request.verdicts, [each.row for each in labelled], rubric.name)
    else:
        inputs = [
            source.path,
            Path(rubric_name),
            *(p for each in labelled for p in each.row.audio_paths),
        ]
        rate, results = partial(rate_rows, rubric=rubric, judge=request.judge), []
        with _results_writer(request.out, inputs) as keep, monitor.running_models():
            # Before the count starts, since a judge that cannot answer the rubric refuses here.
            ratings = rate_blind(labelled, rate, request.seed)
            with monitor.count(len(labelled), "row") as advance:
                for result in ratings:
                    keep(result)
                    results.append(result)
                    advance()
    rated = [RatedRow(each.labels, result) for each, result in zip(labelled, results, strict=True)]
    return benchmark_rubric(
        source, rubric, rows, rated, by_language=request.by_language, seed=request.seed
    )


def _why_unusable(
    source: LabelledSet, rubric: Rubric, rows: Sequence[LabelledRating | RowError]
) -> str:
    return next(
        (row.error for row in rows if isinstance(row, RowError)),
        f"{printable(source.path)}: no row has a label for {rubric.name}; add `winner` to a pair, "
        f"or to a clip `mos`, or `scores` for any of {', '.join(score_names(rubric))}.",
    )


@contextmanager
def _results_writer(out: Path | None, inputs: Iterable[Path]) -> Iterator[Callable[[Record], None]]:
    """Gives a function that writes a result to `out` at once, if there is an `out`."""
    if out is None:
        yield lambda _: None
        return
    with ResultsFile(out, inputs) as file:
        yield lambda result: file.write(json_bytes(result.model_dump_json()))
