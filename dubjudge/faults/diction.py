"""Recipes that imitate bad articulation, by changing the spectrum's envelope or a word's order."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.core.spans import to_samples
from dubjudge.faults.editing import join
from dubjudge.faults.recipe import (
    CleanTake,
    FaultyTake,
    Recipe,
    UnsuitableTakeError,
    between,
    span_of,
)
from dubjudge.faults.voice import pitch_semitones
from dubjudge.models import pitch

Envelope = NDArray[np.float64]  # in decibels, by frequency and then by frame

WINDOW_S = 0.032
HOP_S = WINDOW_S / 4
# Wider than the spacing of a voice's harmonics, and narrower than that of its formants.
ENVELOPE_WIDTH_HZ = 400
MAX_GAIN_DB = 20.0
MIN_WORD_S = 0.25


def _slur(take: CleanTake, strength: float, _: np.random.Generator) -> FaultyTake:
    """Each sound takes on the colour of its neighbours, as when the mouth barely moves."""
    from scipy.ndimage import uniform_filter1d

    frames = round(between(0.2, 0.5, strength) / HOP_S)
    return FaultyTake(_recoloured(take, lambda envelope: uniform_filter1d(envelope, frames)))


def _swallow_consonants(take: CleanTake, strength: float, _: np.random.Generator) -> FaultyTake:
    is_unvoiced = np.isnan(pitch_semitones(take)).astype(float)
    gain_db = -between(18, 36, strength) * np.convolve(is_unvoiced, [0.25, 0.5, 0.25], "same")
    times_s = np.arange(len(take.samples)) / take.rate_hz
    gain_db = np.interp(times_s, np.arange(len(gain_db)) * pitch.HOP_S, gain_db)
    return FaultyTake((take.samples * 10 ** (gain_db / 20)).astype(np.float32))


def _change_vowels(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """One word's formants move, and its pitch stays."""
    start, end = _long_word(take, rng)
    factor = between(1.35, 1.7, strength) ** rng.choice([-1, 1])

    def warp(envelope: Envelope) -> Envelope:
        bins = np.round(np.arange(len(envelope)) * factor).astype(int)
        return envelope[np.minimum(bins, len(envelope) - 1)]

    return _with_word(take, start, _recoloured(take, warp)[start:end])


def _reverse_sounds(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """The sounds in the middle of one word come in the opposite order."""
    start, end = _long_word(take, rng)
    kept = round((end - start) * (1 - between(0.6, 1.0, strength)) / 2)
    return _with_word(take, start + kept, take.samples[start + kept : end - kept][::-1])


def _long_word(take: CleanTake, rng: np.random.Generator) -> tuple[int, int]:
    words = [word for word in take.words if word.duration_s >= MIN_WORD_S]
    if not words:
        raise UnsuitableTakeError("The take has no word long enough.")
    start_s, end_s = words[rng.integers(len(words))]
    return to_samples(start_s, take.rate_hz), to_samples(end_s, take.rate_hz)


def _with_word(take: CleanTake, start: int, word: Samples) -> FaultyTake:
    end = start + len(word)
    samples = join(take.rate_hz, take.samples[:start], word, take.samples[end:])
    return FaultyTake(samples, (span_of(start, end, take.rate_hz),))


def _recoloured(take: CleanTake, change: Callable[[Envelope], Envelope]) -> Samples:
    """The take with another spectral envelope, and each frame as loud as it was."""
    from scipy import ndimage, signal

    hop = to_samples(HOP_S, take.rate_hz)
    transform = signal.ShortTimeFFT(signal.get_window("hann", 4 * hop), hop, take.rate_hz)
    spectrum = transform.stft(take.samples)
    power = np.abs(spectrum) ** 2 + 1e-12
    width = round(ENVELOPE_WIDTH_HZ * WINDOW_S) | 1
    envelope = 10 * np.log10(ndimage.convolve1d(power, np.ones(width) / width, axis=0))
    change_db = change(envelope) - envelope
    gain = 10 ** ((change_db - np.median(change_db, axis=0)).clip(-MAX_GAIN_DB, MAX_GAIN_DB) / 20)
    gain *= np.sqrt(power.sum(axis=0) / (power * gain**2).sum(axis=0))
    return np.asarray(transform.istft(spectrum * gain, k1=len(take.samples)), dtype=np.float32)


RECIPES: tuple[Recipe, ...] = (
    Recipe("unclear", "slurred", _slur),
    Recipe("unclear", "swallowed_consonants", _swallow_consonants),
    Recipe("mispronounced_word", "changed_vowels", _change_vowels, needs_words=True),
    Recipe("mispronounced_word", "reversed_sounds", _reverse_sounds, needs_words=True),
)
