"""Millisecond views of a sound, shared by the located detectors."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.evidence.artifacts.trees import Floats
from dubjudge.evidence.sound import MODEL_RATE_HZ

PER_MS = MODEL_RATE_HZ // 1000
# Under this lies the rounding noise of a quiet 16-bit file, which depends on its gain.
FLOOR_DBFS = -76.0
# No fault can be told from speech in less sound than this.
PREDICTOR_ORDER = 16
PREDICTOR_HOP = 256
PREDICTOR_FRAMES_AT_ONCE = 2048


def band(samples_16k: Samples, low_hz: int, high_hz: int) -> Samples:
    """One band, from a filter gentle enough not to smear an edge."""
    from scipy.signal import sosfilt

    return sosfilt(_band_filter(low_hz, high_hz), samples_16k).astype(np.float32)


def in_rows(samples: Samples, width: int) -> Samples:
    """Consecutive frames, the last filled up with silence."""
    silence = np.zeros(-len(samples) % width, dtype=samples.dtype)
    return np.concatenate([samples, silence]).reshape(-1, width)


def decibels(power: Floats) -> Floats:
    return 10 * np.log10(np.maximum(power, 10 ** (FLOOR_DBFS / 10)))


def peaks_db(samples: Samples, width: int = PER_MS) -> Floats:
    return decibels(np.abs(in_rows(samples, width)).max(axis=1).astype(np.float64) ** 2)


def around(values: Floats, at: NDArray[np.intp], first: int, last: int) -> Floats:
    """For each place, the levels from `first` up to `last` frames after it."""
    frames = at[:, None] + np.arange(first, last)
    inside = (frames >= 0) & (frames < len(values))
    return np.where(inside, values.take(frames, mode="clip"), FLOOR_DBFS)


class Levels:
    """The level of any stretch of whole milliseconds. There is silence beyond both ends."""

    def __init__(self, samples_16k: Samples) -> None:
        power = np.square(in_rows(samples_16k, PER_MS)).mean(axis=1, dtype=np.float64)
        self.length_ms = len(power)
        self._energy = np.concatenate([[0], np.cumsum(power)])

    def between(self, start_ms: NDArray[np.intp], end_ms: NDArray[np.intp]) -> Floats:
        start, end = (self._energy.take(edge, mode="clip") for edge in (start_ms, end_ms))
        return decibels((end - start) / np.maximum(end_ms - start_ms, 1))

    def running(self, first_ms: int, last_ms: int) -> Floats:
        """At every millisecond, the level from `first_ms` to `last_ms` after it."""
        times_ms = np.arange(self.length_ms + 1)
        return self.between(times_ms + first_ms, times_ms + last_ms)

    def floor_db(self) -> float:
        """The level of the quietest moments inside the sound."""
        starts_ms = np.arange(0, max(1, self.length_ms - 30), 10)
        return float(np.percentile(self.between(starts_ms, starts_ms + 30), 4))


def unpredicted(samples_16k: Samples) -> Samples:
    """What linear prediction leaves: the voice's resonances go, and sudden events stay."""
    from scipy import fft

    hop, order = PREDICTOR_HOP, PREDICTOR_ORDER
    padded = np.pad(samples_16k, (hop // 2, hop // 2 + -len(samples_16k) % hop))
    frames = sliding_window_view(padded, 2 * hop)[::hop]
    window = np.hanning(2 * hop).astype(np.float32)
    lags = np.abs(np.subtract.outer(np.arange(order), np.arange(order)))
    parts = []
    for start in range(0, len(frames), PREDICTOR_FRAMES_AT_ONCE):
        part = frames[start : start + PREDICTOR_FRAMES_AT_ONCE]
        spectra = np.abs(fft.rfft(part * window, 2 * hop + 64)) ** 2
        correlation = fft.irfft(spectra)[:, : order + 1].astype(np.float64)
        # A little white noise keeps an empty band from being raised without limit.
        correlation[:, 0] = correlation[:, 0] * 1.0001 + 1e-9
        weights = np.linalg.solve(correlation[:, lags], correlation[:, 1:, None])[:, ::-1, 0]
        taps = np.pad(-weights, ((0, 0), (0, 1)), constant_values=1).astype(np.float32)
        history = sliding_window_view(part[:, hop // 2 - order : hop // 2 + hop], order + 1, axis=1)
        parts.append(np.einsum("fnk,fk->fn", history, taps).ravel())
    return np.concatenate(parts)[: len(samples_16k)]


@cache
def _band_filter(low_hz: int, high_hz: int) -> Floats:
    from scipy.signal import butter

    if high_hz >= MODEL_RATE_HZ // 2:
        return butter(4, low_hz, "highpass", fs=MODEL_RATE_HZ, output="sos")
    return butter(2, (low_hz, high_hz), "bandpass", fs=MODEL_RATE_HZ, output="sos")
