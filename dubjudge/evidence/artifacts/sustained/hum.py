"""Mains hum, buzz and steady whines.

A machine's tone keeps its phase and its level for the better part of a second. No voice does,
however low or long the vowel, and the ringing of a room decays.
"""

from dataclasses import dataclass, replace

import numpy as np

from dubjudge.audio.frames import runs
from dubjudge.core.spans import Decibels, Hertz, Span, merge_spans
from dubjudge.evidence.artifacts.defect import (
    MAX_STRENGTH,
    MIN_STRENGTH,
    THROUGHOUT_SHARE,
    Array,
    Defect,
    confidence_at,
)
from dubjudge.evidence.sound import WORKING_LEVEL_DBFS, Sound

WINDOW_S = 0.128
HOP_S = 0.032
BAND_HZ = (38, 17_000)
FAINTEST_DBFS = -82.0
CANDIDATES = 64
# Frames in a block, and the share of them in which the tone must show unchanged. Short blocks
# catch a tone that passes; long ones catch one that speech covers most of the time.
BLOCKS = ((24, 0.7), (96, 0.28))
MIN_STEADY_FRAMES = 17
TOLERANCE = 0.4
# Speech can cover a tone but can hardly cancel it, so a bin this far under it shows it absent.
ABSENT_UNDER = 0.45
MIN_ABSENT_FRAMES = 4
# Above this, a tone that wavers in pitch is still no voice if it holds its level.
WAVERING_FROM_HZ = 900


@dataclass(frozen=True)
class Tone:
    frequency_hz: Hertz
    level_dbfs: Decibels
    span: Span


def find_tones(samples: Array, rate_hz: int) -> list[Tone]:
    """Each steady tone, once for each stretch in which it sounds."""
    from scipy import fft

    size = int(fft.next_fast_len(round(WINDOW_S * rate_hz), real=True))
    hop = round(HOP_S * rate_hz)
    if len(samples) < size + MIN_STEADY_FRAMES * hop:
        return []
    window = np.hanning(size).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[::hop]
    bin_hz, hop_s = rate_hz / size, hop / rate_hz
    spectrum = fft.rfft(frames * (window * 2**0.5 / window.sum()))[:, : round(BAND_HZ[1] / bin_hz)]
    sightings = []
    for length, share in BLOCKS:
        length = min(length, len(spectrum))
        count = int(np.ceil((len(spectrum) - length) / (length / 3))) + 1
        for start in np.linspace(0, len(spectrum) - length, count).astype(int):
            for hz, level, steady in _in_block(spectrum[start:][:length], share, bin_hz, hop_s):
                sightings.append((hz, level, start + steady))
    sightings.sort(key=lambda sighting: sighting[0])
    breaks = np.flatnonzero(np.diff([sighting[0] for sighting in sightings]) > bin_hz) + 1
    tones = []
    for group in np.split(np.arange(len(sightings)), breaks) if sightings else []:
        hz, level = (float(np.median([sightings[i][part] for i in group])) for part in (0, 1))
        steady = np.concatenate([sightings[i][2] for i in group])
        heard = np.abs(spectrum[:, round(hz / bin_hz)]) > ABSENT_UNDER * level
        for first, last in _stretches(heard, steady):
            start_s = 0.0 if first == 0 else first * hop_s + WINDOW_S / 2
            end_s = len(samples) / rate_hz if last == len(heard) else last * hop_s + WINDOW_S / 4
            tones.append(Tone(hz, 20 * np.log10(level), Span(start_s, end_s)))
    return tones


