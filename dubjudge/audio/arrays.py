"""Samples already in memory, presented like a file's track."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.tracks import BLOCK_FRAMES, NO_SAMPLES, Track, UnusableAudioError, to_float


def array_track(samples: object, rate: object) -> Track:
    if isinstance(samples, numbers.Real) and not isinstance(rate, numbers.Real):
        raise UnusableAudioError("give (samples, rate), in that order")
    rate_hz = _whole_rate_hz(rate)
    frames = _frames(samples)
    blocks = (
        to_float(frames[start : start + BLOCK_FRAMES])
        for start in range(0, len(frames), BLOCK_FRAMES)
    )
    return Track(rate_hz, frames.shape[1], len(frames) / rate_hz, blocks)


def _whole_rate_hz(rate: Any) -> int:
    if getattr(rate, "shape", None) == ():
        rate = rate.item()
    if isinstance(rate, int | float) and rate > 0 and rate % 1 == 0:
        return int(rate)
    shown = rate if isinstance(rate, int | float) else type(rate).__name__
    raise UnusableAudioError(f"the sample rate must be a positive whole number of Hz, not {shown}")


def _frames(samples: Any) -> NDArray[Any]:
    """The samples as (frames, channels), taking the longer axis for time."""
    if hasattr(samples, "detach"):  # a torch tensor, recognised without importing torch
        samples = samples.detach().cpu()
        samples = samples.float() if samples.is_floating_point() else samples
    try:
        array = np.asarray(samples)
    except (TypeError, ValueError) as error:
        raise UnusableAudioError("the samples must be numbers, in rows of equal length") from error
    if array.dtype.kind not in "fiu" or array.ndim == 0:
        raise UnusableAudioError("the samples must be an array of real numbers")
    if array.size == 0:
        raise UnusableAudioError(NO_SAMPLES)
    if array.squeeze().ndim > 2:
        raise UnusableAudioError(f"the samples must have one or two axes, not shape {array.shape}")
    if array.dtype.kind != "f" and array.dtype.itemsize == 8:
        # What a list of Python integers becomes. No audio is 64-bit, so the type gives no scale.
        if array.min() < -(2**15) or array.max() >= 2**15:
            raise UnusableAudioError(
                "plain integers must be 16-bit values; pass int32, or floats scaled to ±1"
            )
        array = array.astype(np.int16)
    array = np.atleast_2d(array.squeeze())
    return array.T if array.shape[0] < array.shape[1] else array
