"""A clip padded to a window, as Whisper's encoder takes it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.frames import mel_power

SAMPLES_PER_FRAME = 320
# The padding is kept whole for this many frames. After that, one frame stands for several.
WHOLE_PADDING_FRAMES = 15
FRAMES_PER_STAND_IN = 10
# The last frame's convolutions see the edge. The one this far back sees only silence.
EDGE_FRAMES = 3


class Window(NamedTuple):
    """Whisper needs its padding, but neighbouring frames of it are nearly alike. So the encoder
    runs on a few, and attention counts each as often as the frames that it stands for."""

    features: NDArray[np.float32]  # a column per 10 ms
    sources: NDArray[np.int64]  # for each frame that is kept: which frame of the features it is,
    places: NDArray[np.int64]  # where it lies in the window,
    log_counts: NDArray[np.float32]  # and how many it stands for


def pad_to_window(samples_16k: Samples, length: int, mel_bands: int, *, is_exact: bool) -> Window:
    """A window of `length` samples. An exact one keeps every frame."""
    frames = length // SAMPLES_PER_FRAME
    whole = math.ceil(len(samples_16k) / SAMPLES_PER_FRAME) + WHOLE_PADDING_FRAMES
    if is_exact or frames - whole <= FRAMES_PER_STAND_IN:
        features = _log_mel(samples_16k, length, mel_bands)
        every = np.arange(math.ceil(features.shape[1] / 2), dtype=np.int64)
        return Window(features, every, every, np.zeros(len(every), dtype=np.float32))
    features = _log_mel(samples_16k, (whole + EDGE_FRAMES) * SAMPLES_PER_FRAME, mel_bands)
    starts = np.r_[:whole, whole : frames - 1 : FRAMES_PER_STAND_IN, frames - 1].astype(np.int64)
    counts = np.diff(starts, append=frames)
    sources = np.minimum(starts, whole)
    sources[-1] = whole + EDGE_FRAMES - 1
    return Window(features, sources, starts + counts // 2, np.log(counts, dtype=np.float32))


def _log_mel(samples_16k: Samples, length: int, mel_bands: int) -> NDArray[np.float32]:
    padded = np.pad(samples_16k[:length], (0, max(0, length - len(samples_16k))))
    log_mel = np.log10(np.maximum(mel_power(padded, mel_bands)[:-1], 1e-10))
    features = (np.maximum(log_mel, log_mel.max() - 8) + 4) / 4
    return np.ascontiguousarray(features.T, dtype=np.float32)
