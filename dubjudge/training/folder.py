"""A run's folder: what it was started with, its checkpoints, its curves and its model card."""

import json
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from dubjudge.core.errors import InputError, visible
from dubjudge.core.files import printable
from dubjudge.evaluation.figures import Benchmark, Estimate, RubricBenchmark
from dubjudge.judges.omni.prompt import VERSIONS, Version
from dubjudge.models.omni.checkpoints import RECORD_FILE, TrainingRecord
from dubjudge.training.corpus import Corpus, digest_of
from dubjudge.training.settings import FREE_ON_RESUMING, Settings

FORMAT_VERSION = 1
_RUN, CURVES, DEV_ROWS = "run.json", "curves.jsonl", "dev.jsonl"
_INPUTS = "inputs.json"
Cells = Sequence[Sequence[str]]
_NOUNS = {
    "lora": "A LoRA for",
    "checkpoint": "A tuned copy of",
    "reward": "A reward head on",
}


class RunFolder:
    """`run` holds every setting that decides the result, and `files` what the rows point to.

    Another run's folder is refused.
    """

    def __init__(self, path: Path, run: Mapping[str, Any], files: Mapping[str, Path]) -> None:
        self.path, self.checkpoints = path, path / "checkpoints"
        self.run = {"schema_version": FORMAT_VERSION, **run}
        digests = {file: _digest_if_readable(file) for file in set(files.values())}
        self._inputs = {name: digests[file] for name, file in files.items()}
        if (path / _RUN).is_file():
            self._check_same_run()
            self._check_same_inputs(files)
        elif path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{printable(path)} is not an empty folder; choose another --out.")

    @property
    def is_trained(self) -> bool:
        return (self.path / RECORD_FILE).is_file()

    def last_checkpoint(self) -> tuple[int, Path | None]:
        """The step and folder of the last whole one. The Trainer writes its state file last."""
        whole = []
        for file in self.checkpoints.glob("checkpoint-*/trainer_state.json"):
            try:
                whole.append((json.loads(file.read_bytes())["global_step"], file.parent))
            except ValueError:
                continue
        return max(whole, default=(0, None))

    def begin(self, step: int) -> None:
        """Prepare the folder, and drop what was logged after this step, which will run again."""
        self.path.mkdir(parents=True, exist_ok=True)
        _replace(self.path / _RUN, json.dumps(self.run, indent=2))
        _replace(self.path / _INPUTS, json.dumps(self._inputs, indent=2))
        for name in (CURVES, DEV_ROWS):
            kept = [line for line in self.read(name) if step and line["step"] <= step]
            _replace(self.path / name, _json_lines(kept))

    def append(self, name: str, lines: Iterable[Mapping[str, Any]]) -> None:
        with (self.path / name).open("a", encoding="utf-8") as file:
            file.write(_json_lines(lines))

    def read(self, name: str) -> list[dict[str, Any]]:
        text = (self.path / name).read_text("utf-8") if (self.path / name).is_file() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]  # the last is empty, or cut

    def _check_same_run(self) -> None:
        earlier = _read_run(self.path)
        for key, value in self.run.items():
            if key not in FREE_ON_RESUMING and earlier.get(key) != value:
                raise InputError(
                    f"{printable(self.path)} holds a run whose {key} is "
                    f"{printable(earlier.get(key))}, not {printable(value)}. Repeat its command to "
                    "resume it, or choose another --out."
                )

    def _check_same_inputs(self, files: Mapping[str, Path]) -> None:
        has_learnt = self.is_trained or self.last_checkpoint()[1] is not None
        if not has_learnt or not (self.path / _INPUTS).is_file():  # early releases wrote none
            return
        earlier = _read_object(self.path / _INPUTS)
        if changed := [name for name in files if earlier.get(name) != self._inputs[name]]:
            more = f", and {len(changed) - 1} more" if changed[1:] else ""
            raise InputError(
                f"{printable(self.path)} holds a run on other files. Changed since it began: "
                f"{printable(changed[0])} ({printable(files[changed[0]])}){more}. Restore what "
                "it had to resume it, or choose another --out."
            )


def as_begun(path: Path, settings: Settings) -> tuple[Settings, Version | None]:
    """The settings and the prompt with which a run goes on, though defaults have since changed."""
    if not (path / _RUN).is_file():
        return settings, None
    earlier = _read_run(path)
    if "tasks" not in settings.model_fields_set and earlier["tasks"] == "compare":
        settings = settings.model_copy(update={"tasks": "compare"})
    used = str(earlier.get("prompt")).partition("-")[0]
    return settings, next((version for version in VERSIONS if version == used), None)


def _read_run(path: Path) -> dict[str, Any]:
    return {"tasks": "compare"} | _read_object(path / _RUN)  # once the only task


def _read_object(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError):
        raise InputError(f"{printable(file)} is damaged.") from None


def _digest_if_readable(file: Path) -> str | None:
    try:
        return digest_of(file)
    except InputError:  # the check of the examples names every such row at once
        return None


def _json_lines(lines: Iterable[Mapping[str, Any]]) -> str:
    return "".join(json.dumps(line) + "\n" for line in lines)


def _replace(file: Path, text: str) -> None:
    draft = file.with_name(f".{file.name}.part")
    draft.write_text(text, encoding="utf-8")
    draft.replace(file)


def judging_command(folder: Path, trained: TrainingRecord, rubric: str | None) -> str:
    """A command line that judges with the result. `rubric` is a name or a path."""
    task = ["batch"] if rubric is None else ["rate", rubric]
    options = ["--judge", "omni", "--adapter", str(folder), *["--no-hints"] * (not trained.hints)]
    return shlex.join(["dubjudge", *task, "MANIFEST", "--out", "results.jsonl", *options])


def before_and_after(folder: RunFolder, reports: Sequence[Benchmark | RubricBenchmark]) -> Cells:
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
    folder: RunFolder, trained: TrainingRecord, corpus: Corpus, table: Cells, command: str
) -> None:
    run = folder.run
    front = [] if os.path.isabs(trained.base) else [f"base_model: {json.dumps(trained.base)}"]  # noqa: PTH117
    sources = [(source, str(count)) for source, count in corpus.label_sources.most_common()]
    settings = [(key, json.dumps(value)) for key, value in run.items() if value is not None]
    lines = [
        *("---", *front, "tags: [dubjudge, audio]", "---"),
        f"\n# {_cell(folder.path.resolve().name)}\n",
        f"{_NOUNS[trained.kind]} {_cell(trained.base)}, from `dubjudge train {run['stage']}`. "
        f"It judges {trained.rubric or 'dubs'}.\n",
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


def _headlines(report: Benchmark | RubricBenchmark) -> dict[str, str | None]:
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


def _markdown(header: Sequence[str], rows: Cells) -> list[str]:
    lines = ["| " + " | ".join(map(_cell, row)) + " |" for row in (header, *rows)]
    return [lines[0], "|---" * len(header) + "|", *lines[1:]]


def _cell(text: str) -> str:
    """Escaped for Markdown, since names and sources come from users' files."""
    return "".join(f"\\{c}" if c in "\\|<>[]`*" else c for c in visible(text))
