"""Recipes for faults of timing: pace, pauses, the take's length and where it starts."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dubjudge.audio.clip import Samples
from dubjudge.core.spans import Seconds, Span, gaps_between, to_samples
from dubjudge.faults.editing import change_tempo, change_tempo_by_phase, join, room_tone
from dubjudge.faults.recipe import (
    CleanTake,
    FaultyTake,
    Recipe,
    SyncedClips,
    UnsuitableTakeError,
    between,
    needed,
    speech_extent,
)

Stretch = Callable[[Samples, int, float], Samples]

MIN_PAUSE_S = 0.4
# A clean take further than this from its reference's length does not fit the slot either.
MAX_CLEAN_RATIO = 1.18
# Where the line starts on the shared clock, with room before it for an early dub.
CUE_S = 1.5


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


def _faulty_length_s(sign: int, take: CleanTake, strength: float) -> Seconds:
    lengths_s = [speech_extent(each).duration_s for each in (take, needed(take.reference))]
    if max(lengths_s) / min(lengths_s) > MAX_CLEAN_RATIO:
        raise UnsuitableTakeError("The take does not fit its slot as it is.")
    return (max if sign > 0 else min)(lengths_s) * between(1.25, 1.5, strength) ** sign


def _stretch(sign: int, take: CleanTake, strength: float, _: np.random.Generator) -> FaultyTake:
    factor = speech_extent(take).duration_s / _faulty_length_s(sign, take, strength)
    return FaultyTake(change_tempo(take.samples, take.rate_hz, factor))


def _respace(sign: int, take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """The pauses take up part of the change, and the words the rest."""
    length_s, wanted_s = speech_extent(take).duration_s, _faulty_length_s(sign, take, strength)
    parts, start = [], 0
    for gap in gaps_between(take.speech):
        change_s = gap.duration_s * (wanted_s / length_s - 1)
        cut_s = max(0.0, -change_s)
        parts.append(take.samples[start : to_samples(gap.middle_s - cut_s / 2, take.rate_hz)])
        parts.append(room_tone(take, max(0.0, change_s), rng))
        start = to_samples(gap.middle_s + cut_s / 2, take.rate_hz)
        length_s += change_s
    spaced = join(take.rate_hz, *parts, take.samples[start:])
    return FaultyTake(change_tempo_by_phase(spaced, take.rate_hz, length_s / wanted_s))


def _miss_cue(
    sign: int, ends_on_time: bool, take: CleanTake, strength: float, rng: np.random.Generator
) -> FaultyTake:
    extent, late_s = speech_extent(take), sign * between(0.35, 1.0, strength)
    samples, factor = take.samples, 1.0
    if ends_on_time:
        if abs(late_s) > extent.duration_s / 4:
            raise UnsuitableTakeError("The take is too short to make up the time unnoticed.")
        factor = extent.duration_s / (extent.duration_s - late_s)
        samples = change_tempo(samples, take.rate_hz, factor)

    def placed(sound: Samples, start_s: Seconds, at_s: Seconds) -> Samples:
        lead_in = room_tone(take, max(0.0, at_s - start_s), rng)
        rest = sound[to_samples(max(0.0, start_s - at_s), take.rate_hz) :]
        return join(take.rate_hz, lead_in, rest)

    reference = needed(take.reference)
    synced = SyncedClips(
        placed(reference.samples, speech_extent(reference).start_s, CUE_S),
        placed(take.samples, extent.start_s, CUE_S),
    )
    faulty = placed(samples, extent.start_s / factor, CUE_S + late_s)
    return FaultyTake(faulty, (Span(*sorted((CUE_S, CUE_S + late_s))),), synced=synced)


RECIPES: tuple[Recipe, ...] = (
    Recipe("rushed", "overlap_add", partial(_retime, change_tempo, 1)),
    Recipe("rushed", "phase_vocoder", partial(_retime, change_tempo_by_phase, 1)),
    Recipe("dragged", "overlap_add", partial(_retime, change_tempo, -1)),
    Recipe("dragged", "phase_vocoder", partial(_retime, change_tempo_by_phase, -1)),
    Recipe("added_pause", "digital_silence", partial(_add_pause, True), needs_words=True),
    Recipe("added_pause", "room_tone", partial(_add_pause, False), needs_words=True),
    Recipe("missing_pause", "longest", partial(_close_pauses, False)),
    Recipe("missing_pause", "all", partial(_close_pauses, True)),
    Recipe("too_long", "stretched", partial(_stretch, 1)),
    Recipe("too_long", "respaced", partial(_respace, 1)),
    Recipe("too_short", "squeezed", partial(_stretch, -1)),
    Recipe("too_short", "respaced", partial(_respace, -1)),
    Recipe("early_start", "shifted", partial(_miss_cue, -1, False)),
    Recipe("early_start", "ends_on_time", partial(_miss_cue, -1, True)),
    Recipe("late_start", "shifted", partial(_miss_cue, 1, False)),
    Recipe("late_start", "ends_on_time", partial(_miss_cue, 1, True)),
)
