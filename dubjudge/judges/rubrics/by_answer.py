"""Written answers: the votes on one side, or on two sides in both orders, counted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, cast

from dubjudge.core.ratings import OVERALL, Decision, Marks
from dubjudge.core.record import Record
from dubjudge.core.verdict import Winner
from dubjudge.judges.omni.ballots import reconcile
from dubjudge.judges.omni.odds import plurality, share_of
from dubjudge.judges.omni.prose import Editor
from dubjudge.judges.rubrics.forms import ClipFault
from dubjudge.judges.rubrics.rubric import Rubric
from dubjudge.judges.rubrics.scoring import (
    PLACES,
    Answers,
    apply_rules,
    lead_on_scale,
    mirrored_share,
    unassessed,
)

NO_REASON = "The model gave no reason."


@dataclass
class Vote(Answers):
    """One answer on one side."""

    faults: list[ClipFault] = field(default_factory=list)
    description: str | None = None


def read_votes(
    rubric: Rubric, written: Record, editor: Editor, *, sides: int, is_swapped: bool = False
) -> list[Vote]:
    """A vote for each side, in the caller's order."""
    answer: dict[str, Any] = written.model_dump(by_alias=True)
    votes = [Vote() for _ in range(sides)]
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


def pool(rubric: Rubric, texts: Mapping[str, str], votes: Sequence[Vote]) -> Marks:
    """Mean scores. Each reason comes from the answer whose score is nearest to the mean."""
    pooled = Answers()
    for name in votes[0].gates:
        has_passed = pooled.gates[name] = 2 * sum(v.gates[name] for v in votes) >= len(votes)
        pooled.reasons[name] = _reason(name, (v for v in votes if v.gates[name] == has_passed))
    for name in votes[0].scores:
        mean = pooled.scores[name] = fmean(vote.scores[name] for vote in votes)
        pooled.reasons[name] = _reason(
            name, sorted(votes, key=lambda v: abs(v.scores[name] - mean))
        )
    marks = apply_rules(rubric, texts, pooled)

    def distance(vote: Vote) -> float:
        return abs((overall_of(rubric, texts, vote) or 0.0) - (marks.overall or 0.0))

    descriptions = (vote.description for vote in sorted(votes, key=distance))
    return marks.model_copy(update={"description": next(filter(None, descriptions), None)})


def overall_of(rubric: Rubric, texts: Mapping[str, str], vote: Vote) -> float | None:
    return apply_rules(rubric, texts, vote).overall


def tuned_marks(
    rubric: Rubric, texts: Mapping[str, str], scores: Sequence[float], analysis: str | None
) -> Marks:
    """A tuned checkpoint reasons on every dimension, and scores only the whole."""
    marks = unassessed(rubric, texts, analysis or NO_REASON)
    overall = {OVERALL: round(fmean(scores), PLACES)}
    return marks.model_copy(update={"scores": marks.scores | overall})


def decide_by_votes(rubric: Rubric, orders: Sequence[Sequence[tuple[float, float]]]) -> Decision:
    """Each order holds its answers' overall scores for the caller's A and B.

    A side wins only if it wins in both orders, so a model that favours a position wins nothing.
    """
    choices = [["A" if a > b else "B" if b > a else "tie" for a, b in order] for order in orders]
    first, second = map(plurality, choices)
    winner, disagreement = (first, None) if first == second else reconcile({first, second}, "clip")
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
        rationale = disagreement or (
            "The model scored neither higher, in both orders."
            if winner == "tie"
            else "The model's votes were evenly split."
        )
    return Decision(winner=cast(Winner, winner), p_a=mirrored_share(lead), rationale=rationale)


def _reason(name: str, votes: Iterable[Vote]) -> str:
    return next((vote.reasons[name] for vote in votes if name in vote.reasons), NO_REASON)
