"""Verdicts and assessments as pure functions of appraisals, so that a swap mirrors them exactly."""

from dataclasses import dataclass

from dubjudge.core.findings import gate_faults
from dubjudge.core.kinds import DIMENSIONS, Dimension
from dubjudge.core.verdict import (
    Assessment,
    Candidate,
    Candidates,
    Dimensions,
    DimensionVerdict,
    Observations,
    Overall,
    Probabilities,
    Verdict,
    Winner,
)
from dubjudge.judges.acoustic.anchor import describe_reference
from dubjudge.judges.acoustic.appraisal import Appraisal
from dubjudge.judges.acoustic.calibration import (
    Calibration,
    DimensionModel,
    outcome_probabilities,
    sigmoid,
)
from dubjudge.judges.acoustic.content.differences import differing_words
from dubjudge.judges.acoustic.opinion import Opinion, joint_uncertainties
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import listing
from dubjudge.judges.base import Line
from dubjudge.judges.profiles import Profile

STATUS_RANK = {"pass": 0, "review": 1, "fail": 2}
# Logits for each step of status between the dubs, and for passing the content gate alone.
STATUS_LOGITS = 1.05
GATE_LOGITS = 5.0
# How much losing a dimension counts, by the loser's worst fault in it. With none, it is a matter
# of degree.
WEIGHT_BY_SEVERITY = {None: 0.5, "minor": 0.85, "major": 1.25, "critical": 1.5}
# In a band under ln 2, even two equal dubs would not tie.
MIN_BAND = 0.75
# No set of labels here is large enough to vouch for better odds than these.
MAX_PROBABILITY = 0.99
AS_MEASURED = Profile("none")
# These open what a verdict adds to the observation on one dub, by setting it beside the other.
_ONLY_THIS_HAS, _OF_THE_TWO = " Only this dub has", " Of the two, it"

_BOTH_GOOD: dict[Dimension, str] = {
    "content": "No fault was found in the words of either.",
    "speaker": "The two voices are about equally close to the reference's.",
    "emotion": "The two are about equally close to the reference's feeling.",
    "timing": "The two fit the reference about equally well.",
    "pronunciation": "The two are about equally clear.",
    "artifacts": "No defect was found in either.",
}
_ADVANTAGE: dict[Dimension, str] = {
    "content": "is truer to the line",
    "speaker": "has the closer voice",
    "emotion": "is closer in feeling",
    "timing": "fits the timing better",
    "pronunciation": "is better pronounced",
    "artifacts": "is cleaner",
}
# What a dub does better than the other, by the penalty that most separates them.
_EDGE = {
    "meaning_gap": "stays nearer the source's meaning",
    "script_misfit": "follows its script more surely",
    "voice_distance": "has the timbre nearer the reference's",
    "pitch_octaves": "is nearer the reference's register",
    "weight_bels": "is nearer the weight of the reference's voice",
    "feeling": "is nearer the reference's feeling",
    "arousal": "is nearer the reference's energy",
    "melody": "is nearer the reference's range of pitch",
    "delivery": "follows the reference's delivery more closely from start to end",
    "length": "is nearer the reference's length",
    "pace": "has the more fitting pace",
    "pauses": "follows the reference's pauses more closely",
    "broken_phrases": "keeps its phrases more whole",
    "start": "starts nearer the reference",
    "foreignness": "sounds more native",
    "unrecognised": "is easier to make out",
    "quality_shortfall": "sounds cleaner",
}


@dataclass(frozen=True)
class Decided:
    verdict: DimensionVerdict
    lean: float  # above 0 favours A; about 1 for a certain win


