"""The steps of the check. Each writes one folder, named after it, from those of earlier steps."""

import json
import os
import random
import re
import shlex
import subprocess
import sys
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.learn.pairs import make_pairs

CHECKOUT = Path(__file__).resolve().parents[2]
STAGES = tomllib.loads(Path(__file__).with_name("stages.toml").read_text(encoding="utf-8"))
TRAINED = ("--judge", "omni", "--engine", "vllm", "--adapter", "written", "--no-hints")


@dataclass(frozen=True)
class Run:
    data: Path
    folder: Path
    vllm_python: Path
    held_out: str  # the split that the figures come from

    def dubjudge(self, *arguments, python=sys.executable, allowed=(0,), stdout=None) -> None:
        """Paths in the arguments are relative to the run's folder."""
        print("$ dubjudge", shlex.join(arguments), file=sys.stderr, flush=True)
        status = subprocess.call(
            [python, "-m", "dubjudge", *arguments],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(CHECKOUT)},
            stdout=stdout or sys.stderr,
        )
        if status not in allowed:
            raise SystemExit(f"dubjudge {arguments[0]} ended with status {status}.")

    def read(self, name: str) -> list[dict]:
        lines = (self.folder / name).read_text(encoding="utf-8").splitlines()
        return list(map(json.loads, lines))

    def write(self, name: str, rows: list[dict]) -> None:
        (self.folder / name).parent.mkdir(exist_ok=True)
        text = "".join(json.dumps(row) + "\n" for row in rows)
        (self.folder / name).write_text(text, encoding="utf-8")


def write_pairs(run: Run) -> None:
    rows = make_pairs(run.data, run.folder / "pairs")
    takes = [
        {key: row[key] for key in ("id", "split", "group", "a", "b", "label_source")}
        | {"winner": row["labels"]["overall"]}
        for row in rows
    ]
    run.write("pairs/dubs.jsonl", rows)
    run.write("pairs/naturalness.jsonl", takes)
    for split in ("dev", "test"):
        run.write(f"pairs/dubs.{split}.jsonl", [row for row in rows if row["split"] == split])
        run.write(f"pairs/naturalness.{split}.jsonl", [t for t in takes if t["split"] == split])


def label(run: Run) -> None:
    run.dubjudge("label", "pairs/dubs.jsonl", "--out", "rows")


def build_base(run: Run) -> None:
    """Each paragraph of the prompt, and each sentence and fixed run of an answer, is one token."""
    from benchmarks.learn.checkpoint import build_checkpoint
    from benchmarks.learn.likelihood import prompt_of
    from dubjudge.formats.labelled import LABEL_NAMES
    from dubjudge.training.corpus import compact
    from dubjudge.training.rows import read_rows

    rows = [row for row in read_rows(run.folder / "rows/manifest.jsonl") if row.split == "train"]
    prompt = prompt_of(rows[0])
    texts = [prompt.system, *(part for part in prompt.parts if isinstance(part, str))]
    phrases = {paragraph for text in texts for paragraph in text.split("\n\n")}
    for row in rows:
        scores = compact({name: {"winner": row.labels[name]} for name in LABEL_NAMES})
        for answer in (scores, row.answer.model_dump_json()):
            phrases.update(re.split(r'(?<=":")([^"]+)', answer))
    build_checkpoint(run.folder / "base", sorted(phrases))


def train(name: str, run: Run) -> None:
    settings = STAGES["common"] | STAGES[name]
    stage, model = settings.pop("stage"), settings.pop("model")
    if stage in ("distill", "grpo") and run.held_out == "test":
        settings["dev_rows"] = "rows/test.jsonl"  # their figures are their curves' two ends
    config = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    (run.folder / f"{name}.toml").write_text(config, encoding="utf-8")
    is_reward = stage == "reward"
    source = "pairs/naturalness.jsonl" if is_reward else "rows/manifest.jsonl"
    rows = _enough_rows(run, source, name, settings["steps"] * settings["batch_size"])
    options = ("--rubric", "naturalness") * is_reward + ("--config", f"{name}.toml")
    run.dubjudge("train", stage, rows, "--model", model, *options, "--out", name)


def _enough_rows(run: Run, source: str, name: str, count: int) -> str:
    """A stage decodes all its rows before it starts, which takes longer than a short one trains."""
    rows = run.read(source)
    for_training = [row for row in rows if row["split"] == "train"]
    if count >= len(for_training):
        return source
    fewer = str(Path(source).with_stem(name))
    dev = [row for row in rows if row["split"] == "dev"]
    run.write(fewer, random.Random(name).sample(for_training, count) + dev)
    return fewer


def weigh_answers(run: Run) -> None:
    from benchmarks.learn.likelihood import margins, with_shuffled_audio
    from dubjudge.training.rows import read_rows

    rows = [r for r in read_rows(run.folder / "rows/manifest.jsonl") if r.split == run.held_out]
    trials = {
        "untrained": ("base", rows),
        "trained": ("written", rows),
        "shuffled": ("written", with_shuffled_audio(rows)),
    }
    for name, (model, heard) in trials.items():
        both = zip(rows, margins(run.folder / model, heard), strict=True)
        run.write(f"likelihood/{name}.jsonl", [{"id": r.row.id, "margin": m} for r, m in both])


def judge(run: Run) -> None:
    """A row in error gives status 3, and counts as wrong."""
    (run.folder / "verdicts").mkdir(exist_ok=True)
    rows, out = f"pairs/dubs.{run.held_out}.jsonl", "verdicts/dubs.jsonl"
    run.dubjudge("batch", rows, "--out", out, *TRAINED, python=run.vllm_python, allowed=(0, 3))


def audition(run: Run) -> None:
    (run.folder / "audition").mkdir(exist_ok=True)
    with (run.folder / "audition/doctor.json").open("wb") as out:
        run.dubjudge("doctor", "--json", *TRAINED, python=run.vllm_python, stdout=out)


def rate(run: Run) -> None:
    (run.folder / "ratings").mkdir(exist_ok=True)
    rows, out = f"pairs/naturalness.{run.held_out}.jsonl", "ratings/naturalness.jsonl"
    omni = ("--judge", "omni", "--engine", "transformers", "--model", "reward")
    run.dubjudge("rate", "naturalness", rows, "--out", out, *omni, allowed=(0, 3))


STEPS: dict[str, Callable[[Run], None]] = {
    "pairs": write_pairs,
    "rows": label,
    "base": build_base,
    **{name: partial(train, name) for name in STAGES if name != "common"},
    "likelihood": weigh_answers,
    "verdicts": judge,
    "audition": audition,
    "ratings": rate,
}
