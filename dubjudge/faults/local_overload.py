"""Clipping: a take whose peaks were flattened."""

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.core.spans import Span
from dubjudge.faults.local_places import (
    between,
    loud_rms,
    pick_sounding,
    span_of,
    speech_extent,
)
from dubjudge.faults.recipe import CleanTake, FaultyTake, UnsuitableTakeError

MAX_GAP_S = 1.0


def clip_hard(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """The whole take meets a ceiling, now and then on one side only."""
    ceiling = _ceiling(take, between(1.7, 0.25, strength))
    low, high = ((-ceiling, ceiling), (-ceiling, 1e9), (-1e9, ceiling))[
        rng.choice(3, p=[0.7, 0.15, 0.15])
    ]
    clipped = np.clip(take.samples, low, high)
    return FaultyTake(clipped, _spans(np.flatnonzero(clipped != take.samples), take.rate_hz))


def saturate(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """The whole take is rounded off, as by an overdriven preamplifier."""
    ceiling = _ceiling(take, between(0.9, 0.18, strength))
    driven = take.samples / ceiling
    bent = _bend(driven, rng)
    return FaultyTake(bent * ceiling, _spans(np.flatnonzero(np.abs(driven) > 1.5), take.rate_hz))


def clip_stretch(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """A few words overload, and are left loud or turned down again."""
    length_s = min(rng.uniform(0.3, 1.2), 0.6 * speech_extent(take).duration_s)
    start, end = pick_sounding(take, length_s, rng, under_db=8)
    part = take.samples[start:end]
    ceiling = between(1.2, 0.2, strength) * float(part.std())
    driven = part / ceiling
    bent = np.clip(driven, -1, 1) if rng.random() < 0.75 else _bend(1.5 * driven, rng)
    samples = take.samples.copy()
    samples[start:end] = bent * between(ceiling, float(np.abs(samples).max()), rng.random())
    return FaultyTake(samples, _spans(start + np.flatnonzero(np.abs(driven) > 1), take.rate_hz))


def _ceiling(take: CleanTake, times_loud_rms: float) -> float:
    speech_extent(take)
    return min(times_loud_rms * loud_rms(take), 0.5 * float(np.abs(take.samples).max()))


def _bend(driven: Samples, rng: np.random.Generator) -> Samples:
    if rng.random() < 0.7:
        return np.tanh(driven)
    return np.arctan(2 * driven) * np.float32(2 / np.pi)


def _spans(clipped: NDArray[np.intp], rate_hz: int) -> tuple[Span, ...]:
    if len(clipped) < 0.005 * rate_hz:
        raise UnsuitableTakeError("Too little of the take reaches the ceiling.")
    stretches = np.split(clipped, np.flatnonzero(np.diff(clipped) > MAX_GAP_S * rate_hz) + 1)
    return tuple(span_of(int(part[0]), int(part[-1]) + 1, rate_hz) for part in stretches)
