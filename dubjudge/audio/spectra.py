"""The short-time spectra that the speech models take."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples

RATE_HZ = 16_000
HOP = 160
MEL_WINDOW = 400
# Slaney's scale is linear up to the knee, and logarithmic above it.
KNEE_HZ, KNEE_MELS, MELS_PER_LOG = 1000.0, 15.0, 27 / np.log(6.4)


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
    # Written out because importing torchaudio's takes longer than judging a line.
    mels = np.linspace(0, KNEE_MELS + MELS_PER_LOG * np.log(RATE_HZ / 2 / KNEE_HZ), bands + 2)
    above_knee = np.exp((mels - KNEE_MELS) / MELS_PER_LOG)
    corners_hz = KNEE_HZ * np.where(mels < KNEE_MELS, mels / KNEE_MELS, above_knee)
    bins_hz = np.fft.rfftfreq(MEL_WINDOW, 1 / RATE_HZ)
    triangles = [
        np.interp(bins_hz, corners, [0, 2 / (corners[2] - corners[0]), 0])
        for corners in np.lib.stride_tricks.sliding_window_view(corners_hz, 3)
    ]
    return np.array(triangles, dtype=np.float32).T
