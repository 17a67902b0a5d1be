"""Dropouts, repeats and cut-offs: audio that was lost or played twice."""

import numpy as np

from dubjudge.audio.clip import Samples
from dubjudge.core.spans import Seconds, to_samples
from dubjudge.faults.local_places import (
    between,
    loud_rms,
    pick_sounding,
    pick_words,
    span_of,
)
from dubjudge.faults.recipe import CleanTake, FaultyTake

CUT_SPAN_S = 0.05


def mute(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """Lost packets: digital silence with hard edges."""
    start, end = _pick_gap(take, strength, rng)
    return _lose(take, start, np.zeros(end - start, dtype=np.float32), 0.0)


def duck(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """The signal sinks, as when a gate shuts on a word."""
    start, end = _pick_gap(take, strength, rng)
    left = take.samples[start:end] * 10 ** (-between(22, 70, rng.random()) / 20)
    return _lose(take, start, left, rng.uniform(0, 0.008))


def replace_with_room_tone(
    take: CleanTake, strength: float, rng: np.random.Generator
) -> FaultyTake:
    """A hole that was filled with faint noise."""
    start, end = _pick_gap(take, strength, rng)
    return _lose(take, start, _room_tone(take, end - start, rng), rng.uniform(0, 0.005))


def insert_loop(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """A fragment plays again and again, and then the take goes on."""
    start, end, copies = _pick_loop(take, strength, rng)
    unit = _faded(take.samples[start:end], rng.choice([0, 0.002]), take.rate_hz)
    return _insert(take, end, np.tile(unit, copies))


def overwrite_with_loop(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """A stuck buffer plays in place of what follows, so the length stays."""
    start, end, copies = _pick_loop(take, strength, rng)
    samples = take.samples.copy()
    loop = np.tile(samples[start:end], copies)[: len(samples) - end]
    samples[end : end + len(loop)] = loop
    return FaultyTake(samples, (span_of(end, end + len(loop), take.rate_hz),))


def insert_false_starts(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """A syllable comes back after short gaps, like a stammer."""
    start, end = pick_sounding(take, rng.uniform(0.08, 0.2), rng)
    gap = np.zeros(to_samples(rng.uniform(0.01, 0.05), take.rate_hz), dtype=np.float32)
    unit = np.concatenate([gap, _faded(take.samples[start:end], 0.004, take.rate_hz)])
    return _insert(take, end, np.tile(unit, 1 + round(3 * strength)), len(gap))


def repeat_word(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """A word is played once or twice more, back to back."""
    start, end = pick_words(take, 0.32, 0.7, rng)
    return _insert(take, end, np.tile(take.samples[start:end], 1 + round(strength)))


def repeat_phrase(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """Several words come back after a breath's gap, at a slightly different level."""
    start, end = pick_words(take, between(0.4, 0.9, strength), between(0.9, 2.0, strength), rng)
    gap = _room_tone(take, to_samples(rng.uniform(0.05, 0.3), take.rate_hz), rng)
    copy = _faded(take.samples[start:end], 0.01, take.rate_hz) * rng.uniform(0.7, 1.0)
    return _insert(take, end, np.concatenate([gap, copy]), len(gap))


def truncate(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """The file ends in the middle of a sound."""
    cut = _pick_end(take, strength, rng)
    return _cut_at(take.samples[:cut].copy(), cut, take.rate_hz)


def fade_to_room_tone(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """The voice is faded in a few milliseconds, and the file runs on without it."""
    cut = _pick_end(take, strength, rng)
    kept = _faded(take.samples[:cut], rng.uniform(0, 0.012), take.rate_hz)
    tail = _room_tone(take, to_samples(rng.uniform(0.1, 0.8), take.rate_hz), rng)
    return _cut_at(np.concatenate([kept, tail]), cut, take.rate_hz)


def cut_start(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """The recording starts after the first word has."""
    cut, _ = pick_sounding(take, 0.03, rng, (0.04, 0.2 + 0.25 * strength), under_db=8)
    kept = _faded(take.samples[cut:], rng.choice([0, 0, 0.003]), take.rate_hz)
    lead = _room_tone(take, to_samples(rng.choice([0, 0.3]), take.rate_hz), rng)
    span = span_of(len(lead), len(lead) + to_samples(CUT_SPAN_S, take.rate_hz), take.rate_hz)
    return FaultyTake(np.concatenate([lead, kept]), (span,))


def _pick_gap(take: CleanTake, strength: float, rng: np.random.Generator) -> tuple[int, int]:
    return pick_sounding(take, between(0.025, 0.36, strength) * rng.uniform(0.85, 1.1), rng)


def _pick_loop(take: CleanTake, strength: float, rng: np.random.Generator) -> tuple[int, int, int]:
    unit_s = between(0.022, 0.22, rng.random())
    copies = int(np.ceil(between(0.06, 0.4, strength) / unit_s))
    return *pick_sounding(take, unit_s, rng), copies


def _pick_end(take: CleanTake, strength: float, rng: np.random.Generator) -> int:
    within = (0.7 - 0.35 * strength, 0.97 - 0.2 * strength)
    return pick_sounding(take, 0.0, rng, within, under_db=17 - 7 * strength)[0]


def _cut_at(samples: Samples, cut: int, rate_hz: int) -> FaultyTake:
    start = max(0, cut - to_samples(CUT_SPAN_S, rate_hz))
    return FaultyTake(samples, (span_of(start, cut, rate_hz),))


def _lose(take: CleanTake, start: int, left: Samples, edge_s: Seconds) -> FaultyTake:
    samples, end = take.samples.copy(), start + len(left)
    samples[start:end] += _faded(left - samples[start:end], edge_s, take.rate_hz)
    return FaultyTake(samples, (span_of(start, end, take.rate_hz),))


def _insert(take: CleanTake, at: int, extra: Samples, gap: int = 0) -> FaultyTake:
    samples = np.concatenate([take.samples[:at], extra, take.samples[at:]], dtype=np.float32)
    return FaultyTake(samples, (span_of(at + gap, at + len(extra), take.rate_hz),))


def _faded(samples: Samples, edge_s: Seconds, rate_hz: int) -> Samples:
    from_edge = np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1]) + 1
    return (samples * np.minimum(1, from_edge / (edge_s * rate_hz + 1))).astype(np.float32)


def _room_tone(take: CleanTake, count: int, rng: np.random.Generator) -> Samples:
    from scipy.signal import lfilter

    pole = rng.uniform(0, 0.95)
    noise = lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=count + 1))[1:]
    return (noise * loud_rms(take) * 10 ** (-rng.uniform(32, 70) / 20)).astype(np.float32)
