"""Recipes that change who seems to be speaking, or add a sound that is not a word."""

from functools import partial

import numpy as np

from dubjudge.audio.clip import Samples
from dubjudge.core.spans import Span, to_samples
from dubjudge.faults.editing import change_speed, change_tempo, join, room_tone
from dubjudge.faults.intonation import Contour, pitch_semitones, shift_pitch
from dubjudge.faults.local_places import between, loud_rms, speech_extent
from dubjudge.faults.recipe import CleanTake, FaultyTake, Recipe

OPEN_VOWEL_HZ = ((750, 130), (1250, 160), (2600, 250))  # each formant's centre and width


def _resize_voice(take: CleanTake, strength: float, _: np.random.Generator) -> FaultyTake:
    """Pitch and formants move together, as for a larger or a smaller speaker."""
    factor = 2 ** (_away(take, pitch_semitones(take)) * between(4, 7, strength) / 12)
    return FaultyTake(change_tempo(change_speed(take.samples, factor), take.rate_hz, 1 / factor))


def _change_register(take: CleanTake, strength: float, _: np.random.Generator) -> FaultyTake:
    pitch = pitch_semitones(take)
    shift = np.full_like(pitch, _away(take, pitch) * between(5, 8, strength))
    return FaultyTake(shift_pitch(take, pitch, shift))


def _away(take: CleanTake, pitch: Contour) -> int:
    """Up or down. A shift towards the reference's voice would be no fault."""
    return 1 if np.nanmedian(pitch) >= np.nanmedian(pitch_semitones(take.reference)) else -1


def _add_vocalization(
    is_laugh: bool, take: CleanTake, strength: float, rng: np.random.Generator
) -> FaultyTake:
    count = int(rng.integers(4, 7)) if is_laugh else 2
    bursts = [_exhale(take.rate_hz, is_laugh, index, rng) for index in range(count)]
    sound = np.concatenate(bursts) * np.float32(loud_rms(take) * between(0.6, 1.5, strength))
    extent, gap = speech_extent(take), room_tone(take, 0.3, rng)
    length_s = len(sound) / take.rate_hz
    if rng.random() < 0.5:
        return FaultyTake(join(take.rate_hz, sound, gap, take.samples), (Span(0, length_s),))
    line = take.samples[: to_samples(extent.end_s + 0.1, take.rate_hz)]
    start_s = (len(line) + len(gap)) / take.rate_hz
    samples = join(take.rate_hz, line, gap, sound, gap)
    return FaultyTake(samples, (Span(start_s, start_s + length_s),))


def _exhale(rate_hz: int, is_voiced: bool, index: int, rng: np.random.Generator) -> Samples:
    """One "ha" of a laugh, or one bark of a cough: a source through an open vowel's formants."""
    from scipy import signal

    times_s = np.arange(to_samples(0.19 if is_voiced else 0.3, rate_hz)) / rate_hz
    source = rng.normal(size=len(times_s))
    if is_voiced:
        pitch_hz = (280 - 18 * index) * (1 - times_s)
        source = 0.25 * source + signal.sawtooth(2 * np.pi * np.cumsum(pitch_hz) / rate_hz)
    shaped = sum(
        signal.lfilter(*signal.iirpeak(centre_hz, centre_hz / width_hz, rate_hz), source)
        for centre_hz, width_hz in OPEN_VOWEL_HZ
    )
    burst = (shaped + 0.1 * source) * (1 - np.exp(-times_s / 0.015)) * np.exp(-times_s / 0.06)
    return (burst / burst[: len(burst) // 2].std()).astype(np.float32)


RECIPES: tuple[Recipe, ...] = (
    Recipe("voice_mismatch", "pitch_and_formants", _resize_voice),
    Recipe("voice_mismatch", "pitch_alone", _change_register),
    Recipe("vocalization", "laugh", partial(_add_vocalization, True)),
    Recipe("vocalization", "cough", partial(_add_vocalization, False)),
)
