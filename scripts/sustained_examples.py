"""Labelled examples for `fit_sustained_defects.py`: clean speech, varied, with faults put in."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage, signal

from dubjudge.audio.frames import level_db
from dubjudge.core.spans import Span
from dubjudge.evidence.artifacts.sustained.noise import strength_at_snr
from dubjudge.evidence.artifacts.texture import (
    RATE_HZ,
    STEP_S,
    loud_level_db,
    network_inputs,
    texture,
)
from dubjudge.faults.recipe import CleanTake, UnsuitableTakeError
from dubjudge.faults.sustained import RECIPES
from dubjudge.faults.sustained_synthetic import through_codec

UNKNOWN = np.nan
SHARES = {"none": 0.25, "hum": 0.04, "noise": 0.16, "reverb": 0.2, "band_limited": 0.12}
SHARES["synthetic"] = 1 - sum(SHARES.values())
# Guessed phase is the commonest damage and the hardest to see; the codec is slow to run.
ODDS = {"griffin_lim": 4, "mel_inversion": 2.5, "diffuse_room": 2, "starved_opus": 0.7}
# The recipes that are most easily taken for another kind, or for nothing.
HARD_ODDS = ODDS | {"phase_smear": 4, "lpc_vocoder": 2, "starved_opus": 0.3, "babble": 4}
# Keyed by the frequency at which a filter has taken 10 dB (dull) or 6 dB (thin).
DULL = ([1500, 3000, 4000, 5000, 6000, 7000], [2.3, 1.8, 1.45, 0.8, 0.25, 0])
THIN = ([140, 220, 320, 450, 1200], [0, 0.3, 1.0, 1.7, 2.4])
# Ring modulation is no recipe of the benchmark's, but it is the oldest robot voice.
RING_HZ = (25, 300)


@dataclass(frozen=True)
class Source:
    """A clean recording, and the reverb strength that it has already."""

    samples: np.ndarray
    speaker: str
    reverb: float = 0.0
    studio: bool = True  # if not, faint noise and room sound are not known to be absent


@dataclass(frozen=True)
class Example:
    steps: np.ndarray
    spread: np.ndarray
    noise: np.ndarray  # for each step
    whole: np.ndarray  # reverb, synthetic, dull, thin
    speaker: str
    recipe: str


def make_example(source, crowd, rng, hard=False):
    """One example from the source. `crowd` lends the voices for babble."""
    odds = HARD_ODDS if hard else ODDS
    kind = rng.choice(list(SHARES), p=list(SHARES.values()))
    wave, name = _varied(source.samples, rng), "none"
    if rng.random() < (0.6 if kind == "none" else 0.08):
        wave = _with_another_fault(wave, rng)
    reverb, synthetic, dull, thin = source.reverb if source.studio else UNKNOWN, 0.0, 0.0, 0.0
    if kind == "reverb":
        name, strength, wet = _apply(kind, wave, rng, odds)
        if hard and rng.random() < 0.4:
            name, strength, wet = _far_room(wave, rng)
        lower_db = rng.uniform(0, 16) * (strength < 0.25)
        dry = np.pad(wave, (0, len(wet) - len(wave)))
        wave = dry + (wet - dry) * 10 ** (-lower_db / 20)
        reverb = min(3.1, source.reverb + max(0.1, 1.35 + 1.3 * strength - 0.08 * lower_db))
    if kind == "synthetic":
        name, strength, wave = _apply(kind, wave, rng, odds)
        synthetic = 1.7 + 0.6 * strength
        dull = UNKNOWN if name.startswith("starved") else 0.0
    if kind == "hum" or rng.random() < 0.02:
        hum_name, _, wave = _apply("hum", wave, rng)
        name = hum_name if kind == "hum" else name
    noise = np.zeros(len(wave) // round(STEP_S * RATE_HZ) + 2)
    if kind == "noise" or rng.random() < 0.3:
        added_name, wave, noise = _with_noise(wave, crowd, kind == "noise", rng, odds)
        name = added_name if kind == "noise" else name
    if not source.studio:
        noise = np.where(noise > 1.4, noise, UNKNOWN)
    if kind == "band_limited" or rng.random() < 0.05:
        filter_name, narrow = _narrowed(wave, rng)
        dull, thin = (dull + _edges(wave, narrow)[0], _edges(wave, narrow)[1])
        name = filter_name if kind == "band_limited" else name
        wave, noise = narrow, np.where(noise > 0.3, UNKNOWN, noise)
    sounding = np.flatnonzero(np.abs(wave) > 10 ** ((loud_level_db(wave) - 55) / 20))
    steps, spread = network_inputs(texture(wave[: sounding[-1] + 1].astype(np.float32)))
    whole = np.array([reverb, synthetic, dull, thin], dtype=np.float32)
    noise = noise[: len(steps)].astype(np.float32)
    return Example(steps.astype(np.float16), spread, noise, whole, source.speaker, name)


def make_ring_example(source, rng):
    """The source ring-modulated, or half the time left alone so that only the ring differs."""
    wave, ringing = _varied(source.samples, rng), rng.random() < 0.5
    if ringing:
        ring_hz = np.exp(rng.uniform(*np.log(RING_HZ)))
        wave = wave * np.sin(2 * np.pi * ring_hz * np.arange(len(wave)) / RATE_HZ)
    steps, spread = network_inputs(texture(wave.astype(np.float32)))
    quiet = 0.0 if source.studio else UNKNOWN
    whole = np.array([source.reverb + quiet, 2.0 * ringing, 0, 0], dtype=np.float32)
    noise = np.full(len(steps), quiet, dtype=np.float32)
    name = "ring" if ringing else "none"
    return Example(steps.astype(np.float16), spread, noise, whole, source.speaker, name)


def _take(wave):
    return CleanTake(wave.astype(np.float32), RATE_HZ, (Span(0, len(wave) / RATE_HZ),))


def _apply(kind, wave, rng, shares=ODDS):
    recipes = [recipe for recipe in RECIPES if recipe.kind == kind]
    odds = np.array([shares.get(recipe.name, 1.0) for recipe in recipes])
    while True:
        recipe, strength = recipes[rng.choice(len(odds), p=odds / odds.sum())], rng.random()
        try:
            return recipe.name, strength, recipe.apply(_take(wave), strength, rng).samples
        except UnsuitableTakeError:
            continue


def _far_room(wave, rng):
    """A room of any size, heard from where little or none of the direct sound arrives."""
    rt60_s = rng.uniform(0.4, 1.6)
    count = round(rt60_s * rng.uniform(0.5, 1) * RATE_HZ)
    response = rng.standard_normal(count) * 10 ** (-3 * np.arange(count) / RATE_HZ / rt60_s)
    response[0] = np.linalg.norm(response) * 10 ** (rng.uniform(-25, 2) / 20)
    wet = signal.fftconvolve(wave, response)[: len(wave) + rng.choice([0, count // 2])]
    return "far_room", np.interp(rt60_s, (0.4, 1.0), (0.5, 1.0)), wet * wave.std() / wet.std()


def _shaped(wave, gains_at):
    size = fft.next_fast_len(len(wave) + 800, real=True)
    gains = gains_at(fft.rfftfreq(size, 1 / RATE_HZ) + 1e-3)
    return fft.irfft(fft.rfft(wave, size) * gains, size)[: len(wave)]


def _equalised(wave, depth_db, tilt_db, rng):
    """A random smooth equaliser, as a minimum-phase filter like any microphone or voice."""
    knots_db = rng.normal(0, depth_db, 7) + np.linspace(-0.5, 0.5, 7) * rng.normal(0, tilt_db)
    warped = np.log1p(np.linspace(0, RATE_HZ / 2, 257) / 400)
    cepstrum = fft.irfft(np.interp(warped, np.linspace(0, warped[-1], 7), knots_db) / 8.686)
    cepstrum[1:256] *= 2
    cepstrum[257:] = 0
    return signal.oaconvolve(wave, fft.irfft(np.exp(fft.rfft(cepstrum)))[:128])[: len(wave)]


def _varied(samples, rng):
    """An excerpt, as another voice on another microphone might have said it."""
    length = round(rng.uniform(1.4, 4.2) * RATE_HZ)
    for _ in range(8):
        start = rng.choice([0, 1, rng.random()]) * max(0, len(samples) - length)
        wave = samples[int(start) : int(start) + length]
        if wave.std() > 0.6 * samples.std():
            break
    if rng.random() < 0.65:
        wave = signal.resample_poly(wave, rng.integers(34, 48), 40, window=("kaiser", 7))
    if rng.random() < 0.7:
        wave = _equalised(wave, 3.5, 8, rng)
    if rng.random() < 0.3:
        edge_hz = rng.uniform(40, 130)
        wave = signal.sosfilt(signal.butter(2, edge_hz, "high", fs=RATE_HZ, output="sos"), wave)
    if rng.random() < 0.3:
        edge_hz = rng.uniform(6800, 8100)
        wave = _shaped(wave, lambda hz: np.clip((edge_hz - hz) / 300, 0, 1))
    return 0.1 * wave / np.abs(wave).max()


def _with_another_fault(wave, rng):
    """Faults and processing that are other detectors' business, or nobody's."""
    wave, choice = wave.copy(), rng.integers(9)
    places = rng.integers(0, len(wave) - 1, rng.integers(1, 7))
    if choice < 2:
        limit = np.abs(wave).max() * 10 ** (-rng.uniform(4, 28) / 20)
        wave = np.clip(wave, -limit, limit) if rng.random() < 0.7 else limit * np.tanh(wave / limit)
    elif choice == 2:
        for place in places:
            click = wave[place : place + rng.integers(1, 60)]
            click += rng.normal(0, rng.uniform(0.03, 0.2), len(click))
    elif choice == 3:
        for place in places[:4]:
            wave[place : place + rng.integers(300, min(4000, len(wave) // 6))] = 0
    elif choice == 4:
        wave = np.insert(wave, places[0], np.zeros(rng.integers(4000, 24_000)))
    elif choice == 5:
        again = wave[places[0] : places[0] + rng.integers(800, 5000)]
        wave = np.insert(wave, places[0], np.tile(again, rng.integers(1, 4)))
    elif choice == 6 and rng.random() < 0.5:
        codec = "libopus" if rng.random() < 0.4 else "libmp3lame"
        wave = through_codec(_take(wave), codec, RATE_HZ, int(rng.choice([32_000, 48_000])))
    elif choice == 6:
        envelope = np.sqrt(np.abs(ndimage.uniform_filter1d(wave**2, 800))) + 1e-5
        wave *= (envelope / envelope.max() + 0.03) ** rng.uniform(-0.5, 0.5)
    else:
        wave = _stretched(wave, np.exp(rng.uniform(-0.6, 0.6)), rng)
    return 0.1 * wave / np.abs(wave).max()


def _stretched(wave, speed, rng):
    """Overlap-add of the best-matching pieces, which changes the pace and not the pitch."""
    hop, reach = int(rng.integers(160, 520)), 140
    padded, window = np.pad(wave, (reach, 4 * hop + 2 * reach)), np.hanning(2 * hop + 1)[:-1]
    count = int(len(wave) / speed / hop)
    stretched, follows = np.zeros((count + 2) * hop), reach
    for index in range(count):
        first = int(index * hop * speed)
        around = padded[first : first + 2 * reach + 2 * hop]
        start = first + np.correlate(around, padded[follows : follows + 2 * hop]).argmax()
        stretched[index * hop : (index + 2) * hop] += window * padded[start : start + 2 * hop]
        follows = start + hop
    return stretched


def _with_noise(wave, crowd, audible, rng, odds):
    name, _, noisy = _apply("noise", wave, rng, odds)
    noise = noisy - wave.astype(np.float32)
    if name == "babble" and rng.random() < 0.7:
        voices = [
            crowd[index].samples for index in rng.integers(0, len(crowd), rng.integers(4, 12))
        ]
        noise = sum(
            np.resize(np.roll(each, rng.integers(len(each))), len(wave)) / each.std()
            for each in voices
        )
    elif name != "noise_burst" and rng.random() < 0.4:
        swell = np.sin(np.arange(len(wave)) * rng.uniform(0.3, 3) * 2 * np.pi / RATE_HZ)
        noise = _equalised(noise, 6, 10, rng) * (1 + rng.uniform(0, 0.4) * swell)
    present = level_db(noise, RATE_HZ, STEP_S, STEP_S) > (-119 if name == "noise_burst" else -200)
    snr_db = rng.uniform(2, 31) if audible else rng.uniform(28, 56)
    if name == "noise_burst":
        snr_db = rng.uniform(-3, 24) if audible else 60
    gain_db = loud_level_db(wave) - snr_db - 10 * np.log10(np.mean(noise**2) / present.mean())
    labels = np.pad(present * strength_at_snr(snr_db), (0, 2), mode="edge")
    return name, wave + noise * 10 ** (gain_db / 20), labels


def _narrowed(wave, rng):
    if rng.random() < 0.6:
        name, _, narrow = _apply("band_limited", wave, rng)
        return name, narrow
    order = rng.choice([2, 3, 4, 6, 8, 16])
    if rng.random() < 0.25:
        edge_hz = rng.uniform(120, 600)
        return "thin", _shaped(wave, lambda hz: (1 + (edge_hz / hz) ** (2 * order)) ** -0.5)
    edge_hz = rng.uniform(1000, 3500) if order < 4 else rng.uniform(2500, 6800)
    return "low_pass", _shaped(wave, lambda hz: (1 + (hz / edge_hz) ** (2 * order)) ** -0.5)


def _edges(wave, narrow):
    """How dull and how thin the filter between the two waves is."""
    before, after = (np.abs(fft.rfft(each, 2**17)[:-1]) ** 2 for each in (wave, narrow))
    gains = after.reshape(512, -1).sum(axis=1) / (before.reshape(512, -1).sum(axis=1) + 1e-20)
    hz = (np.arange(512) + 0.5) * RATE_HZ / 1024
    peak = 20 + gains[20:200].argmax()
    above, below = hz[peak:][gains[peak:] < 0.1], hz[:peak][gains[:peak] < 0.25]
    return np.interp(above.min(initial=8000), *DULL), np.interp(below.max(initial=0), *THIN)
