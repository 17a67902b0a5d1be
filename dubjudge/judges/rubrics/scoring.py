"""From a model's answers to marks and a winner, by a rubric's gates, dependencies and scale."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from dubjudge.core.ratings import OVERALL, Decision, Marks
from dubjudge.core.record import Record
from dubjudge.judges.omni.prose import Editor
from dubjudge.judges.omni.voting import EVENLY_SPLIT, NO_REASON, share_of, winner_in_both
from dubjudge.judges.rubrics.prompts import ClipFault
from dubjudge.judges.rubrics.rubric import Rubric

PLACES = 3
NO_SPEECH = "No speech was found."
ONLY_WRITTEN = "The reply is only written."


@dataclass
class SideAnswer:
    """What a model said of one side. A dimension that it was not asked is left out."""

    scores: dict[str, float] = field(default_factory=dict)
    gates: dict[str, bool] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    faults: list[ClipFault] = field(default_factory=list)
    description: str | None = None


def floored(rubric: Rubric, gates: Mapping[str, bool]) -> dict[str, str]:
    """The dimensions that get the lowest score, each with the first gate that gave it that."""
    floors: dict[str, str] = {}
    for name, has_passed in gates.items():
        if not has_passed:
            own = rubric.gates[name].floors
            floors = dict.fromkeys(rubric.dimensions if own is None else own, name) | floors
    return floors


def apply_rules(rubric: Rubric, texts: Mapping[str, str], answers: SideAnswer) -> Marks:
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


def _mirrored_share(lead: float) -> float:
    """0.5 plus A's lead, rounded so that swapping the sides gives exactly the rest."""
    return round(0.5 + round(lead, 6), 6)


def lead_on_scale(rubric: Rubric) -> Callable[[float], float]:
    """From a gap in scores to a lead over 0.5: the whole scale is certainty. Not calibrated."""
    return lambda gap: gap / (2 * (rubric.scale[1] - rubric.scale[0]))


def decide_by_overall(a: Marks, b: Marks, lead: Callable[[float], float]) -> Decision:
    """The higher overall score wins. `lead` turns the gap into A's lead over 0.5."""
    if a.overall is None or b.overall is None:
        lacking = " and ".join(k for k, side in (("A", a), ("B", b)) if side.overall is None)
        return Decision(winner="unknown", p_a=0.5, rationale=f"{lacking} could not be rated.")
    if not (gap := a.overall - b.overall):
        return Decision(winner="tie", p_a=0.5, rationale=f"Both score {a.overall:g} overall.")
    high, low = max(a.overall, b.overall), min(a.overall, b.overall)
    return Decision(
        winner="A" if gap > 0 else "B",
        p_a=_mirrored_share(lead(gap)),
        rationale=f"{'A' if gap > 0 else 'B'} scores {high:g} overall, against {low:g}.",
    )


def read_votes(
    rubric: Rubric, written: Record, editor: Editor, *, sides: int, is_swapped: bool = False
) -> list[SideAnswer]:
    """A vote for each side, in the caller's order."""
    answer: dict[str, Any] = written.model_dump(by_alias=True)
    votes = [SideAnswer() for _ in range(sides)]
    if rubric.findings:
        votes[0].faults = [ClipFault(**fault) for fault in answer.pop("faults")]
        votes[0].description = editor.clean(answer.pop("description"))
    for name, value in answer.items():
        each_side = [value] if sides == 1 else [value["a"], value["b"]]
        for vote, said in zip(votes, each_side, strict=True):
            if name in rubric.gates:
                vote.gates[name] = said["passes"]
            else:
                vote.scores[name] = said["score"]
            if reason := editor.clean(said["reason"], is_swapped=is_swapped):
                vote.reasons[name] = reason
    return votes[::-1] if is_swapped else votes


def pool(rubric: Rubric, texts: Mapping[str, str], votes: Sequence[SideAnswer]) -> Marks:
    """Mean scores. Each reason comes from the answer whose score is nearest to the mean."""
    pooled = SideAnswer()
    for name in votes[0].gates:
        has_passed = pooled.gates[name] = 2 * sum(v.gates[name] for v in votes) >= len(votes)
        pooled.reasons[name] = _reason(name, (v for v in votes if v.gates[name] == has_passed))
    for name in votes[0].scores:
        mean = pooled.scores[name] = fmean(vote.scores[name] for vote in votes)
        pooled.reasons[name] = _reason(
            name, sorted(votes, key=lambda v: abs(v.scores[name] - mean))
        )
    marks = apply_rules(rubric, texts, pooled)

    def distance(vote: SideAnswer) -> float:
        return abs((overall_of(rubric, texts, vote) or 0.0) - (marks.overall or 0.0))

    descriptions = (vote.description for vote in sorted(votes, key=distance))
    return marks.model_copy(update={"description": next(filter(None, descriptions), None)})


def overall_of(rubric: Rubric, texts: Mapping[str, str], vote: SideAnswer) -> float | None:
    return apply_rules(rubric, texts, vote).overall


def tuned_marks(
    rubric: Rubric, texts: Mapping[str, str], scores: Sequence[float], analysis: str | None
) -> Marks:
    """Marks from a tuned checkpoint, which writes an analysis and scores only the whole."""
    marks = unassessed(rubric, texts, analysis or NO_REASON)
    overall = {OVERALL: round(fmean(scores), PLACES)}
    return marks.model_copy(update={"scores": marks.scores | overall})


def higher(a: float, b: float) -> str:
    return "A" if a > b else "B" if b > a else "tie"


def decide_by_votes(rubric: Rubric, orders: Sequence[Sequence[tuple[float, float]]]) -> Decision:
    """Each order holds its answers' overall scores for the caller's A and B.

    A side wins only if it wins in both orders, so a model that favours a position wins nothing.
    """
    choices = [[higher(a, b) for a, b in order] for order in orders]
    winner, disagreement = winner_in_both(choices, "clip")
    every = [choice for order in choices for choice in order]
    if winner in ("A", "B"):
        points = every.count(winner) + every.count("tie") / 2
        lead = (share_of(points, len(every)) - 0.5) * (1 if winner == "A" else -1)
        rationale = (
            f"The model scored {winner} higher in both orders, in {every.count(winner)} of "
            f"{len(every)} answers."
        )
    else:
        # Over both orders a position's advantage cancels, and what is left is the forced choice.
        lead = lead_on_scale(rubric)(fmean(a - b for order in orders for a, b in order))
        tied = "The model scored neither higher, in both orders."
        rationale = disagreement or (tied if winner == "tie" else EVENLY_SPLIT)
    return Decision(winner=winner, p_a=_mirrored_share(lead), rationale=rationale)


def _reason(name: str, votes: Iterable[SideAnswer]) -> str:
    return next((vote.reasons[name] for vote in votes if name in vote.reasons), NO_REASON)
