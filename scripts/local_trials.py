"""Trials for the located detectors: real takes, worn as deliveries are, with or without a fault."""

import io
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Clip, Samples
from dubjudge.audio.frames import level_db
from dubjudge.audio.resample import resample
from dubjudge.core.spans import Span, to_samples
from dubjudge.evidence.sound import Sound, prepare_sound
from dubjudge.faults.local import pick_words
from dubjudge.faults.recipe import CleanTake, FaultyTake, Recipe, loud_rms

# The sets whose `train` rows allow commercial use.
SETS = ("lines", "emotion", "pronunciation", "quality")


def read_takes(data: Path, split: str) -> Iterator[tuple[str, CleanTake]]:
    """Each recording of the split, by file name."""
    import soundfile

    for name in SETS:
        for line in (data / name / "manifest.jsonl").read_text(encoding="utf-8").splitlines():
            row = json.loads(line)
            if row.get("split") != split:
                continue
            for key in ("reference", "a") if name == "lines" else ("audio",):
                samples, rate_hz = soundfile.read(data / name / row[key], dtype="float32")
                sound = prepare_sound(Clip(samples, rate_hz))
                speech = tuple(span.shifted(sound.offset_s) for span in sound.speech)
                yield f"{name}/{row[key]}", CleanTake(samples, rate_hz, speech)


def is_cropped(take: CleanTake) -> bool:
    """Whether it is one of the EmoDB recordings that were cut at two seconds, often mid-word."""
    return len(take.samples) == 2 * take.rate_hz


def make_trial(
    take: CleanTake, recipe: Recipe, strength: float, rng: np.random.Generator
) -> tuple[Sound, tuple[Span, ...]]:
    """The faulty take as the detectors get it, and the fault's spans on its clock."""
    rate_hz = int(rng.choice([take.rate_hz, 8000, 48_000], p=[0.86, 0.06, 0.08]))
    take = replace(take, samples=resample(take.samples, take.rate_hz, rate_hz), rate_hz=rate_hz)
    faulty = recipe.apply(take, strength, rng)
    samples, percent = faulty.samples, 100
    if rng.random() < 0.35:
        percent = int(rng.choice([97, 98, 99, 101, 102, 103]))
        samples = resample(samples, 100, percent)
    samples = samples * (rng.uniform(0.1, 0.9) / np.abs(samples).max())
    if rng.random() < 0.15:
        samples = _through_codec(samples, rate_hz, rng)
    sound = prepare_sound(Clip((np.rint(samples * 32767) / 32767).astype(np.float32), rate_hz))
    spans = (Span(*(edge_s * percent / 100 for edge_s in span)) for span in faulty.spans)
    return sound, tuple(span.shifted(-sound.offset_s) for span in spans)


def _through_codec(samples: Samples, rate_hz: int, rng: np.random.Generator) -> Samples:
    import soundfile

    coded = io.BytesIO()
    soundfile.write(coded, samples, rate_hz, format="OGG", compression_level=rng.uniform(0.3, 0.9))
    coded.seek(0)
    return soundfile.read(coded, dtype="float32")[0]


