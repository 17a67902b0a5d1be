"""Recipes for faults of pace and pauses."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dubjudge.audio.clip import Samples
from dubjudge.core.spans import Span, gaps_between, to_samples
from dubjudge.faults.editing import change_tempo, change_tempo_by_phase, join, room_tone
from dubjudge.faults.local_places import between, speech_extent
from dubjudge.faults.recipe import CleanTake, FaultyTake, Recipe, UnsuitableTakeError

Stretch = Callable[[Samples, int, float], Samples]
MIN_PAUSE_S = 0.4


def _retime(
    stretch: Stretch, sign: int, take: CleanTake, strength: float, _: np.random.Generator
) -> FaultyTake:
    return FaultyTake(stretch(take.samples, take.rate_hz, between(1.3, 1.8, strength) ** sign))


def _add_pause(
    is_digital: bool, take: CleanTake, strength: float, rng: np.random.Generator
) -> FaultyTake:
    extent, length_s = speech_extent(take), between(0.6, 1.6, strength)
    mid_phrase = [
        word.start_s
        for word in take.words[1:]
        if any(b.start_s + 0.25 < word.start_s < b.end_s - 0.25 for b in take.speech)
    ]
    if extent.duration_s < 1 or not mid_phrase:
        raise UnsuitableTakeError("The take has no phrase to break.")
    at_s = float(rng.choice(mid_phrase))
    at = to_samples(at_s, take.rate_hz)
    pause = room_tone(take, length_s, rng) * np.float32(not is_digital)
    samples = join(take.rate_hz, take.samples[:at], pause, take.samples[at:])
    return FaultyTake(samples, (Span(at_s, at_s + length_s),))


def _close_pauses(
    every: bool, take: CleanTake, strength: float, _: np.random.Generator
) -> FaultyTake:
    own = [gap for gap in gaps_between(take.speech) if gap.duration_s >= MIN_PAUSE_S]
    wanted = gaps_between(take.reference.speech) if take.reference else []
    if not own or not any(gap.duration_s >= MIN_PAUSE_S for gap in wanted):
        raise UnsuitableTakeError("The take and its reference share no pause.")
    closed = own if every else [max(own, key=lambda gap: gap.duration_s)]
    left_s = between(0.06, 0.01, strength)
    edges_s = [0.0, *(s for gap in closed for s in (gap.start_s + left_s, gap.end_s - left_s))]
    parts = np.split(take.samples, [to_samples(s, take.rate_hz) for s in edges_s[1:]])[::2]
    return FaultyTake(join(take.rate_hz, *parts))


RECIPES: tuple[Recipe, ...] = (
    Recipe("rushed", "overlap_add", partial(_retime, change_tempo, 1)),
    Recipe("rushed", "phase_vocoder", partial(_retime, change_tempo_by_phase, 1)),
    Recipe("dragged", "overlap_add", partial(_retime, change_tempo, -1)),
    Recipe("dragged", "phase_vocoder", partial(_retime, change_tempo_by_phase, -1)),
    Recipe("added_pause", "digital_silence", partial(_add_pause, True)),
    Recipe("added_pause", "room_tone", partial(_add_pause, False)),
    Recipe("missing_pause", "longest", partial(_close_pauses, False)),
    Recipe("missing_pause", "all", partial(_close_pauses, True)),
)