def decide_dimension(
    name: Dimension, a: Opinion, b: Opinion, model: DimensionModel, profile: Profile = AS_MEASURED
) -> Decided:
    def undecided(note: str) -> Decided:
        verdict = DimensionVerdict(
            a=a.observation, b=b.observation, winner="unknown", tie_note=note, probabilities=None
        )
        return Decided(verdict, 0.0)

    # A dub that fails the gate loses even to one whose words could not be checked.
    gate_decides = name == "content" and _is_gated(a) != _is_gated(b)
    if not gate_decides and (a.penalties is None or b.penalties is None):
        return undecided(_why_unknown(a, b))
    lead = model.loss(b.penalties or {}) - model.loss(a.penalties or {})
    uncertainties = joint_uncertainties(a, b)
    more_masked = a.uncertainties.get("masked", 0.0) - b.uncertainties.get("masked", 0.0)
    if name == "pronunciation" and lead * more_masked > 0:
        uncertainties["masked"] = 0.0  # it is the clearer of the two in spite of its defects
    band = max(MIN_BAND, model.tie_band + model.widening(uncertainties))
    if gate_decides:
        lead = (band + GATE_LOGITS) * (1 if _is_gated(b) else -1)
    p_a, p_tie, p_b = outcome_probabilities(lead, band)
    winner: Winner = "tie" if p_tie >= max(p_a, p_b) else "A" if lead > 0 else "B"
    masked = [side for side, o in (("A", a), ("B", b)) if o.uncertainties.get("masked", 0.0) > 0.25]
    clean_band = max(MIN_BAND, model.tie_band + model.widening(uncertainties | {"masked": 0.0}))
    if winner == "tie" and masked and abs(lead) > clean_band:
        whose = f"{masked[0]}'s" if len(masked) == 1 else "their"
        return undecided(f"They differ, but by no more than {whose} defects alone could cause.")
    differing = differing_words(a, b)
    own_a, own_b = (f"{_ONLY_THIS_HAS} {x}." for x in differing) if differing else ("", "")
    if winner == "A":
        own_a += _why_it_won(name, a, b, model)
    elif winner == "B":
        own_b += _why_it_won(name, b, a, model)
    verdict = DimensionVerdict(
        a=a.observation + own_a,
        b=b.observation + own_b,
        winner=winner,
        tie_note=_why_tied(name, a, b, differing, profile) if winner == "tie" else None,
        probabilities=_tempered(p_a, p_b),
    )
    loser = b if lead > 0 else a
    gravity = max(
        WEIGHT_BY_SEVERITY[s] for s in (None, *(fault.severity for fault in loser.faults))
    )
    return Decided(verdict, (p_a - p_b) * gravity)


def decide_overall(
    decided: dict[Dimension, Decided],
    a: Appraisal,
    b: Appraisal,
    calibration: Calibration,
    profile: Profile,
) -> Overall:
    if all(each.verdict.winner == "unknown" for each in decided.values()):
        return Overall(rationale="Nothing could be judged.", winner="unknown", p_a=0.5)
    logits = {
        name: decided[name].lean * calibration.dimensions[name].say * profile.weight(name)
        for name in DIMENSIONS
    }
    won = {
        name: own for name, own in logits.items() if decided[name].verdict.winner != "tie" and own
    }
    worse = STATUS_RANK[b.candidate.status] - STATUS_RANK[a.candidate.status]
    lead = sum(won.values()) + STATUS_LOGITS * worse
    gated_a, gated_b = (_is_gated(each.opinions["content"]) for each in (a, b))
    if gated_a != gated_b:
        lead = GATE_LOGITS if gated_b else -GATE_LOGITS
    # Differences too small to win a dimension settle the forced choice, but overturn nothing.
    slight = sum(own for name, own in logits.items() if name not in won)
    logit = lead + min(abs(lead) / 2, max(-abs(lead) / 2, slight)) if lead else slight
    favoured = round(min(MAX_PROBABILITY, sigmoid(abs(logit))), 4)
    p_a = favoured if logit > 0 else round(1 - favoured, 4)
    if not lead or favoured == 0.5:
        return Overall(rationale=_tie_rationale(won, a.candidate), winner="tie", p_a=p_a)
    rationale = _rationale(won, lead, a.candidate, b.candidate)
    return Overall(rationale=rationale, winner="A" if lead > 0 else "B", p_a=p_a)


def said_alone(observation: str) -> str:
    """A verdict's observation on one dub, without what it says of the two together."""
    return observation.partition(f"{_ONLY_THIS_HAS} ")[0].partition(f"{_OF_THE_TWO} ")[0]


def _why_it_won(name: Dimension, winner: Opinion, loser: Opinion, model: DimensionModel) -> str:
    """Each dub is described alone, so a matter of degree may not show in the two descriptions."""
    if (loser.faults and not winner.faults) or winner.penalties is None or loser.penalties is None:
        return ""
    gains = {
        penalty: weight * (loser.penalties.get(penalty, 0.0) - winner.penalties.get(penalty, 0.0))
        for penalty, weight in model.penalties.items()
    }
    edge = _EDGE.get(max(gains, key=gains.__getitem__, default=""), _ADVANTAGE[name])
    return f"{_OF_THE_TWO} {edge}."


