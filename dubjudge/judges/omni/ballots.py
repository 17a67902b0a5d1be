"""Answers from both orders, mapped back to the caller's A and B, and counted."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast, get_args

from dubjudge.core.kinds import (
    DIMENSIONS,
)
from dubjudge.core.verdict import Probabilities, Winner
from dubjudge.judges.omni.asking import Reply
from dubjudge.judges.omni.grammar import ArtifactSpan, CompareAnswer
from dubjudge.judges.omni.odds import CONFIDENT, Odds, estimate, plurality, token_odds
from dubjudge.judges.omni.prose import OTHER, Editor


@dataclass(frozen=True)
class Vote:
    """One answer on one question. A sentence is None where the model left it blank."""

    winner: str
    odds: Odds | None
    a: str | None
    b: str | None
    reason: str | None  # the tie note, or overall's rationale


@dataclass(frozen=True)
class Ballot:
    votes: Mapping[str, Vote]  # by dimension, and "overall"
    spans: Mapping[str, Sequence[ArtifactSpan]]  # by dub


@dataclass(frozen=True)
class Count:
    """What both orders came to on one question."""

    winner: Winner
    probabilities: Probabilities | None
    disagreement: str | None  # how the orders differed, if they did
    votes: Sequence[Vote]

    @property
    def agreeing_vote(self) -> Vote | None:
        """The fullest of the answers that agree with the winner."""
        agreeing = (vote for vote in self.votes if vote.winner == self.winner)
        return max(agreeing, key=lambda v: sum(map(bool, (v.a, v.b, v.reason))), default=None)

    @property
    def reason(self) -> str:
        if self.disagreement:
            return self.disagreement
        if (vote := self.agreeing_vote) is None:
            return "The model's votes were evenly split."
        return vote.reason or "The model gave no reason."

    @property
    def is_confident(self) -> bool:
        """Of a winner. Where there are no probabilities, that both orders agree must do."""
        if self.winner not in OTHER:
            return False
        return self.probabilities is None or getattr(self.probabilities, self.winner) >= CONFIDENT


def read_ballot(reply: Reply[CompareAnswer], editor: Editor, *, is_swapped: bool) -> Ballot:
    def mapped(label: str) -> str:
        return OTHER.get(label, label) if is_swapped else label

    def clean(sentence: str) -> str | None:
        return editor.clean(sentence, is_swapped=is_swapped)

    answer = reply.written
    written: dict[str, Any] = {name: getattr(answer.dimensions, name) for name in DIMENSIONS}
    written["overall"] = answer.overall
    winners = [each.winner for each in written.values()]
    all_odds = token_odds(reply.tokens, "winner", winners, get_args(Winner))
    votes = {}
    for (name, each), odds in zip(written.items(), all_odds, strict=True):
        fields = dict(each)
        votes[name] = Vote(
            winner=mapped(each.winner),
            odds=None if odds is None else {mapped(label): p for label, p in odds.items()},
            a=clean(fields.get(mapped("A").lower(), "")),
            b=clean(fields.get(mapped("B").lower(), "")),
            reason=clean(fields.get("tie_note") or fields.get("rationale", "")),
        )
    spans = answer.dimensions.artifacts.spans
    return Ballot(votes, {dub: [s for s in spans if mapped(s.candidate) == dub] for dub in OTHER})


def count(question: str, orders: Sequence[Sequence[Ballot]]) -> Count:
    """A dub wins only if it wins in both orders."""
    by_order = [[ballot.votes[question] for ballot in ballots] for ballots in orders]
    first, second = (plurality([vote.winner for vote in votes]) for votes in by_order)
    winner, disagreement = first, None
    if first != second:
        winner, disagreement = reconcile({first, second})
    odds = [estimate([vote.winner for vote in votes], votes[0].odds) for votes in by_order]
    probabilities = None if winner == "unknown" else _pooled(odds)
    return Count(cast(Winner, winner), probabilities, disagreement, [*by_order[0], *by_order[1]])


def reconcile(choices: set[str], side: str = "dub") -> tuple[str, str]:
    opening = "The two orders disagree: the model"
    if choices == {"A", "B"}:
        return "unknown", f"{opening}'s choice followed the position, not the {side}."
    if "unknown" in choices:
        return "unknown", f"{opening} could not tell in one of them."
    [dub] = choices - {"tie"}
    return "tie", f"{opening} chose {dub} in one and a tie in the other."


def _pooled(orders: Sequence[Odds | None]) -> Probabilities | None:
    known = [odds for odds in orders if odds is not None]
    if len(known) < len(orders):
        return None  # one order alone would carry its bias
    a, tie, b = (math.fsum(odds.get(k, 0.0) for odds in known) for k in ("A", "tie", "B"))
    total = math.fsum((a, tie, b))
    if not total:
        return None
    return Probabilities(A=round(a / total, 3), tie=round(tie / total, 3), B=round(b / total, 3))
