"""From approved dubs to a labelled set: each row is a take against itself with one known fault."""

import json
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from dubjudge.audio.clip import Samples
from dubjudge.audio.decode import load_clip
from dubjudge.audio.resample import resample
from dubjudge.core.kinds import DIMENSION_OF_KIND, DIMENSIONS, kind_of
from dubjudge.core.languages import resolve_language
from dubjudge.core.spans import Seconds, Span
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.clip_evidence import ClipEvidence
from dubjudge.evidence.reading import Reading
from dubjudge.evidence.text.directions import strip_directions
from dubjudge.evidence.text.numbers import numbers_in
from dubjudge.faults import content, diction, local, sustained, timing, voice
from dubjudge.faults.editing import change_speed
from dubjudge.faults.recipe import CleanTake, FaultyTake, Recipe, UnsuitableTakeError
from dubjudge.formats.labelled import NO_FAULT
from dubjudge.formats.manifest import ManifestRow

# A kind's recipes take turns in this order, so reordering them changes what a seed makes.
RECIPES = tuple(
    recipe
    for each in (content, voice, timing, diction, local, sustained)
    for recipe in each.RECIPES
)
_RETAKE = Recipe(NO_FAULT, "retake", lambda take, _, __: FaultyTake(take.samples))
KINDS = tuple(dict.fromkeys(recipe.kind for recipe in (*RECIPES, _RETAKE)))
# The two sides of a row differ by this much besides the fault, so that they share no samples.
MAX_SPEED_CHANGE = 0.03
GAIN_RANGE_DB = (-8.0, 0.0)
# A shorter line holds few kinds of fault.
MIN_SPEECH_S = 1.0
TRIES_PER_ROW = 12
# A number that Whisper places in less time than this is not where it says.
MIN_NUMBER_S = 0.12


class Takes:
    """A manifest's approved dubs, each analysed when a recipe first needs it.

    Without `with_words` Whisper is never run, and a take has no words and no other line.
    """

    def __init__(self, lines: Sequence[ManifestRow], *, with_words: bool = True) -> None:
        self.lines = lines
        self._with_words = with_words
        self._cache = EvidenceCache()
        self.alone = lru_cache(maxsize=256)(self._alone)

    def could_hold(self, index: int, kind: str) -> bool:
        """Few lines have a number, so they are sought by their scripts and not by chance."""
        if not any(recipe.needs_number for recipe in recipes_of(kind)):
            return True
        line = self.lines[index]
        if not (script := _script(line)):
            return False
        named = line.target_language
        language = resolve_language(named) if named else self.alone(index).language
        return bool(numbers_in(script, language))

    def with_material(self, index: int, kind: str, rng: np.random.Generator) -> CleanTake:
        """The take, with another line by its actor that is about as long."""
        take, line = self.alone(index), self.lines[index]
        if not self._with_words:
            return take
        others = [
            other
            for other, row in enumerate(self.lines)
            if (row.target_language, row.extra.get("speaker"))
            == (line.target_language, line.extra.get("speaker"))
            and row.reference != line.reference
            and (_script(row) is None or _script(row) != _script(line))
            and self.could_hold(other, kind)
        ]
        drawn = [self.alone(int(other)) for other in rng.permutation(others)[:4]]
        fitting = [
            other
            for other in drawn
            if other.speech and (other.rate_hz, other.language) == (take.rate_hz, take.language)
        ]
        nearest = min(fitting, key=lambda t: abs(len(t.samples) - len(take.samples)), default=None)
        return replace(take, other_line=nearest)

    def _alone(self, index: int) -> CleanTake:
        line = self.lines[index]
        dub = ClipEvidence(load_clip(line.a), self._cache)
        source = ClipEvidence(load_clip(line.reference), self._cache)
        rate_hz, script = dub.clip.rate_hz, _script(line)
        reference = CleanTake(
            resample(source.clip.samples, source.clip.rate_hz, rate_hz),
            rate_hz,
            source.track.speech,
            language=_language(source, line.source_language) if self._with_words else None,
        )
        take = CleanTake(dub.clip.samples, rate_hz, dub.track.speech, (), script, reference)
        if not self._with_words or (language := _language(dub, line.target_language)) is None:
            return take
        spoken, offset_s = strip_directions(script or ""), dub.activity.offset_s
        reading = dub.script_fit(spoken, language) if spoken else dub.transcript(language)
        return replace(
            take,
            language=language,
            words=tuple(timed.span.shifted(offset_s) for timed in reading.timed),
            numbers=_numbers(reading, offset_s) if spoken else (),
        )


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
    return [recipe for recipe in (*RECIPES, _RETAKE) if recipe.kind == kind]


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


def labels_for(kind: str, clean_side: str) -> dict[str, str]:
    """A winner or `tie` for each dimension that the construction settles, and for `overall`."""
    labels: dict[str, str] = {
        name: "tie" for name in DIMENSIONS if name not in kind_of(kind).side_effects
    }
    if kind in DIMENSION_OF_KIND:
        labels |= {DIMENSION_OF_KIND[kind]: clean_side, "overall": clean_side}
    return labels


def _script(line: ManifestRow) -> str | None:
    return line.target_text[0] if isinstance(line.target_text, tuple) else line.target_text


def _language(clip: ClipEvidence, named: str | None) -> str | None:
    if not clip.has_speech:
        return None
    return resolve_language(named) if named else next(iter(clip.languages))


def _numbers(script: Reading, offset_s: Seconds) -> tuple[tuple[Decimal, Span], ...]:
    placed = (
        (number.value, script.span_of(run).shifted(offset_s))
        for number in numbers_in(script.text, script.language)
        if (run := script.run_at(number.start, number.end))
    )
    return tuple((value, span) for value, span in placed if span.duration_s >= MIN_NUMBER_S)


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
