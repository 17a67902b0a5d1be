"""A `Verdict` or an `Assessment`, from the model's answers and the acoustic judge's result."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from dubjudge.core.findings import gate_faults
from dubjudge.core.kinds import DIMENSION_OF_KIND, DIMENSIONS, Dimension
from dubjudge.core.verdict import (
    Anchor,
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
from dubjudge.judges.acoustic.wording import listing
from dubjudge.judges.base import Line
from dubjudge.judges.omni.claims import checked_candidate
from dubjudge.judges.omni.grammar import (
    ArtifactSpan,
    CheckAnswer,
    CompareAnswer,
    Grade,
    WrittenAnchor,
)
from dubjudge.judges.omni.prose import OTHER, Editor, as_measured
from dubjudge.judges.omni.voting import (
    CONFIDENT,
    EVENLY_SPLIT,
    NO_REASON,
    SAME_RECORDING,
    Odds,
    Reply,
    estimate,
    plurality,
    share_of,
    token_odds,
    winner_in_both,
)

# How far p_a goes from 0.5: always a little for a winner, and never to certainty.
MIN_MARGIN, MAX_MARGIN = 0.01, 0.49


@dataclass(frozen=True)
class LineContext:
    """What is known of a line before the model answers."""

    line: Line
    durations_s: Sequence[float]  # of each dub
    editor: Editor
    signature: str

    def anchor(self, answers: Iterable[tuple[WrittenAnchor, bool]], measured: Anchor) -> Anchor:
        """The first sentence written for each field. Each answer comes with its `is_swapped`."""
        sentences: dict[str, str] = {}
        for written, is_swapped in answers:
            for name, sentence in written:
                if cleaned := self.editor.clean(sentence, is_swapped=is_swapped):
                    sentences.setdefault(name, cleaned)
        return Anchor(**{name: as_measured(sentence) for name, sentence in measured} | sentences)


@dataclass(frozen=True)
class _Vote:
    """One answer on one question. A sentence is None where the model left it blank."""

    winner: str
    odds: Odds | None
    a: str | None
    b: str | None
    reason: str | None  # the tie note, or overall's rationale


@dataclass(frozen=True)
class _Ballot:
    """One answer on two dubs, mapped back to the caller's A and B."""

    votes: Mapping[str, _Vote]  # by dimension, and "overall"
    spans: Mapping[str, Sequence[ArtifactSpan]]  # by dub


@dataclass(frozen=True)
class _VoteCount:
    """What both orders came to on one question."""

    winner: Winner
    probabilities: Probabilities | None
    disagreement: str | None  # how the orders differed, if they did
    votes: Sequence[_Vote]

    @property
    def agreeing_vote(self) -> _Vote | None:
        """The fullest of the answers that agree with the winner."""
        agreeing = (vote for vote in self.votes if vote.winner == self.winner)
        return max(agreeing, key=lambda v: sum(map(bool, (v.a, v.b, v.reason))), default=None)

    @property
    def reason(self) -> str:
        if self.disagreement:
            return self.disagreement
        if (vote := self.agreeing_vote) is None:
            return EVENLY_SPLIT
        return vote.reason or NO_REASON

    @property
    def is_confident(self) -> bool:
        """Whether the model is sure of a winner. With no odds, agreeing orders are enough."""
        if self.winner not in OTHER:
            return False
        return self.probabilities is None or getattr(self.probabilities, self.winner) >= CONFIDENT


def _read_ballot(reply: Reply[CompareAnswer], editor: Editor, *, is_swapped: bool) -> _Ballot:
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
        votes[name] = _Vote(
            winner=mapped(each.winner),
            odds=None if odds is None else {mapped(label): p for label, p in odds.items()},
            a=clean(fields.get(mapped("A").lower(), "")),
            b=clean(fields.get(mapped("B").lower(), "")),
            reason=clean(fields.get("tie_note") or fields.get("rationale", "")),
        )
    spans = answer.dimensions.artifacts.spans
    return _Ballot(votes, {dub: [s for s in spans if mapped(s.candidate) == dub] for dub in OTHER})


def _count(question: str, orders: Sequence[Sequence[_Ballot]]) -> _VoteCount:
    by_order = [[ballot.votes[question] for ballot in ballots] for ballots in orders]
    winner, disagreement = winner_in_both([vote.winner for vote in votes] for votes in by_order)
    odds = [estimate([vote.winner for vote in votes], votes[0].odds) for votes in by_order]
    probabilities = None if winner == "unknown" else _pooled(odds)
    return _VoteCount(winner, probabilities, disagreement, [*by_order[0], *by_order[1]])


