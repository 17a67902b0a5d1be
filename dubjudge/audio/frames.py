"""Short-time levels, and runs of frames as spans."""

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.core.spans import Seconds, Span, to_samples

FLOOR_DB = -120.0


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
