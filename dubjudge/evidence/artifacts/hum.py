"""Mains hum, buzz and steady whines."""

from dataclasses import replace

import numpy as np

from dubjudge.core.spans import Decibels, Hertz, Span
from dubjudge.evidence.artifacts._stretches import MIN_STRENGTH, THROUGHOUT_SHARE, confidence_at
from dubjudge.evidence.artifacts._tones import Tone, find_tones
from dubjudge.evidence.artifacts.defect import MAX_STRENGTH, Defect
from dubjudge.evidence.sound import WORKING_LEVEL_DBFS, Sound

# Weighted level under the speech, and the strength that goes with it.
UNDER_DB = (10.0, 38.0, 42.5, 56.0)
STRENGTHS = (MAX_STRENGTH, 1.3, 0.45, 0.0)
# Roughly a third of A-weighting: dialogue is mixed loud, and hum is heard in its pauses.
AUDIBILITY_DB = {40: -10.0, 60: -7.5, 100: -5.5, 200: -3.5, 1000: 0.0, 9000: 0.0, 17_000: -8.0}
MAINS_HZ = np.concatenate([nominal * np.linspace(0.965, 1.035, 400) for nominal in (50, 60)])
# Passing tones nearly as loud as the speech, and at a voice's pitch, are a held note.
VOICE_UNDER_DB = 10.0
VOICE_PITCH_HZ = (70, 400)
PIECE_S = 30.0


def find_hum(sound: Sound) -> list[Defect]:
    """One defect for each set of steady tones that start and stop together."""
    tones = sorted(_all_tones(sound), key=_audible_db, reverse=True)
    found: list[Defect] = []
    while tones:
        together = [tone for tone in tones if _same_stretch(tone.span, tones[0].span)]
        tones = [tone for tone in tones if tone not in together]
        defect = _defect(together, sound)
        if defect and not any(_inside(defect.span, other.span) for other in found):
            found.append(defect)
    return found


def _all_tones(sound: Sound) -> list[Tone]:
    """Tones are found piece by piece, to bound the memory, and joined across the cuts."""
    tones: list[Tone] = []
    start_s = 0.0
    for piece in np.array_split(sound.samples, int(sound.duration_s / PIECE_S) + 1):
        earlier = [i for i, tone in enumerate(tones) if tone.span.end_s > start_s - 0.01]
        for tone in find_tones(piece, sound.rate_hz):
            span = tone.span.shifted(start_s)
            same = [i for i in earlier if abs(tones[i].frequency_hz - tone.frequency_hz) < 3]
            if same and tone.span.start_s == 0:
                joined = Span(tones[same[0]].span.start_s, span.end_s)
                tones[same[0]] = replace(tones[same[0]], span=joined)
            else:
                tones.append(replace(tone, span=span))
        start_s += len(piece) / sound.rate_hz
    return tones


def _audible_db(tone: Tone) -> Decibels:
    weight_db = np.interp(tone.frequency_hz, list(AUDIBILITY_DB), list(AUDIBILITY_DB.values()))
    return tone.level_dbfs + float(weight_db)


def _same_stretch(one: Span, other: Span) -> bool:
    return one.overlap_s(other) >= 0.45 * max(one.duration_s, other.duration_s)


def _inside(one: Span, other: Span) -> bool:
    return one.overlap_s(other) >= 0.8 * one.duration_s


def _under_speech_db(levels_dbfs: list[Decibels]) -> Decibels:
    return WORKING_LEVEL_DBFS - float(10 * np.log10(np.sum(10 ** (np.array(levels_dbfs) / 10))))


def _mains_hz(tones: list[Tone]) -> Hertz | None:
    """The mains frequency whose harmonics are most of the tones, if there is one."""
    hz = np.array([tone.frequency_hz for tone in tones])
    miss_hz = np.abs(hz - np.maximum(1, np.round(hz / MAINS_HZ[:, None])) * MAINS_HZ[:, None])
    fits = np.maximum(0, 1 - miss_hz / 1.5).mean(axis=1)
    # Any one high tone lies near a harmonic of some mains frequency.
    telling = len(tones) >= 4 or hz.min() < 190
    return float(MAINS_HZ[fits.argmax()]) if telling and fits.max() > 0.55 else None


def _at_a_voices_pitch(tones: list[Tone]) -> bool:
    loud_hz = [t.frequency_hz for t in tones if t.level_dbfs > tones[0].level_dbfs - 20]
    return VOICE_PITCH_HZ[0] < min(loud_hz) < VOICE_PITCH_HZ[1]


def _defect(tones: list[Tone], sound: Sound) -> Defect | None:
    under_db = _under_speech_db([tone.level_dbfs for tone in tones])
    weighted_db = _under_speech_db([_audible_db(tone) for tone in tones])
    strength = float(np.interp(weighted_db, UNDER_DB, STRENGTHS))
    if strength < MIN_STRENGTH:
        return None
    # Speech hides where a tone stops, so the tones that stop soonest say it best.
    loud = [tone.span for tone in tones if _audible_db(tone) > _audible_db(tones[0]) - 20]
    span = Span(
        float(np.percentile([each.start_s for each in loud], 70)),
        float(np.percentile([each.end_s for each in loud], 30)),
    )
    if span.duration_s <= 0:
        span = tones[0].span
    if span.duration_s >= THROUGHOUT_SHARE * sound.duration_s:
        span = Span(0.0, sound.duration_s)
    elif under_db < VOICE_UNDER_DB and _at_a_voices_pitch(tones):
        return None
    mains_hz = _mains_hz(tones)
    frequency_hz = mains_hz or float(tones[0].frequency_hz)
    what = "Hum" if mains_hz or frequency_hz < 300 else "A steady tone"
    level = f"{under_db:.0f} dB under" if under_db >= 1 else "as loud as"
    description = f"{what} at {frequency_hz:.0f} Hz, {level} the speech"
    measurements = {"frequency_hz": round(frequency_hz, 1), "under_speech_db": round(under_db, 1)}
    return Defect("hum", span, strength, confidence_at(strength), description, measurements)
