"""Where a clip holds speech.

The detector says which sounds are speech; the level says exactly where they start and end. Over
music, effects or noise the level cannot, so a network places the speech, and says how surely.
"""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.frames import level_db, mask_of, runs
from dubjudge.core.spans import Span, merge_spans, to_samples
from dubjudge.evidence.foreground import find_foreground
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
# A background that is usually further under the loud vowels than this hides nothing.
BACKGROUND_WITHIN_DB = 33.0
# Nor does one where the sound itself often falls this far, whatever the network makes of it.
SILENT_UNDER_DB = 42.0
# A background must also be heard alone, this near the loud vowels: either for a moment that is past
# a room's ring, or through nearly all of the gaps.
HEARD_ALONE_WITHIN_DB = 27.0
MIN_ALONE_S = 0.05
RING_S = 0.5
FILLED_SHARE = 0.9
# The network's probabilities over which a frame surely is speech, probably is, and may be.
SURE, LIKELY, POSSIBLE = 0.8, 0.5, 0.2
# With the background this near the loudest sound, whole words go unnoticed, so nothing is sure.
DROWNED_WITHIN_DB = 4.0


class Bounds(NamedTuple):
    """The least and the most speech that a background leaves possible."""

    least: tuple[Span, ...]
    most: tuple[Span, ...]


class Speech(NamedTuple):
    spans: tuple[Span, ...]  # split at pauses
    bounds: Bounds | None = None  # None where no background hides any of it


def find_speech(samples_16k: Samples, known: tuple[Span, ...] | None = None) -> Speech:
    """In audio at the working level. `known` spans are kept, and only their bounds are found."""
    if known == () or len(samples_16k) < MIN_SPEECH_S * vad.RATE_HZ:
        return Speech(known or ())
    detected, power = detect(samples_16k), _band_power(samples_16k)
    spans = known or _by_level(power, detected)
    levels = _to_db(power.sum(axis=0))
    loud_db = _loud_db(levels)
    if not spans or np.percentile(levels, 5) < loud_db - SILENT_UNDER_DB:
        return Speech(spans)
    probability, background_dbfs = find_foreground(samples_16k, detected)
    placed = bursts_where(probability >= LIKELY)
    under_db = loud_db - np.median(background_dbfs)
    is_faint = under_db > BACKGROUND_WITHIN_DB
    if is_faint or not _sounds_without(placed, levels > loud_db - HEARD_ALONE_WITHIN_DB):
        return Speech(spans)
    # A voice too odd for the network still has its words heard, though it cannot be timed.
    spans = known or placed or spans
    inside = mask_of(spans, len(probability), HOP_S)
    least = inside & (probability >= SURE) & (under_db > DROWNED_WITHIN_DB)
    most = inside | (probability >= POSSIBLE)
    return Speech(spans, Bounds(bursts_where(least), bursts_where(most)))


def _sounds_without(speech: tuple[Span, ...], is_sounding: NDArray[np.bool_]) -> bool:
    """Whether there is sound apart from the speech. A room's ring only follows it, and fades."""
    rung = [span.padded(0, RING_S) for span in speech]
    between, clear = (is_sounding[~mask_of(s, len(is_sounding), HOP_S)] for s in (speech, rung))
    fills_gaps = len(between) * HOP_S > MIN_PAUSE_S and between.mean() > FILLED_SHARE
    return bool(fills_gaps or clear.sum() * HOP_S >= MIN_ALONE_S)


def bursts_where(is_speech: NDArray[np.bool_]) -> tuple[Span, ...]:
    """The frames as spans, without blips, and joined over gaps that are too short for pauses."""
    lasting = (run for run in runs(is_speech) if (run[1] - run[0]) * HOP_S > MIN_BURST_S)
    joined = merge_spans((Span(start * HOP_S, end * HOP_S) for start, end in lasting), MIN_PAUSE_S)
    return tuple(
        Span(round(burst.start_s, 2), round(burst.end_s, 2))
        for burst in joined
        if burst.duration_s >= MIN_SPEECH_S
    )


def find_dry_speech(samples_16k: Samples) -> tuple[Span, ...]:
    """As if nothing lay under it."""
    return _by_level(_band_power(samples_16k), detect(samples_16k))


def _by_level(power: Frames, detected: Frames) -> tuple[Span, ...]:
    levels = _to_db(power.sum(axis=0))
    heard = detected >= SPEECH_PROBABILITY
    loud_db = _loud_db(levels)
    if loud_db - np.percentile(levels, 5) < MIN_MODULATION_DB:
        sounding, is_loud = heard, heard
    else:
        is_loud = levels > loud_db - LOUD_RANGE_DB
        sounding = (is_loud | (_over_floor_db(power) > loud_db - UNDER_LOUD_DB)) & _near(
            heard | is_loud
        )
    speech = []
    for burst in bursts_where(sounding):
        start, end = (round(edge_s / HOP_S) for edge_s in burst)
        faint = levels[start:end].max() < loud_db - 22
        loud_s = np.count_nonzero(is_loud[start:end]) * HOP_S
        if (heard[start:end].any() and not faint) or loud_s >= MIN_SPEECH_S:
            end = _before_reverb_tail(levels, start, end)
            speech.append(Span(round(start * HOP_S, 2), round(end * HOP_S, 2)))
    return tuple(speech)


def hears_voice(samples_16k: Samples) -> bool:
    return bool(np.count_nonzero(detect(samples_16k) >= SPEECH_PROBABILITY) * HOP_S >= MIN_SPEECH_S)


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


def detect(samples_16k: Samples) -> Frames:
    """The detector's probability of speech every `HOP_S`."""
    count = -(-len(samples_16k) // to_samples(HOP_S, vad.RATE_HZ))
    # The detector needs a run-up, and a clip may start on its first word.
    lead = 8 * vad.CHUNK
    probability = vad.speech_probability(np.pad(samples_16k, lead))
    times_s = (np.arange(len(probability)) + 0.5) * vad.HOP_S - lead / vad.RATE_HZ
    return np.interp((np.arange(count) + 0.5) * HOP_S, times_s, probability)
