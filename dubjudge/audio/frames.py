"""Short-time analysis: levels and spectra frame by frame, and runs of frames as spans."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.core.spans import Seconds, Span, to_samples

FLOOR_DB = -120.0

# The spectra are those that the speech models take.
RATE_HZ = 16_000
HOP = 160
MEL_WINDOW = 400
# Slaney's scale is linear up to the knee, and logarithmic above it.
KNEE_HZ, KNEE_MELS, MELS_PER_LOG = 1000.0, 15.0, 27 / np.log(6.4)


def level_db(
    samples: Samples, rate_hz: int, window_s: Seconds, hop_s: Seconds
) -> NDArray[np.float64]:
    """RMS level in dBFS. Frame `i` is centred on `(i + 0.5) * hop_s`."""
    count = max(1, int(np.ceil(len(samples) / rate_hz / hop_s - 1e-9)))
    centres = (np.arange(count) + 0.5) * hop_s * rate_hz
    width = max(1, to_samples(window_s, rate_hz))
    starts = np.rint(centres - width / 2).astype(np.int64)
    energy = np.zeros(len(samples) + 1)
    np.cumsum(np.square(samples, dtype=np.float64), out=energy[1:])
    first, last = (np.clip(edge, 0, len(samples)) for edge in (starts, starts + width))
    power = (energy[last] - energy[first]) / np.maximum(last - first, 1)
    return 10 * np.log10(np.maximum(power, 10 ** (FLOOR_DB / 10)))


def runs(mask: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The start and the exclusive end of each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [(start, end) for start, end in edges.reshape(-1, 2).tolist()]


def spans_where(mask: NDArray[np.bool_], hop_s: Seconds) -> list[Span]:
    return [Span(start * hop_s, end * hop_s) for start, end in runs(mask)]


def mask_of(spans: tuple[Span, ...] | list[Span], count: int, hop_s: Seconds) -> NDArray[np.bool_]:
    """Which of `count` frames lie inside the spans."""
    mask = np.zeros(count, dtype=bool)
    for span in spans:
        mask[max(0, round(span.start_s / hop_s)) : max(0, round(span.end_s / hop_s))] = True
    return mask


def spectra(samples_16k: Samples, window: int, margin: int) -> NDArray[np.complex64]:
    """A row per 10 ms, through a Hann window, with `margin` samples mirrored at each end."""
    from scipy import fft

    padded = np.pad(np.asarray(samples_16k, dtype=np.float32), margin, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, window)[::HOP]
    return fft.rfft(frames * np.hanning(window + 1)[:-1].astype(np.float32))


def mel_power(samples_16k: Samples, bands: int) -> NDArray[np.float32]:
    """Power in Slaney's mel bands: 25 ms windows, a row per 10 ms."""
    found = spectra(samples_16k, MEL_WINDOW, MEL_WINDOW // 2)
    return (np.square(found.real) + np.square(found.imag)) @ _mel_filters(bands)


@cache
def _mel_filters(bands: int) -> NDArray[np.float32]:
    mels = np.linspace(0, KNEE_MELS + MELS_PER_LOG * np.log(RATE_HZ / 2 / KNEE_HZ), bands + 2)
    above_knee = np.exp((mels - KNEE_MELS) / MELS_PER_LOG)
    corners_hz = KNEE_HZ * np.where(mels < KNEE_MELS, mels / KNEE_MELS, above_knee)
    bins_hz = np.fft.rfftfreq(MEL_WINDOW, 1 / RATE_HZ)
    triangles = [
        np.interp(bins_hz, corners, [0, 2 / (corners[2] - corners[0]), 0])
        for corners in np.lib.stride_tricks.sliding_window_view(corners_hz, 3)
    ]
    return np.array(triangles, dtype=np.float32).T
