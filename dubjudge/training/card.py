"""The model card: what a result was trained on, what it scored, and how to judge with it."""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from dubjudge.core.errors import visible
from dubjudge.evaluation.figures import Benchmark, Estimate
from dubjudge.evaluation.rubrics.figures import RubricBenchmark
from dubjudge.models.omni.trained import Trained
from dubjudge.training.examples import Corpus
from dubjudge.training.folder import CURVES, RunFolder

Report = Benchmark | RubricBenchmark
Table = Sequence[Sequence[str]]

_KINDS = {"lora": "A LoRA for", "checkpoint": "A tuned copy of", "reward": "A reward head on"}


def judging_command(folder: Path, trained: Trained, rubric: str | None) -> str:
    """`rubric` is as the command line named it."""
    task = ["batch"] if rubric is None else ["rate", rubric]
    options = ["--judge", "omni", "--adapter", str(folder), *["--no-hints"] * (not trained.hints)]
    return shlex.join(["dubjudge", *task, "MANIFEST", "--out", "results.jsonl", *options])


def before_and_after(folder: RunFolder, reports: Sequence[Report]) -> Table:
    """The held-out figures at the first and the last step, then those of `bench`."""
    watched = [line for line in folder.read(CURVES) if any(k.startswith("dev_") for k in line)]
    rows = [
        (name.replace("_", " "), f"{watched[0][name]:.4g}", f"{value:.4g}")
        for name, value in (watched[-1].items() if watched else ())
        if name.startswith("dev_") and name in watched[0]
    ]
    if reports:
        before, after = map(_headlines, reports)
        names = [name for name in after if before.get(name) or after[name]]
        rows += [(f"bench: {n}", before.get(n) or "none", after[n] or "none") for n in names]
    return rows


def write_card(
    folder: RunFolder, trained: Trained, corpus: Corpus, table: Table, command: str
) -> None:
    run = folder.run
    front = [] if os.path.isabs(trained.base) else [f"base_model: {json.dumps(trained.base)}"]  # noqa: PTH117
    sources = [(source, str(count)) for source, count in corpus.label_sources.most_common()]
    settings = [(key, json.dumps(value)) for key, value in run.items() if value is not None]
    lines = [
        *("---", *front, "tags: [dubjudge, audio]", "---"),
        f"\n# {_cell(folder.path.resolve().name)}\n",
        f"{_KINDS[trained.kind]} {_cell(trained.base)}, from `dubjudge train {run['stage']}`. "
        f"It judges {trained.rubric or 'pairs of dubs'}.\n",
        f"    {visible(command)}\n",
        "## Results\n",
        *(_markdown(("Figure", "Before", "After"), table) if table else ["Nothing was held out."]),
        "\nThe `dev` figures are from `curves.jsonl`. Any of `bench`, with 95% intervals, are from "
        "`bench-before.json` and `bench-after.json`: it runs on the test rows, or on the dev rows "
        "if there are none.\n",
        "## Labels\n",
        *_markdown(("Source", "Training rows"), sources),
        "\n## Limits\n",
        "- The figures hold for rows like these, and show agreement with listeners only as far as "
        "listeners gave the labels.",
        "- It was trained under the prompt named below. Another prompt may lower its accuracy.",
        "- The licences of its base model and of its training data apply to it.\n",
        "## Settings\n",
        *_markdown(("Key", "Value"), settings),
    ]
    (folder.path / "README.md").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _headlines(report: Report) -> dict[str, str | None]:
    figures: dict[str, Estimate] = {}
    if isinstance(report, Benchmark):
        measures = report.measures
        figures["overall accuracy"] = measures.overall.accuracy
        figures["forced choice"] = measures.forced_choice_accuracy
        figures["dimensions' macro-F1"] = measures.all_dimensions.macro_f1
    else:
        for part in report.parts:
            label = " ".join(filter(None, (part.corpus, part.scale))) if report.parts[1:] else ""
            own: Mapping[str, Estimate] = {
                **{f"{k} Pearson": v.pearson for k, v in part.measures.dimensions.items()},
                **{f"{k} accuracy": v.accuracy for k, v in part.measures.gates.items()},
                **(
                    {"pair accuracy": pairs.accuracy}
                    if (pairs := part.measures.preferences)
                    else {}
                ),
            }
            figures |= {f"{label} {name}".strip(): estimate for name, estimate in own.items()}
    worded = {name: _worded(estimate) for name, estimate in figures.items()}
    return worded | {"rows in error": str(len(report.judge.errors))}


def _worded(estimate: Estimate) -> str | None:
    if estimate.value is None:
        return None
    interval = "{:.2f} to {:.2f}, ".format(*estimate.interval) if estimate.interval else ""
    return f"{estimate.value:.2f} ({interval}n={estimate.n})"


def _markdown(header: Sequence[str], rows: Table) -> list[str]:
    lines = ["| " + " | ".join(map(_cell, row)) + " |" for row in (header, *rows)]
    return [lines[0], "|---" * len(header) + "|", *lines[1:]]


def _cell(text: str) -> str:
    """Names and sources come from users' files, and stay text."""
    return "".join(f"\\{c}" if c in "\\|<>[]`*" else c for c in visible(text))
