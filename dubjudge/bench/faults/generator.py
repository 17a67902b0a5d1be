"""From approved dubs to a labelled set: each row is a take against itself with one known fault."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from dubjudge.audio.clip import Samples
from dubjudge.audio.decode import load_clip
from dubjudge.audio.resample import resample
from dubjudge.bench.faults import content, local, sustained, timing, voice
from dubjudge.bench.faults.editing import change_speed
from dubjudge.bench.faults.labels import labels_for
from dubjudge.bench.faults.recipe import CleanTake, FaultyTake, Recipe, UnsuitableTakeError
from dubjudge.core.languages import resolve_language
from dubjudge.core.spans import Span
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.clip_evidence import ClipEvidence
from dubjudge.evidence.text.words import strip_directions
from dubjudge.formats.manifest import ManifestRow

NO_FAULT = Recipe("none", "retake", lambda take, _, __: FaultyTake(take.samples))
RECIPES = tuple(r for module in (content, voice, timing, local, sustained) for r in module.RECIPES)
# The two sides of a row differ by this much besides the fault, so that they share no samples.
MAX_SPEED_CHANGE = 0.03
GAIN_RANGE_DB = (-8.0, 0.0)
# A shorter line holds few kinds of fault.
MIN_SPEECH_S = 1.0
TRIES_PER_ROW = 12


def make_faults(
    lines: Sequence[ManifestRow], folder: Path, counts: dict[str, int], seed: int
) -> Iterator[dict[str, Any]]:
    """Write `counts[kind]` rows of each kind into `folder`, yielding each as it is saved."""
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    takes = _Takes(lines)
    with (folder / "manifest.jsonl").open("w", encoding="utf-8") as manifest:
        for kind, count in counts.items():
            recipes = cycle([recipe for recipe in (*RECIPES, NO_FAULT) if recipe.kind == kind])
            for number, recipe in zip(range(count), recipes, strict=False):
                # Seeded per row, so that asking for more rows leaves the others as they were.
                rng = np.random.default_rng([seed, number, *kind.encode()])
                if row := _make_row(f"{kind}-{number:03}", recipe, takes, folder, rng):
                    print(json.dumps(row, ensure_ascii=False), file=manifest, flush=True)
                    yield row


class _Takes:
    def __init__(self, lines: Sequence[ManifestRow]) -> None:
        self.lines = lines
        self._cache = EvidenceCache()
        self.alone = lru_cache(maxsize=256)(self._alone)

    def with_material(self, index: int, rng: np.random.Generator) -> CleanTake:
        """The take, with another line by its actor that is about as long."""
        take, line = self.alone(index), self.lines[index]
        others = [
            other
            for other, row in enumerate(self.lines)
            if (row.target_language, row.extra.get("speaker"))
            == (line.target_language, line.extra.get("speaker"))
            and row.reference != line.reference
        ]
        drawn = [self.alone(int(other)) for other in rng.permutation(others)[:4]]
        fitting = [other for other in drawn if other.rate_hz == take.rate_hz and other.speech]
        nearest = min(fitting, key=lambda t: abs(len(t.samples) - len(take.samples)), default=None)
        return replace(take, other_line=nearest)

    def _alone(self, index: int) -> CleanTake:
        line = self.lines[index]
        dub = ClipEvidence(load_clip(line.a), self._cache)
        source = ClipEvidence(load_clip(line.reference), self._cache)
        script = line.target_text if isinstance(line.target_text, str) else None
        words: tuple[Span, ...] = ()
        if dub.has_speech:
            named = line.target_language
            language = resolve_language(named) if named else next(iter(dub.languages))
            spoken = strip_directions(script or "")
            reading = dub.script_fit(spoken, language) if spoken else dub.transcript(language)
            words = tuple(timed.span.shifted(dub.activity.offset_s) for timed in reading.timed)
        rate_hz = dub.clip.rate_hz
        source_samples = resample(source.clip.samples, source.clip.rate_hz, rate_hz)
        reference = CleanTake(source_samples, rate_hz, source.track.speech)
        return CleanTake(dub.clip.samples, rate_hz, dub.track.speech, words, script, reference)


def _make_row(
    row_id: str, recipe: Recipe, takes: _Takes, folder: Path, rng: np.random.Generator
) -> dict[str, Any] | None:
    strength = round(float(rng.uniform()), 2)
    for index in rng.permutation(len(takes.lines))[:TRIES_PER_ROW].tolist():
        if sum(span.duration_s for span in takes.alone(index).speech) < MIN_SPEECH_S:
            continue
        take, line = takes.with_material(index, rng), takes.lines[index]
        try:
            faulty = recipe.apply(take, strength, rng)
        except UnsuitableTakeError:
            continue
        speed = round(1 + float(rng.uniform(-MAX_SPEED_CHANGE, MAX_SPEED_CHANGE)), 2)
        gain = 10 ** (rng.uniform(*GAIN_RANGE_DB) / 20)
        path = Path("audio") / f"{row_id}.flac"
        _save(folder / path, change_speed(faulty.samples, speed) * np.float32(gain), take.rate_hz)
        clean_side, faulty_side = rng.permutation(["a", "b"]).tolist()
        scripts = {clean_side: take.script, faulty_side: faulty.script}
        return {
            "id": row_id,
            "reference": str(line.reference.resolve()),
            clean_side: str(line.a.resolve()),
            faulty_side: path.as_posix(),
            "source_language": line.source_language,
            "target_language": line.target_language,
            "source_text": line.source_text,
            "target_text": [scripts["a"], scripts["b"]] if faulty.script else take.script,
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
            "group": line.id,
            "speaker": line.extra.get("speaker"),
            "label_source": "construction",
        }
    return None


def _save(path: Path, samples: Samples, rate_hz: int) -> None:
    import soundfile

    # Turned down rather than clipped, which would be a second fault.
    soundfile.write(path, samples / max(1.0, float(np.abs(samples).max()) / 0.98), rate_hz)
