"""One row's counts on winners: against the labels, when swapped, and among the listeners."""

from collections import defaultdict

import numpy as np

from dubjudge.core.kinds import (
    DIMENSIONS,
)
from dubjudge.core.verdict import Verdict
from dubjudge.evaluation.metrics import coincidences
from dubjudge.evaluation.outcome import Outcome, Result
from dubjudge.evaluation.resampling import Counts
from dubjudge.formats.labelled import LABEL_NAMES, WINNERS, majority

ANSWERS = (*WINNERS, "unknown")
BINS = 10
MIN_CONFIDENCES = (0.0, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_MIRRORED = {"A": "B", "B": "A"}


def count_winners(outcome: Outcome) -> Counts:
    counts: Counts = defaultdict(float)
    for name, label in outcome.labelled.labels.items():
        answer = _winner(outcome.result, name)
        counts["confusion", name, label, answer] += 1
        if name != "overall":
            confidence = _confidence(outcome.result, name, answer)
            _count_confidence(counts, "dimensions", confidence, answer == label)
        elif label != "tie":
            _count_forced_choice(counts, outcome.result, label)
    if outcome.swapped is not None:
        _count_swap(counts, outcome.result, outcome.swapped)
    for name, votes in outcome.labelled.votes.items():
        _count_listeners(counts, name, votes)
    return counts


def _winner(result: Result, name: str) -> str:
    if not isinstance(result, Verdict):
        return "unknown"
    return result.overall.winner if name == "overall" else getattr(result.dimensions, name).winner


def _confidence(result: Result, name: str, answer: str) -> float | None:
    if not isinstance(result, Verdict):
        return None
    return getattr(getattr(result.dimensions, name).probabilities, answer, None)


def _count_forced_choice(counts: Counts, result: Result, label: str) -> None:
    if not isinstance(result, Verdict):
        _count_confidence(counts, "overall", None, False)
        return
    p_a = result.overall.p_a
    is_right = p_a > 0.5 if label == "A" else p_a < 0.5
    # Rounded, since 1 - 0.07 falls just short of 0.93.
    confidence = round(max(p_a, 1 - p_a), 9)
    _count_confidence(counts, "overall", confidence, is_right, is_toss=p_a == 0.5)


def _count_confidence(
    counts: Counts, scope: str, confidence: float | None, is_right: bool, is_toss: bool = False
) -> None:
    """An answer with no probability is the first to be dropped, and has no calibration."""
    for threshold in MIN_CONFIDENCES:
        if (confidence or 0.0) >= threshold:
            counts["kept", scope, threshold] += 1
            counts["kept right", scope, threshold] += is_right
    if confidence is not None:
        index = min(int(confidence * BINS), BINS - 1)
        counts["bin", scope, "answers", index] += 1
        counts["bin", scope, "confidence", index] += confidence
        # Exactly 0.5 chooses nothing, but as a probability it is perfectly calibrated.
        counts["bin", scope, "right", index] += 0.5 if is_toss else is_right


def _count_swap(counts: Counts, result: Result, swapped: Result) -> None:
    counts["swap", "rows"] += 1
    counts["swap", "dimensions"] += len(DIMENSIONS)
    if not (isinstance(result, Verdict) and isinstance(swapped, Verdict)):
        return
    for name in LABEL_NAMES:
        first = _winner(result, name)
        scope = "overall" if name == "overall" else "dimensions"
        counts["mirrored", scope] += _MIRRORED.get(first, first) == _winner(swapped, name)
    counts["swap", "judged"] += 1
    counts["swap", "shift"] += abs(result.overall.p_a + swapped.overall.p_a - 1)


def _count_listeners(counts: Counts, name: str, votes: dict[str, int]) -> None:
    counts["panels", name] += 1
    for vote, listeners in votes.items():
        if listeners and (others := majority(votes | {vote: listeners - 1})):
            counts["listeners", name, others, vote] += listeners
    pairs = coincidences(np.array([votes.get(winner, 0) for winner in WINNERS], dtype=float))
    for (row, column), weight in np.ndenumerate(pairs):
        counts["coincidence", name, WINNERS[row], WINNERS[column]] += weight
