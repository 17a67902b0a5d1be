"""When each token is said, from where the decoder looks as it writes it."""

import numpy as np
from numpy.typing import NDArray

from dubjudge.models.whisper.network import Floats

MEDIAN_FRAMES = 7


def first_frames(timing_scores: Floats, rows: int) -> NDArray[np.intp]:
    """The frame at which each of the last `rows` positions takes over, by time warping."""
    from scipy import ndimage

    attention = np.exp(timing_scores - timing_scores.max(axis=2, keepdims=True))
    attention /= attention.sum(axis=2, keepdims=True)
    attention -= attention.mean(axis=1, keepdims=True)
    attention /= attention.std(axis=1, keepdims=True) + 1e-12
    # scipy's median is many times quicker along one long row.
    edge = MEDIAN_FRAMES // 2
    padded = np.pad(attention[:, -rows:], ((0, 0), (0, 0), (edge, edge)), mode="reflect")
    smooth = ndimage.median_filter(padded.ravel(), MEDIAN_FRAMES).reshape(padded.shape)
    return _cheapest_entries(-smooth[:, :, edge:-edge].mean(axis=0, dtype=np.float64))


def _cheapest_entries(cost: NDArray[np.float64]) -> NDArray[np.intp]:
    """Where the cheapest path between the corners enters each row, moving right, down or both."""
    total = cost[0].cumsum()
    ways = []
    for row in cost[1:]:
        from_left = np.concatenate([[np.inf], total[:-1]])
        along = row.cumsum()
        entering = np.minimum(total, from_left) - (along - row)
        ways.append((entering, from_left < total))
        total = along + np.minimum.accumulate(entering)
    entries, last = [], cost.shape[1] - 1
    for entering, is_diagonal in reversed(ways):
        entries.append(int(entering[: last + 1].argmin()))
        last = entries[-1] - int(is_diagonal[entries[-1]])
    return np.array([0, *reversed(entries)])
