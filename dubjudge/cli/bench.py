"""`dubjudge bench`."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dubjudge.api.judges import BUILDERS
from dubjudge.api.rows import audio_paths, judge_rows
from dubjudge.audio.decode import load_clip
from dubjudge.cli import options
from dubjudge.cli.bench_rubric import RubricName, bench_rubric, open_rubric_set
from dubjudge.cli.exits import Exit
from dubjudge.cli.judge_options import (
    JudgeOptions,
    open_judge,
    refuse_calibration_of_rubric,
    refuse_options,
    takes_judge,
)
from dubjudge.cli.output import print_json, stdout_kept_clean, warn
from dubjudge.cli.progress import BatchProgress
from dubjudge.core.errors import InputError
from dubjudge.core.files import ResultsFile, json_bytes
from dubjudge.core.verdict import RowError
from dubjudge.evaluation.benchmark import benchmark
from dubjudge.evaluation.fault_counts import clean_sides
from dubjudge.evaluation.outcome import Outcome, Result
from dubjudge.evaluation.plot import draw_plot
from dubjudge.evaluation.terminal import print_benchmark
from dubjudge.evaluation.verdict_file import read_results
from dubjudge.formats.labelled import LabelledRow, is_labelled, read_labelled
from dubjudge.formats.manifest import ManifestRow
from dubjudge.judges.base import ConcurrentJudge, Judge
from dubjudge.judges.profiles import Profile, load_profile
from dubjudge.report.page import open_console


@takes_judge
def bench(
    manifest: Annotated[
        Path, Argument(metavar="MANIFEST", help="A manifest whose rows have labels or spans.")
    ],
    *,
    rubric: RubricName = None,
    judge: Judge,
    judge_options: JudgeOptions,
    profile: options.ProfileName = "dub",
    verdicts: Annotated[
        Path | None,
        options.text_option("--verdicts", "FILE", "Score stored results; judge nothing."),
    ] = None,
    against: Annotated[
        str | None,
        options.text_option("--against", "NAME|FILE", "A second judge, or its verdicts, to test."),
    ] = None,
    by_language: Annotated[
        bool, Option("--by-language", help="Give the figures per target language too.")
    ] = False,
    out: Annotated[
        Path | None, options.text_option("--out", "VERDICTS.jsonl", "Keep the verdicts here.")
    ] = None,
    plot: Annotated[
        Path | None,
        options.text_option("--plot", "FILE.svg", "Draw reliability, and accuracy by coverage."),
    ] = None,
    seed: Annotated[int, Option("--seed", metavar="N", min=0, help="Seeds every random draw.")] = 0,
    as_json: options.AsJson = False,
) -> Exit:
    """Measure how well a judge agrees with a labelled set."""
    _check_options(judge, verdicts, against, out, plot)
    if verdicts:
        refuse_options(judge_options, "calibration", "quality", because="--verdicts judges nothing")
    rules, rows, not_dubs = load_profile(profile), None, None
    try:
        rows = None if rubric is not None else read_labelled(manifest)
    except InputError as error:
        not_dubs = error
    if rows is None:
        with open_rubric_set(manifest, rubric, not_dubs) as (source, rubric):
            for_dubs = {"--against": against, "--plot": plot, "--profile": profile != "dub"}
            if given := [flag for flag, value in for_dubs.items() if value]:
                raise InputError(f"{given[0]} is for sets of dubs, and not for a rubric; drop it.")
            refuse_calibration_of_rubric(judge_options)
            return bench_rubric(
                source,
                rubric,
                judge,
                ratings=verdicts,
                out=out,
                by_language=by_language,
                seed=seed,
                as_json=as_json,
            )

    labelled = [row for row in rows if isinstance(row, LabelledRow) and is_labelled(row)]
    if not labelled:
        raise InputError(next(row.error for row in rows if isinstance(row, RowError)))
    lines = [each.row for each in labelled]
    # Files are read first, so that a bad one is refused before the long part.
    others = read_results(Path(against), lines) if against and against not in BUILDERS else None
    stored = read_results(verdicts, lines) if verdicts else None

    outcomes, file = [], None
    with ExitStack() as stack:
        if out:
            audio = (path for line in lines for path in audio_paths(line))
            inputs = [manifest, Path(profile), Path(against or manifest), *audio]
            file = stack.enter_context(ResultsFile(out, inputs))
            if file.is_stdout and as_json:
                raise InputError("--json prints to standard output, so --out must be a file.")
        stack.enter_context(stdout_kept_clean())
        if stored is None:
            bar = stack.enter_context(BatchProgress(len(labelled)))
            for outcome in _judge_both_ways(labelled, judge, rules):
                if file:
                    file.write(json_bytes(outcome.result.model_dump_json()))
                outcomes.append(_with_speech_time(outcome, judge))
                bar.advance()
        else:
            outcomes = [_with_speech_time(each, judge) for each in map(Outcome, labelled, stored)]
        if against in BUILDERS:
            others = _judge_by_name(against, judge_options, lines, rules)
    _warn_of_untimed_dubs(outcomes)

    paired = None if others is None else list(map(Outcome, labelled, others))
    result = benchmark(manifest, rows, outcomes, against=paired, by_language=by_language, seed=seed)
    if as_json:
        print_json(result.model_dump_json())
    else:
        print_benchmark(open_console(sys.stderr if file and file.is_stdout else None), result)
    if plot:
        plot.write_text(draw_plot(result), encoding="utf-8")
    failed = result.unreadable_rows or result.judge.errors
    return Exit.ROWS_IN_ERROR if failed or (result.against and result.against.errors) else Exit.DONE


def _check_options(
    judge: Judge, verdicts: Path | None, against: str | None, out: Path | None, plot: Path | None
) -> None:
    if verdicts and out:
        raise InputError("--out keeps new verdicts, and with --verdicts there are none; drop one.")
    if verdicts and isinstance(judge, ConcurrentJudge):
        raise InputError("With --verdicts no --judge is run; name a second judge with --against.")
    if against is not None and against not in BUILDERS and not os.path.lexists(against):
        raise InputError(f"--against {against} is neither a file nor {' or '.join(BUILDERS)}.")
    if plot and plot.suffix.lower() != ".svg":
        raise InputError(f"--plot {plot} must end in .svg.")
    if plot and (plot.is_dir() or not plot.parent.is_dir() or plot == out):
        raise InputError(f"Cannot write {plot}: name a file of its own, in a folder that exists.")


def _judge_both_ways(
    labelled: Sequence[LabelledRow], judge: Judge, profile: Profile
) -> Iterator[Outcome]:
    """Each row's mirror image comes straight after it, while the judge still holds its clips."""
    orders = (row for each in labelled for row in (each.row, _swapped(each.row)) if row)
    results = judge_rows(orders, judge, profile)
    for each in labelled:
        yield Outcome(each, next(results), next(results) if each.row.b else None)


