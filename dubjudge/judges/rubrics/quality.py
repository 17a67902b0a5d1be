"""The `quality` rubric by measurement: seven scores, timed findings and a description."""

from collections import Counter

from dubjudge.core.findings import Finding
from dubjudge.core.kinds import DIMENSION_OF_KIND
from dubjudge.core.ratings import OVERALL, Marks
from dubjudge.evidence.clip_evidence import ClipEvidence
from dubjudge.judges.acoustic.appraisal import findings_from
from dubjudge.judges.acoustic.artifacts import MAX_FINDINGS_PER_KIND, fault_from
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import listing
from dubjudge.judges.base import Line, Take
from dubjudge.judges.profiles import Profile
from dubjudge.judges.rubrics.impairments import (
    WIDEBAND_STRENGTH,
    Impairments,
    audible_defects,
    measure_impairments,
    reason,
    score_from,
    unnatural_pauses,
    with_habits_forgiven,
    worst,
)

TOP = 5
# 5 is best for every score, so `speed` falls for speech that is too fast and too slow alike.
SHARES = {
    "noise": {"noise": 1.0, "hum": 1.0, "clicks": 1.0},
    "distortion": {
        "clipping": 1.0,
        "processing": 1.0,
        "coding": 1.0,
        "top": 1.0,
        "band": 1.0,
        "unexplained": 0.25,
    },
    "continuity": {"breaks": 1.0, "pauses": 1.0},
    "speed": {"pace": 1.0},
    "effort": {
        **{"muffling": 1.0, "reverb": 1.0, "blur": 1.0, "unheard": 0.8, "unexplained": 0.4},
        **{"noise": 0.25, "band": 0.2, "breaks": 0.15, "processing": 0.15, "clipping": 0.15},
    },
    "naturalness": {
        **{"monotony": 1.0, "coding": 0.5, "robotic": 1.0, "processing": 0.35, "unexplained": 0.35},
        **{"pace": 0.25, "pauses": 0.25, "breaks": 0.25, "clipping": 0.15},
    },
}
OVERALL_SHARES = {
    "top": 1.0,
    "coding": 0.9,
    **dict.fromkeys(("noise", "hum", "clicks", "clipping", "breaks", "band"), 0.55),
    **dict.fromkeys(("processing", "muffling", "reverb", "pauses", "pace"), 0.4),
    **dict.fromkeys(("monotony", "robotic"), 0.4),
    **dict.fromkeys(("blur", "unheard", "unexplained"), 0.25),
}
ESTIMATE_SHARE = 0.4
UNIMPAIRED = {
    "noise": "No noise, hum or clicks worth noting were found.",
    "distortion": "No clipping, coding damage or lost band worth noting was found.",
    "continuity": "No dropouts, repeats or unnatural pauses worth noting were found.",
    "naturalness": "Neither a flat melody nor a processed sound stands out.",
}
GRADES = ("bad", "poor", "fair", "good", "excellent")
NOTHING_TO_RATE = "It holds no speech to rate."


def rate_quality(evidence: ClipEvidence, language: str | None, text: str | None) -> Marks:
    if not evidence.has_speech:
        names = (*SHARES, OVERALL)
        reasons = dict.fromkeys(names, NOTHING_TO_RATE)
        return Marks(scores=dict.fromkeys(names), reasons=reasons, description=NOTHING_TO_RATE)
    utterance = Utterance(evidence, language, text)
    found = measure_impairments(utterance)
    scores: dict[str, float | None] = {
        name: score_from(found, shares, TOP) for name, shares in SHARES.items()
    }
    if "pace" not in found:
        scores["speed"] = None
    held = with_habits_forgiven(found, 1.0)
    scores[OVERALL] = overall = score_from(held, OVERALL_SHARES | {"estimate": ESTIMATE_SHARE}, TOP)
    unimpaired = UNIMPAIRED | {
        "speed": found["pace"].sentence
        if "pace" in found
        else "Its syllables could not be counted, or are too few to time.",
        "effort": found["unheard"].sentence,
    }
    reasons = {name: reason(found, shares, unimpaired[name]) for name, shares in SHARES.items()}
    reasons[OVERALL] = _conclusion(held, overall)
    measured = reason(held, OVERALL_SHARES, found["unheard"].sentence)
    description = f"{found['estimate'].sentence} {measured} {reasons[OVERALL]}"
    return Marks(
        scores=scores, reasons=reasons, findings=_placed(utterance), description=description
    )


def _conclusion(found: Impairments, overall: float) -> str:
    verdict = f"Overall it is {GRADES[round(overall) - 1]}, at {overall:.1f} of {TOP}"
    names = [each.name for each in worst(found, OVERALL_SHARES)]
    if not names:
        return f"{verdict}: no one impairment stands out."
    return f"{verdict}, held back most by {listing(names)}."


def _placed(utterance: Utterance) -> tuple[Finding, ...]:
    """The findings, on the file's clock."""
    counts: Counter[str] = Counter()
    faults = unnatural_pauses(utterance)
    for defect in audible_defects(utterance.evidence):
        counts[defect.kind] += 1
        is_wideband = defect.kind == "band_limited" and defect.strength <= WIDEBAND_STRENGTH
        is_listed = (
            defect.kind in DIMENSION_OF_KIND and counts[defect.kind] <= MAX_FINDINGS_PER_KIND
        )
        if is_listed and not is_wideband and (fault := fault_from(defect, utterance)):
            faults.append(fault)
    return findings_from(Line(Take(utterance.evidence.clip), Profile("none")), utterance, faults)
