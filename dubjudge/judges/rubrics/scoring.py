"""A rubric's rules, applied to its raw answers: gates, dependencies, overall and the winner."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from statistics import fmean

from dubjudge.core.ratings import OVERALL, Decision, Marks
from dubjudge.judges.rubrics.rubric import Rubric

PLACES = 3
NO_SPEECH = "No speech was found."
ONLY_WRITTEN = "The reply is only written."


@dataclass
class Answers:
    """What a model said of one side. A dimension that it was not asked is left out."""

    scores: dict[str, float] = field(default_factory=dict)
    gates: dict[str, bool] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)


def floored(rubric: Rubric, gates: Mapping[str, bool]) -> dict[str, str]:
    """The dimensions that get the lowest score, each with the first gate that gave it that."""
    floors: dict[str, str] = {}
    for name, has_passed in gates.items():
        if not has_passed:
            own = rubric.gates[name].floors
            floors = dict.fromkeys(rubric.dimensions if own is None else own, name) | floors
    return floors


def apply_rules(rubric: Rubric, texts: Mapping[str, str], answers: Answers) -> Marks:
    lowest = float(rubric.scale[0])
    floors, reasons = floored(rubric, answers.gates), dict(answers.reasons)
    scores: dict[str, float | None] = {}
    counted = []
    for name, dimension in rubric.dimensions_for(texts).items():
        score = counts_as = answers.scores.get(name)
        unmet = [k for k, least in dimension.requires.items() if (scores.get(k) or 0.0) < least]
        if name in floors:
            score = counts_as = lowest
            reasons[name] = f"The lowest score, because it failed {floors[name]}."
        elif score is None:
            reasons[name] = ONLY_WRITTEN
        elif unmet:
            # Left out of the mean, it would raise the overall score of the worse clip.
            score, counts_as = None, lowest
            least = dimension.requires[unmet[0]]
            reasons[name] = f"Not scored, because {unmet[0]} did not reach {least:g}."
        scores[name] = None if score is None else round(score, PLACES)
        if dimension.averaged and counts_as is not None:
            counted.append(counts_as)
    scores.setdefault(OVERALL, round(fmean(counted), PLACES) if counted else None)
    return Marks(scores=scores, reasons=reasons, gates={**answers.gates})


def unassessed(rubric: Rubric, texts: Mapping[str, str], reason: str) -> Marks:
    return Marks(
        scores=dict.fromkeys((*rubric.dimensions_for(texts), OVERALL)),
        reasons={OVERALL: reason},
        gates=dict.fromkeys(rubric.gates_for(texts)),
    )


def mirrored_share(lead: float) -> float:
    """0.5 plus A's lead, rounded so that swapping the sides gives exactly the rest."""
    return round(0.5 + round(lead, 6), 6)


def lead_on_scale(rubric: Rubric) -> Callable[[float], float]:
    """The whole scale between two scores is certainty. It is not calibrated."""
    return lambda gap: gap / (2 * (rubric.scale[1] - rubric.scale[0]))


def decide_by_overall(a: Marks, b: Marks, lead: Callable[[float], float]) -> Decision:
    """Each side was rated alone, so there is no position to favour."""
    if a.overall is None or b.overall is None:
        lacking = " and ".join(k for k, side in (("A", a), ("B", b)) if side.overall is None)
        return Decision(winner="unknown", p_a=0.5, rationale=f"{lacking} could not be rated.")
    if not (gap := a.overall - b.overall):
        return Decision(winner="tie", p_a=0.5, rationale=f"Both score {a.overall:g} overall.")
    high, low = max(a.overall, b.overall), min(a.overall, b.overall)
    return Decision(
        winner="A" if gap > 0 else "B",
        p_a=mirrored_share(lead(gap)),
        rationale=f"{'A' if gap > 0 else 'B'} scores {high:g} overall, against {low:g}.",
    )
