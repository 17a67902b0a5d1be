"""A `Verdict` from the model's answers in both orders and the acoustic judge's verdict."""

from collections.abc import Mapping, Sequence

from dubjudge.core.kinds import (
    DIMENSIONS,
    Dimension,
)
from dubjudge.core.verdict import (
    Candidate,
    Candidates,
    Dimensions,
    DimensionVerdict,
    Overall,
    Verdict,
    Winner,
)
from dubjudge.judges.acoustic.wording import listing
from dubjudge.judges.omni.asking import Reply
from dubjudge.judges.omni.ballots import Count, count, read_ballot
from dubjudge.judges.omni.case import Case
from dubjudge.judges.omni.claims import checked_candidate
from dubjudge.judges.omni.grammar import CompareAnswer
from dubjudge.judges.omni.odds import CONFIDENT, share_of
from dubjudge.judges.omni.prose import OTHER, as_measured

# How far p_a goes from 0.5: always a little for a winner, and never to certainty.
MIN_MARGIN, MAX_MARGIN = 0.01, 0.49
SAME_RECORDING = "The two clips are the same recording."


def decide_verdict(
    case: Case,
    measured: Verdict,
    replies: Mapping[bool, Sequence[Reply[CompareAnswer]]],
    *,
    is_same_recording: bool,
) -> Verdict:
    """`replies` is keyed by whether the dubs were swapped. Its first order's prose is preferred."""
    orders = [
        [read_ballot(reply, case.editor, is_swapped=is_swapped) for reply in each]
        for is_swapped, each in replies.items()
    ]
    counts = {question: count(question, orders) for question in (*DIMENSIONS, "overall")}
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
    disputed = [] if is_same_recording else _disputed(case, counts, measured)
    if disputed:
        note = f"Listen to both: the model and the measurements disagree ({listing(disputed)})."
        overall = overall.model_copy(update={"rationale": f"{overall.rationale} {note}"})

    a, b = (
        checked_candidate(
            case.line,
            dubs[label],
            duration_s,
            [ballot.spans[label] for ballots in orders for ballot in ballots],
            is_disputed=bool(disputed),
        )
        for label, duration_s in zip(dubs, case.durations_s, strict=True)
    )
    anchors = (
        (r.written.anchor, is_swapped) for is_swapped in replies for r in replies[is_swapped]
    )
    return Verdict(
        id=case.line.id,
        anchor=case.anchor(anchors, measured.anchor),
        dimensions=Dimensions(**dimensions),
        overall=overall,
        candidates=Candidates(a=a, b=b),
        signature=case.signature,
    )


def _from_model(counted: Count, acoustic: DimensionVerdict) -> DimensionVerdict:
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


def _model_overall(counted: Count, dimensions: Mapping[Dimension, DimensionVerdict]) -> Overall:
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


def _gate_faults(dub: Candidate) -> list[str]:
    critical = (f for f in dub.findings if f.dimension == "content" and f.severity == "critical")
    return list(dict.fromkeys(finding.kind.replace("_", " ") for finding in critical))


def _alone_past_gate(dubs: Mapping[str, Candidate]) -> Winner | None:
    """The dub that says the line, if measurement shows that the other does not."""
    a_fails, b_fails = (bool(_gate_faults(dub)) for dub in dubs.values())
    return None if a_fails == b_fails else "B" if a_fails else "A"


def _gated_overall(counted: Count, winner: Winner, loser: Candidate) -> Overall:
    rationale = f"{OTHER[winner]} fails on content, as measured: {listing(_gate_faults(loser))}."
    vote = counted.agreeing_vote
    if counted.winner == winner and vote and vote.reason:
        rationale += f" {vote.reason}"
    p_a = round(0.5 + (MAX_MARGIN if winner == "A" else -MAX_MARGIN), 4)
    return Overall(rationale=rationale, winner=winner, p_a=p_a)


def _disputed(case: Case, counts: Mapping[str, Count], measured: Verdict) -> list[str]:
    """The questions on which the judges confidently name different dubs."""
    sureness: dict[str, tuple[str, float]] = {
        name: (each.winner, getattr(each.probabilities, each.winner, 0.0))
        for name, each in measured.dimensions.items()
        if case.line.profile.weight(name)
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