def _pooled(orders: Sequence[Odds | None]) -> Probabilities | None:
    known = [odds for odds in orders if odds is not None]
    if len(known) < len(orders):
        return None  # one order alone would carry its bias
    a, tie, b = (math.fsum(odds.get(k, 0.0) for odds in known) for k in ("A", "tie", "B"))
    total = math.fsum((a, tie, b))
    if not total:
        return None
    return Probabilities(A=round(a / total, 3), tie=round(tie / total, 3), B=round(b / total, 3))


def decide_verdict(
    context: LineContext,
    measured: Verdict,
    replies: Mapping[bool, Sequence[Reply[CompareAnswer]]],
    *,
    is_same_recording: bool,
) -> Verdict:
    """`replies` is keyed by whether the dubs were swapped. Its first order's prose is preferred."""
    orders = [
        [_read_ballot(reply, context.editor, is_swapped=is_swapped) for reply in each]
        for is_swapped, each in replies.items()
    ]
    counts = {question: _count(question, orders) for question in (*DIMENSIONS, "overall")}
    dubs = {"A": measured.candidates.a, "B": measured.candidates.b}
    past_gate = _alone_past_gate(dubs)
    has_silent_dub = any(f.kind == "silent" for dub in dubs.values() for f in dub.findings)

    dimensions: dict[Dimension, DimensionVerdict] = {}
    for name, acoustic in measured.dimensions.items():
        if name == "content" and past_gate and counts[name].winner != past_gate:
            dimensions[name] = _from_measurement(acoustic, past_gate)
        elif has_silent_dub and acoustic.winner == "unknown":
            dimensions[name] = _from_measurement(acoustic, "unknown", acoustic.tie_note)
        elif is_same_recording:
            dimensions[name] = _from_measurement(acoustic, "tie", SAME_RECORDING)
        else:
            dimensions[name] = _from_model(counts[name], acoustic)

    if past_gate:
        overall = _gated_overall(counts["overall"], past_gate, dubs[OTHER[past_gate]])
    elif is_same_recording:
        overall = Overall(rationale=SAME_RECORDING, winner="tie", p_a=0.5)
    else:
        overall = _model_overall(counts["overall"], dimensions)
    disputed = [] if is_same_recording else _disputed(context, counts, measured)
    if disputed:
        note = f"Listen to both: the model and the measurements disagree ({listing(disputed)})."
        overall = overall.model_copy(update={"rationale": f"{overall.rationale} {note}"})

    a, b = (
        checked_candidate(
            context.line,
            dubs[label],
            duration_s,
            [ballot.spans[label] for ballots in orders for ballot in ballots],
            is_disputed=bool(disputed),
        )
        for label, duration_s in zip(dubs, context.durations_s, strict=True)
    )
    anchors = (
        (r.written.anchor, is_swapped) for is_swapped in replies for r in replies[is_swapped]
    )
    return Verdict(
        id=context.line.id,
        anchor=context.anchor(anchors, measured.anchor),
        dimensions=Dimensions(**dimensions),
        overall=overall,
        candidates=Candidates(a=a, b=b),
        signature=context.signature,
    )


def _from_model(counted: _VoteCount, acoustic: DimensionVerdict) -> DimensionVerdict:
    vote = counted.agreeing_vote
    return DimensionVerdict(
        a=(vote.a if vote else None) or as_measured(acoustic.a),
        b=(vote.b if vote else None) or as_measured(acoustic.b),
        winner=counted.winner,
        tie_note=None if counted.winner in OTHER else counted.reason,
        probabilities=counted.probabilities,
    )


def _from_measurement(
    acoustic: DimensionVerdict, winner: Winner, note: str | None = None
) -> DimensionVerdict:
    return DimensionVerdict(
        a=as_measured(acoustic.a),
        b=as_measured(acoustic.b),
        winner=winner,
        tie_note=note,
        probabilities=acoustic.probabilities if acoustic.winner == winner else None,
    )


def _model_overall(
    counted: _VoteCount, dimensions: Mapping[Dimension, DimensionVerdict]
) -> Overall:
    winner = counted.winner
    if winner == "unknown" and any(each.winner != "unknown" for each in dimensions.values()):
        winner = "tie"

    if counted.probabilities:
        margin = (counted.probabilities.A - counted.probabilities.B) / 2
    else:
        winners = [each.winner for each in counted.votes]
        a, b = (share_of(winners.count(label), len(winners)) for label in ("A", "B"))
        margin = (a - b) / 2
    lowest = MIN_MARGIN if winner == "A" else -MAX_MARGIN
    highest = -MIN_MARGIN if winner == "B" else MAX_MARGIN
    p_a = round(0.5 + min(highest, max(lowest, margin)), 4)
    return Overall(rationale=counted.reason, winner=winner, p_a=p_a)


