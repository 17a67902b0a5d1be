"""What a dub's clip shares with its reference: a bed of music and effects, or the original voice.

Two performances never share a waveform, so whatever correlates was copied. In the bins where the
original voice is strongest, the ratio of the dub's spectrum to the reference's gathers at zero if
that voice is absent, and at its gain if it is there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Clip, Samples
from dubjudge.audio.frames import level_db, mask_of, spans_where
from dubjudge.audio.resample import resample
from dubjudge.core.spans import Decibels, Seconds, Span, extent_of, merge_spans, to_samples, total_s
from dubjudge.evidence.activity import SPEECH_PROBABILITY
from dubjudge.evidence.separation import WINDOW_S, remove_shared, to_spectra, whitened
from dubjudge.evidence.sound import loud_level_dbfs
from dubjudge.models import vad

RATE_HZ = 8000
HOP_S = WINDOW_S / 2
VOICE_BINS = slice(8, 190)  # 125 Hz to 3 kHz
# In standard deviations of the correlation at the other delays. A faint leak reaches the first,
# and unrelated voices stay under the second.
MIN_PEAK = 4.5
SURE_PEAK = 12.0
DELAYS_TRIED = 3
GAINS_DB = np.arange(-36.0, 13.0, 2.0)
# Of a gain: a ratio this near to it speaks for the voice, and this near to zero against.
NEAR_SHARE = 0.4
LOUD_BINS_WITHIN_DB = 30.0
STRETCH_FRAMES = 17
# Over one stretch, bins for the voice must outnumber those against it by this much.
MIN_ODDS = 3.0
MIN_BINS = 25
MIN_LEAK_S = 0.4
BED_WITHIN_DB = 25.0
BED_GAIN_WITHIN_DB = 10.0
# A take with nothing louder than this left, once the shared sound is out, was a copy.
COPY_WITHIN_DB = 15.0
SILENT_UNDER_DB = 25.0
FADE_S = 0.1


@dataclass(frozen=True)
class Leak:
    """The original voice in a dub. Times are in seconds into each one's file."""

    in_reference: Span
    in_dub: Span
    level_dbfs: Decibels  # of its loud moments, in the dub


@dataclass(frozen=True)
class Sharing:
    delay_s: Seconds | None = None  # of the shared sound in the dub; None if there is none
    leak: Leak | None = None


def find_sharing(reference: Clip, dub: Clip, speech: Sequence[Span]) -> Sharing:
    """`speech` is the reference's, in seconds into its file."""
    theirs, own = (resample(c.as_delivered, c.rate_hz, RATE_HZ) for c in (reference, dub))
    delays = _delays(theirs, own)
    for delay_s, _ in delays if speech else ():
        if leak := _leak(theirs, own, delay_s, speech):
            return Sharing(delay_s, leak)
    return Sharing(next((delay_s for delay_s, peak in delays if peak >= SURE_PEAK), None))


def apart(reference: Clip, dub: Clip, sharing: Sharing) -> tuple[Clip, Clip]:
    """Each without what they share. The reference keeps its own voice, and a copy stays whole."""
    if sharing.delay_s is None or dub.mix is not None:
        return reference, dub
    own = _without(dub, reference, sharing.delay_s)
    is_emptied = loud_level_dbfs(own) < loud_level_dbfs(dub) - COPY_WITHIN_DB
    if sharing.leak or reference.mix is not None:
        return reference, dub if is_emptied else own
    theirs = _without(reference, dub, -sharing.delay_s)
    if loud_level_dbfs(theirs) < loud_level_dbfs(reference) - COPY_WITHIN_DB:
        return reference, dub if is_emptied else own
    # Brought up to the working level, what is left of a bed alone could pass for speech.
    is_bed_alone = loud_level_dbfs(own) < loud_level_dbfs(theirs) - SILENT_UNDER_DB
    return theirs, replace(own, speech=()) if is_bed_alone else own


def _without(clip: Clip, other: Clip, delay_s: Seconds) -> Clip:
    theirs = resample(other.as_delivered, other.rate_hz, clip.rate_hz)
    moved = _delayed(theirs, to_samples(delay_s, clip.rate_hz), len(clip.samples))
    dialogue = remove_shared(clip.samples, moved, clip.rate_hz)
    # Where the other clip does not reach, the bed stays in. Beyond the speech, all of it can go.
    heard = vad.speech_probability(resample(dialogue, clip.rate_hz, vad.RATE_HZ))
    reached = Span(delay_s, delay_s + other.duration_s)
    kept = extent_of([reached, *spans_where(heard >= SPEECH_PROBABILITY, vad.HOP_S)])
    times_s = np.arange(len(dialogue)) / clip.rate_hz
    inside_s = np.minimum(times_s - kept.start_s, kept.end_s - times_s)
    dialogue = dialogue * np.clip(1 + inside_s / FADE_S, 0, 1).astype(np.float32)
    return replace(clip, samples=dialogue, mix=clip.samples, speech=None)