def _swapped(row: ManifestRow) -> ManifestRow | None:
    if row.b is None:
        return None
    text = row.target_text
    scripts = (text[1], text[0]) if isinstance(text, tuple) else text
    return replace(row, a=row.b, b=row.a, target_text=scripts)


def _judge_by_name(
    name: str, given: JudgeOptions, lines: Sequence[ManifestRow], profile: Profile
) -> list[Result]:
    """With its own defaults, but for where it runs and what it may store."""
    results = []
    shared = {option: given[option] for option in ("device", "no_cache") if option in given}
    with open_judge(judge=name, **shared) as judge, BatchProgress(len(lines)) as bar:
        for result in judge_rows(lines, judge, profile):
            results.append(result)
            bar.advance()
    return results


def _with_speech_time(outcome: Outcome, judge: Judge) -> Outcome:
    speech_s = {}
    for side in () if isinstance(outcome.result, RowError) else clean_sides(outcome.labelled):
        try:
            track = judge.track(load_clip(getattr(outcome.labelled.row, side)))
        except InputError:  # verdicts can be scored on a machine that lacks the audio
            continue
        speech_s[side] = sum(span.duration_s for span in track.speech)
    return replace(outcome, speech_s=speech_s)


def _warn_of_untimed_dubs(outcomes: Sequence[Outcome]) -> None:
    judged = (each for each in outcomes if not isinstance(each.result, RowError))
    if count := sum(len(clean_sides(each.labelled)) - len(each.speech_s) for each in judged):
        warn(f"False alarms per minute leave out the clean dubs that could not be read: {count}.")
