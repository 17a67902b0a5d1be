"""Who a voice sounds like, its register and weight, and the melody of its line."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.frames import level_db, mask_of, mel_power
from dubjudge.core.spans import Decibels, Hertz, Seconds, extent_of
from dubjudge.evidence.sound import MODEL_RATE_HZ, Sound, cut_16k
from dubjudge.models import pitch
from dubjudge.models.voice import embed_voice

MIN_VOICED_S = 0.15
ENDING_S = 0.4
ACCENT_S = 0.12
# Mel bands of 40 that cover 300 Hz to 1 kHz and 1 to 3.4 kHz: both survive a telephone line.
BODY_BANDS = slice(4, 13)
PRESENCE_BANDS = slice(13, 29)


@dataclass(frozen=True)
class Melody:
    median_hz: Hertz
    range_semitones: float  # from the 10th to the 90th percentile
    ending_semitones: float  # how far the last voiced stretch rises (or, below 0, falls)


@dataclass(frozen=True)
class Prosody:
    melody: Melody | None  # None for a whisper
    presence_db: Decibels  # 1 to 3.4 kHz over 300 Hz to 1 kHz: low is dark and soft
    accent_s: Seconds  # where level and pitch together peak
    build_db: Decibels  # the last third's loud syllables over the first third's


def measure_prosody(sound: Sound) -> Prosody:
    pitch_hz = pitch.track_pitch_hz(sound.samples_16k, extent_of(sound.speech))
    in_speech = mask_of(sound.speech, len(pitch_hz), pitch.HOP_S)
    semitones = _without_octave_slips(12 * np.log2(np.where(in_speech, pitch_hz, np.nan)))
    levels = level_db(sound.samples_16k, MODEL_RATE_HZ, 0.04, pitch.HOP_S)[: len(pitch_hz)]
    voiced = np.isfinite(semitones)
    return Prosody(
        melody=_melody(semitones[voiced]),
        presence_db=_presence_db(sound),
        accent_s=_accent_s(levels, semitones),
        build_db=_build_db(levels[in_speech[: len(levels)]]),
    )


def _without_octave_slips(semitones: NDArray[np.float64]) -> NDArray[np.float64]:
    """Creak and hum read as a pitch far under the voice's own."""
    if not np.isfinite(semitones).any():
        return semitones
    return np.where(semitones < np.nanmedian(semitones) - 10, np.nan, semitones)


def _melody(semitones: NDArray[np.float64]) -> Melody | None:
    if len(semitones) * pitch.HOP_S < MIN_VOICED_S:
        return None
    low, median, high = np.percentile(semitones, [10, 50, 90])
    before, _, last = np.array_split(semitones[-round(ENDING_S / pitch.HOP_S) :], 3)
    return Melody(
        float(2 ** (median / 12)), float(high - low), float(np.median(last) - np.median(before))
    )


def _presence_db(sound: Sound) -> Decibels:
    """Taken from the louder half of the speech, which noise reaches last."""
    power = mel_power(sound.samples_16k, 40)
    power = power[mask_of(sound.speech, len(power), 0.01)] + 1e-10
    body, presence = power[:, BODY_BANDS].sum(axis=1), power[:, PRESENCE_BANDS].sum(axis=1)
    loud = body + presence >= np.median(body + presence)
    return float(np.mean(10 * np.log10(presence[loud] / body[loud])))


def _accent_s(levels: NDArray[np.float64], semitones: NDArray[np.float64]) -> Seconds:
    from scipy import ndimage

    voiced = np.isfinite(semitones)
    height = np.where(voiced, semitones - np.median(semitones[voiced]), -6) if voiced.any() else 0
    prominence = np.maximum(levels, levels.max() - 20) + height
    smooth = ndimage.uniform_filter1d(prominence, round(ACCENT_S / pitch.HOP_S))
    return float((smooth.argmax() + 0.5) * pitch.HOP_S)


def _build_db(levels: NDArray[np.float64]) -> Decibels:
    if len(levels) < 3:
        return 0.0
    first, _, last = (np.percentile(third, 80) for third in np.array_split(levels, 3))
    return float(last - first)


TELEPHONE_BAND_HZ = (350, 3000)


def take_voiceprint(sound: Sound, *, is_narrow: bool) -> tuple[float, ...]:
    """A unit vector. The encoder takes a narrow band for another speaker, so a narrowband take is
    compared with others in that band."""
    speech = np.concatenate([cut_16k(sound, span) for span in sound.speech])
    if is_narrow:
        from scipy import signal

        band = signal.butter(6, TELEPHONE_BAND_HZ, "bandpass", fs=MODEL_RATE_HZ, output="sos")
        speech = signal.sosfilt(band, speech).astype(np.float32)
    return tuple(embed_voice(speech).tolist())
