"""Takes that lack their top or their bass.

A steep edge is read from the spectrum. A gentle slope looks much like a dark voice there, so it
is left to the network, which sees each sound of the line.
"""

import numpy as np

from dubjudge.core.spans import Hertz, Span
from dubjudge.evidence.artifacts.defect import (
    MAX_STRENGTH,
    MIN_STRENGTH,
    Array,
    Defect,
    confidence_at,
)
from dubjudge.evidence.artifacts.texture import rate_texture
from dubjudge.evidence.sound import BIN_HZ, WORKING_LEVEL_DBFS, Sound

EDGES_HZ = (1000, 3000, 4000, 5000, 6000, 7000, 8000, 11_000, 15_000)
STRENGTHS = (MAX_STRENGTH, 2.35, 2.0, 1.4, 0.9, 0.66, 0.58, 0.25, 0.0)
# The network hears a 16 kHz copy, so its ratings start from what that rate costs.
WIDEBAND_STRENGTH = 0.6
WIDEBAND_HZ = 8000
FULL_ENOUGH_HZ = 7000
UNPROVEN_STRENGTH = 1.05
# Ratings under the first are the network's scatter; from the second on they count in full.
TRUSTED_RATINGS = (0.25, 0.7)
# Levels of one bin against the speech. Requantising a quiet take can fill the bins to the first.
EMPTY_DB = -80.0
FAINT_DB = -70.0
# No voice loses this much within an eighth of its frequency and never regains it.
CLIFF_DB = (15.0, 23.0)
LOWEST_CLIFF_HZ = 1500
# A band this far under the strongest one adds nothing that is heard.
AUDIBLE_RANGE_DB = 50.0
BASS_RANGE_DB = 15.0


def detect(sound: Sound) -> list[Defect]:
    """One defect for the whole take, if it is short of the full band."""
    from scipy import ndimage

    power = ndimage.uniform_filter1d(sound.spectrogram, 5, axis=1)
    quiet, loud, loudest = (
        10 * np.log10(np.maximum(np.percentile(power, (20, 90, 99), axis=0), 1e-16))
        - WORKING_LEVEL_DBFS
    )
    # Sheer absence may be a line with no fricatives, so it counts for no more than 8 kHz does.
    heard = (loudest > FAINT_DB) | ((loudest > EMPTY_DB) & (loudest > quiet + 12))
    edge_hz = min(sound.rate_hz / 2, max(WIDEBAND_HZ, _highest_hz(heard)))
    strength = _strength_at(edge_hz)
    cliff_hz, trust = _cliff(np.maximum(loudest, EMPTY_DB))
    if trust > 0.5:
        edge_hz = min(edge_hz, cliff_hz)
    strength += trust * max(0.0, _strength_at(cliff_hz) - strength)
    ratings = rate_texture(sound)
    dull, thin = (_rated_strength(each) for each in (ratings.dull, ratings.thin))
    if trust <= 0.5 and dull > max(strength, WIDEBAND_STRENGTH + 0.3):
        edge_hz = min(edge_hz, _highest_hz(loudest > loudest.max() - AUDIBLE_RANGE_DB))
    if edge_hz > FULL_ENOUGH_HZ:  # the spectrum does not bear the network out
        dull = min(dull, UNPROVEN_STRENGTH)
    strength = min(MAX_STRENGTH, max(strength, dull, thin))
    if strength < MIN_STRENGTH:
        return []
    measurements = {"upper_edge_hz": round(edge_hz, -1)}
    lacks = [f"above {edge_hz / 1000:.1f} kHz"]
    if thin > WIDEBAND_STRENGTH + 0.3:
        lower_hz = BIN_HZ * float(np.argmax(loud > loud.max() - BASS_RANGE_DB))
        measurements["lower_edge_hz"] = lower_hz
        lacks = [f"below {lower_hz:.0f} Hz", *(lacks if edge_hz < FULL_ENOUGH_HZ else [])]
    description = f"A narrow band, with little sound {' or '.join(lacks)}"
    span, confidence = Span(0.0, sound.duration_s), confidence_at(strength)
    # A word or two may hold no sound that has a top to lose, so only the sample rate is sure.
    proven = _strength_at(sound.rate_hz / 2)
    return [Defect("band_limited", span, strength, confidence, description, measurements, proven)]


def _strength_at(edge_hz: Hertz) -> float:
    return float(np.interp(edge_hz, EDGES_HZ, STRENGTHS))


def _highest_hz(bins: Array) -> Hertz:
    return BIN_HZ * float(np.flatnonzero(bins).max(initial=0) + 1)


def _rated_strength(ratings: Array) -> float:
    rating = float(np.median(ratings))
    return float(np.interp(rating, TRUSTED_RATINGS, (0, 1))) * (WIDEBAND_STRENGTH + rating)


def _cliff(levels_db: Array) -> tuple[Hertz, float]:
    """Where the spectrum drops for good to next to nothing, and how sure that is (0 to 1)."""
    beyond_db = np.maximum.accumulate(levels_db[::-1])[::-1]
    tops = np.arange(round(LOWEST_CLIFF_HZ / BIN_HZ), len(levels_db))
    feet = tops + np.maximum(8, tops // 8)
    tops, feet = tops[feet < len(levels_db) - 2], feet[feet < len(levels_db) - 2]
    if len(tops) == 0:
        return EDGES_HZ[-1], 0.0
    drops_db = (beyond_db[tops] - beyond_db[feet]) * np.interp(
        beyond_db[feet], (FAINT_DB, FAINT_DB + 6), (1, 0)
    )
    steepest = int(drops_db.argmax())
    # On a long slope the steepest part depends on the noise floor; its start does not.
    slope_db = beyond_db[tops] - beyond_db[feet]
    start = int(np.flatnonzero(slope_db[: steepest + 1] < CLIFF_DB[0]).max(initial=0))
    edge_hz = _highest_hz(levels_db > beyond_db[tops[start]] - 10)
    return edge_hz, float(np.interp(drops_db[steepest], CLIFF_DB, (0, 1)))