def _alone_past_gate(dubs: Mapping[str, Candidate]) -> Winner | None:
    """The dub that says the line, if measurement shows that the other does not."""
    a_fails, b_fails = (bool(gate_faults(dub.findings)) for dub in dubs.values())
    return None if a_fails == b_fails else "B" if a_fails else "A"


def _gated_overall(counted: _VoteCount, winner: Winner, loser: Candidate) -> Overall:
    faults = [kind.replace("_", " ") for kind in gate_faults(loser.findings)]
    rationale = f"{OTHER[winner]} fails on content, as measured: {listing(faults)}."
    vote = counted.agreeing_vote
    if counted.winner == winner and vote and vote.reason:
        rationale += f" {vote.reason}"
    p_a = round(0.5 + (MAX_MARGIN if winner == "A" else -MAX_MARGIN), 4)
    return Overall(rationale=rationale, winner=winner, p_a=p_a)


def _disputed(
    context: LineContext, counts: Mapping[str, _VoteCount], measured: Verdict
) -> list[str]:
    """The questions on which the judges confidently name different dubs."""
    sureness: dict[str, tuple[str, float]] = {
        name: (each.winner, getattr(each.probabilities, each.winner, 0.0))
        for name, each in measured.dimensions.items()
        if context.line.profile.weight(name)
    }
    p_a = measured.overall.p_a
    sureness["overall"] = (measured.overall.winner, max(p_a, round(1 - p_a, 4)))
    return [
        question
        for question, (winner, probability) in sureness.items()
        if probability >= CONFIDENT
        and counts[question].is_confident
        and OTHER[counts[question].winner] == winner
    ]


def decide_assessment(
    context: LineContext, measured: Assessment, replies: Sequence[Reply[CheckAnswer]]
) -> Assessment:
    answers = [reply.written for reply in replies]
    first_ratings = [rated.rating for _, rated in answers[0].dimensions]
    all_odds = token_odds(replies[0].tokens, "rating", first_ratings, get_args(Grade))
    is_silent = any(finding.kind == "silent" for finding in measured.findings)

    observations, is_disputed = {}, False
    for name, from_tokens in zip(DIMENSIONS, all_odds, strict=True):
        rated = [getattr(answer.dimensions, name) for answer in answers]
        ratings = [each.rating for each in rated]
        rating, odds = plurality(ratings), estimate(ratings, from_tokens)
        agreeing = (
            context.editor.clean(each.observation) for each in rated if each.rating == rating
        )
        by_measurement = as_measured(getattr(measured.observations, name))
        sentence = None if is_silent else next(filter(None, agreeing), None)
        observations[name] = sentence or by_measurement

        is_confident = odds is None or odds.get(rating, 0.0) >= CONFIDENT
        if (
            is_confident
            and not is_silent
            and _contradicts(context, name, rating, answers, measured)
        ):
            is_disputed = True
            dissent = f"Listen: the model rates this {rating}, and the measurements disagree."
            observations[name] = " ".join(filter(None, (sentence, dissent, by_measurement)))

    [duration_s] = context.durations_s
    faults = [answer.faults for answer in answers]
    candidate = checked_candidate(
        context.line, measured, duration_s, faults, is_disputed=is_disputed
    )
    return Assessment(
        id=context.line.id,
        anchor=context.anchor(((answer.anchor, False) for answer in answers), measured.anchor),
        observations=Observations(**observations),
        signature=context.signature,
        **dict(candidate),
    )


def _contradicts(
    context: LineContext,
    name: Dimension,
    rating: str,
    answers: Sequence[CheckAnswer],
    measured: Assessment,
) -> bool:
    """Whether the measurements are confident of the opposite of the model's rating."""
    findings = [finding for finding in measured.findings if finding.dimension == name]
    if rating == "good":
        return any(f.severity != "minor" and f.confidence >= CONFIDENT for f in findings)
    profile = context.line.profile
    kinds = {f.kind for each in answers for f in each.faults if DIMENSION_OF_KIND[f.kind] == name}
    is_excused = bool(kinds) and all(profile.severity(k, "major") in (None, "minor") for k in kinds)
    if rating != "flawed" or findings or is_excused or not profile.weight(name):
        return False
    return (getattr(measured.scores, name) or 0.0) >= CONFIDENT
