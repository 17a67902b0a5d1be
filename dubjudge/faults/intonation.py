"""Measure and redraw a take's pitch, keeping its timing and its formants."""

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.resample import resample
from dubjudge.faults.recipe import CleanTake, UnsuitableTakeError
from dubjudge.models.pitch import HOP_S, track_pitch_hz

Contour = NDArray[np.float64]  # a value every HOP_S

MIN_VOICED_S = 0.3
UNVOICED_GRAIN_S = 0.005
# Below this, a voice's waveform has one clear peak per period.
PULSE_BAND_HZ = 900


def pitch_semitones(take: CleanTake | None) -> Contour:
    """Above 1 Hz; NaN where the sound is not voiced."""
    if take is None:
        raise UnsuitableTakeError("There is no reference to move away from.")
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