def _delayed(samples: Samples, by: int, count: int) -> Samples:
    moved = np.pad(samples, (max(0, by), 0))[max(0, -by) :][:count]
    return np.pad(moved, (0, count - len(moved)))


def _delays(theirs: Samples, own: Samples) -> list[tuple[Seconds, float]]:
    """Each with the height of its peak, the highest first."""
    from scipy import signal

    matches = np.abs(signal.fftconvolve(whitened(own, RATE_HZ), whitened(theirs, RATE_HZ)[::-1]))
    chance = np.sqrt(min(np.count_nonzero(own), np.count_nonzero(theirs)) + RATE_HZ)
    peaks, _ = signal.find_peaks(matches, MIN_PEAK * chance, distance=RATE_HZ // 20)
    delays = []
    for peak in peaks[np.argsort(-matches[peaks])][:DELAYS_TRIED].tolist():
        before, at, after = matches[peak - 1 : peak + 2].tolist()
        between = (before - after) / (2 * (before - 2 * at + after))
        delays.append(((peak + between - len(theirs) + 1) / RATE_HZ, float(at / chance)))
    return delays


def _leak(theirs: Samples, own: Samples, delay_s: Seconds, speech: Sequence[Span]) -> Leak | None:
    from scipy import ndimage

    whole = round(delay_s * RATE_HZ)
    source, dub = (
        to_spectra(each, RATE_HZ) for each in (theirs, _delayed(own, -whole, len(theirs)))
    )
    dub = dub * np.exp(1j * np.linspace(0, np.pi, dub.shape[1]) * (delay_s * RATE_HZ - whole))
    source, dub = source[:, VOICE_BINS], dub[:, VOICE_BINS]
    spoken = np.abs(source)
    in_speech = mask_of(list(speech), len(source), HOP_S)
    least = np.percentile(spoken, 99.5) * 10 ** (-LOUD_BINS_WITHIN_DB / 20)
    is_voice = in_speech[:, None] & (spoken > least)
    is_voice &= spoken > np.percentile(spoken, 70, axis=1, keepdims=True)
    frames, ratios = np.nonzero(is_voice)[0], dub[is_voice] / (source[is_voice] + 1e-12)

    def count_near(centre: float, radius: float) -> NDArray[np.float64]:
        counts = np.bincount(frames, np.abs(ratios - centre) < radius, len(source))
        return ndimage.convolve1d(counts, np.ones(STRETCH_FRAMES), mode="constant")

    source_dbfs, dub_dbfs = (loud_level_dbfs(Clip(each, RATE_HZ)) for each in (theirs, own))
    levels_dbfs = level_db(np.trim_zeros(theirs), RATE_HZ, WINDOW_S, HOP_S)
    has_bed = np.percentile(levels_dbfs, 10) > source_dbfs - BED_WITHIN_DB
    best: tuple[float, float, list[Span]] = (0.0, 0.0, [])
    for gain in (sign * 10 ** (db / 20) for db in GAINS_DB.tolist() for sign in (1, -1)):
        radius = NEAR_SHARE * abs(gain)
        found = count_near(gain, radius)
        against = np.maximum(count_near(0, radius), count_near(-gain, radius))
        # At about the dub's own level, a loud moment of the bed would pass for the voice.
        is_loud = source_dbfs + 20 * np.log10(abs(gain)) > dub_dbfs - BED_GAIN_WITHIN_DB
        if has_bed and is_loud and found.sum() < MIN_ODDS * against.sum():
            continue
        is_leak = in_speech & (found >= MIN_BINS) & (found >= MIN_ODDS * against)
        spans = merge_spans(spans_where(is_leak, HOP_S), STRETCH_FRAMES * HOP_S)
        spans = [span for span in spans if span.duration_s >= MIN_LEAK_S]
        score = float((count_near(gain, radius / 2) - against / 4)[is_leak].sum()) if spans else 0.0
        best = max(best, (score, abs(gain), spans))
    _, gain, spans = best
    if total_s(spans) < MIN_LEAK_S:
        return None
    span = Span(*(round(edge_s, 2) for edge_s in extent_of(spans)))
    return Leak(span, span.shifted(delay_s), source_dbfs + 20 * float(np.log10(gain)))
