"""Small sets of rows, and `dubjudge train` on them with the tiny checkpoint."""

import json

import numpy as np
import soundfile
from safetensors.torch import load_file

from dubjudge.api.rows import prepare_row
from dubjudge.audio.decode import load_clip
from dubjudge.cli.main import run
from dubjudge.models.omni.thinker import load_encoder
from dubjudge.training.corpus import read_dub_corpus
from dubjudge.training.loop import make_stage
from dubjudge.training.settings import StartingPoint, load_settings
from dubjudge.training.weights import load_trainable
from tests.conftest import ROOT
from tests.omni.answers import compared

SPLITS = ["train"] * 6 + ["dev", "dev", "test"]
QUICK = {
    "steps": 4,
    "batch_size": 2,
    "micro_batch_size": 2,
    "lora_rank": 4,
    "learning_rate": 0.01,
    "warmup_share": 0,
    "gradient_checkpointing": False,
    "precision": "float32",
    "hints": False,
    "tasks": "compare",
    "save_every": 2,
    "bench_limit": 0,
}
CLEAN = 'prompt = "{{ audio }}"\n[dimensions]\noverall.question = "Is it clean?"\n'


def write_sets(folder):
    """Each row has its own cut of one line, clean and with noise. Gives the folder."""
    line = load_clip(ROOT / "examples" / "clips" / "keys.en.flac")
    sets = {"dubs": [], "clips": [], "pairs": [], "dialogues": []}
    for number, split in enumerate(SPLITS):
        clean, noisy = f"{number}.wav", f"{number}.noisy.wav"
        start, end = (round(line.rate_hz * s) for s in (0.05 * number, 1.2 + 0.11 * number))
        samples = line.samples[start:end]
        noise = np.random.default_rng(number).normal(0, 0.02, len(samples))
        soundfile.write(folder / clean, samples, line.rate_hz)
        soundfile.write(folder / noisy, samples + noise, line.rate_hz)
        winner, common = "AB"[number % 2], {"id": f"row{number}", "split": split}
        sides = dict(zip("ab", (clean, noisy) if winner == "A" else (noisy, clean), strict=True))
        labels = {"artifacts": winner, "overall": winner}
        sets["dubs"].append(
            common
            | sides
            | {"training_version": 1, "reference": clean, "label_source": "construction"}
            | {"labels": labels, "answer": json.loads(compared("tie", **labels))}
        )
        sets["clips"].append(common | {"audio": sides["a"], "mos": 5 if winner == "A" else 1})
        sets["pairs"].append(common | sides | {"winner": winner, "text": "You promised."})
        turns = [{"text": "Well?"}]
        sets["dialogues"].append(common | {"turns": turns, "chosen": clean, "rejected": noisy})
    for name, rows in sets.items():
        write_lines(folder / f"{name}.jsonl", rows)
    (folder / "clean.toml").write_text(CLEAN)
    return folder


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def changes(**settings):
    return [f"{key}={json.dumps(value)}" for key, value in (QUICK | settings).items()]


def command(stage, rows, model, out, rubric=None, **settings):
    words = ["train", stage, rows, "--model", model, "--out", out]
    words += ["--rubric", rubric] if rubric else []
    return [*map(str, words), *(f"--set={change}" for change in changes(**settings))]


def train(*arguments, **settings):
    return run(command(*arguments, **settings))


def started_on_dubs(stage_name, rows, model, adapter=None, **settings):
    """A stage with its network, and its training examples."""
    settings = load_settings(stage_name, None, changes(**settings))
    examples = read_dub_corpus(rows, settings, prepare_row).train
    stage = make_stage(settings, load_encoder(str(model)))
    stage.start(
        load_trainable(StartingPoint(str(model), adapter and str(adapter)), settings), examples
    )
    return stage, examples


def weights_in(folder):
    [file] = folder.glob("*.safetensors")
    return load_file(file)
