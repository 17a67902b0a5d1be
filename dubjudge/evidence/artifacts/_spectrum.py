"""A coarse spectrogram at the file's own rate, for what lies above the 16 kHz copy."""

from weakref import WeakKeyDictionary

import numpy as np

from dubjudge.evidence.artifacts._texture import Array
from dubjudge.evidence.sound import Sound

FRAME_S = 0.02
BIN_HZ = 1 / FRAME_S
HIGHEST_HZ = 20_000
FRAMES_AT_ONCE = 1000

_computed: WeakKeyDictionary[Sound, Array] = WeakKeyDictionary()


def power_spectrogram(sound: Sound) -> Array:
    """Power by frame and by bin, scaled so that a frame's bins sum to its mean square."""
    from scipy import fft

    if sound not in _computed:
        size = round(FRAME_S * sound.rate_hz)
        missing = size - len(sound.samples)
        samples = np.pad(sound.samples, (0, missing)) if missing > 0 else sound.samples
        frames = np.lib.stride_tricks.sliding_window_view(samples, size)
        starts = np.arange(0, len(frames), FRAME_S * sound.rate_hz).astype(np.int64)
        # Side lobes this low keep the bass from leaking into an empty top.
        window = np.kaiser(size, 10).astype(np.float32)
        window *= np.sqrt(2 / size / np.sum(window**2))
        parts = [
            np.abs(fft.rfft(frames[some] * window)[:, : round(HIGHEST_HZ / BIN_HZ)]) ** 2
            for some in np.array_split(starts, len(starts) // FRAMES_AT_ONCE + 1)
        ]
        _computed[sound] = np.concatenate(parts)
    return _computed[sound]
