"""Dry speech laid over backgrounds, with the spans that were found in it while it was dry.

The few recorded beds are played at other speeds, backwards and through other equalisers, and are
joined by made-up tunes, drums, noises and crowds, so that no one piece of music can be learnt.
"""

from typing import NamedTuple

import numpy as np
import soxr
from scipy import fft

from dubjudge.audio.decode import load_clip
from dubjudge.audio.frames import level_db
from dubjudge.core.spans import Span, merge_spans
from dubjudge.evidence.activity import MIN_PAUSE_S, find_dry_speech
from dubjudge.evidence.foreground import RATE_HZ
from dubjudge.evidence.sound import WORKING_LEVEL_DBFS

LONGEST_TAKE_S = 8.0


class Take(NamedTuple):
    samples: np.ndarray
    speech: tuple[Span, ...]


def samples_at(path):
    clip = load_clip(path)
    return soxr.resample(clip.samples, clip.rate_hz, RATE_HZ)


def at_working_level(samples):
    levels = np.sort(level_db(samples, RATE_HZ, 0.03, 0.01))
    levels = levels[: max(1, len(levels) - 8)]
    loud_dbfs = levels[levels > levels[-1] - 15].mean()
    return (samples * 10 ** ((WORKING_LEVEL_DBFS - loud_dbfs) / 20)).astype(np.float32)


def take_at(path):
    """Cut to its speech, with a little room; None if it has none."""
    samples = at_working_level(samples_at(path)[: round(LONGEST_TAKE_S * RATE_HZ)])
    if not (speech := find_dry_speech(samples)):
        return None
    start_s, end_s = max(0.0, speech[0].start_s - 0.03), speech[-1].end_s + 0.08
    kept = samples[round(start_s * RATE_HZ) : round(end_s * RATE_HZ)]
    return Take(kept, tuple(span.shifted(-start_s) for span in speech))


def dialogue(takes, rng):
    """One to three takes in a row, some in a room, with or without silence around them."""
    parts, speech = [_silence(rng.choice([0, rng.uniform(0, 0.4), rng.uniform(0, 2)]))], []
    for left in reversed(range(rng.choice([1, 1, 2, 3]))):
        take, speed = takes[rng.integers(len(takes))], np.exp(rng.uniform(-0.25, 0.18))
        start_s = sum(map(len, parts)) / RATE_HZ
        speech += [Span(a / speed, b / speed).shifted(start_s) for a, b in take.speech]
        parts.append(_at_speed(take.samples, speed) * 10 ** (rng.normal(0, 3) / 20))
        gaps_s = [rng.uniform(0, 0.4), rng.uniform(0, 1.6), rng.uniform(0, 0.4) * bool(left)]
        parts.append(_silence(rng.choice(gaps_s)))
    samples = np.concatenate(parts)
    if rng.random() < 0.3:
        samples = _in_a_room(samples, rng.uniform(0.15, 1.0), rng.uniform(-18, 0), rng)
    return Take(_equalised(samples, 3, rng), tuple(merge_spans(speech, MIN_PAUSE_S)))


