"""Background noise, throughout or in bursts: hiss, rumble, a crowd."""

import numpy as np

from dubjudge.core.spans import Decibels, Span
from dubjudge.evidence.artifacts.defect import (
    MAX_STRENGTH,
    MIN_STRENGTH,
    Array,
    Defect,
    confidence_at,
    strong_stretches,
)
from dubjudge.evidence.artifacts.texture import STEP_S, rate_texture
from dubjudge.evidence.sound import BIN_HZ, FRAME_S, WORKING_LEVEL_DBFS, Sound

# Noise 22 dB under the speech is plain, with room to spare for a reference's own faint noise.
SNRS_DB = (0.0, 22.0, 32.0, 42.0)
STRENGTHS = (MAX_STRENGTH, 1.5, 0.45, 0.0)
# A rating that lasts less than this is a breath or a fricative.
MIN_BURST_S = 0.22
# A burst stands this far above the noise that is there throughout.
BURST_OVER_STEADY = 0.7
HISS_FROM_HZ = 8000
HISS_BAND_HZ = 1000
# No sibilant holds its level for this long.
MIN_HISS_S = 0.6
# A bright voice may fill the top for longer, but only hiss is so often so near its floor.
AT_FLOOR_PERCENT = 40
AT_FLOOR_DB = 2.0


def strength_at_snr(snr_db: Decibels | Array) -> Array:
    return np.asarray(np.interp(snr_db, SNRS_DB, STRENGTHS))


def detect(sound: Sound) -> list[Defect]:
    """The noise that is there throughout, and the bursts that rise above it."""
    from scipy import ndimage

    rated = rate_texture(sound).noise
    hiss = _hiss_strengths(sound)
    rated = np.maximum(rated, hiss[np.minimum(np.arange(len(rated)), len(hiss) - 1)])
    lasting = ndimage.grey_opening(ndimage.median_filter(rated, 5), round(MIN_BURST_S / STEP_S))
    steady = float(np.percentile(lasting, 20))
    rise = lasting - steady
    # A small rise is the rating's own scatter; fading it in keeps the strength continuous.
    trust = float(np.clip(2 * rise.max() / BURST_OVER_STEADY - 1, 0, 1))
    throughout = trust * steady + (1 - trust) * float(np.median(lasting))
    found = []
    if throughout >= MIN_STRENGTH:
        found.append(_defect("Background noise", Span(0.0, sound.duration_s), throughout))
    for span, height in strong_stretches(trust * rise, STEP_S, sound.duration_s, max_gap_s=0.3):
        found.append(_defect("A burst of noise", span, trust * steady + height))
    return found


def _hiss_strengths(sound: Sound) -> Array:
    """The strength of steady noise above 8 kHz, where the network does not listen."""
    from scipy import ndimage

    power = sound.spectrogram[:, round(HISS_FROM_HZ / BIN_HZ) :]
    width = round(HISS_BAND_HZ / BIN_HZ)
    count, held = power.shape[1] // width, round(MIN_HISS_S / FRAME_S)
    if count == 0 or len(power) < held:
        return np.zeros(1)
    bands = power[:, : count * width].reshape(len(power), count, width)
    # The median ignores a whine, which is hum. For noise it is ln 2 of the mean.
    total = np.median(bands, axis=2).sum(axis=1) * width / np.log(2)
    total = ndimage.median_filter(total, 5)
    # Mirrored at the edge, the sibilant that opens a line would seem to last twice as long.
    least = ndimage.minimum_filter1d(total, held | 1, mode="constant")
    usual = ndimage.percentile_filter(total, AT_FLOOR_PERCENT, held | 1)
    is_steady = usual <= least * 10 ** (AT_FLOOR_DB / 10)
    floor = ndimage.maximum_filter1d(np.where(is_steady, least, 0), held | 1)
    return strength_at_snr(WORKING_LEVEL_DBFS - 10 * np.log10(floor + 1e-12))


def _defect(what: str, span: Span, strength: float) -> Defect:
    snr_db = float(np.interp(strength, STRENGTHS[::-1], SNRS_DB[::-1]))
    level = f"about {snr_db:.0f} dB under" if snr_db >= 3 else "at least about as loud as"
    description = f"{what}, {level} the speech"
    measurements = {"estimated_snr_db": round(snr_db, 1)}
    return Defect("noise", span, strength, confidence_at(strength), description, measurements)
