"""A small convolutional network that rates speech texture on the defects' common scale.

`scripts/fit_sustained_defects.py` fits it, on faults put into clean speech.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from dubjudge.evidence.artifacts._texture import HOP, LEVEL_BANDS, RATE_HZ, Array, texture
from dubjudge.evidence.artifacts.defect import MAX_STRENGTH
from dubjudge.evidence.sound import Sound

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
