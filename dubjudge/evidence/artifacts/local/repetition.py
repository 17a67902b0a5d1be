"""Stutters and repeated words: the same waveform, played again at once.

Nobody says a thing twice with the same waveform, so a word that is really repeated is no match.
A held vowel does match itself, but no better after a long delay than after one pitch period.
The likely delays are found cheaply first, and then each is checked.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dubjudge.audio.clip import Samples
from dubjudge.audio.frames import runs
from dubjudge.core.spans import Span, to_samples
from dubjudge.evidence.artifacts.defect import GROSS, MAX_STRENGTH, NOTICEABLE, PLAIN, Defect
from dubjudge.evidence.artifacts.envelope import Levels, band, in_rows, unpredicted
from dubjudge.evidence.artifacts.trees import FAINT
from dubjudge.evidence.sound import MODEL_RATE_HZ, Sound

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


FRAME = 64
FRAME_S = FRAME / MODEL_RATE_HZ
# Lossy coding leaves a copy about this like its original, at worst.
MIN_LIKENESS = 0.88
QUIET_DBFS = -52.0
MAX_UNDER_LOUD_DB = 26.0
MIN_OVER_FLOOR_DB = 7.0
MAX_GAP_S = 0.7
MAX_STUTTER_S = 0.26
MAX_PITCH_PERIOD_S = 0.017
# Time-stretching copies a grain here and there, of up to this length.
MAX_GRAIN_S = 0.075


@dataclass(frozen=True)
class Copy:
    """A stretch whose waveform was already heard `delay_s` before."""

    span: Span
    delay_s: float
    match_db: float  # the signal over what the earlier waveform leaves unexplained
    over_pitch_db: float  # how much better that is than after a pitch period
    heard_s: float  # without its silences


def detect(sound: Sound) -> list[Defect]:
    """One defect for each run of extra copies, in order of time."""
    kept: list[Defect] = []
    # A loop also matches at twice its delay, but for less long.
    copies = sorted(find_copies(sound), key=lambda copy: copy.delay_s - 4 * copy.span.duration_s)
    for copy in copies:
        defect = _defect(copy)
        if defect.strength >= FAINT and not any(d.span.overlap_s(copy.span) for d in kept):
            kept.append(defect)
    grains = [defect for defect in kept if defect.span.duration_s < MAX_GRAIN_S]
    if len(grains) >= 3:
        kept = [defect for defect in kept if defect not in grains]
    return sorted(kept, key=lambda defect: defect.span)


def find_copies(sound: Sound) -> Iterator[Copy]:
    """Every stretch that resembles the one before it, held vowels included."""
    # The first difference keeps the fundamental from outweighing all else.
    low = band(band(sound.samples_16k, 80, 3000), 80, 3000)
    signal = np.append(low[:1], low[1:] - np.float32(0.9) * low[:-1]) * np.float32(4)
    levels = Levels(signal)
    floor_db = levels.floor_db()
    loud_db = float(np.percentile(levels.running(0, 30), 95))
    # Hum repeats itself too, but only where the voice does not cover it.
    min_level_db = max(loud_db - MAX_UNDER_LOUD_DB, min(floor_db + MIN_OVER_FLOOR_DB, loud_db - 6))
    for lead in find_leads(sound.samples_16k):
        for start, end, heard_s in _matching_runs(signal, lead):
            power = np.square(signal[start:end]).sum() / (heard_s * MODEL_RATE_HZ)
            if 10 * np.log10(power) > min_level_db:
                span = Span(start / MODEL_RATE_HZ, min(end / MODEL_RATE_HZ, sound.duration_s))
                match_db, pitch_db = _match_db(signal, start, end, lead.lag)
                yield Copy(span, lead.lag / MODEL_RATE_HZ, match_db, match_db - pitch_db, heard_s)


def _matching_runs(signal: Samples, lead: Lead) -> Iterator[tuple[int, int, float]]:
    first = max(lead.lag, lead.start)
    last = min(len(signal), lead.end + lead.lag)
    now = in_rows(signal[first:last], FRAME)
    earlier = in_rows(signal[first - lead.lag : last - lead.lag], FRAME)
    own, other = _smoothed(_row_products(now, now)), _smoothed(_row_products(earlier, earlier))
    # The lead's delay is right to a sample, and a change of speed puts the true one in between.
    slope = np.gradient(earlier.ravel()).reshape(-1, FRAME)
    in_phase = _smoothed(_row_products(now, earlier)) / np.sqrt(own * other + 1e-18)
    shifted = _smoothed(_row_products(now, slope))
    shifted /= np.sqrt(own * _smoothed(_row_products(slope, slope)) + 1e-18)
    alike = (in_phase > 0.5) & (np.hypot(in_phase, shifted) > MIN_LIKENESS)
    quiet = np.maximum(own, other) < 10 ** (QUIET_DBFS / 10)
    heard = alike & ~quiet
    delay_s = lead.lag / MODEL_RATE_HZ
    needed_s = min(0.75 * delay_s, max(0.05, min(0.3 * delay_s, 0.15)))
    if np.count_nonzero(heard) * FRAME_S < needed_s:
        return
    # Joins, fades and coding noise break a match for a moment.
    joined = alike | quiet
    for start, end in runs(~joined):
        if start and (end - start) * FRAME_S <= min(0.06, 0.012 + 0.1 * delay_s):
            joined[start:end] = True
    for start, end in runs(joined):
        count = np.count_nonzero(heard[start:end])
        if count * FRAME_S < needed_s or count < 0.6 * np.count_nonzero(~quiet[start:end]):
            continue
        inside = start + np.flatnonzero(alike[start:end] & (own[start:end] > 1e-7))
        begin, stop = first + int(inside[0]) * FRAME, first + int(inside[-1] + 1) * FRAME
        if delay_s - (stop - begin) / MODEL_RATE_HZ <= MAX_GAP_S:
            yield begin, min(stop, len(signal)), count * FRAME_S


def _row_products(a: Samples, b: Samples) -> Samples:
    return np.einsum("ij,ij->i", a, b) / FRAME


def _smoothed(values: Samples) -> Samples:
    return np.convolve(values, np.array([0.3, 0.4, 0.3], dtype=np.float32))[1:-1]


def _match_db(signal: Samples, start: int, end: int, lag: int) -> tuple[float, float]:
    """How well the stretch is predicted from `lag` before, and from the best pitch period."""
    from scipy import fft

    # The edges may hold a join.
    start, end = start + FRAME, min(end - FRAME, start + 2 * MODEL_RATE_HZ)
    now = signal[start:end].astype(np.float64)
    padded = np.pad(signal[max(0, start - lag - 4) : end], (max(0, lag + 4 - start), 0))
    longest = min(round(MAX_PITCH_PERIOD_S * MODEL_RATE_HZ), lag - 24)
    recent = padded[lag + 4 - longest :]
    size = fft.next_fast_len(len(recent), real=True)
    products = fft.irfft(fft.rfft(recent, size) * fft.rfft(now, size).conj(), size)[: longest - 24]
    energy = np.concatenate([[0], np.cumsum(np.square(recent, dtype=np.float64))])
    likeness = products / np.sqrt(
        (energy[len(now) :] - energy[: -len(now)])[: longest - 24] + 1e-12
    )
    period = longest - int(likeness.argmax())

    def explained_db(delay: int) -> float:
        # Five taps absorb a fractional delay and a change of gain.
        taps = np.array([padded[lag + 2 - delay + i :][: len(now)] for i in range(5)], np.float64)
        weights = np.linalg.solve(taps @ taps.T + 1e-9 * np.eye(5), taps @ now)
        left = np.square(now - weights @ taps).sum() / (np.square(now).sum() + 1e-12)
        return float(-10 * np.log10(left + 1e-4))

    return explained_db(lag), explained_db(period)


def _defect(copy: Copy) -> Defect:
    # The longer the match, the less perfect it need be to rule out chance.
    needed_db = float(np.interp(copy.heard_s, [0.02, 0.06, 0.15, 0.3], [18, 12, 8, 6]))
    margin_db = min(copy.match_db - needed_db, copy.over_pitch_db - 3)
    extra_s = copy.span.duration_s
    size = np.interp(
        extra_s, [0.015, 0.035, 0.05, 0.4, 1.5], [0, NOTICEABLE, PLAIN, GROSS, MAX_STRENGTH]
    )
    sureness = np.interp(margin_db, [-2, -1, 0, 4], [0, NOTICEABLE, PLAIN, MAX_STRENGTH])
    unit_s = min(copy.delay_s, extra_s)
    count = max(1, int(extra_s / copy.delay_s + 0.7))
    times = "once" if count == 1 else f"{count} times"
    return Defect(
        "stutter" if unit_s <= MAX_STUTTER_S and copy.delay_s < 0.32 else "repeated_words",
        copy.span,
        float(min(size, sureness)),
        float(np.interp(margin_db, [-2, 0, 8], [0.4, 0.7, 0.98])),
        f"The same {unit_s * 1000:.0f} ms of audio plays again {times}",
        {"unit_ms": unit_s * 1000, "extra_s": extra_s, "match_db": copy.match_db},
    )