def _in_block(
    block: Array, share: float, bin_hz: float, hop_s: float
) -> list[tuple[Hertz, float, Array]]:
    """The frequency, RMS level and steady frames of each tone that lasts through the block."""
    from scipy import fft

    magnitude = np.abs(block)
    floor = np.sort(magnitude, axis=0)[len(block) // 5]
    bins = np.arange(round(BAND_HZ[0] / bin_hz), len(floor) - 3)
    peak = (floor[bins] >= floor[bins - 1]) & (floor[bins] > floor[bins + 1])
    clear = floor[bins] > 1.6 * np.minimum(floor[bins - 3], floor[bins + 3])
    bins = bins[peak & clear & (floor[bins] > 10 ** (FAINTEST_DBFS / 20))]
    bins = bins[np.argsort(-floor[bins])[:CANDIDATES]]
    track, size = block[:, bins], magnitude[:, bins] + 1e-12
    # Frames count for less the more speech there is in them.
    weight = np.minimum(1, 1.5 * floor[bins] / size) ** 2
    turns = np.abs(fft.fft(track / size * weight, 1024, axis=0)).argmax(axis=0) / 1024
    still = track * np.exp(-2j * np.pi * np.arange(len(block))[:, None] * turns)
    tone = (still * weight).sum(axis=0) / weight.sum(axis=0)
    for _ in range(2):
        near = (np.abs(still - tone) < TOLERANCE * np.abs(tone)) + 1e-6
        tone = (still * near).sum(axis=0) / near.sum(axis=0)
    level = np.abs(tone)
    steady = np.abs(still - tone) < TOLERANCE * level
    around = np.maximum(magnitude[:, bins - 3], magnitude[:, bins + 3])
    if len(block) >= 2 * MIN_STEADY_FRAMES:
        held = (np.abs(size / floor[bins] - 1.1) < 0.25) & (around < size / 3)
        wavering = (held.mean(axis=0) > 0.55) & (bins * bin_hz > WAVERING_FROM_HZ)
        steady, level = np.where(wavering, held, steady), np.where(wavering, floor[bins], level)
    needed = max(MIN_STEADY_FRAMES, share * len(block))
    found = (
        (steady.sum(axis=0) >= needed)
        & ((steady & (around < 0.5 * level)).sum(axis=0) >= needed / 2)
        & ((size < ABSENT_UNDER * level).mean(axis=0) <= 0.09)
    )
    hz = (turns + np.round(bins * bin_hz * hop_s - turns)) / hop_s
    found &= np.abs(hz - bins * bin_hz) < 1.2 * bin_hz
    return [(hz[i], level[i], np.flatnonzero(steady[:, i])) for i in np.flatnonzero(found)]


def _stretches(heard: Array, steady: Array) -> list[tuple[int, int]]:
    """The runs of frames in which a tone was seen and is nowhere shown absent."""
    possible = np.ones(len(heard), dtype=bool)
    for first, last in runs(~heard):
        possible[first:last] = last - first < MIN_ABSENT_FRAMES
    seen = [Span(*run) for run in runs(possible) if np.any((steady >= run[0]) & (steady < run[1]))]
    return [(int(first), int(last)) for first, last in merge_spans(seen, 2 * MIN_ABSENT_FRAMES)]


# Weighted level under the speech, and the strength that goes with it.
UNDER_DB = (10.0, 38.0, 42.5, 56.0)
STRENGTHS = (MAX_STRENGTH, 1.3, 0.45, 0.0)
# Roughly a third of A-weighting: dialogue is mixed loud, and hum is heard in its pauses.
AUDIBILITY_DB = {40: -10.0, 60: -7.5, 100: -5.5, 200: -3.5, 1000: 0.0, 9000: 0.0, 17_000: -8.0}
MAINS_HZ = np.concatenate([nominal * np.linspace(0.965, 1.035, 400) for nominal in (50, 60)])
# Passing tones nearly as loud as the speech, and at a voice's pitch, are a held note.
VOICE_UNDER_DB = 10.0
VOICE_PITCH_HZ = (70, 400)
PIECE_S = 30.0


def detect(sound: Sound) -> list[Defect]:
    """One defect for each set of steady tones that start and stop together."""
    tones = sorted(_all_tones(sound), key=_audible_db, reverse=True)
    found: list[Defect] = []
    while tones:
        together = [tone for tone in tones if _same_stretch(tone.span, tones[0].span)]
        tones = [tone for tone in tones if tone not in together]
        defect = _defect(together, sound)
        if defect and not any(_inside(defect.span, other.span) for other in found):
            found.append(defect)
    return found


def _all_tones(sound: Sound) -> list[Tone]:
    """Tones are found piece by piece, to bound the memory, and joined across the cuts."""
    tones: list[Tone] = []
    start_s = 0.0
    for piece in np.array_split(sound.samples, int(sound.duration_s / PIECE_S) + 1):
        earlier = [i for i, tone in enumerate(tones) if tone.span.end_s > start_s - 0.01]
        for tone in find_tones(piece, sound.rate_hz):
            span = tone.span.shifted(start_s)
            same = [i for i in earlier if abs(tones[i].frequency_hz - tone.frequency_hz) < 3]
            if same and tone.span.start_s == 0:
                joined = Span(tones[same[0]].span.start_s, span.end_s)
                tones[same[0]] = replace(tones[same[0]], span=joined)
            else:
                tones.append(replace(tone, span=span))
        start_s += len(piece) / sound.rate_hz
    return tones


def _audible_db(tone: Tone) -> Decibels:
    weight_db = np.interp(tone.frequency_hz, list(AUDIBILITY_DB), list(AUDIBILITY_DB.values()))
    return tone.level_dbfs + float(weight_db)


def _same_stretch(one: Span, other: Span) -> bool:
    return one.overlap_s(other) >= 0.45 * max(one.duration_s, other.duration_s)


def _inside(one: Span, other: Span) -> bool:
    return one.overlap_s(other) >= 0.8 * one.duration_s


def _under_speech_db(levels_dbfs: list[Decibels]) -> Decibels:
    return WORKING_LEVEL_DBFS - float(10 * np.log10(np.sum(10 ** (np.array(levels_dbfs) / 10))))


def _mains_hz(tones: list[Tone]) -> Hertz | None:
    """The mains frequency whose harmonics are most of the tones, if there is one."""
    hz = np.array([tone.frequency_hz for tone in tones])
    miss_hz = np.abs(hz - np.maximum(1, np.round(hz / MAINS_HZ[:, None])) * MAINS_HZ[:, None])
    fits = np.maximum(0, 1 - miss_hz / 1.5).mean(axis=1)
    # Any one high tone lies near a harmonic of some mains frequency.
    telling = len(tones) >= 4 or hz.min() < 190
    return float(MAINS_HZ[fits.argmax()]) if telling and fits.max() > 0.55 else None


def _at_a_voices_pitch(tones: list[Tone]) -> bool:
    loud_hz = [t.frequency_hz for t in tones if t.level_dbfs > tones[0].level_dbfs - 20]
    return VOICE_PITCH_HZ[0] < min(loud_hz) < VOICE_PITCH_HZ[1]


def _defect(tones: list[Tone], sound: Sound) -> Defect | None:
    under_db = _under_speech_db([tone.level_dbfs for tone in tones])
    weighted_db = _under_speech_db([_audible_db(tone) for tone in tones])
    strength = float(np.interp(weighted_db, UNDER_DB, STRENGTHS))
    if strength < MIN_STRENGTH:
        return None
    # Speech hides where a tone stops, so the tones that stop soonest say it best.
    loud = [tone.span for tone in tones if _audible_db(tone) > _audible_db(tones[0]) - 20]
    span = Span(
        float(np.percentile([each.start_s for each in loud], 70)),
        float(np.percentile([each.end_s for each in loud], 30)),
    )
    if span.duration_s <= 0:
        span = tones[0].span
    if span.duration_s >= THROUGHOUT_SHARE * sound.duration_s:
        span = Span(0.0, sound.duration_s)
    elif under_db < VOICE_UNDER_DB and _at_a_voices_pitch(tones):
        return None
    mains_hz = _mains_hz(tones)
    frequency_hz = mains_hz or float(tones[0].frequency_hz)
    what = "Hum" if mains_hz or frequency_hz < 300 else "A steady tone"
    level = f"{under_db:.0f} dB under" if under_db >= 1 else "as loud as"
    description = f"{what} at {frequency_hz:.0f} Hz, {level} the speech"
    measurements = {"frequency_hz": round(frequency_hz, 1), "under_speech_db": round(under_db, 1)}
    return Defect("hum", span, strength, confidence_at(strength), description, measurements)
