"""Audible damage from a vocoder, a codec or too few bits. Clean synthetic speech is no defect."""

import numpy as np

from dubjudge.core.spans import Decibels, Span
from dubjudge.evidence.artifacts.defect import (
    MAX_STRENGTH,
    MIN_STRENGTH,
    Defect,
    confidence_at,
    strong_stretches,
)
from dubjudge.evidence.artifacts.texture import STEP_S, rate_texture
from dubjudge.evidence.sound import WORKING_LEVEL_DBFS, Sound

# How far the rounding error lies under the speech, and the strength that goes with it.
ROUNDING_UNDER_DB = (5.0, 24.0, 33.0, 40.0)
ROUNDING_STRENGTHS = (MAX_STRENGTH, 1.8, 0.5, 0.0)
MOST_SAMPLES_COUNTED = 200_000


def detect(sound: Sound) -> list[Defect]:
    """Stretches whose fine structure is that of resynthesised, starved or bit-crushed speech."""
    rated = rate_texture(sound).synthetic
    under_db = _rounding_under_db(sound)
    crushed = float(np.interp(under_db, ROUNDING_UNDER_DB, ROUNDING_STRENGTHS))
    if crushed >= max(MIN_STRENGTH, rated.max()):
        description = f"Too few bits, with the rounding error {under_db:.0f} dB under the speech"
        measurements = {"rounding_under_speech_db": round(under_db, 1)}
        span, confidence = Span(0.0, sound.duration_s), confidence_at(crushed)
        return [Defect("synthetic", span, crushed, confidence, description, measurements)]
    return [
        Defect(
            "synthetic",
            span,
            strength,
            confidence_at(strength),
            "A processed sound, as from a vocoder or codec",
            {"damage_rating": round(strength, 2)},
            proven=crushed,
        )
        for span, strength in strong_stretches(rated, STEP_S, sound.duration_s)
    ]


def _rounding_under_db(sound: Sound) -> Decibels:
    """From the step between the values that the samples take."""
    some = sound.samples[:: len(sound.samples) // MOST_SAMPLES_COUNTED + 1]
    steps = np.diff(np.unique(some))
    # A handful of samples lie far apart whatever their precision.
    if len(steps) == 0 or len(steps) > len(some) / 10:
        return ROUNDING_UNDER_DB[-1]
    return WORKING_LEVEL_DBFS - float(20 * np.log10(np.median(steps) / np.sqrt(12)))
