"""Whether the dub carries the reference's feeling and delivery, as far as its sound shows."""

import math
from collections.abc import Iterator
from dataclasses import replace

from dubjudge.evidence.performance import Performance
from dubjudge.judges.acoustic import delivery
from dubjudge.judges.acoustic.opinion import Fault, Opinion, beyond, cannot_assess
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.cut_points import CUT_POINTS

# Between the shares of the feelings in two readings of one feeling.
SAME_FEELING_DISTANCE = 0.5
# The log of the ratio of two pitch ranges. Real dubs' ranges follow their source's only loosely.
MELODY_SLACK = 0.3
ORDINARY_RANGE = (3.2, 14.0)  # semitones
NOTABLE_AROUSAL_GAP = 0.3
# A dub that lacks more of a feeling than this does not keep it.
KEPT_FEELING_LACK = 0.3


def assess_emotion(reference: Utterance, dub: Utterance, masked: float) -> Opinion:
    opinion = assess_by_sound(reference, dub, masked)
    if opinion.penalties is None:
        return opinion
    sentences = (opinion.observation, *delivery.departures(reference, dub))
    return replace(opinion, observation=" ".join(sentences))


def assess_by_sound(reference: Utterance, dub: Utterance, masked: float) -> Opinion:
    """All that counts towards a verdict. It needs no words, since a dub has others."""
    for name, utterance in (("The reference", reference), ("It", dub)):
        if (speaking_s := utterance.activity.speaking_s) < CUT_POINTS["arousal"].min_speech_s:
            return cannot_assess(
                f"{name} has {speaking_s:.1f} s of speech, too little to judge a feeling by."
            )
    wanted, given = reference.performance, dub.performance
    penalties = {
        "feeling": wanted.feeling_distance(given),
        "arousal": abs(given.arousal - wanted.arousal),
        "melody": beyond(abs(_melody_gap(reference, dub)), MELODY_SLACK),
        "delivery": wanted.delivery_distance(given),
    }
    shortest_s = min(reference.activity.speaking_s, dub.activity.speaking_s)
    allowance = 0.4 * masked + 0.3 * beyond(1 / shortest_s, 0.6)
    faults = (*_feeling_faults(dub, wanted, given, allowance), *_melody_faults(reference, dub))[:1]
    observation = faults[0].message if faults else f"{_against(wanted, given)}."
    feelings = (given.feelings / SAME_FEELING_DISTANCE).tolist()
    position = (*feelings, penalties["melody"] / MELODY_SLACK)
    return Opinion(observation, penalties, {"masked": masked}, faults, position)


def _melody_gap(reference: Utterance, dub: Utterance) -> float:
    """The log of how much wider the dub's pitch ranges; 0 where either has no pitch."""
    wanted, given = reference.evidence.prosody.melody, dub.evidence.prosody.melody
    if wanted is None or given is None:
        return 0.0
    return math.log((given.range_semitones + 1) / (wanted.range_semitones + 1))


def _against(wanted: Performance, given: Performance) -> str:
    """The dub's feeling beside the reference's. A feeling is named only where it is clear."""
    theirs, own = (delivery.FEELING_WORDS.get(each.feeling or "") for each in (wanted, given))
    livelier = given.arousal - wanted.arousal
    energy = f"{'more' if livelier > 0 else 'less'} energy"
    differs = abs(livelier) >= NOTABLE_AROUSAL_GAP
    if theirs and own and theirs != own:
        return f"Sounds {own.adjective} where the reference is {theirs.adjective}"
    if theirs and (own or wanted.feeling_lacked_by(given) <= KEPT_FEELING_LACK):
        return f"Keeps the {theirs.noun}" + f", with {energy}" * differs
    if theirs and wanted.feeling != "neutral":
        return f"Has less of the reference's {theirs.noun}" + f", and {energy}" * differs
    gap = f"{energy} than the reference" if differs else "about the reference's energy"
    return f"Sounds {own.adjective}, with {gap}" if own else f"Has {gap}"


def _feeling_faults(
    dub: Utterance, wanted: Performance, given: Performance, allowance: float
) -> Iterator[Fault]:
    """The first is the one to report."""
    livelier, lack = given.arousal - wanted.arousal, wanted.feeling_lacked_by(given)
    # Another feeling is a fault only where the reference's own can be named.
    checks = [("overacted" if livelier > 0 else "flat", abs(livelier), CUT_POINTS["arousal"])]
    if wanted.feeling not in (None, given.feeling):
        checks.append(("emotion_mismatch", lack, CUT_POINTS["lost_feeling"]))
    evidence = {"arousal_gap": livelier, "lost_feeling": lack}
    for kind, gap, cuts in checks:
        if severity := cuts.severity(gap - allowance):
            confidence, message = cuts.confidence(gap - allowance), f"{_against(wanted, given)}."
            yield Fault(kind, dub.activity.extent, severity, confidence, message, evidence)


def _melody_faults(reference: Utterance, dub: Utterance) -> Iterator[Fault]:
    """The models were fitted on actors, who never speak on one note as a synthesiser can."""
    wanted, given = reference.evidence.prosody.melody, dub.evidence.prosody.melody
    gap, cuts = _melody_gap(reference, dub), CUT_POINTS["pitch_range"]
    if wanted is None or given is None or dub.activity.speaking_s < cuts.min_speech_s:
        return
    if ORDINARY_RANGE[0] < given.range_semitones < ORDINARY_RANGE[1]:
        return
    is_flat = given.range_semitones <= ORDINARY_RANGE[0]
    if severity := cuts.severity(-gap if is_flat else gap):
        kind, message = "overacted", "Its pitch swings far more widely than the reference's."
        if is_flat:
            kind, message = "flat", "Stays close to one note, where the reference's pitch moves."
        evidence = {
            "range_semitones": given.range_semitones,
            "reference_range_semitones": wanted.range_semitones,
        }
        confidence = cuts.confidence(abs(gap))
        yield Fault(kind, dub.activity.extent, severity, confidence, message, evidence)
