"""The `bench` that ends a stage: on what it started from, and on its result."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from dubjudge.api.rating_rows import rate_rows
from dubjudge.api.rows import judge_rows
from dubjudge.cli.progress import BatchProgress
from dubjudge.evaluation.benchmark import benchmark
from dubjudge.evaluation.figures import Benchmark
from dubjudge.evaluation.outcome import Outcome
from dubjudge.evaluation.rubrics import outcome as rated
from dubjudge.evaluation.rubrics.benchmark import benchmark_rubric
from dubjudge.judges.base import Judge
from dubjudge.judges.omni.judge import OmniJudge
from dubjudge.judges.profiles import load_profile
from dubjudge.judges.rubrics.rubric import Rubric
from dubjudge.training.card import Report
from dubjudge.training.examples import Corpus
from dubjudge.training.progress import tell
from dubjudge.training.rows import TrainingRow
from dubjudge.training.settings import Settings
from dubjudge.training.start import Start

Result = TypeVar("Result")


def bench_before_and_after(
    settings: Settings, start: Start, corpus: Corpus, rubric: Rubric | None, path: Path, out: Path
) -> list[Report]:
    """Each is also saved. Before a reward head exists, the model answers the rubric's prompt."""
    if not (rows := corpus.test[: settings.bench_limit]):
        if settings.bench_limit:
            tell("There are no test or dev rows, so `bench` is skipped.")
        return []
    reports: list[Report] = []
    for moment, (model, adapter) in (("before", start), ("after", (str(out), None))):
        tell(f"Bench, {moment} training.")
        hints = settings.hints and not corpus.lacks_hints
        with OmniJudge(engine="transformers", model=model, adapter=adapter, hints=hints) as judge:
            report: Report
            if rubric is None or corpus.test_set is None:
                report = _of_dubs(Path(settings.test_rows or path), rows, judge)
            else:
                results = rated.rate_blind(rows, partial(rate_rows, rubric=rubric, judge=judge), 0)
                labels = (row.labels for row in rows)
                outcomes = list(map(rated.Outcome, labels, _watched(results, len(rows))))
                report = benchmark_rubric(
                    corpus.test_set, rubric, rows, outcomes, by_language=False, seed=0
                )
        (out / f"bench-{moment}.json").write_text(report.model_dump_json(), encoding="utf-8")
        if report.judge.errors:
            tell(f"Rows in error: {len(report.judge.errors)}. {report.judge.errors[0].error}")
        reports.append(report)
    return reports


def _of_dubs(manifest: Path, rows: Sequence[TrainingRow], judge: Judge) -> Benchmark:
    """The omni judge hears both orders by itself, so no row is judged again swapped."""
    results = (
        result
        for profile, run in groupby(rows, lambda row: row.profile)
        for result in judge_rows([each.row for each in run], judge, load_profile(profile))
    )
    outcomes = list(map(Outcome, rows, _watched(results, len(rows))))
    return benchmark(manifest, rows, outcomes, against=None, by_language=False, seed=0)


def _watched(results: Iterable[Result], count: int) -> list[Result]:
    done = []
    with BatchProgress(count) as bar:
        for result in results:
            done.append(result)
            bar.advance()
    return done
