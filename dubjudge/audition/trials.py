"""The audition's labelled set: the example lines, and the same lines with a fault planted.

Only the sound shows which take of a planted pair is faulty. A prompt gives each clip's length, so
the two have one length, and each has a level that is drawn at random.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dubjudge.audio.clip import Clip, Samples
from dubjudge.audio.decode import load_clip
from dubjudge.audio.resample import resample
from dubjudge.core.errors import InputError
from dubjudge.core.spans import Span, to_samples
from dubjudge.faults.editing import room_tone
from dubjudge.faults.generator import recipes_of
from dubjudge.faults.recipe import CleanTake, UnsuitableTakeError, loud_rms
from dubjudge.judges.acoustic.measurer import Measurer
from dubjudge.judges.base import Job, Line, Take
from dubjudge.models.omni.engine import RATE_HZ

PAIRS_PER_KIND = 6
# Gross, so that a miss says that the model cannot hear the fault, not that it is a close call.
STRENGTH = (0.8, 1.0)
LEVEL_DBFS = (-28.0, -22.0)
EXCERPT_S = 1.5
# By kind, the recipes that take turns. These show in any stretch of speech, so they are planted in
# an excerpt with no script, which costs less.
IN_EXCERPTS = {
    "noise": ("white_noise", "pink_noise", "hiss"),
    "hum": ("mains_hum", "buzz"),
    "band_limited": ("telephone", "low_pass"),
    "reverb": ("diffuse_room", "damped_hall"),
    "clipping": ("hard",),
    "click": ("impulse", "burst"),
    "dropout": ("muted",),
}
# These show only against the whole reference or the script.
IN_LINES = {
    "missing_words": ("spliced_out", "ending"),
    "voice_mismatch": ("pitch_and_formants",),
    "flat": ("pitch_and_dynamics",),
    "rushed": ("overlap_add",),
    "unclear": ("slurred",),
}
FAULTS = IN_EXCERPTS | IN_LINES
_TRIES_PER_PAIR = 4
_EUROS = (
    "That's twenty-one euros, please, and here is your receipt.",
    "Son veintiún euros, por favor, y aquí tiene su recibo.",
)


class Pair(NamedTuple):
    line: Line
    good: Take
    faulty: Take


@dataclass(frozen=True)
class Trials:
    """Every run makes the same ones, so that two models can be compared."""

    # The examples as they were shipped, whose faults the measurements find.
    examples: Sequence[Pair]
    planted: Mapping[str, Sequence[Pair]]  # by kind of fault

    @classmethod
    def of(cls, jobs: Sequence[Job], folder: Path, measurer: Measurer) -> "Trials":
        """`jobs` are the rows of the example manifest, which lies in `folder`."""
        keys, train = jobs
        accented = Take(load_clip(folder / "keys.accent.es.flac"), keys.dubs[1].text)
        examples = [
            Pair(keys.line, good=keys.dubs[1], faulty=keys.dubs[0]),
            Pair(train.line, good=train.dubs[0], faulty=train.dubs[1]),
            Pair(keys.line, good=keys.dubs[1], faulty=accented),
        ]
        source, dub = (
            Take(load_clip(folder / f"euros.{language}.flac"), text)
            for language, text in zip(("en", "es"), _EUROS, strict=True)
        )
        good = [(pair.line, pair.good) for pair in examples[:2]]
        good.append((replace(keys.line, reference=source, id="euros"), dub))
        takes = [(line, _placed(line, take, measurer)) for line, take in good]
        planted = {kind: list(islice(_planted(kind, takes), PAIRS_PER_KIND)) for kind in FAULTS}
        if any(len(pairs) < PAIRS_PER_KIND for pairs in planted.values()):
            raise InputError(f"The example clips in {folder} were changed; reinstall dubjudge.")
        return cls(examples, planted)


def _planted(kind: str, takes: Sequence[tuple[Line, CleanTake]]) -> Iterator[Pair]:
    recipes = {recipe.name: recipe for recipe in recipes_of(kind)}
    for number in range(_TRIES_PER_PAIR * PAIRS_PER_KIND):
        rng = np.random.default_rng([number, *kind.encode()])
        turn, place = divmod(number, len(takes))
        line, take = takes[place]
        if kind in IN_EXCERPTS:
            assert take.reference
            reference = _take(_excerpt(take.reference, rng), rng)
            line, take = Line(reference, line.profile), _excerpt(take, rng)
        recipe = recipes[FAULTS[kind][(turn + place) % len(FAULTS[kind])]]
        try:
            faulty = recipe.apply(take, rng.uniform(*STRENGTH), rng).samples
        except UnsuitableTakeError:
            continue
        spoilt = replace(take, samples=_as_long_as(take, faulty, rng))
        yield Pair(line, _take(take, rng), _take(spoilt, rng))


def _placed(line: Line, dub: Take, measurer: Measurer) -> CleanTake:
    def at_model_rate(clip: Clip) -> Samples:
        return resample(clip.samples, clip.rate_hz, RATE_HZ)

    source = line.reference.clip
    reference = CleanTake(at_model_rate(source), RATE_HZ, measurer.track(source).speech)
    facts = measurer.take_facts(dub, line.target_language, is_reference=False)
    words = tuple(Span(word.start_s, word.end_s) for word in facts.words)
    return CleanTake(at_model_rate(dub.clip), RATE_HZ, facts.speech, words, dub.text, reference)


def _excerpt(take: CleanTake, rng: np.random.Generator) -> CleanTake:
    """The loudest of a few stretches, so that it is mostly speech."""
    length = to_samples(EXCERPT_S, RATE_HZ)
    starts = rng.integers(len(take.samples) - length + 1, size=4)
    samples = max((take.samples[at : at + length] for at in starts), key=lambda x: float(x.std()))
    return CleanTake(samples, RATE_HZ, (Span(0.0, EXCERPT_S),))


def _as_long_as(take: CleanTake, samples: Samples, rng: np.random.Generator) -> Samples:
    missing_s = max(0, len(take.samples) - len(samples) + 1) / RATE_HZ
    return np.concatenate([samples, room_tone(take, missing_s, rng)])[: len(take.samples)]


def _take(take: CleanTake, rng: np.random.Generator) -> Take:
    wanted = 10 ** (rng.uniform(*LEVEL_DBFS) / 20) / loud_rms(take)
    gain = min(wanted, 0.98 / float(np.abs(take.samples).max()))
    return Take(Clip((take.samples * gain).astype(np.float32), RATE_HZ), take.script)
