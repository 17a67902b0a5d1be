"""Where a clip holds speech.

The detector says which sounds are speech; the level says exactly where they start and end.
"""

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.frames import level_db, runs, spans_where
from dubjudge.core.spans import Span, merge_spans
from dubjudge.models import vad

HOP_S = 0.01
SPEECH_BAND_HZ = (150, 6000)
UNDER_LOUD_DB = 30.0
OVER_FLOOR_DB = 7.0
# A stop's closure lasts up to about this long, and is no pause.
MIN_PAUSE_S = 0.18
MIN_BURST_S = 0.03
MIN_SPEECH_S = 0.08
SPEECH_PROBABILITY = 0.5
# The detector misses whispers, shouts and cartoon voices. Those still rise and fall by this much,
# which room tone and hum do not.
MIN_MODULATION_DB = 15.0
LOUD_BURST_UNDER_DB = 12.0


def find_speech(samples_16k: Samples) -> tuple[Span, ...]:
    """Spans of speech in audio at the working level, split at pauses."""
    if len(samples_16k) < MIN_SPEECH_S * vad.RATE_HZ:
        return ()
    levels = speech_band_level_db(samples_16k)
    probability = _probability_per_frame(samples_16k, len(levels))
    loud = _loud_db(levels)
    floor = float(np.percentile(levels, 5))
    if probability.max() < SPEECH_PROBABILITY and loud - floor < MIN_MODULATION_DB:
        return ()
    # With no quiet frames the floor is speech itself, so it may raise the threshold only so far.
    threshold = max(loud - UNDER_LOUD_DB, min(floor + OVER_FLOOR_DB, loud - 12))
    sounding = levels > threshold
    for start, end in runs(sounding):
        if (end - start) * HOP_S <= MIN_BURST_S:
            sounding[start:end] = False
    speech = []
    for burst in merge_spans(spans_where(sounding, HOP_S), MIN_PAUSE_S):
        frames = slice(round(burst.start_s / HOP_S), round(burst.end_s / HOP_S))
        heard = probability[frames].max() >= SPEECH_PROBABILITY
        loud_s = np.count_nonzero(levels[frames] > loud - LOUD_BURST_UNDER_DB) * HOP_S
        faint = levels[frames].max() < loud - 22
        if burst.duration_s >= MIN_SPEECH_S and ((heard and not faint) or loud_s >= MIN_SPEECH_S):
            speech.append(Span(round(burst.start_s, 2), round(burst.end_s, 2)))
    return tuple(speech)


def speech_band_level_db(samples_16k: Samples) -> NDArray[np.float64]:
    """The level every `HOP_S`, without the rumble and hiss that lie outside speech."""
    from scipy import signal

    band = signal.butter(4, SPEECH_BAND_HZ, "bandpass", fs=vad.RATE_HZ, output="sos")
    return level_db(signal.sosfilt(band, samples_16k), vad.RATE_HZ, 0.02, HOP_S)


def _loud_db(levels: NDArray[np.float64]) -> float:
    """The level of the stressed vowels, taken past the few frames that a click can fill."""
    ordered = np.sort(levels)[: max(1, len(levels) - 4)]
    return float(np.percentile(ordered[ordered > ordered[-1] - 25], 85))


def _probability_per_frame(samples_16k: Samples, count: int) -> NDArray[np.float64]:
    # The detector needs a run-up, and a clip may start on its first word.
    lead = 8 * vad.CHUNK
    probability = vad.speech_probability(np.pad(samples_16k, lead))
    times_s = (np.arange(len(probability)) + 0.5) * vad.HOP_S - lead / vad.RATE_HZ
    return np.interp((np.arange(count) + 0.5) * HOP_S, times_s, probability)
