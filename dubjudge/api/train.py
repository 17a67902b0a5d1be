"""One run of a training stage: read the rows, train, bench before and after, and write the card."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from dubjudge.api.ratings import prepare_item, rate_rows
from dubjudge.api.rows import judge_rows, prepare_row
from dubjudge.core.errors import InputError, ModelError
from dubjudge.evaluation.benchmark import benchmark, benchmark_rubric
from dubjudge.evaluation.figures import Benchmark, RubricBenchmark
from dubjudge.evaluation.results import JudgedRow, RatedRow, rate_blind
from dubjudge.judges.omni.judge import OmniJudge
from dubjudge.judges.omni.prompt import version_trained_on
from dubjudge.judges.profiles import load_profile
from dubjudge.judges.rubrics.rubric import Rubric, load_rubric
from dubjudge.models.omni.adapters import adapter_digest, adapter_rank
from dubjudge.models.omni.checkpoints import read_training_record
from dubjudge.training.corpus import Corpus, digest_of, read_dub_corpus
from dubjudge.training.folder import (
    Cells,
    RunFolder,
    as_begun,
    before_and_after,
    judging_command,
    write_card,
)
from dubjudge.training.progress import is_main_process, tell
from dubjudge.training.rubric_corpus import read_rubric_corpus
from dubjudge.training.settings import Settings, StartingPoint, find_starting_point, load_settings

_EXTRA_MODULES = ("accelerate", "outlines", "peft", "qwen_omni_utils")
# It passes a bench's results through, given also how many there are.
BenchProgress = Callable[[Iterable[Any], int], Iterator[Any]]


class TrainingSummary(NamedTuple):
    figures: Cells  # each row has a name, and the figure before and after training
    judging_command: str
    has_rows_in_error: bool


def train_stage(
    stage: str,
    rows: Path,
    out: Path,
    *,
    rubric_name: str | None,
    model: str | None,
    adapter: str | None,
    config: str | None,
    changes: Sequence[str],
    progress: BenchProgress,
) -> TrainingSummary | None:
    """See `dubjudge train --help`. Under a launcher, only the first process gets a summary."""
    settings, start = load_settings(stage, config, changes), find_starting_point(model, adapter)
    if start.adapter and settings.lora_rank:  # it keeps its own, and the card should say so
        own = {"lora_rank": adapter_rank(start.adapter), "lora_alpha": None}
        settings = settings.model_copy(update=own)
    if missing := [module for module in _EXTRA_MODULES if not find_spec(module)]:
        raise ModelError(f"Training needs {missing[0]}: run pip install 'dubjudge[train]'.")
    if rubric_name is None and settings.stage == "reward":
        raise InputError("A reward head needs a --rubric, such as dialogue or naturalness.")
    rubric = None if rubric_name is None else load_rubric(rubric_name)
    settings, resumed_prompt = as_begun(out, settings)
    starting_record = read_training_record(start.adapter or start.model)
    known_prompt = version_trained_on(starting_record, has_adapter=start.adapter is not None)
    with tempfile.TemporaryDirectory(prefix="dubjudge-") as scratch:
        if rubric is None:
            corpus = read_dub_corpus(rows, settings, prepare_row, resumed_prompt or known_prompt)
        else:
            corpus = read_rubric_corpus(rows, settings, rubric, prepare_item, Path(scratch))
            corpus = replace(corpus, dub_prompt=known_prompt or corpus.dub_prompt)
        held_out = {"dev_rows": Path(settings.dev_rows)} if settings.dev_rows else {}
        run = {
            "stage": settings.stage,
            "model": start.model,
            "adapter": start.adapter and adapter_digest(start.adapter),
            "rows": digest_of(rows),
            "prompt": corpus.prompt_version,
        }
        folder = RunFolder(out, run | settings.model_dump(), held_out | dict(corpus.files))
        if folder.is_trained:
            tell(f"{out} is already trained.")
        else:
            from dubjudge.training.loop import run_stage

            run_stage(settings, start, corpus, rubric.name if rubric else None, folder)
        if not is_main_process():
            return None
        trained = read_training_record(out)
        assert trained is not None
        command = judging_command(out, trained, rubric_name)
        # First without `bench`, so that a result has its card even if that is stopped.
        write_card(folder, trained, corpus, before_and_after(folder, ()), command)
        reports = [*_bench_before_and_after(settings, start, corpus, rubric, rows, out, progress)]
    figures = before_and_after(folder, reports)
    write_card(folder, trained, corpus, figures, command)
    return TrainingSummary(figures, command, bool(reports and reports[-1].judge.errors))


def _bench_before_and_after(
    settings: Settings,
    start: StartingPoint,
    corpus: Corpus,
    rubric: Rubric | None,
    path: Path,
    out: Path,
    progress: BenchProgress,
) -> Iterator[Benchmark | RubricBenchmark]:
    """Each is also saved. Before a reward head exists, the model answers the rubric's prompt."""
    if not (rows := corpus.test[: settings.bench_limit]):
        if settings.bench_limit:
            tell("There are no test or dev rows, so `bench` is skipped.")
        return

    def bench(judge: OmniJudge) -> Benchmark | RubricBenchmark:
        if rubric is not None and corpus.test_set is not None:
            ratings = rate_blind(rows, partial(rate_rows, rubric=rubric, judge=judge), 0)
            shown = zip(rows, progress(ratings, len(rows)), strict=True)
            rated = [RatedRow(row.labels, rating) for row, rating in shown]
            return benchmark_rubric(corpus.test_set, rubric, rows, rated, by_language=False, seed=0)
        # The omni judge hears both orders by itself, so no row is judged again swapped.
        verdicts = (
            verdict
            for profile, run in groupby(rows, lambda row: row.profile)
            for verdict in judge_rows([each.row for each in run], judge, load_profile(profile))
        )
        judged = [*map(JudgedRow, rows, list(progress(verdicts, len(rows))))]
        manifest = Path(settings.test_rows or path)
        return benchmark(manifest, rows, judged, against=None, by_language=False, seed=0)

    hints = settings.hints and not corpus.lacks_hints
    for moment, (model, adapter) in (("before", start), ("after", (str(out), None))):
        tell(f"Bench, {moment} training.")
        with OmniJudge(engine="transformers", model=model, adapter=adapter, hints=hints) as judge:
            report = bench(judge)
        (out / f"bench-{moment}.json").write_text(report.model_dump_json(), encoding="utf-8")
        if report.judge.errors:
            tell(f"Rows in error: {len(report.judge.errors)}. {report.judge.errors[0].error}")
        yield report
