"""Whether the dub carries the reference's feeling, as far as the sound of it shows."""

import math

from dubjudge.evidence.heads import Feeling, estimate_feeling
from dubjudge.judges.acoustic.opinion import Fault, Opinion, beyond, cannot_assess
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import signed
from dubjudge.judges.cut_points import CUT_POINTS

# Between two readings of one feeling by one actor.
SAME_FEELING_DISTANCE = 0.35
# The log of the ratio of two pitch ranges. Real dubs' ranges follow their source's only loosely.
MELODY_SLACK = 0.3
ORDINARY_RANGE = (3.2, 14.0)  # semitones
NOTABLE_GAP = 0.35
# Valence carries over poorly between languages, so only a strong reading is put into words.
CLEAR_VALENCE = 0.6


def describe_feeling(feeling: Feeling) -> str:
    """Only what the scales can bear: how much energy, and its colour where that is clear."""
    if feeling.arousal > 0.55:
        energy = "highly charged"
    elif feeling.arousal > 0.15:
        energy = "animated"
    else:
        energy = "even" if feeling.arousal > -0.45 else "subdued"
    if abs(feeling.valence) < CLEAR_VALENCE or energy == "even":
        return energy
    if feeling.valence > 0:
        return f"{energy} and bright"
    return f"{energy} and {'tense' if feeling.arousal > 0 else 'downcast'}"


def describe_with_scores(feeling: Feeling) -> str:
    scores = f"arousal {signed(feeling.arousal)}, valence {signed(feeling.valence)}"
    return f"{describe_feeling(feeling)} ({scores})"


def assess_emotion(reference: Utterance, dub: Utterance, masked: float) -> Opinion:
    for name, utterance in (("The reference", reference), ("It", dub)):
        if (speaking_s := utterance.activity.speaking_s) < CUT_POINTS["arousal"].min_speech_s:
            return cannot_assess(
                f"{name} has {speaking_s:.1f} s of speech, too little to judge a feeling by."
            )
    wanted, given = estimate_feeling(reference.evidence), estimate_feeling(dub.evidence)
    livelier = given.arousal - wanted.arousal
    # The mix is fixed, since a fit within one corpus trusts valence more than it deserves.
    mismatch = wanted.lacked_by(given) + 0.3 * math.dist(given.scales, wanted.scales)
    melody = beyond(abs(_melody_gap(reference, dub)), MELODY_SLACK)
    penalties = {"feeling": mismatch, "arousal": abs(livelier), "melody": melody}
    colour = math.dist(given.scales[1:], wanted.scales[1:])
    if abs(livelier) >= NOTABLE_GAP:
        against = f"{'More' if livelier > 0 else 'Less'} intense than the reference"
    elif colour >= 2 * NOTABLE_GAP:
        against = "About as intense as the reference, but coloured differently"
    else:
        against = "About as intense as the reference"
    observation = f"{against}: {describe_with_scores(given)}."
    shortest_s = min(reference.activity.speaking_s, dub.activity.speaking_s)
    allowance = 0.4 * masked + 0.3 * beyond(1 / shortest_s, 0.6)
    kind, gap, cuts = "overacted" if livelier > 0 else "flat", abs(livelier), CUT_POINTS["arousal"]
    if cuts.severity(gap - allowance) is None:
        kind, gap, cuts = "emotion_mismatch", colour, CUT_POINTS["emotion_colour"]
    faults: tuple[Fault, ...] = ()
    if severity := cuts.severity(gap - allowance):
        message = f"Sounds {describe_feeling(given)}; the reference is {describe_feeling(wanted)}."
        if describe_feeling(given) == describe_feeling(wanted):
            message = f"{against}."
        evidence = {"arousal_gap": livelier, "valence_gap": given.valence - wanted.valence}
        confidence = cuts.confidence(gap - allowance)
        faults = (Fault(kind, dub.activity.extent, severity, confidence, message, evidence),)
    elif fault := _melody_fault(reference, dub):
        observation, faults = f"{fault.message} {observation}", (fault,)
    position = (*(value / SAME_FEELING_DISTANCE for value in given.scales), melody / MELODY_SLACK)
    return Opinion(observation, penalties, {"masked": masked}, faults, position)


def _melody_gap(reference: Utterance, dub: Utterance) -> float:
    """The log of how much wider the dub's pitch ranges; 0 where either has no pitch."""
    wanted, given = reference.evidence.prosody.melody, dub.evidence.prosody.melody
    if wanted is None or given is None:
        return 0.0
    return math.log((given.range_semitones + 1) / (wanted.range_semitones + 1))


def _melody_fault(reference: Utterance, dub: Utterance) -> Fault | None:
    """The head was fitted on actors, who never speak on one note as a synthesiser can."""
    wanted, given = reference.evidence.prosody.melody, dub.evidence.prosody.melody
    gap = _melody_gap(reference, dub)
    if (
        wanted is None
        or given is None
        or ORDINARY_RANGE[0] < given.range_semitones < ORDINARY_RANGE[1]
    ):
        return None
    is_flat = given.range_semitones <= ORDINARY_RANGE[0]
    cuts = CUT_POINTS["pitch_range"]
    severity = cuts.severity(-gap if is_flat else gap)
    if severity is None or dub.activity.speaking_s < cuts.min_speech_s:
        return None
    message = (
        f"Its pitch spans {given.range_semitones:.1f} semitones, where the reference's spans "
        f"{wanted.range_semitones:.1f}."
    )
    evidence = {
        "range_semitones": given.range_semitones,
        "reference_range_semitones": wanted.range_semitones,
    }
    kind = "flat" if is_flat else "overacted"
    return Fault(kind, dub.activity.extent, severity, cuts.confidence(abs(gap)), message, evidence)
