"""Clips as 16-bit FLAC, scaled to use its whole range."""

import io
import math
import sqlite3
from typing import NamedTuple

import numpy as np

from dubjudge.audio.clip import Clip
from dubjudge.audio.interrupts import uninterrupted

_FULL_SCALE = 32768
# Above this, FLAC counts in tens of hertz, which a pulled-down 95,904 Hz does not fit.
_MAX_EXACT_RATE_HZ = 65535


class PackedClip(NamedTuple):
    """`flac` holds the clip's `length` samples times `gain`."""

    rate_hz: int
    length: int
    gain: float
    flac: bytes


def pack(clip: Clip) -> PackedClip:
    import soundfile

    # A reviewer hears what the audience would. An empty FLAC cannot be opened, so an empty clip is
    # written as one silent sample.
    samples = clip.as_delivered.astype(np.float64) if len(clip.samples) else np.zeros(1)
    peak = max(samples.max() * _FULL_SCALE / (_FULL_SCALE - 1), -samples.min())
    # A power of two gives 16-bit audio back exactly.
    gain = 2.0 ** math.floor(-math.log2(peak)) if peak else 1.0
    whole = np.rint(samples * gain * _FULL_SCALE).astype(np.int16)
    file = io.BytesIO()
    rate_hz = clip.rate_hz if clip.rate_hz <= _MAX_EXACT_RATE_HZ else round(clip.rate_hz, -1)
    with uninterrupted():
        soundfile.write(file, whole, rate_hz, format="FLAC", subtype="PCM_16")
    return PackedClip(clip.rate_hz, len(clip.samples), gain, file.getvalue())


def unpack(packed: PackedClip) -> Clip | None:
    """The clip at its original level, or None if the FLAC is damaged."""
    import soundfile

    try:
        with uninterrupted():
            samples, _ = soundfile.read(io.BytesIO(packed.flac), frames=packed.length)
    except soundfile.LibsndfileError:
        return None
    if len(samples) != packed.length:
        return None
    return Clip((samples / packed.gain).astype(np.float32), packed.rate_hz)


def read_packed(sql: sqlite3.Connection, digest: str) -> PackedClip | None:
    query = "SELECT rate_hz, length, gain, flac FROM clips WHERE digest = ?"
    row = sql.execute(query, (digest,)).fetchone()
    return PackedClip(*row) if row else None
