"""Recipes for defects at one place in a take: clicks, clipping, dropouts, repeats and cut-offs."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.frames import level_db, mask_of
from dubjudge.core.spans import Decibels, Seconds, Span, to_samples
from dubjudge.faults.recipe import (
    CleanTake,
    FaultyTake,
    Recipe,
    UnsuitableTakeError,
    between,
    loud_rms,
    span_of,
    speech_extent,
)

ClickShape = Callable[[int, np.random.Generator], NDArray[np.float64]]

HOP_S = 0.005
MIN_CLICK_SPACING_S = 0.15
# The slow return after a step cannot be heard, so it is no part of the span.
MAX_CLICK_S = 0.01
MAX_CLIPPING_GAP_S = 1.0
CUT_SPAN_S = 0.05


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


def _syllables(take: CleanTake) -> tuple[Span, ...]:
    from scipy.signal import find_peaks

    levels = level_db(take.samples, take.rate_hz, 0.03, HOP_S)
    dips_s = (find_peaks(-levels, prominence=5, distance=16)[0] + 0.5) * HOP_S
    syllables: list[Span] = []
    for start_s, end_s in take.speech:
        inner_s = dips_s[(dips_s > start_s + 0.05) & (dips_s < end_s - 0.05)].tolist()
        syllables += map(Span, [start_s, *inner_s], [*inner_s, end_s])
    return tuple(syllables)


def _impulse(rate_hz: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """A few wrong samples, as from a clock slip or a bit error."""
    width = max(1, to_samples(between(6e-5, 1e-3, rng.random() ** 2), rate_hz))
    return np.ones(width) if rng.random() < 0.7 else np.resize([1.0, -1.0], width + 1)


def _burst(rate_hz: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """A few milliseconds of noise, as from a bad contact."""
    width = to_samples(between(0.0007, 0.008, rng.random()), rate_hz)
    decay = np.exp(-np.linspace(0, rng.uniform(1, 6), width))
    return rng.normal(size=width) * (np.ones(width), decay, np.hanning(width))[rng.integers(3)]


def _pop(rate_hz: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """A ring that dies at once, as from a switch."""
    times_s = np.arange(to_samples(MAX_CLICK_S, rate_hz)) / rate_hz
    pitch_hz = between(100, min(6000, 0.4 * rate_hz), rng.random())
    phase = rng.uniform(0, np.pi) if pitch_hz > 1500 else 0.0
    decay_s = between(0.0002, 0.002, rng.random())
    return np.cos(2 * np.pi * pitch_hz * times_s + phase) * np.exp(-times_s / decay_s)


def _dc_step(rate_hz: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """A jump in the DC offset that leaks away, as from a bad edit."""
    return np.exp(-np.linspace(0, 8, to_samples(rng.uniform(0.03, 0.4), rate_hz)))


def _add_clicks(
    make_shape: ClickShape, take: CleanTake, strength: float, rng: np.random.Generator
) -> FaultyTake:
    extent = speech_extent(take)
    last_s = min(extent.end_s + 0.3, len(take.samples) / take.rate_hz)
    slots_s = np.arange(max(0, extent.start_s - 0.2), last_s - 0.03, MIN_CLICK_SPACING_S)
    count = min(len(slots_s), int(rng.integers(1, 3 + round(3 * strength))))
    samples, spans = take.samples.copy(), []
    height = between(1.5, 9.0, strength) * loud_rms(take)
    for slot_s in np.sort(rng.choice(slots_s, count, replace=False)):
        start = to_samples(slot_s + rng.uniform(0, 0.02), take.rate_hz)
        shape = make_shape(take.rate_hz, rng)[: len(samples) - start]
        samples[start : start + len(shape)] += (
            rng.choice([-1, 1]) * height * shape / np.abs(shape).max()
        )
        heard = min(len(shape), to_samples(MAX_CLICK_S, take.rate_hz))
        spans.append(span_of(start, start + heard, take.rate_hz))
    return FaultyTake(samples / max(1.0, float(np.abs(samples).max())), tuple(spans))


def _clip_hard(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """The whole take meets a ceiling, now and then on one side only."""
    ceiling = _ceiling(take, between(1.7, 0.25, strength))
    low, high = ((-ceiling, ceiling), (-ceiling, 1e9), (-1e9, ceiling))[
        rng.choice(3, p=[0.7, 0.15, 0.15])
    ]
    clipped = np.clip(take.samples, low, high)
    return FaultyTake(clipped, _clipped_spans(clipped != take.samples, take.rate_hz))


def _saturate(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """The whole take is rounded off, as by an overdriven preamplifier."""
    ceiling = _ceiling(take, between(0.9, 0.18, strength))
    driven = take.samples / ceiling
    bent = _bend(driven, rng)
    return FaultyTake(bent * ceiling, _clipped_spans(np.abs(driven) > 1.5, take.rate_hz))


def _clip_stretch(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """A few words overload, and are left loud or turned down again."""
    length_s = min(rng.uniform(0.3, 1.2), 0.6 * speech_extent(take).duration_s)
    start, end = pick_sounding(take, length_s, rng, under_db=8)
    part = take.samples[start:end]
    ceiling = between(1.2, 0.2, strength) * float(part.std())
    driven = part / ceiling
    bent = np.clip(driven, -1, 1) if rng.random() < 0.75 else _bend(1.5 * driven, rng)
    samples = take.samples.copy()
    samples[start:end] = bent * between(ceiling, float(np.abs(samples).max()), rng.random())
    return FaultyTake(samples, _clipped_spans(np.abs(driven) > 1, take.rate_hz, start))


def _ceiling(take: CleanTake, times_loud_rms: float) -> float:
    speech_extent(take)
    return min(times_loud_rms * loud_rms(take), 0.5 * float(np.abs(take.samples).max()))


def _bend(driven: Samples, rng: np.random.Generator) -> Samples:
    if rng.random() < 0.7:
        return np.tanh(driven)
    return np.arctan(2 * driven) * np.float32(2 / np.pi)


def _clipped_spans(is_clipped: NDArray[np.bool_], rate_hz: int, start: int = 0) -> tuple[Span, ...]:
    clipped = start + np.flatnonzero(is_clipped)
    if len(clipped) < 0.005 * rate_hz:
        raise UnsuitableTakeError("Too little of the take reaches the ceiling.")
    stretches = np.split(
        clipped, np.flatnonzero(np.diff(clipped) > MAX_CLIPPING_GAP_S * rate_hz) + 1
    )
    return tuple(span_of(int(part[0]), int(part[-1]) + 1, rate_hz) for part in stretches)


def _mute(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """Lost packets: digital silence with hard edges."""
    start, end = _pick_gap(take, strength, rng)
    return _lose(take, start, np.zeros(end - start, dtype=np.float32), 0.0)


def _duck(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """The signal sinks, as when a gate shuts on a word."""
    start, end = _pick_gap(take, strength, rng)
    left = take.samples[start:end] * 10 ** (-between(22, 70, rng.random()) / 20)
    return _lose(take, start, left, rng.uniform(0, 0.008))


def _replace_with_room_tone(
    take: CleanTake, strength: float, rng: np.random.Generator
) -> FaultyTake:
    """A hole that was filled with faint noise."""
    start, end = _pick_gap(take, strength, rng)
    return _lose(take, start, _faint_noise(take, end - start, rng), rng.uniform(0, 0.005))


def _insert_loop(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """A fragment plays again and again, and then the take goes on."""
    start, end, copies = _pick_loop(take, strength, rng)
    unit = _faded(take.samples[start:end], rng.choice([0, 0.002]), take.rate_hz)
    return _insert(take, end, np.tile(unit, copies))


def _overwrite_with_loop(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """A stuck buffer plays in place of what follows, so the length stays."""
    start, end, copies = _pick_loop(take, strength, rng)
    samples = take.samples.copy()
    loop = np.tile(samples[start:end], copies)[: len(samples) - end]
    samples[end : end + len(loop)] = loop
    return FaultyTake(samples, (span_of(end, end + len(loop), take.rate_hz),))


def _insert_false_starts(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """A syllable comes back after short gaps, like a stammer."""
    start, end = pick_sounding(take, rng.uniform(0.08, 0.2), rng)
    gap = np.zeros(to_samples(rng.uniform(0.01, 0.05), take.rate_hz), dtype=np.float32)
    unit = np.concatenate([gap, _faded(take.samples[start:end], 0.004, take.rate_hz)])
    return _insert(take, end, np.tile(unit, 1 + round(3 * strength)), len(gap))


def _repeat_word(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """A word is played once or twice more, back to back."""
    start, end = pick_words(take, 0.32, 0.7, rng)
    return _insert(take, end, np.tile(take.samples[start:end], 1 + round(strength)))


def _repeat_phrase(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """Several words come back after a breath's gap, at a slightly different level."""
    start, end = pick_words(take, between(0.4, 0.9, strength), between(0.9, 2.0, strength), rng)
    gap = _faint_noise(take, to_samples(rng.uniform(0.05, 0.3), take.rate_hz), rng)
    copy = _faded(take.samples[start:end], 0.01, take.rate_hz) * rng.uniform(0.7, 1.0)
    return _insert(take, end, np.concatenate([gap, copy]), len(gap))


