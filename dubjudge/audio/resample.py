"""Change the sample rate."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.core.spans import Seconds, to_samples

# The shipped weights were fitted on sound from this filter, so another one means refitting them.
_ZERO_CROSSINGS = 32
_ROLLOFF = 0.98
_KAISER_BETA = 10.0
# The filter grows with the reduced rates. Their product admits 11.025 against 16 kHz, and leaves
# such odd rates as 44,101 Hz to soxr.
_MAX_RATE_PRODUCT = 300_000


def resample(samples: Samples, from_hz: int, to_hz: int) -> Samples:
    """Band-limited resampling, flat to 90% of the lower Nyquist frequency."""
    if from_hz == to_hz or len(samples) == 0:
        return samples
    samples = np.asarray(samples, np.float32)
    common_hz = math.gcd(from_hz, to_hz)
    down, up = from_hz // common_hz, to_hz // common_hz
    if down * up <= _MAX_RATE_PRODUCT:
        from scipy.signal import resample_poly

        return resample_poly(samples, up, down, window=_low_pass(max(down, up)))
    import soxr

    count = -(-len(samples) * up // down)
    resampled = soxr.resample(samples, from_hz, to_hz)[:count]
    return np.pad(resampled, (0, count - len(resampled)))


def resampled_blocks(
    blocks: Iterable[Samples], from_hz: int, to_hz: int, block_s: Seconds
) -> Iterator[Samples]:
    """A long sound at another rate, quickly. Every block but the last has this length."""
    import soxr

    size = to_samples(block_s, to_hz)
    resampler = soxr.ResampleStream(from_hz, to_hz, 1, dtype="float32", quality="MQ")
    pending = np.zeros(0, np.float32)
    for block in blocks:
        pending = np.concatenate([pending, resampler.resample_chunk(np.ascontiguousarray(block))])
        while len(pending) >= size:
            yield pending[:size]
            pending = pending[size:]
    pending = np.concatenate([pending, resampler.resample_chunk(pending[:0], last=True)])
    if len(pending):
        yield pending


@lru_cache(maxsize=8)
def _low_pass(factor: int) -> NDArray[np.float32]:
    """A sinc under a Kaiser window, which passes one part in `factor` of the band."""
    cutoff = _ROLLOFF / factor
    reach = int(_ZERO_CROSSINGS / cutoff)
    crossings = np.arange(-reach, reach + 1) * cutoff
    window = np.i0(_KAISER_BETA * np.sqrt(np.maximum(1 - (crossings / _ZERO_CROSSINGS) ** 2, 0)))
    return (cutoff * np.sinc(crossings) * window / np.i0(_KAISER_BETA)).astype(np.float32)