def _is_gated(content: Opinion) -> bool:
    return bool(gate_faults(content.faults))


def _tempered(p_a: float, p_b: float) -> Probabilities:
    floor = (1 - MAX_PROBABILITY) / 2
    a, b = (round(floor + (1 - 3 * floor) * p, 3) for p in (p_a, p_b))
    return Probabilities(A=a, tie=round(1 - (a + b), 3), B=b)


def _why_unknown(a: Opinion, b: Opinion) -> str:
    if a.penalties is None and b.penalties is None:
        return "Neither could be assessed."
    return f"{'A' if a.penalties is None else 'B'} could not be assessed."


def _why_tied(
    name: Dimension, a: Opinion, b: Opinion, differing: tuple[str, str] | None, profile: Profile
) -> str:
    kinds_a, kinds_b = (
        {f.kind for f in each.faults if profile.severity(f.kind, f.severity)} for each in (a, b)
    )
    if not kinds_a and not kinds_b and differing:
        words = ", against ".join(sorted(differing))
        return f"Their words differ ({words}), but neither is clearly truer to the source."
    if not kinds_a and not kinds_b:
        return _BOTH_GOOD[name]
    if shared := sorted(kinds_a & kinds_b):
        faults = listing([kind.replace("_", " ") for kind in shared])
        return f"Both have the same fault ({faults}), to about the same degree."
    if kinds_a and kinds_b:
        return "Their faults differ, but weigh about the same."
    return f"{'A' if kinds_a else 'B'} has a finding, but the two are too close to name a winner."


def _rationale(won: dict[Dimension, float], lead: float, a: Candidate, b: Candidate) -> str:
    (winner, best), (loser, other) = (("A", a), ("B", b))[:: 1 if lead > 0 else -1]
    by_weight = sorted(won, key=lambda name: -abs(won[name]))
    ahead = [_ADVANTAGE[name] for name in by_weight if won[name] * lead > 0]
    behind = [_ADVANTAGE[name] for name in by_weight if won[name] * lead < 0]
    sentences = [f"{winner} {listing(ahead) or 'has the less serious faults'}."]
    if behind:
        sentences.append(f"{loser} {listing(behind)}, which counts for less.")
    sentences += [_standing(loser, other), _standing(winner, best)]
    return " ".join(filter(None, sentences))


def _tie_rationale(won: dict[Dimension, float], either: Candidate) -> str:
    if won:
        return "Their strengths cancel out."
    standing = {"pass": "Both pass.", "review": "Both need review.", "fail": "Both fail."}
    return f"No difference is large enough to separate them. {standing[either.status]}"


def _standing(name: str, candidate: Candidate) -> str:
    """Why a dub does not pass; nothing if it does."""
    if candidate.status == "pass":
        return ""
    verb = "fails" if candidate.status == "fail" else "needs review"
    serious = [f.kind.replace("_", " ") for f in candidate.findings if f.severity != "minor"]
    reasons = listing(list(dict.fromkeys(serious)))
    return f"{name} {verb}: {reasons}." if reasons else f"{name} {verb}."


def verdict_of(
    line: Line,
    reference: Utterance,
    a: Appraisal,
    b: Appraisal,
    calibration: Calibration,
    signature: str,
) -> Verdict:
    decided = {
        name: decide_dimension(
            name, a.opinions[name], b.opinions[name], calibration.dimensions[name], line.profile
        )
        for name in DIMENSIONS
    }
    return Verdict(
        id=line.id,
        anchor=describe_reference(reference),
        dimensions=Dimensions(**{name: each.verdict for name, each in decided.items()}),
        overall=decide_overall(decided, a, b, calibration, line.profile),
        candidates=Candidates(a=a.candidate, b=b.candidate),
        signature=signature,
    )


def assessment_of(line: Line, reference: Utterance, dub: Appraisal, signature: str) -> Assessment:
    return Assessment(
        id=line.id,
        anchor=describe_reference(reference),
        observations=Observations(
            **{name: each.observation for name, each in dub.opinions.items()}
        ),
        signature=signature,
        **dict(dub.candidate),
    )