def _untouched(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    return FaultyTake(take.samples)


def _noise(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    from scipy.signal import lfilter

    noise = lfilter([1], [1, -rng.choice([0, 0.9, 0.99])], rng.normal(size=len(take.samples)))
    return _mixed(take, noise, 30 - 27 * strength)


def _hum(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    phase = 2 * np.pi * rng.choice([50, 60]) * np.arange(len(take.samples)) / take.rate_hz
    harmonics = np.arange(1, rng.integers(2, 14))
    return _mixed(take, np.sin(np.outer(phase, harmonics)) @ (1 / harmonics), 28 - 24 * strength)


def _mixed(take: CleanTake, other: NDArray[np.floating], under_db: float) -> FaultyTake:
    gain = loud_rms(take) * 10 ** (-under_db / 20) / other.std()
    return FaultyTake((take.samples + gain * other).astype(np.float32))


def _reverb(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    from scipy.signal import fftconvolve

    count = to_samples(0.3 + strength, take.rate_hz)
    response = rng.normal(size=count) * np.logspace(0, -3, count)
    response[0] = np.linalg.norm(response) * rng.uniform(0.3, 2)
    wet = fftconvolve(take.samples, response)[: len(take.samples) + rng.choice([0, count])]
    return FaultyTake(wet.astype(np.float32))


def _narrow(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    from scipy.signal import butter, sosfilt

    band_hz = (rng.choice([20, 300]), 3800 - 2300 * strength)
    band = butter(6, band_hz, "bandpass", fs=take.rate_hz, output="sos")
    return FaultyTake(sosfilt(band, take.samples).astype(np.float32))


def _pause(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    _, at = pick_words(take, 0.2, 1.0, rng)
    silence = np.zeros(to_samples(0.5 + strength, take.rate_hz))
    return FaultyTake(np.insert(take.samples, at, silence))


def _trim(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    levels = level_db(take.samples, take.rate_hz, 0.02, 0.01) - 20 * np.log10(loud_rms(take))
    sounding = np.flatnonzero(levels > -36 + 12 * strength)
    start, end = (to_samples(i * 0.01, take.rate_hz) for i in (sounding[0], sounding[-1] + 1))
    return FaultyTake(take.samples[start:end])


def _trim_and_fade(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """An editor's trim: the dying tail is faded out early, and room tone is laid under it all."""
    levels = level_db(take.samples, take.rate_hz, 0.02, 0.01) - 20 * np.log10(loud_rms(take))
    start_s = np.flatnonzero(levels > -30 + 12 * strength)[0] * 0.01
    end_s = (np.flatnonzero(levels > -24 + 12 * strength)[-1] + 2) * 0.01
    times_s = np.arange(len(take.samples)) / take.rate_hz
    gain = np.clip(np.minimum(times_s - start_s, end_s - times_s) / rng.uniform(0.005, 0.02), 0, 1)
    room = rng.normal(size=len(gain))
    return _mixed(replace(take, samples=take.samples * gain), room, rng.uniform(40, 75))


def _gate(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    levels = level_db(take.samples, take.rate_hz, 0.03, 0.01) - 20 * np.log10(loud_rms(take))
    frames = np.arange(len(take.samples)) / take.rate_hz / 0.01 - 0.5
    gain = np.interp(frames, np.arange(len(levels)), levels > -42 + 14 * strength)
    return FaultyTake((take.samples * gain).astype(np.float32))


def _time_stretch(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """Overlap-add of the best-fitting grains, which copies short stretches of the waveform."""
    speed = (1.2 + 0.4 * strength) ** rng.choice([-1, 1])
    hop = to_samples(rng.uniform(0.012, 0.03), take.rate_hz)
    source, reach = np.pad(take.samples, 4 * hop), hop // 2
    starts = np.arange(3 * hop, len(source) - 4 * hop, hop * speed).astype(int)
    stretched, last = np.zeros((len(starts) + 1) * hop, dtype=np.float32), 2 * hop
    for index, start in enumerate(starts):
        natural = source[last + hop : last + 3 * hop]
        fit = np.correlate(source[start - reach : start + reach + 2 * hop], natural)
        last = start - reach + int(fit.argmax())
        grain = source[last : last + 2 * hop] * np.hanning(2 * hop)
        stretched[index * hop : (index + 2) * hop] += grain
    return FaultyTake(stretched)


_LAYERS = (_noise, _hum, _reverb, _narrow)
_EDITS = (_pause, _trim, _trim_and_fade, _gate, _time_stretch)
# What none of the located detectors may report.
DECOYS: tuple[Recipe, ...] = tuple(
    Recipe("none", apply.__name__.lstrip("_"), apply) for apply in (_untouched, *_LAYERS, *_EDITS)
)
