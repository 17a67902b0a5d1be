"""Where a clip holds speech.

The detector says which sounds are speech; the level says exactly where they start and end.
"""

from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.frames import level_db, runs, spans_where
from dubjudge.core.spans import Span, merge_spans
from dubjudge.models import vad

Frames = NDArray[np.float64]

HOP_S = 0.01
BAND_EDGES_HZ = (150, 450, 800, 1300, 2000, 3000, 4500, 7000)
UNDER_LOUD_DB = 30.0
LOUD_RANGE_DB = 12.0
# Steady noise in a band seldom rises this far over its own quiet frames.
OVER_FLOOR_DB = 8.0
# A stop's closure lasts up to about this long, and is no pause.
MIN_PAUSE_S = 0.18
MIN_BURST_S = 0.03
MIN_SPEECH_S = 0.08
SPEECH_PROBABILITY = 0.5
# The detector misses whispers, shouts and cartoon voices. Those still rise and fall by this much,
# which room tone and hum do not.
MIN_MODULATION_DB = 15.0
# Soft sound further than this from anything loud or heard as speech is background.
REACH_S = 0.25
MIN_REVERB_TAIL_S = 0.25


def find_speech(samples_16k: Samples) -> tuple[Span, ...]:
    """Spans of speech in audio at the working level, split at pauses."""
    if len(samples_16k) < MIN_SPEECH_S * vad.RATE_HZ:
        return ()
    power = _band_power(samples_16k)
    levels = _to_db(power.sum(axis=0))
    heard = _probability_per_frame(samples_16k, len(levels)) >= SPEECH_PROBABILITY
    loud_db = _loud_db(levels)
    if loud_db - np.percentile(levels, 5) < MIN_MODULATION_DB:
        sounding, is_loud = heard, heard
    else:
        is_loud = levels > loud_db - LOUD_RANGE_DB
        sounding = (is_loud | (_over_floor_db(power) > loud_db - UNDER_LOUD_DB)) & _near(
            heard | is_loud
        )
    for start, end in runs(sounding):
        if (end - start) * HOP_S <= MIN_BURST_S:
            sounding[start:end] = False
    speech = []
    for burst in merge_spans(spans_where(sounding, HOP_S), MIN_PAUSE_S):
        start, end = (round(edge_s / HOP_S) for edge_s in burst)
        faint = levels[start:end].max() < loud_db - 22
        loud_s = np.count_nonzero(is_loud[start:end]) * HOP_S
        is_speech = (heard[start:end].any() and not faint) or loud_s >= MIN_SPEECH_S
        if is_speech and burst.duration_s >= MIN_SPEECH_S:
            end = _before_reverb_tail(levels, start, end)
            speech.append(Span(round(start * HOP_S, 2), round(end * HOP_S, 2)))
    return tuple(speech)


def hears_voice(samples_16k: Samples) -> bool:
    probability = _probability_per_frame(samples_16k, round(len(samples_16k) / vad.RATE_HZ / HOP_S))
    return bool(np.count_nonzero(probability >= SPEECH_PROBABILITY) * HOP_S >= MIN_SPEECH_S)


def speech_band_level_db(samples_16k: Samples) -> Frames:
    """The level every `HOP_S`, without the rumble and hiss that lie outside speech."""
    return _to_db(_band_power(samples_16k).sum(axis=0))


def _band_power(samples_16k: Samples) -> Frames:
    from scipy import signal

    bands = (signal.sosfilt(sections, samples_16k) for sections in _band_filters())
    return 10 ** (np.array([level_db(band, vad.RATE_HZ, 0.03, HOP_S) for band in bands]) / 10)


@cache
def _band_filters() -> list[Frames]:
    from scipy import signal

    bands_hz = pairwise(BAND_EDGES_HZ)
    return [signal.butter(3, band, "bandpass", fs=vad.RATE_HZ, output="sos") for band in bands_hz]


def _to_db(power: Frames) -> Frames:
    return 10 * np.log10(np.maximum(power, 1e-12))


def _over_floor_db(power: Frames) -> Frames:
    """The level of what stands clear of each band's steady noise or hum."""
    floor = np.percentile(power, 5, axis=1, keepdims=True)
    return _to_db(np.where(power > floor * 10 ** (OVER_FLOOR_DB / 10), power, 0).sum(axis=0))


def _near(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    from scipy import ndimage

    return ndimage.binary_dilation(mask, iterations=round(REACH_S / HOP_S))


def _loud_db(levels: Frames) -> float:
    """The level of the stressed vowels, taken past the few frames that a click can fill."""
    ordered = np.sort(levels)[: max(1, len(levels) - 5)]
    return float(np.percentile(ordered[ordered > ordered[-1] - 25], 85))


def _before_reverb_tail(levels: Frames, start: int, end: int) -> int:
    """A room rings on in a slow, straight decay, which a voice's own ending never is."""
    burst = levels[start:end]
    last_loud = start + int(np.flatnonzero(burst > _loud_db(burst) - LOUD_RANGE_DB)[-1])
    tail = levels[last_loud : min(end + 15, last_loud + 70)]
    if len(tail) * HOP_S < MIN_REVERB_TAIL_S + 0.1:
        return end
    times_s = np.arange(len(tail)) * HOP_S
    slope_db_per_s, first_db = np.polyfit(times_s, tail, 1)
    straight = np.std(tail - first_db - slope_db_per_s * times_s) < 2.5
    return min(end, last_loud + 8) if straight and -70 < slope_db_per_s < -10 else end


def _probability_per_frame(samples_16k: Samples, count: int) -> Frames:
    # The detector needs a run-up, and a clip may start on its first word.
    lead = 8 * vad.CHUNK
    probability = vad.speech_probability(np.pad(samples_16k, lead))
    times_s = (np.arange(len(probability)) + 0.5) * vad.HOP_S - lead / vad.RATE_HZ
    return np.interp((np.arange(count) + 0.5) * HOP_S, times_s, probability)
