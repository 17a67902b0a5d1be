"""How distinct a voice's sounds are, how much its pitch moves, and how its spectrum ends."""

from dataclasses import dataclass

import numpy as np

from dubjudge.audio.frames import level_db, mask_of, mel_power
from dubjudge.core.spans import Decibels
from dubjudge.evidence.sound import BIN_HZ, MODEL_RATE_HZ, Sound
from dubjudge.models import pitch

# Mel bands of 40 that cover the formants, from 300 Hz to 4.5 kHz.
FORMANT_BANDS = slice(4, 33)
# Softer frames than this are mostly whatever lies behind the voice.
LOUD_RANGE_DB = 20.0
GLIDE_FRAMES = 4
MIN_GLIDES = 12
EDGES_HZ = (1500, 5200)
EDGE_WIDTH = 1.35
# A fall that starts this far under the strongest band takes away nothing that was heard.
AUDIBLE_RANGE_DB = 45.0


@dataclass(frozen=True)
class Clarity:
    # How far the spectrum's shape varies from sound to sound. Mumbling and noise lower it.
    contrast_db: Decibels
    # The median. Unlike the range, a jump between two held notes leaves it at 0.
    glide_semitones_per_s: float | None  # None with too little voicing
    # The steepest lasting fall of the spectrum: a filter's edge is steep, and a muffled voice not.
    edge_fall_db: Decibels


def measure_clarity(sound: Sound) -> Clarity:
    return Clarity(_contrast_db(sound), _glide_semitones_per_s(sound), _edge_fall_db(sound))


def _contrast_db(sound: Sound) -> Decibels:
    from scipy import ndimage

    power = mel_power(sound.samples_16k, 40)
    power = power[mask_of(sound.speech, len(power), 0.01), FORMANT_BANDS] + 1e-10
    levels = 10 * np.log10(power.sum(axis=1))
    loud = power[levels > np.percentile(levels, 90) - LOUD_RANGE_DB]
    shapes = 10 * np.log10(ndimage.uniform_filter1d(loud, 3, axis=1))
    return float((shapes - shapes.mean(axis=1, keepdims=True)).std(axis=0).mean())


def _glide_semitones_per_s(sound: Sound) -> float | None:
    levels = level_db(sound.samples_16k, MODEL_RATE_HZ, 0.04, pitch.HOP_S)
    semitones = 12 * np.log2(pitch.track_pitch_hz(sound.samples_16k))[: len(levels)]
    levels = levels[: len(semitones)]
    # Hum has a pitch too, which is heard between the loud sounds.
    semitones[levels < np.percentile(levels, 60)] = np.nan
    glides = np.abs(semitones[GLIDE_FRAMES:] - semitones[:-GLIDE_FRAMES])
    glides = glides[np.isfinite(glides)]
    if len(glides) < MIN_GLIDES:
        return None
    return float(np.median(glides)) / (GLIDE_FRAMES * pitch.HOP_S)


def _edge_fall_db(sound: Sound) -> Decibels:
    levels = 10 * np.log10(np.percentile(sound.spectrogram, 99, axis=0) + 1e-16)
    beyond = np.maximum.accumulate(levels[::-1])[::-1]
    tops = np.arange(*(round(edge_hz / BIN_HZ) for edge_hz in EDGES_HZ))
    feet = np.round(tops * EDGE_WIDTH).astype(int)
    # Nothing at all lies over half the sample rate.
    beyond = np.pad(beyond, (0, feet[-1]), constant_values=-160)
    is_heard = beyond[tops] > beyond[0] - AUDIBLE_RANGE_DB
    return float((beyond[tops] - beyond[feet])[is_heard].max(initial=0))
