"""Whether the dub's voice could be the reference's character."""

import math

import numpy as np

from dubjudge.evidence.artifacts.defect import PLAIN
from dubjudge.evidence.performance import VoiceKind
from dubjudge.judges.acoustic.opinion import Fault, Opinion, beyond, cannot_assess
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import capitalised
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.models import voice

# One actor's pitch moves this far between languages and lines.
PITCH_SLACK_SEMITONES = 2.0
DISTANCE_PER_SEMITONE = 0.015
NOTABLE_WEIGHT_DB = 5.0
NOTABLE_SEMITONES, LARGE_SEMITONES = 1.5, 5.0
# These say how a voice sounds. Who is speaking is not known.
VOICE_NAMES = {
    "man": "a man's voice",
    "woman": "a woman's voice",
    "child": "a child's voice",
    None: "a voice",
}


def voice_kind(utterance: Utterance) -> VoiceKind | None:
    if utterance.activity.speaking_s < CUT_POINTS["casting"].min_speech_s:
        return None
    return utterance.performance.voice_kind


def assess_speaker(reference: Utterance, dub: Utterance, masked: float) -> Opinion:
    cuts, miscast = CUT_POINTS["voice_mismatch"], _miscasting(reference, dub, masked)
    for name, utterance in (("The reference", reference), ("It", dub)):
        if (speaking_s := utterance.activity.speaking_s) < cuts.min_speech_s and not miscast:
            return cannot_assess(
                f"{name} has {speaking_s:.1f} s of speech, too little to judge a voice by."
            )
    similarity = _voice_similarity(reference, dub)
    wanted, given = reference.evidence.prosody, dub.evidence.prosody
    higher_semitones = _higher_semitones(reference, dub) or 0.0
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

    likeness = "A different voice" if severity else "Close to the reference's voice"
    if not severity and distance > voice.LOOSE_DISTANCE:
        likeness = "Somewhat like the reference's voice"
    details = [_register(reference, dub)]
    if abs(brighter_db) >= NOTABLE_WEIGHT_DB and not masked:
        details.insert(0, "brighter" if brighter_db > 0 else "darker")
    observation = f"{likeness}, {' and '.join(details)}."
    faults: tuple[Fault, ...] = ()
    if miscast:
        observation, faults = miscast.message, (miscast,)
    elif severity:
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


def _miscasting(reference: Utterance, dub: Utterance, masked: float) -> Fault | None:
    """A man's voice for a woman's or a child's, or the reverse. Women dub children by custom."""
    kinds, higher = (voice_kind(reference), voice_kind(dub)), _higher_semitones(reference, dub)
    if None in kinds or kinds.count("man") != 1 or higher is None:
        return None
    # A man who shouts can pass for a woman, so the register must move the same way as well.
    towards = higher if kinds[0] == "man" else -higher
    manliness = [each.performance.manliness for each in (reference, dub)]
    plainness, cuts = min(map(abs, manliness)) - 0.2 * masked, CUT_POINTS["casting"]
    severity = cuts.severity(plainness)
    if not (severity and CUT_POINTS["casting_register"].severity(towards)):
        return None
    theirs, own = (VOICE_NAMES[kind] for kind in kinds)
    message = f"{capitalised(own)}, where the reference has {theirs.removesuffix(' voice')}."
    evidence = {"pitch_semitones": higher, "plainness": plainness}
    extent = dub.activity.extent
    return Fault("voice_mismatch", extent, severity, cuts.confidence(plainness), message, evidence)


def _higher_semitones(reference: Utterance, dub: Utterance) -> float | None:
    wanted, given = reference.evidence.prosody.melody, dub.evidence.prosody.melody
    return 12 * math.log2(given.median_hz / wanted.median_hz) if wanted and given else None


def _register(reference: Utterance, dub: Utterance) -> str:
    if (higher := _higher_semitones(reference, dub)) is None:
        return "with no pitch to compare"
    if abs(higher) < NOTABLE_SEMITONES:
        return "in the same register"
    degree = "much" if abs(higher) >= LARGE_SEMITONES else "a little"
    return f"pitched {degree} {'higher' if higher > 0 else 'lower'}"
