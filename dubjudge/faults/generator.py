"""From approved dubs to a labelled set: each row is a take against itself with one known fault."""

import json
import shutil
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from dubjudge.audio.clip import Samples
from dubjudge.faults import (
    content,
    delivery,
    diction,
    local,
    numbers,
    slot,
    sustained,
    timing,
    voice,
)
from dubjudge.faults.editing import change_speed
from dubjudge.faults.labels import labels_for
from dubjudge.faults.recipe import FaultyTake, Recipe, UnsuitableTakeError
from dubjudge.faults.takes import Takes
from dubjudge.formats.manifest import ManifestRow

NO_FAULT = Recipe("none", "retake", lambda take, _, __: FaultyTake(take.samples))
_MODULES = (content, numbers, voice, delivery, timing, slot, diction, local, sustained)
RECIPES = tuple(recipe for module in _MODULES for recipe in module.RECIPES)
KINDS = tuple(dict.fromkeys(recipe.kind for recipe in (*RECIPES, NO_FAULT)))
# The two sides of a row differ by this much besides the fault, so that they share no samples.
MAX_SPEED_CHANGE = 0.03
GAIN_RANGE_DB = (-8.0, 0.0)
# A shorter line holds few kinds of fault.
MIN_SPEECH_S = 1.0
TRIES_PER_ROW = 12


def make_faults(
    lines: Sequence[ManifestRow], folder: Path, counts: dict[str, int], seed: int
) -> Iterator[dict[str, Any]]:
    """Write `counts[kind]` rows of each kind into `folder`, yielding each as it is saved.

    A row is left out if none of the lines tried can hold its fault.
    """
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    takes = Takes(lines)
    with (folder / "manifest.jsonl").open("w", encoding="utf-8") as manifest:
        for kind, count in counts.items():
            for number, recipe in zip(range(count), cycle(recipes_of(kind)), strict=False):
                # Seeded per row, so that asking for more rows leaves the others as they were.
                rng = np.random.default_rng([seed, number, *kind.encode()])
                if row := make_row(f"{kind}-{number:03}", recipe, takes, folder, rng):
                    print(
                        json.dumps(row, ensure_ascii=False, default=str), file=manifest, flush=True
                    )
                    yield row


def recipes_of(kind: str) -> list[Recipe]:
    return [recipe for recipe in (*RECIPES, NO_FAULT) if recipe.kind == kind]


def make_row(
    row_id: str,
    recipe: Recipe,
    takes: Takes,
    folder: Path,
    rng: np.random.Generator,
    *,
    varies_both: bool = False,
) -> dict[str, Any] | None:
    """Save a row's audio under `folder`/audio. None if no line that was tried can hold the fault.

    A model that trains on the rows would learn that the quieter dub is the faulty one. So with
    `varies_both` the clean dub's speed and gain are drawn just as the faulty one's are.
    """
    strength = round(float(rng.uniform()), 2)
    shuffled = rng.permutation(len(takes.lines)).tolist()
    for index in islice((i for i in shuffled if takes.could_hold(i, recipe.kind)), TRIES_PER_ROW):
        if sum(span.duration_s for span in takes.alone(index).speech) < MIN_SPEECH_S:
            continue
        take, line = takes.with_material(index, recipe.kind, rng), takes.lines[index]
        try:
            faulty = recipe.apply(take, strength, rng)
        except UnsuitableTakeError:
            continue
        path, clean = f"audio/{row_id}.flac", f"audio/{row_id}.clean.flac"
        speed = _save_varied(folder / path, faulty.samples, take.rate_hz, rng, varies_both)
        first = next(i for i, row in enumerate(takes.lines) if row.reference == line.reference)
        if faulty.synced:
            reference = f"audio/{row_id}.reference.flac"
            _save(folder / reference, faulty.synced.reference, take.rate_hz)
        else:
            reference = _copy_in(line.reference, folder, f"line-{first:04}.reference")
        if varies_both:
            samples = faulty.synced.clean if faulty.synced else take.samples
            _save_varied(folder / clean, samples, take.rate_hz, rng, varies_both)
        elif faulty.synced:
            _save(folder / clean, faulty.synced.clean, take.rate_hz)
        else:
            clean = _copy_in(line.a, folder, f"line-{index:04}.clean")
        clean_side, faulty_side = rng.permutation(["a", "b"]).tolist()
        scripts = {clean_side: take.script, faulty_side: faulty.script}
        return {
            "id": row_id,
            "reference": reference,
            clean_side: clean,
            faulty_side: path,
            "source_language": line.source_language,
            "target_language": line.target_language,
            "source_text": line.source_text,
            "target_text": [scripts["a"], scripts["b"]] if faulty.script else take.script,
            "synced": faulty.synced is not None,
            "labels": labels_for(recipe.kind, clean_side.upper()),
            "spans": [
                {
                    "candidate": faulty_side,
                    "kind": recipe.kind,
                    "start_s": round(span.start_s / speed, 3),
                    "end_s": round(span.end_s / speed, 3),
                }
                for span in faulty.spans
            ],
            "fault": recipe.kind,
            "recipe": recipe.name,
            "strength": strength,
            "group": takes.lines[first].id,
            "speaker": line.extra.get("speaker"),
            "label_source": "construction",
        }
    return None


def _copy_in(source: Path, folder: Path, stem: str) -> str:
    """So that the set can be moved. Returns the copy's path within it."""
    path = f"audio/{stem}{source.suffix}"
    shutil.copyfile(source, folder / path)
    return path


def _save_varied(
    path: Path, samples: Samples, rate_hz: int, rng: np.random.Generator, is_shared: bool
) -> float:
    """Returns the speed. Two dubs that share the change of speed have half of it each."""
    speed = round(1 + float(rng.uniform(-MAX_SPEED_CHANGE, MAX_SPEED_CHANGE)), 2)
    speed = (1 + speed) / 2 if is_shared else speed
    gain = 10 ** (rng.uniform(*GAIN_RANGE_DB) / 20)
    _save(path, change_speed(samples, speed) * np.float32(gain), rate_hz)
    return speed


def _save(path: Path, samples: Samples, rate_hz: int) -> None:
    import soundfile

    # Turned down rather than clipped, which would be a second fault.
    soundfile.write(path, samples / max(1.0, float(np.abs(samples).max()) / 0.98), rate_hz)
