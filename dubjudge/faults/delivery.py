"""Recipes that drain or exaggerate a take's melody and stress."""

from dataclasses import replace
from functools import partial

import numpy as np

from dubjudge.audio.clip import Samples
from dubjudge.audio.frames import level_db
from dubjudge.faults.intonation import Contour, pitch_semitones, shift_pitch
from dubjudge.faults.local_places import between
from dubjudge.faults.recipe import CleanTake, FaultyTake, Recipe, UnsuitableTakeError

# What the pitch range is multiplied by, from mild to gross, and the range of loudness with it.
PITCH_SCALE = {"flat": (0.3, 0.03), "overacted": (1.9, 2.8)}
LOUDNESS_SCALE = {"flat": (0.5, 0.2), "overacted": (1.5, 2.0)}
MIN_SPREAD_SEMITONES = 1.0
MAX_SHIFT_SEMITONES = 10.0
# Levels further than this under the loudest are pauses, whose noise must not be raised.
SPEECH_RANGE_DB = 20.0
LEVEL_HOP_S = 0.01


def _rescale(
    kind: str, with_dynamics: bool, take: CleanTake, strength: float, _: np.random.Generator
) -> FaultyTake:
    pitch, scale = pitch_semitones(take), between(*PITCH_SCALE[kind], strength)
    own, wanted = _spread(pitch), max(_spread(pitch_semitones(take.reference)), 0.1)
    if own < MIN_SPREAD_SEMITONES or abs(np.log(own * scale / wanted)) < abs(np.log(own / wanted)):
        raise UnsuitableTakeError("The change would not take its melody away from the reference's.")
    shift = np.nan_to_num((pitch - np.nanmedian(pitch)) * (scale - 1))
    samples = shift_pitch(take, pitch, shift.clip(-MAX_SHIFT_SEMITONES, MAX_SHIFT_SEMITONES))
    if with_dynamics:
        loudness_scale = between(*LOUDNESS_SCALE[kind], strength)
        samples = _rescale_loudness(replace(take, samples=samples), loudness_scale)
    return FaultyTake(samples)


def _spread(pitch: Contour) -> float:
    """A standard deviation that the tracker's octave errors do not move."""
    low, high = np.nanpercentile(pitch, [16, 84])
    return float(high - low) / 2


def _rescale_loudness(take: CleanTake, scale: float) -> Samples:
    levels = level_db(take.samples, take.rate_hz, 0.15, LEVEL_HOP_S)
    under_db = levels.max() - levels
    # The gain returns to 0 dB across the range below speech.
    gain_db = (1 - scale) * np.interp(
        under_db, [0, SPEECH_RANGE_DB, 2 * SPEECH_RANGE_DB], [0, SPEECH_RANGE_DB, 0]
    )
    times_s = np.arange(len(take.samples)) / take.rate_hz
    gain_db = np.interp(times_s, (np.arange(len(levels)) + 0.5) * LEVEL_HOP_S, gain_db)
    return (take.samples * 10 ** (gain_db / 20)).astype(np.float32)


RECIPES: tuple[Recipe, ...] = tuple(
    Recipe(kind, name, partial(_rescale, kind, with_dynamics))
    for kind in PITCH_SCALE
    for name, with_dynamics in (("pitch_range", False), ("pitch_and_dynamics", True))
)
