"""Where in a take a fault can be heard."""

import numpy as np

from dubjudge.audio.frames import level_db, mask_of
from dubjudge.core.spans import Decibels, Seconds, Span, to_samples
from dubjudge.faults.recipe import CleanTake, UnsuitableTakeError

HOP_S = 0.005


def between(mild: float, gross: float, strength: float) -> float:
    """The value for this strength, on a logarithmic scale."""
    return float(mild * (gross / mild) ** strength)


def speech_extent(take: CleanTake) -> Span:
    if not take.speech:
        raise UnsuitableTakeError("The take holds no speech.")
    return Span(take.speech[0].start_s, take.speech[-1].end_s)


def loud_rms(take: CleanTake) -> float:
    """The amplitude of the stressed vowels."""
    levels = level_db(take.samples, take.rate_hz, 0.03, 0.01)
    return float(10 ** (levels[levels > levels.max() - 15].mean() / 20))


def pick_sounding(
    take: CleanTake,
    length_s: Seconds,
    rng: np.random.Generator,
    within: tuple[float, float] = (0.05, 0.95),
    under_db: Decibels = 14.0,
) -> tuple[int, int]:
    """The sample range of a stretch that starts loud, and sounds at its end and mostly between.

    `within` bounds it, in shares of the time from the first word to the last.
    """
    extent = speech_extent(take)
    levels = level_db(take.samples, take.rate_hz, 0.01, HOP_S) - 20 * np.log10(loud_rms(take))
    levels[~mask_of(take.speech, len(levels), HOP_S)] = -np.inf
    width = round(length_s / HOP_S)
    first, last = (round((extent.start_s + share * extent.duration_s) / HOP_S) for share in within)
    starts = np.arange(max(first, 2), min(last, len(levels) - 2) - width)
    count = np.concatenate([[0], np.cumsum(levels > -under_db - 6)])
    starts = starts[
        (np.minimum(levels[starts - 1], levels[starts + 1]) > -under_db)
        & (levels[starts + width + 1] > -under_db - 14)
        & (count[starts + width] - count[starts] >= 0.6 * width)
    ]
    if not len(starts):
        raise UnsuitableTakeError(f"The take has no {length_s:.2f} s of unbroken speech.")
    start = to_samples((rng.choice(starts) + rng.random()) * HOP_S, take.rate_hz)
    return start, start + to_samples(length_s, take.rate_hz)


def pick_words(
    take: CleanTake, shortest_s: Seconds, longest_s: Seconds, rng: np.random.Generator
) -> tuple[int, int]:
    """The sample range of a run of whole words, or failing those of whole syllables."""
    words = take.words or _syllables(take)
    choices = [
        Span(first.start_s, last.end_s)
        for index, first in enumerate(words)
        for last in words[index : index + 12]
        if shortest_s <= last.end_s - first.start_s <= longest_s
    ]
    if not choices:
        raise UnsuitableTakeError(f"The take has no words that last {shortest_s:.1f} s or so.")
    start, end = (
        to_samples(edge_s, take.rate_hz) for edge_s in choices[rng.integers(len(choices))]
    )
    return max(0, start), min(end, len(take.samples))


def span_of(start: int, end: int, rate_hz: int) -> Span:
    return Span(start / rate_hz, end / rate_hz)


def _syllables(take: CleanTake) -> tuple[Span, ...]:
    from scipy.signal import find_peaks

    levels = level_db(take.samples, take.rate_hz, 0.03, HOP_S)
    dips_s = (find_peaks(-levels, prominence=5, distance=16)[0] + 0.5) * HOP_S
    syllables: list[Span] = []
    for start_s, end_s in take.speech:
        inner_s = dips_s[(dips_s > start_s + 0.05) & (dips_s < end_s - 0.05)].tolist()
        syllables += map(Span, [start_s, *inner_s], [*inner_s, end_s])
    return tuple(syllables)
