"""The delays at which a sound may repeat itself, found cheaply and checked later."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dubjudge.audio.clip import Samples
from dubjudge.core.spans import to_samples
from dubjudge.evidence.artifacts.envelope import band, unpredicted
from dubjudge.evidence.sound import MODEL_RATE_HZ

# A copy must fill a fair part of the window that it is sought in, so each range has its own.
# The shortest delay, the longest and the window, in seconds; then the peaks kept per window.
SEARCHES = ((0.018, 0.08, 0.2, 2), (0.075, 0.4, 1.0, 3), (0.38, 4.0, 12.0, 5))
# In standard deviations of the correlation at the other delays.
MIN_PEAK = 3.5
STEP = 2
WINDOWS_AT_ONCE = 16


class Lead(NamedTuple):
    """Between `start` and `end`, something may recur after `lag`. All are in samples at 16 kHz."""

    lag: int
    start: int
    end: int


def find_leads(samples_16k: Samples) -> list[Lead]:
    """Peaks in the autocorrelation of a signal with the voice's colour and level taken out."""
    from scipy import fft
    from scipy.ndimage import maximum_filter1d, uniform_filter1d

    white = band(band(unpredicted(samples_16k), 150, 2600), 150, 2600)[::STEP]
    white /= np.sqrt(np.maximum(uniform_filter1d(white**2, 80), 0) + 1e-7)
    leads = []
    for *times_s, keep in SEARCHES:
        shortest, longest, width = (to_samples(t, MODEL_RATE_HZ // STEP) for t in times_s)
        width, hop = min(width, len(white)), width // 3
        longest = min(longest, width - 1)
        if longest <= shortest:
            continue
        windows = sliding_window_view(np.pad(white, (0, (width - len(white)) % hop)), width)[::hop]
        size = fft.next_fast_len(width + longest, real=True)
        for first in range(0, len(windows), WINDOWS_AT_ONCE):
            power = np.abs(fft.rfft(windows[first : first + WINDOWS_AT_ONCE], size)) ** 2
            scores = fft.irfft(power, size)[:, shortest:longest]
            scores /= np.sqrt(width - np.arange(shortest, longest, dtype=np.float32))
            scores /= scores.std(axis=1, keepdims=True) + 1e-9
            tops = np.where(scores < maximum_filter1d(scores, 17), 0, scores)
            for index, row in enumerate(tops, first):
                peaks = np.flatnonzero(row > MIN_PEAK)
                for peak in peaks[np.argsort(-row[peaks])][:keep].tolist():
                    start = STEP * index * hop
                    lag = round(STEP * (shortest + peak + _offset(scores[index - first], peak)))
                    leads.append(Lead(lag, start, start + STEP * width))
    return _joined(leads)


def _offset(scores: Samples, peak: int) -> float:
    """Where between its neighbours a peak's top lies, by a parabola."""
    before, top, after = scores.take([peak - 1, peak, peak + 1], mode="clip").tolist()
    return (after - before) / (2 * (2 * top - before - after) + 1e-9)


def _joined(leads: list[Lead]) -> list[Lead]:
    """One lead for each run of windows that share a delay, so that a long loop is seen whole."""
    joined: list[Lead] = []
    latest: dict[int, int] = {}
    for lead in sorted(leads, key=lambda lead: lead.start):
        for lag in (lead.lag, lead.lag - 1, lead.lag + 1):
            if lag in latest and lead.start <= (earlier := joined[latest[lag]]).end:
                joined[latest[lag]] = earlier._replace(end=max(earlier.end, lead.end))
                break
        else:
            latest[lead.lag] = len(joined)
            joined.append(lead)
    return joined
