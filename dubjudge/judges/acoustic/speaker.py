"""Whether the dub's voice could be the reference's character."""

import math

import numpy as np

from dubjudge.evidence.artifacts.defect import PLAIN
from dubjudge.judges.acoustic.opinion import Fault, Opinion, beyond, cannot_assess
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.models import voice

# One actor's pitch moves this far between languages and lines.
PITCH_SLACK_SEMITONES = 2.0
DISTANCE_PER_SEMITONE = 0.015
NOTABLE_WEIGHT_DB = 5.0


def assess_speaker(reference: Utterance, dub: Utterance, masked: float) -> Opinion:
    cuts = CUT_POINTS["voice_mismatch"]
    for name, utterance in (("The reference", reference), ("It", dub)):
        if (speaking_s := utterance.activity.speaking_s) < cuts.min_speech_s:
            return cannot_assess(
                f"{name} has {speaking_s:.1f} s of speech, too little to judge a voice by."
            )
    similarity = _voice_similarity(reference, dub)
    wanted, given = reference.evidence.prosody, dub.evidence.prosody
    higher_semitones = 0.0
    if wanted.melody and given.melody:
        higher_semitones = 12 * math.log2(given.melody.median_hz / wanted.melody.median_hz)
    brighter_db = given.presence_db - wanted.presence_db
    penalties = {
        "voice_distance": 1 - similarity,
        "pitch_octaves": beyond(abs(higher_semitones), PITCH_SLACK_SEMITONES) / 12,
        "weight_bels": beyond(abs(brighter_db), NOTABLE_WEIGHT_DB / 2) / 10,
    }
    shortest_s = min(reference.activity.speaking_s, dub.activity.speaking_s)
    distance = 1 - similarity + DISTANCE_PER_SEMITONE * 12 * penalties["pitch_octaves"]
    # Short lines and defects both push one voice apart from itself.
    distance -= (
        voice.SHORT_LINE_DISTANCE * beyond(1 / shortest_s, 0.4) + voice.MASKED_DISTANCE * masked
    )
    severity = cuts.severity(distance)

    likeness = "Unlike the reference's voice" if severity else "Close to the reference's voice"
    if not severity and distance > voice.LOOSE_DISTANCE:
        likeness = "Somewhat like the reference's voice"
    details = [_register(reference, dub, higher_semitones)]
    if abs(brighter_db) >= NOTABLE_WEIGHT_DB and not masked:
        details.append("brighter" if brighter_db > 0 else "darker")
    observation = f"{likeness} (similarity {similarity:.2f}): {', and '.join(details)}."
    faults: tuple[Fault, ...] = ()
    if severity:
        evidence = {"voice_similarity": similarity, "pitch_semitones": higher_semitones}
        confidence = cuts.confidence(distance)
        extent = dub.activity.extent
        faults = (Fault("voice_mismatch", extent, severity, confidence, observation, evidence),)
    uncertainties = {"masked": masked, "brevity": 1 / shortest_s}
    position = tuple(value / voice.SAME_VOICE_SPREAD for value in dub.evidence.voiceprint())
    return Opinion(observation, penalties, uncertainties, faults, position)


def _voice_similarity(reference: Utterance, dub: Utterance) -> float:
    def cosine(*, is_narrow: bool) -> float:
        wanted, given = (
            utterance.evidence.voiceprint(is_narrow=is_narrow) for utterance in (reference, dub)
        )
        return float(np.dot(wanted, given))

    wide = cosine(is_narrow=False)
    bands = (utterance.strongest("band_limited") for utterance in (reference, dub))
    if all(band is None or band.strength < PLAIN for band in bands):
        return wide
    return max(wide, cosine(is_narrow=True) - voice.NARROW_BAND_EXCESS)


def _register(reference: Utterance, dub: Utterance, higher_semitones: float) -> str:
    melody = dub.evidence.prosody.melody
    if melody is None:
        return "no pitch could be tracked"
    if reference.evidence.prosody.melody is None:
        return f"pitched at {melody.median_hz:.0f} Hz"
    if abs(higher_semitones) < 1.5:
        return f"the same register ({melody.median_hz:.0f} Hz)"
    direction = "higher" if higher_semitones > 0 else "lower"
    return f"{abs(higher_semitones):.0f} semitones {direction} ({melody.median_hz:.0f} Hz)"
