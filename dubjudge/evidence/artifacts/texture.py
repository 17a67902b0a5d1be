"""The texture of 16 kHz speech, and a small network that rates it on the defects' common scale.

Noise fills the valleys between harmonics, a room holds the fine structure from frame to frame,
and vocoders lose (or exaggerate) the sharp pulse that starts each pitch period.
`scripts/fit_sustained_defects.py` fits the network, on faults put into clean speech.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from dubjudge.audio.clip import Samples
from dubjudge.audio.frames import level_db
from dubjudge.evidence.artifacts.defect import MAX_STRENGTH, Array
from dubjudge.evidence.sound import Sound

RATE_HZ = 16_000
HOP = 160
SHORT, LONG = 512, 1024
LEVEL_BANDS = 28
# Bins of the short window, from 60 Hz to 7 kHz, over which fine structure is summarised.
DETAIL_EDGES = np.array([2, 16, 32, 56, 88, 128, 176, 224])
PULSE_BANDS = ((2, 34), (24, 88), (72, 136), (144, 208))
# Dither this far under the speech hides whatever requantising or gating does to the quiet parts.
DITHER_UNDER_DB = 54.0


def loud_level_db(samples: Samples) -> float:
    """The level of the loud frames, against which every other level is taken."""
    levels = np.sort(level_db(samples, RATE_HZ, 0.03, 0.01))
    levels = levels[: max(1, len(levels) - 8)]
    return float(levels[levels > levels[-1] - 15].mean())


def texture(samples: Samples) -> Array:
    """One row for each `HOP`, of which the first `LEVEL_BANDS` columns are levels in bels."""
    dither = np.random.default_rng(0).standard_normal(len(samples), dtype=np.float32)
    wave = samples * 10 ** (-loud_level_db(samples) / 20) + dither * 10 ** (-DITHER_UNDER_DB / 20)
    short, long = _spectrum(wave, SHORT), _spectrum(wave, LONG)
    power, long_power = (np.abs(each) ** 2 + 1e-7 for each in (short, long))
    bank = _band_bank()
    levels = power @ (bank / bank.sum(axis=0))
    whitened = short * np.exp(-0.5 * np.log(levels) @ bank.T)
    columns = [
        np.log10(levels),
        *_fine_structure(power, DETAIL_EDGES, (2,)),
        *_fine_structure(long_power, 2 * DETAIL_EDGES, (6,)),
        _phase_steadiness(whitened),
        *_pulses(whitened),
        *_periodicity(long_power),
    ]
    return np.column_stack(columns).astype(np.float32)


def _spectrum(wave: Array, size: int) -> Array:
    from scipy import fft

    padded = np.pad(wave, (size // 2 - HOP // 2, size), mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, size)[::HOP][: -(-len(wave) // HOP)]
    return fft.rfft(frames * np.hanning(size).astype(np.float32))


@cache
def _band_bank() -> Array:
    """Triangles that sum to one in every bin, a little wider in the bass than the mel scale's."""
    warped = np.log1p(np.linspace(0, RATE_HZ / 2, SHORT // 2 + 1) / 1000)
    position = warped / warped[-1] * (LEVEL_BANDS - 1)
    return np.maximum(0, 1 - np.abs(position[:, None] - np.arange(LEVEL_BANDS))).astype(np.float32)


def _band_mean(values: Array, edges: Array) -> Array:
    sums = np.add.reduceat(values[:, : edges[-1]], edges[:-1], axis=1)
    return sums / np.diff(edges).astype(np.float32)


def _earlier(values: Array, frames: int) -> Array:
    return values[np.maximum(np.arange(len(values)) - frames, 0)]


def _fine_structure(power: Array, edges: Array, lags: tuple[int, ...]) -> list[Array]:
    """How deep the ripple across frequency is, and how much of it an earlier frame had too."""
    from scipy import ndimage

    log_power = np.log(power)
    ripple = log_power - ndimage.uniform_filter1d(log_power, power.shape[1] // 20 | 1, axis=1)
    depth = np.sqrt(_band_mean(ripple**2, edges)) + 1e-3
    kept = [
        _band_mean(ripple * _earlier(ripple, lag), edges) / (depth * _earlier(depth, lag))
        for lag in lags
    ]
    return [np.log(depth), *kept]


def _phase_steadiness(whitened: Array) -> Array:
    """Near 1 where each partial's phase advances as it did a frame before."""
    advance = whitened * _earlier(whitened, 1).conj()
    bend = advance * _earlier(advance, 1).conj()
    return _band_mean(bend.real, DETAIL_EDGES) / (_band_mean(np.abs(bend), DETAIL_EDGES) + 1e-9)


def _pulses(whitened: Array) -> list[Array]:
    """How peaked each band's envelope is, and whether neighbouring bands peak together."""
    from scipy import fft

    middle = slice(12, 52)
    window = np.hanning(64).astype(np.float32)[middle] ** 2
    columns, shapes = [], []
    for first, last in PULSE_BANDS:
        envelope = np.abs(fft.ifft(whitened[:, first:last], 64)[:, middle]) ** 2 / window + 1e-9
        envelope /= envelope.mean(axis=1, keepdims=True)
        columns += [np.log(np.mean(envelope**2, axis=1)), np.log(envelope).mean(axis=1)]
        rise = np.diff(np.sqrt(envelope), axis=1)
        rise /= np.sqrt(np.mean(rise**2, axis=1, keepdims=True)) + 1e-6
        columns.append(np.mean(rise * rise * rise, axis=1))
        shape = envelope - 1
        shapes.append(shape / (shape.std(axis=1, keepdims=True) + 1e-6))
    columns += [np.mean(shapes[a] * shapes[b], axis=1) for a, b in ((0, 1), (1, 2), (2, 3), (0, 2))]
    residual = fft.irfft(whitened[:, :96], 256)[:, 48:208]
    residual /= residual.std(axis=1, keepdims=True) + 1e-9
    return [*columns, np.abs(np.mean(residual * residual * residual, axis=1))]


def _periodicity(long_power: Array) -> list[Array]:
    """The height of the cepstral peak, and how far its pitch moves."""
    from scipy import fft

    shortest = 16  # lags at 8 kHz: 500 Hz down to 62 Hz
    cepstrum = fft.irfft(np.log(long_power[:, : LONG // 4 + 1]))[:, shortest:130]
    log_period = np.log(cepstrum.argmax(axis=1) + shortest)
    moves = [np.minimum(np.abs(log_period - _earlier(log_period, lag)), 0.1) for lag in (1, 5)]
    return [cepstrum.max(axis=1), *moves]


WEIGHTS_PATH = Path(__file__).with_name("texture_weights.npz")
STEP_S = 2 * HOP / RATE_HZ
DILATIONS = (1, 2, 4, 8, 16)
PERCENTILES = (3, 20, 50, 97)
# A long take is rated in pieces no longer than this, which bounds memory and places its faults.
PIECE_S = 12.0
# A sound shorter than this is too little to rate, and gets zeros.
MIN_RATED_S = 0.3


@dataclass(frozen=True)
class Ratings:
    """Strengths for each `STEP_S`. Only `noise` varies within a piece."""

    noise: Array
    reverb: Array
    synthetic: Array
    dull: Array  # beyond what a 16 kHz sample rate costs
    thin: Array


_rated: WeakKeyDictionary[Sound, Ratings] = WeakKeyDictionary()


def rate_texture(sound: Sound) -> Ratings:
    """The ratings, computed once for all the detectors that read them."""
    if sound not in _rated:
        samples = sound.samples_16k
        if sound.duration_s < MIN_RATED_S:
            table = np.zeros((1, 5))
        else:
            count = int(np.ceil(sound.duration_s / PIECE_S))
            size = int(np.ceil(len(samples) / count / (2 * HOP))) * 2 * HOP
            pieces = (samples[start : start + size] for start in range(0, len(samples), size))
            table = np.concatenate([_rate_piece(piece) for piece in pieces])
        _rated[sound] = Ratings(*np.clip(table, 0, MAX_STRENGTH).T)
    return _rated[sound]


def network_inputs(frames: Array) -> tuple[Array, Array]:
    """Frames joined in pairs, and the spread of each band's level over all of them."""
    even = np.pad(frames, ((0, len(frames) % 2), (0, 0)), mode="edge")
    spread = np.percentile(frames[:, :LEVEL_BANDS], PERCENTILES, axis=0).ravel()
    return even.reshape(len(even) // 2, -1), spread.astype(np.float32)


@cache
def _weights() -> dict[str, Array]:
    with np.load(WEIGHTS_PATH) as file:
        return {name: file[name].astype(np.float32) for name in file.files}


def _layer(name: str, values: Array) -> Array:
    return values @ _weights()[f"{name}.weight"].T + _weights()[f"{name}.bias"]


def _rate_piece(samples: Array) -> Array:
    # The working level is -20 dBFS, so a piece this faint is a pause between lines.
    if np.abs(samples).max() < 1e-3:
        return np.zeros((-(-len(samples) // (2 * HOP)), 5))
    weights = _weights()
    steps, spread = network_inputs(texture(samples))
    steps = (steps - weights["step_mean"]) / weights["step_scale"]
    spread = (spread - weights["spread_mean"]) / weights["spread_scale"]
    hidden = np.maximum(_layer("entry", steps), 0)
    for index, dilation in enumerate(DILATIONS):
        padded = np.pad(hidden, ((dilation, dilation), (0, 0)))
        around = np.hstack([padded[: len(hidden)], hidden, padded[2 * dilation :]])
        hidden = hidden + np.maximum(_layer(f"blocks.{index}", around), 0)
    pooled = np.concatenate([hidden.mean(axis=0), np.sqrt(hidden.var(axis=0) + 1e-3), spread])
    summary = np.maximum(_layer("summary", pooled), 0)
    local = np.maximum(_layer("local", hidden) + _layer("context", summary), 0)
    whole = np.tile(_layer("whole", summary), (len(hidden), 1))
    return np.hstack([_layer("noise", local), whole])