def _truncate(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """The file ends in the middle of a sound."""
    cut = _pick_end(take, strength, rng)
    return _cut_at(take.samples[:cut].copy(), cut, take.rate_hz)


def _fade_to_room_tone(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """The voice is faded in a few milliseconds, and the file runs on without it."""
    cut = _pick_end(take, strength, rng)
    kept = _faded(take.samples[:cut], rng.uniform(0, 0.012), take.rate_hz)
    tail = _faint_noise(take, to_samples(rng.uniform(0.1, 0.8), take.rate_hz), rng)
    return _cut_at(np.concatenate([kept, tail]), cut, take.rate_hz)


def _cut_start(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """The recording starts after the first word has."""
    cut, _ = pick_sounding(take, 0.03, rng, (0.04, 0.2 + 0.25 * strength), under_db=8)
    kept = _faded(take.samples[cut:], rng.choice([0, 0, 0.003]), take.rate_hz)
    lead = _faint_noise(take, to_samples(rng.choice([0, 0.3]), take.rate_hz), rng)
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


def _faint_noise(take: CleanTake, count: int, rng: np.random.Generator) -> Samples:
    from scipy.signal import lfilter

    pole = rng.uniform(0, 0.95)
    noise = lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=count + 1))[1:]
    return (noise * loud_rms(take) * 10 ** (-rng.uniform(32, 70) / 20)).astype(np.float32)


RECIPES: tuple[Recipe, ...] = (
    Recipe("click", "impulse", partial(_add_clicks, _impulse)),
    Recipe("click", "burst", partial(_add_clicks, _burst)),
    Recipe("click", "pop", partial(_add_clicks, _pop)),
    Recipe("click", "dc_step", partial(_add_clicks, _dc_step)),
    Recipe("dropout", "muted", _mute),
    Recipe("dropout", "ducked", _duck),
    Recipe("dropout", "room_tone", _replace_with_room_tone),
    Recipe("clipping", "hard", _clip_hard),
    Recipe("clipping", "saturated", _saturate),
    Recipe("clipping", "stretch", _clip_stretch),
    Recipe("stutter", "inserted_loop", _insert_loop),
    Recipe("stutter", "stuck_buffer", _overwrite_with_loop),
    Recipe("stutter", "false_starts", _insert_false_starts),
    Recipe("repeated_words", "word", _repeat_word, needs_words=True),
    Recipe("repeated_words", "phrase_after_gap", _repeat_phrase, needs_words=True),
    Recipe("cut_off", "truncated", _truncate),
    Recipe("cut_off", "faded_to_room_tone", _fade_to_room_tone),
    Recipe("cut_off", "late_entry", _cut_start),
)
