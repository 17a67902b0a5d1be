"""Recipes that change the voice: its pitch, its size, its melody, or a laugh added to it."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.frames import level_db
from dubjudge.audio.resample import resample
from dubjudge.core.spans import Span, to_samples
from dubjudge.faults.editing import change_speed, change_tempo, join, room_tone
from dubjudge.faults.recipe import (
    CleanTake,
    FaultyTake,
    Recipe,
    UnsuitableTakeError,
    between,
    loud_rms,
    needed,
    speech_extent,
)
from dubjudge.models.pitch import HOP_S, track_pitch_hz

Contour = NDArray[np.float64]  # a value every HOP_S
Scale = tuple[float, float]  # what a range is multiplied by, from mild to gross

OPEN_VOWEL_HZ = ((750, 130), (1250, 160), (2600, 250))  # each formant's centre and width
NARROWER_PITCH, NARROWER_LOUDNESS = (0.3, 0.03), (0.5, 0.2)
WIDER_PITCH, WIDER_LOUDNESS = (1.9, 2.8), (1.5, 2.0)
MIN_SPREAD_SEMITONES = 1.0
MAX_SHIFT_SEMITONES = 10.0
# Levels further than this under the loudest are pauses, whose noise must not be raised.
SPEECH_RANGE_DB = 20.0
LEVEL_HOP_S = 0.01
MIN_VOICED_S = 0.3
UNVOICED_GRAIN_S = 0.005
# Below this, a voice's waveform has one clear peak per period.
PULSE_BAND_HZ = 900


def pitch_semitones(take: CleanTake) -> Contour:
    """The pitch contour, in semitones above 1 Hz; NaN where the sound is not voiced."""
    pitch_hz = track_pitch_hz(resample(take.samples, take.rate_hz, 16_000))
    if np.isfinite(pitch_hz).sum() * HOP_S < MIN_VOICED_S:
        raise UnsuitableTakeError("Too little of the recording is voiced.")
    return 12 * np.log2(pitch_hz)


def shift_pitch(take: CleanTake, pitch: Contour, shift_semitones: Contour) -> Samples:
    """Pitch-synchronous overlap-add: each period's pulse is kept, and their spacing changes."""
    length, hop = len(take.samples), HOP_S * take.rate_hz
    frames = np.minimum(np.round(np.arange(length) / hop).astype(int), len(pitch) - 1)
    periods = (take.rate_hz / 2 ** (pitch / 12))[frames]
    pulses = _pulses(take, periods)
    margin = take.rate_hz // 10
    source = np.pad(take.samples, margin)
    shifted = np.zeros_like(source)
    position = 0.0
    while (at := int(position)) < length:
        if np.isnan(periods[at]):
            centre, half = at, round(UNVOICED_GRAIN_S * take.rate_hz)
            position += half
        else:
            centre, half = int(pulses[np.abs(pulses - at).argmin()]), round(periods[at])
            position += periods[at] / 2 ** (shift_semitones[frames[at]] / 12)
        grain = source[margin + centre - half : margin + centre + half]
        shifted[margin + at - half : margin + at + half] += grain * np.hanning(2 * half + 1)[:-1]
    return shifted[margin:-margin]


def _resize_voice(take: CleanTake, strength: float, _: np.random.Generator) -> FaultyTake:
    """Pitch and formants move together, as for a larger or a smaller speaker."""
    factor = 2 ** (_away(take, pitch_semitones(take)) * between(4, 7, strength) / 12)
    return FaultyTake(change_tempo(change_speed(take.samples, factor), take.rate_hz, 1 / factor))


def _change_register(take: CleanTake, strength: float, _: np.random.Generator) -> FaultyTake:
    pitch = pitch_semitones(take)
    shift = np.full_like(pitch, _away(take, pitch) * between(5, 8, strength))
    return FaultyTake(shift_pitch(take, pitch, shift))


def _away(take: CleanTake, pitch: Contour) -> int:
    """Up or down. A shift towards the reference's voice would be no fault."""
    reference = pitch_semitones(needed(take.reference))
    return 1 if np.nanmedian(pitch) >= np.nanmedian(reference) else -1


def _add_vocalization(
    is_laugh: bool, take: CleanTake, strength: float, rng: np.random.Generator
) -> FaultyTake:
    count = int(rng.integers(4, 7)) if is_laugh else 2
    bursts = [_exhale(take.rate_hz, is_laugh, index, rng) for index in range(count)]
    sound = np.concatenate(bursts) * np.float32(loud_rms(take) * between(0.6, 1.5, strength))
    extent, gap = speech_extent(take), room_tone(take, 0.3, rng)
    length_s = len(sound) / take.rate_hz
    if rng.random() < 0.5:
        return FaultyTake(join(take.rate_hz, sound, gap, take.samples), (Span(0, length_s),))
    line = take.samples[: to_samples(extent.end_s + 0.1, take.rate_hz)]
    start_s = (len(line) + len(gap)) / take.rate_hz
    samples = join(take.rate_hz, line, gap, sound, gap)
    return FaultyTake(samples, (Span(start_s, start_s + length_s),))


