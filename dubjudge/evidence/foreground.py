"""A small network that tells a voice from the music, effects or noise under it, frame by frame.

For each frame it says whether the same voice, recorded dry, would count as speaking there, and
how loud the background is. `scripts/fit_foreground.py` fits it.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.models.sessions import one_blas_thread

Array = NDArray[np.float32]

WEIGHTS_PATH = Path(__file__).with_name("foreground_weights.npz")
RATE_HZ = 16_000
# The network takes one step for this many of the caller's 10 ms frames.
FRAMES_PER_STEP = 2
STEP = 160 * FRAMES_PER_STEP
# The short window follows the edges of speech, and the long one resolves the notes of a chord.
SHORT, LONG = 512, 1024
BANDS = 24
BAND_RANGE_HZ = (90, 7000)
SPEECH_BAND_HZ = (200, 7000)
# Bins of the long window, up to 4 kHz, over which fine structure is summarised.
DETAIL_EDGES = np.array([6, 26, 52, 90, 150, 256])
# A voice seldom holds a harmonic for the first of these, or any sound for the second.
NOTE_STEPS, FLOOR_STEPS = 11, 61
RANGE_DB = 65.0
UNIT_DB = 20.0
DILATIONS = (1, 2, 4, 8, 16, 16, 1)


class Foreground(NamedTuple):
    """One value per 10 ms."""

    probability: Array  # that the frame lies within speech
    background_dbfs: Array  # in the speech band


@one_blas_thread
def find_foreground(samples_16k: Samples, detected: NDArray[np.floating]) -> Foreground:
    """`detected` is the speech detector's probability for every 10 ms."""
    features, peak_dbfs = describe(samples_16k, detected)
    weights = _weights()
    state = features @ weights["first"] + weights["first_bias"]
    for layer, reach in enumerate(DILATIONS):
        padded = np.pad(np.maximum(state, 0), ((reach, reach), (0, 0)))
        taps = np.hstack([padded[tap * reach :][: len(state)] for tap in range(3)])
        state = state + taps @ weights["layers"][layer] + weights["layer_biases"][layer]
    outputs = np.maximum(state, 0) @ weights["last"] + weights["last_bias"]
    steps = (np.arange(len(detected)) + 0.5) / FRAMES_PER_STEP - 0.5
    odds, level = (np.interp(steps, np.arange(len(outputs)), each) for each in outputs.T)
    return Foreground(
        (0.5 + 0.5 * np.tanh(odds / 2)).astype(np.float32),
        (peak_dbfs + UNIT_DB * level).astype(np.float32),
    )


def describe(samples_16k: Samples, detected: NDArray[np.floating]) -> tuple[Array, float]:
    """A row of features per step, and the level in dBFS against which its levels are taken.

    The first `3 * BANDS` columns are levels, and the last is the detector's.
    """
    from scipy import ndimage

    short, long = (_power(samples_16k, window) for window in (SHORT, LONG))
    peak = max(float(np.percentile(_in_speech_band(short), 98)), 1e-12)
    least = np.float32(10 ** (-RANGE_DB / 10))
    short, long = short / peak, long / peak
    bands = short @ _bank(SHORT)
    notes = ndimage.grey_opening(long, size=(NOTE_STEPS, 1))
    moving = np.maximum(long - 2 * notes, 0) @ _bank(LONG)
    floor = ndimage.grey_opening(ndimage.uniform_filter1d(bands, 3, axis=0), size=(FLOOR_STEPS, 1))
    levels_db = 10 * np.log10(np.maximum(np.hstack([bands, moving, floor]), 0) + least)
    detail = np.log(long[:, : DETAIL_EDGES[-1]] + least / 10)
    detail -= ndimage.uniform_filter1d(detail, 15, axis=1)
    beside = np.pad(detail, ((2, 2), (0, 0)), mode="edge")
    frames = np.minimum(np.arange(len(short)) * FRAMES_PER_STEP, len(detected) - 1)
    probability = np.clip(detected[frames], 0.002, 0.998)
    columns = [
        levels_db / UNIT_DB + 1.5,
        np.sqrt(_detail_mean(detail**2)) - 1,
        _detail_mean(beside[4:] * beside[:-4]) / (_detail_mean(detail**2) + 0.5),
        np.log(probability / (1 - probability)) / 4,
    ]
    return np.column_stack(columns).astype(np.float32), 10 * float(np.log10(peak))


def speech_band_power(samples_16k: Samples) -> Array:
    """For each step."""
    return _in_speech_band(_power(samples_16k, SHORT))


def _in_speech_band(short: Array) -> Array:
    low, high = (round(hz * SHORT / RATE_HZ) for hz in SPEECH_BAND_HZ)
    return short[:, low:high].sum(axis=1)


def _power(samples_16k: Samples, size: int) -> Array:
    """By step and by bin. A step sums to its mean square."""
    from scipy import fft

    padded = np.pad(samples_16k.astype(np.float32), ((size - STEP) // 2, size), mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, size)[::STEP]
    window = np.hanning(size).astype(np.float32)
    window *= np.sqrt(2 / size / np.sum(window**2))
    spectrum = fft.rfft(frames[: -(-len(samples_16k) // STEP)] * window)
    return np.square(spectrum.real) + np.square(spectrum.imag)


def _detail_mean(values: Array) -> Array:
    sums = np.add.reduceat(values, DETAIL_EDGES[:-1], axis=1)
    return (sums / np.diff(DETAIL_EDGES)).astype(np.float32)


@cache
def _bank(size: int) -> Array:
    """Triangles on a scale like the mel scale."""
    low, high = np.log1p(np.array(BAND_RANGE_HZ) / 700)
    warped = np.log1p(np.fft.rfftfreq(size, 1 / RATE_HZ) / 700)
    position = (warped - low) / (high - low) * BANDS - 0.5
    return np.maximum(0, 1 - np.abs(position[:, None] - np.arange(BANDS))).astype(np.float32)


@cache
def _weights() -> dict[str, Array]:
    with np.load(WEIGHTS_PATH) as stored:
        return {name: stored[name].astype(np.float32) for name in stored.files}