def background(length, music, effects, takes, rng):
    """One to three layers, at a mean square of 1."""
    makers = (
        lambda: _played(music[rng.integers(len(music))], length, rng),
        lambda: _played(effects[rng.integers(len(effects))], length, rng),
        lambda: _tune(length, rng),
        lambda: _knocks(length, rng),
        lambda: noise(length, rng),
        lambda: _crowd(length, takes, rng),
    )
    count = rng.choice([1, 1, 2, 2, 3])
    kinds = rng.choice(len(makers), count, p=(0.42, 0.13, 0.17, 0.09, 0.12, 0.07))
    mixed = sum(_unit(makers[kind]()) * 10 ** (rng.uniform(-10, 0) / 20) for kind in kinds)
    swell_db = rng.normal(0, rng.choice([0, 2, 5]), length // RATE_HZ + 2)
    return _unit(_equalised(mixed * _stretched(10 ** (swell_db / 20), length), 6, rng))


def _silence(length_s):
    return np.zeros(round(length_s * RATE_HZ), np.float32)


def _unit(samples):
    return (samples / (samples.std() + 1e-9)).astype(np.float32)


def _stretched(values, length):
    return np.interp(np.linspace(0, len(values) - 1, length), np.arange(len(values)), values)


def _at_speed(samples, speed):
    return soxr.resample(np.ascontiguousarray(samples), RATE_HZ * speed, RATE_HZ, "LQ")


def _equalised(samples, spread_db, rng):
    size = fft.next_fast_len(len(samples), real=True)
    corners_hz = (0, 100, 250, 500, 1000, 2000, 3400, 4200, 8000)
    gains = 10 ** (rng.normal(0, spread_db, len(corners_hz)) / 20)
    if rng.random() < 0.1:
        gains[-2:] = 0.003  # a telephone
    curve = np.interp(fft.rfftfreq(size, 1 / RATE_HZ), corners_hz, gains).astype(np.float32)
    return fft.irfft(fft.rfft(samples.astype(np.float32), size) * curve, size)[: len(samples)]


def _in_a_room(samples, ring_s, wet_db, rng):
    from scipy import signal

    times_s = np.arange(round(ring_s * RATE_HZ)) / RATE_HZ
    response = rng.normal(size=len(times_s)) * 10 ** (-3 * times_s / ring_s)
    response *= 10 ** (wet_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return signal.fftconvolve(samples, response.astype(np.float32))[: len(samples)]


def _played(bed, length, rng):
    speed = np.exp(rng.uniform(-0.5, 0.7))
    places = rng.integers(len(bed)) + np.arange(round(length * speed) + 16)
    return _at_speed(bed.take(places, mode="wrap")[:: rng.choice([1, 1, 1, -1])], speed)[:length]


def _events(length, gap_s, sound, rng):
    samples, start = np.zeros(length + 4 * RATE_HZ, np.float32), 0
    while start < length + RATE_HZ:
        made = sound()[: 3 * RATE_HZ]
        samples[start : start + len(made)] += made * 10 ** (rng.normal(0, 3) / 20)
        start += round(gap_s() * RATE_HZ)
    return samples[RATE_HZ:][:length]


def _tune(length, rng):
    """One instrument, plucked or bowed, with or without vibrato."""
    beat_s, key_hz = rng.uniform(0.12, 0.7), np.exp(rng.uniform(np.log(90), np.log(700)))
    harmonics = np.arange(1, 1 + min(30, int(3800 / key_hz)))
    strengths = rng.lognormal(0, 0.7, len(harmonics)) / harmonics ** rng.uniform(0.5, 2)
    cycle = fft.irfft(np.concatenate([[0], strengths]), 2048).astype(np.float32)
    attack_s, decay_s = np.exp(rng.uniform((-5.5, -2.5), (-2, 1)))
    vibrato = rng.choice([0, rng.uniform(0, 0.02)])

    def note():
        times_s = np.arange(round(beat_s * rng.uniform(0.7, 3) * RATE_HZ), dtype=np.float32)
        times_s /= RATE_HZ
        pitch_hz = key_hz * 2 ** (rng.integers(-5, 13) / 12)
        turns = pitch_hz * (times_s + vibrato / 35 * np.sin(35 * times_s))
        edges = np.minimum(1, np.minimum(times_s / attack_s, times_s[::-1] / 0.04))
        return cycle[(turns * 2048).astype(int) % 2048] * edges * np.exp(-times_s / decay_s)

    return _events(length, lambda: beat_s * rng.choice([1, 1, 2]), note, rng)


def _knocks(length, rng):
    """Drums, steps, doors."""
    times_s, beat_s = np.arange(RATE_HZ // 2) / RATE_HZ, rng.uniform(0.12, 0.9)
    kit = [
        _equalised(rng.normal(size=len(times_s)), 14, rng) * np.exp(-times_s * rng.uniform(8, 90))
        for _ in range(3)
    ]
    return _events(length, lambda: beat_s * rng.uniform(0.5, 2), lambda: kit[rng.integers(3)], rng)


def noise(length, rng):
    size = fft.next_fast_len(length, real=True)
    slope = (1 + fft.rfftfreq(size, 1 / RATE_HZ) / 100) ** -rng.uniform(0, 1.2)
    samples = _unit(fft.irfft(fft.rfft(rng.normal(size=size)) * slope, size)[:length])
    if rng.random() < 0.3:
        buzz = np.sin(2 * np.pi * rng.choice([50, 60, 100, 120]) * np.arange(length) / RATE_HZ)
        samples += rng.uniform(1, 20) * (buzz + 0.3).clip(-0.8, 0.8)
    return samples - samples.mean()


def _crowd(length, takes, rng):
    voices = (takes[n].samples for n in rng.integers(len(takes), size=rng.integers(6, 16)))
    babble = sum(np.resize(np.roll(each, rng.integers(len(each))), length) for each in voices)
    return _in_a_room(babble, 0.8, 6, rng)
