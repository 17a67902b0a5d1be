"""Assemble an episode from single lines, with faults planted in its dub."""

import csv
import json
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile
import soxr

from dubjudge.audio.clip import Samples
from dubjudge.faults.generator import RECIPES, Takes
from dubjudge.faults.recipe import UnsuitableTakeError
from dubjudge.formats.manifest import ManifestRow, read_manifest

RATE_HZ = 16_000
WELL_TIMED = (0.84, 1.2)
ROOM_TONE_DBFS = -72.0
LEAD_IN_S = 3.0
MIN_GAP_S = 0.5
# With every row, this spread of starts gives about the overlap of professional dubs.
LOOSE_START_S = 0.35
# Headroom, so that neither a louder line nor added music clips.
GAIN = 0.3
BY_RECIPE = [
    "silent",
    "source_leak",
    "wrong_language",
    "meaning",
    "missing_words",
    "added_words",
    "repeated_words",
    "rushed",
    "dragged",
    "added_pause",
    "click",
    "dropout",
    "clipping",
    "hum",
    "noise",
    "stutter",
]
KINDS = (*BY_RECIPE, "late_start", "early_start", "voice_change", "level_jump")


@dataclass
class Placed:
    row: ManifestRow
    source: Samples
    clean: Samples
    faulty: Samples
    speech_s: float  # of the source
    fault: str | None = None
    late_s: float = 0.0  # the fault
    strays_s: float = 0.0  # the clean dub too
    start_s: float = 0.0


def read_rows(manifest: Path, *, is_loose: bool) -> list[ManifestRow]:
    least, most = (0.0, np.inf) if is_loose else WELL_TIMED
    return [
        row
        for row in read_manifest(manifest)
        if isinstance(row, ManifestRow)
        and row.target_language == "nl"
        and least <= row.extra["length_ratio"] <= most
    ]


def plan(
    rows: list[ManifestRow], lines: int, faults: int, seed: int, *, is_loose: bool
) -> list[Placed]:
    """Each use of a row is a retake: up to 1% faster or slower, so that it shares no samples."""
    rng, takes = np.random.default_rng(seed), Takes(rows)
    order = np.concatenate([rng.permutation(len(rows)) for _ in range(0, lines, len(rows))])[:lines]
    kinds = [kind for kind, _ in zip(cycle(KINDS), range(faults), strict=False)]
    due = dict(zip(rng.choice(lines - 5, faults, replace=False).tolist(), kinds, strict=True))
    placed, waiting = [], []
    for number, index in enumerate(order.tolist()):
        speed, gain = rng.uniform(0.99, 1.01), GAIN * 10 ** (rng.uniform(-1, 1) / 20)
        line = unplaced(takes, index)
        line.strays_s = rng.normal(0, LOOSE_START_S) if is_loose else 0.0
        waiting += [due[number]] if number in due else []
        # A line that cannot hold a fault passes it on to the next.
        if waiting and plant(waiting[0], line, takes, index, rng):
            line.fault = waiting.pop(0)
        line.source, line.clean, line.faulty = (
            soxr.resample(samples, RATE_HZ * speed, RATE_HZ) * np.float32(gain)
            for samples in (line.source, line.clean, line.faulty)
        )
        placed.append(line)
    return placed


def unplaced(takes: Takes, index: int) -> Placed:
    take = takes.alone(index)
    source = take.reference
    return Placed(
        takes.lines[index], source.samples, take.samples, take.samples, source.speech[-1].end_s
    )


def plant(kind: str, line: Placed, takes: Takes, index: int, rng: np.random.Generator) -> bool:
    strength = rng.uniform(0.3, 1.0)
    if kind in ("late_start", "early_start"):
        line.late_s = (0.5 + 0.6 * strength) * (1 if kind == "late_start" else -1)
    elif kind == "level_jump":
        change_db = rng.choice([-1, 1]) * (8 + 5 * strength)
        line.faulty = line.clean * np.float32(10 ** (change_db / 20))
    else:
        name = "voice_mismatch" if kind == "voice_change" else kind
        recipes = [r for r in RECIPES if r.kind == name and r.name != "wrong_translation"]
        try:
            take = takes.with_material(index, name, rng)
            line.faulty = recipes[rng.integers(len(recipes))].apply(take, strength, rng).samples
        except UnsuitableTakeError:
            return False
    return True


def write_episode(placed: list[Placed], minutes: float, folder: Path, seed: int) -> None:
    """source.wav, clean.wav, faulty.wav, cues.csv and truth.json."""
    rng = np.random.default_rng(seed)
    lengths_s = np.array(
        [max(map(len, (p.source, p.clean, p.faulty))) / RATE_HZ + MIN_GAP_S for p in placed]
    )
    spare_s = minutes * 60 - 2 * LEAD_IN_S - lengths_s.sum()
    if spare_s < 0:
        raise SystemExit(f"{len(placed)} lines do not fit in {minutes} minutes.")
    slots_s = lengths_s + spare_s * rng.dirichlet(np.ones(len(placed)))
    for line, start_s in zip(placed, LEAD_IN_S + slots_s.cumsum() - slots_s, strict=True):
        line.start_s = round(float(start_s), 3)
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("source", "clean", "faulty"):
        # The two dubs share their room tone, and so differ in the faulty lines alone.
        tone = np.random.default_rng([seed, name == "source"])
        track = tone.standard_normal(round(minutes * 60 * RATE_HZ), dtype=np.float32)
        track *= 10 ** (ROOM_TONE_DBFS / 20)
        for line in placed:
            samples = getattr(line, name)
            late_s = line.late_s * (name == "faulty") + line.strays_s * (name != "source")
            first = round((line.start_s + late_s) * RATE_HZ)
            track[first : first + len(samples)] += samples
        soundfile.write(folder / f"{name}.wav", track.clip(-1, 1), RATE_HZ, "PCM_16")
    _write_cues(placed, folder / "cues.csv")
    truth = [{"fault": p.fault, "row": p.row.id, "split": p.row.extra["split"]} for p in placed]
    (folder / "truth.json").write_text(json.dumps(truth))


def _write_cues(placed: list[Placed], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "start", "end", "character", "source_text", "target_text"])
        for number, line in enumerate(placed, 1):
            row, end_s = line.row, round(line.start_s + line.speech_s, 3)
            who = row.extra["speaker"].removeprefix("nl-")
            writer.writerow([number, line.start_s, end_s, who, row.source_text, row.target_text])
