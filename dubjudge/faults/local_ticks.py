"""Clicks: short foreign sounds added to a take."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from dubjudge.core.spans import to_samples
from dubjudge.faults.local_places import between, loud_rms, span_of, speech_extent
from dubjudge.faults.recipe import CleanTake, FaultyTake

MIN_SPACING_S = 0.15
# The slow return after a step cannot be heard, so it is no part of the span.
MAX_SPAN_S = 0.01


def add_impulses(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """A few wrong samples, as from a clock slip or a bit error."""

    def impulse() -> NDArray[np.float64]:
        width = max(1, to_samples(between(6e-5, 1e-3, rng.random() ** 2), take.rate_hz))
        return np.ones(width) if rng.random() < 0.7 else np.resize([1.0, -1.0], width + 1)

    return _add(take, impulse, strength, rng)


def add_bursts(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """A few milliseconds of noise, as from a bad contact."""

    def burst() -> NDArray[np.float64]:
        width = to_samples(between(0.0007, 0.008, rng.random()), take.rate_hz)
        decay = np.exp(-np.linspace(0, rng.uniform(1, 6), width))
        return rng.normal(size=width) * (np.ones(width), decay, np.hanning(width))[rng.integers(3)]

    return _add(take, burst, strength, rng)


def add_pops(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """A ring that dies at once, as from a switch."""

    def pop() -> NDArray[np.float64]:
        times_s = np.arange(to_samples(MAX_SPAN_S, take.rate_hz)) / take.rate_hz
        pitch_hz = between(100, min(6000, 0.4 * take.rate_hz), rng.random())
        phase = rng.uniform(0, np.pi) if pitch_hz > 1500 else 0.0
        decay_s = between(0.0002, 0.002, rng.random())
        return np.cos(2 * np.pi * pitch_hz * times_s + phase) * np.exp(-times_s / decay_s)

    return _add(take, pop, strength, rng)


def add_steps(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """A jump in the DC offset that leaks away, as from a bad edit."""

    def step() -> NDArray[np.float64]:
        return np.exp(-np.linspace(0, 8, to_samples(rng.uniform(0.03, 0.4), take.rate_hz)))

    return _add(take, step, strength, rng)


def _add(
    take: CleanTake,
    make_shape: Callable[[], NDArray[np.float64]],
    strength: float,
    rng: np.random.Generator,
) -> FaultyTake:
    extent = speech_extent(take)
    last_s = min(extent.end_s + 0.3, len(take.samples) / take.rate_hz)
    slots_s = np.arange(max(0, extent.start_s - 0.2), last_s - 0.03, MIN_SPACING_S)
    count = min(len(slots_s), int(rng.integers(1, 3 + round(3 * strength))))
    samples, spans = take.samples.copy(), []
    height = between(1.5, 9.0, strength) * loud_rms(take)
    for slot_s in np.sort(rng.choice(slots_s, count, replace=False)):
        start = to_samples(slot_s + rng.uniform(0, 0.02), take.rate_hz)
        shape = make_shape()[: len(samples) - start]
        samples[start : start + len(shape)] += (
            rng.choice([-1, 1]) * height * shape / np.abs(shape).max()
        )
        heard = min(len(shape), to_samples(MAX_SPAN_S, take.rate_hz))
        spans.append(span_of(start, start + heard, take.rate_hz))
    return FaultyTake(samples / max(1.0, float(np.abs(samples).max())), tuple(spans))