def _exhale(rate_hz: int, is_voiced: bool, index: int, rng: np.random.Generator) -> Samples:
    """One "ha" of a laugh, or one bark of a cough: a source through an open vowel's formants."""
    from scipy import signal

    times_s = np.arange(to_samples(0.19 if is_voiced else 0.3, rate_hz)) / rate_hz
    source = rng.normal(size=len(times_s))
    if is_voiced:
        pitch_hz = (280 - 18 * index) * (1 - times_s)
        source = 0.25 * source + signal.sawtooth(2 * np.pi * np.cumsum(pitch_hz) / rate_hz)
    shaped = sum(
        signal.lfilter(*signal.iirpeak(centre_hz, centre_hz / width_hz, rate_hz), source)
        for centre_hz, width_hz in OPEN_VOWEL_HZ
    )
    burst = (shaped + 0.1 * source) * (1 - np.exp(-times_s / 0.015)) * np.exp(-times_s / 0.06)
    return (burst / burst[: len(burst) // 2].std()).astype(np.float32)


def _rescale(
    melody: Scale, loudness: Scale | None, take: CleanTake, strength: float, _: np.random.Generator
) -> FaultyTake:
    pitch, scale = pitch_semitones(take), between(*melody, strength)
    own, wanted = _spread(pitch), max(_spread(pitch_semitones(needed(take.reference))), 0.1)
    if own < MIN_SPREAD_SEMITONES or abs(np.log(own * scale / wanted)) < abs(np.log(own / wanted)):
        raise UnsuitableTakeError("The change would not take its melody away from the reference's.")
    shift = np.nan_to_num((pitch - np.nanmedian(pitch)) * (scale - 1))
    samples = shift_pitch(take, pitch, shift.clip(-MAX_SHIFT_SEMITONES, MAX_SHIFT_SEMITONES))
    if loudness:
        samples = _rescale_loudness(replace(take, samples=samples), between(*loudness, strength))
    return FaultyTake(samples)


def _spread(pitch: Contour) -> float:
    """A standard deviation that the tracker's octave errors do not move."""
    low, high = np.nanpercentile(pitch, [16, 84])
    return float(high - low) / 2


def _rescale_loudness(take: CleanTake, scale: float) -> Samples:
    levels = level_db(take.samples, take.rate_hz, 0.15, LEVEL_HOP_S)
    under_db = levels.max() - levels
    # The gain returns to 0 dB across the range below speech.
    gain_db = (1 - scale) * np.interp(
        under_db, [0, SPEECH_RANGE_DB, 2 * SPEECH_RANGE_DB], [0, SPEECH_RANGE_DB, 0]
    )
    times_s = np.arange(len(take.samples)) / take.rate_hz
    gain_db = np.interp(times_s, (np.arange(len(levels)) + 0.5) * LEVEL_HOP_S, gain_db)
    return (take.samples * 10 ** (gain_db / 20)).astype(np.float32)


def _pulses(take: CleanTake, periods: Contour) -> NDArray[np.int_]:
    from scipy import signal

    band = signal.butter(2, PULSE_BAND_HZ, fs=take.rate_hz, output="sos")
    low = signal.sosfiltfilt(band, take.samples)
    low *= 1 if low.max() >= -low.min() else -1
    pulses: list[int] = []
    at = 0
    while at < len(low):
        if np.isnan(periods[at]):
            at += round(UNVOICED_GRAIN_S * take.rate_hz)
            continue
        period = periods[at]
        follows = bool(pulses) and at - pulses[-1] < period
        pulses.append(at + int(low[at : at + round(period * (0.4 if follows else 1))].argmax()))
        at = pulses[-1] + round(0.8 * period)
    return np.array(pulses)


RECIPES: tuple[Recipe, ...] = (
    Recipe("voice_mismatch", "pitch_and_formants", _resize_voice),
    Recipe("voice_mismatch", "pitch_alone", _change_register),
    Recipe("vocalization", "laugh", partial(_add_vocalization, True)),
    Recipe("vocalization", "cough", partial(_add_vocalization, False)),
    Recipe("flat", "pitch_range", partial(_rescale, NARROWER_PITCH, None)),
    Recipe("flat", "pitch_and_dynamics", partial(_rescale, NARROWER_PITCH, NARROWER_LOUDNESS)),
    Recipe("overacted", "pitch_range", partial(_rescale, WIDER_PITCH, None)),
    Recipe("overacted", "pitch_and_dynamics", partial(_rescale, WIDER_PITCH, WIDER_LOUDNESS)),
)
