"""Pairs of one excerpt with and without a gross fault, in which only the sound shows the side.

Both sides have one length, a random level each, and no script. The generator behind `dubjudge
faults` changes the faulty side's speed and level, which a model could learn in place of the fault.
"""

import json
from collections import defaultdict
from itertools import count, islice
from pathlib import Path

import numpy as np
import soundfile

from dubjudge.core.spans import Span
from dubjudge.faults.generator import RECIPES, labels_for
from dubjudge.faults.recipe import CleanTake, UnsuitableTakeError
from dubjudge.models.omni.engine import RATE_HZ

CORPORA = ("emotion", "lines", "pronunciation")
PAIRS = {"train": 3000, "dev": 200, "test": 200}
CLIP_S = 1.5
STRENGTH = (0.6, 1.0)
LEVEL_DBFS = (-34.0, -24.0)
# Each lasts the whole clip, so it has no span.
FAULTS = {
    "noise": ("white_noise", "pink_noise", "hiss"),
    "hum": ("mains_hum", "buzz", "whine"),
    "band_limited": ("telephone", "low_pass", "muffled"),
    "reverb": ("diffuse_room", "comb_reverb"),
    "clipping": ("hard",),
}
_RECIPES = {(recipe.kind, recipe.name): recipe for recipe in RECIPES}


def recordings_by_split(data: Path) -> dict[str, dict[str, list[Path]]]:
    """Each split's speakers, with their recordings. Every third unseen speaker is for `dev`."""
    found = {"train": defaultdict(list), "test": defaultdict(list)}
    for corpus in CORPORA:
        for line in (data / corpus / "manifest.jsonl").read_text(encoding="utf-8").splitlines():
            row = json.loads(line)
            path = data / corpus / (row.get("audio") or row["a"])
            if soundfile.info(path).duration >= CLIP_S:
                found[row["split"]][f"{corpus}/{row['speaker']}"].append(path)
    unseen = sorted(found["test"].keys() - found["train"].keys())
    return {
        "train": dict(found["train"]),
        "dev": {name: found["test"][name] for name in unseen[::3]},
        "test": {name: found["test"][name] for name in unseen if name not in unseen[::3]},
    }


def make_pairs(data: Path, folder: Path) -> list[dict]:
    """The rows of a labelled set. Its clips are written into `folder`."""
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    rows = []
    for seed, (split, speakers) in enumerate(recordings_by_split(data).items()):
        rng = np.random.default_rng(seed)
        rows += islice(_rows(split, speakers, folder, rng), PAIRS[split])
    return rows


def _rows(split, speakers, folder, rng):
    """Without end. An excerpt gives rows of two kinds, with the clean take once on each side."""
    references = {}
    for number in count():
        speaker = list(speakers)[number % len(speakers)]
        paths, name = speakers[speaker], f"{split}-{number:04}"
        if speaker not in references:
            # Another speaker's: a take of the reference's own recording would rightly fail.
            other = list(speakers.values())[number - 1][0]
            references[speaker] = _save(folder, f"{name}.reference", _excerpt(other, rng), rng)
        samples = _excerpt(paths[rng.integers(len(paths))], rng)
        take = CleanTake(samples, RATE_HZ, (Span(0.0, CLIP_S),))
        clean = _save(folder, f"{name}.clean", samples, rng)
        kinds = rng.choice(list(FAULTS), 2, replace=False).tolist()
        for kind, (clean_side, faulty_side) in zip(kinds, ("ab", "ba"), strict=True):
            recipe = _RECIPES[kind, str(rng.choice(FAULTS[kind]))]
            try:
                faulty = recipe.apply(take, rng.uniform(*STRENGTH), rng)
            except UnsuitableTakeError:
                continue
            yield {
                "id": f"{name}-{kind}",
                "split": split,
                "group": speaker,
                "reference": references[speaker],
                clean_side: clean,
                faulty_side: _save(folder, f"{name}.{kind}", faulty.samples, rng),
                "labels": labels_for(kind, clean_side.upper()),
                "spans": [],
                "fault": kind,
                "label_source": "construction",
            }


def _excerpt(path, rng):
    """The loudest of a few stretches, so that it holds speech."""
    samples, rate_hz = soundfile.read(path, dtype="float32")
    if rate_hz != RATE_HZ or samples.ndim != 1:
        raise SystemExit(f"{path} is not mono at {RATE_HZ} Hz.")
    length = round(CLIP_S * RATE_HZ)
    starts = rng.integers(len(samples) - length + 1, size=4)
    return max((samples[start : start + length] for start in starts), key=np.std)


def _save(folder, name, samples, rng):
    gain = min(10 ** (rng.uniform(*LEVEL_DBFS) / 20) / samples.std(), 0.98 / np.abs(samples).max())
    path = f"audio/{name}.wav"
    soundfile.write(folder / path, samples * gain, RATE_HZ)
    return path
