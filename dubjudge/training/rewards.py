"""GRPO's rewards. Each is a pure function from -1 to 1, in which 0 is "no better than deaf".

Advantages must not be divided by their own group's spread: that would make a common label worth
as much as a rare one again.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

import numpy as np
from pydantic import ValidationError

from dubjudge.core.kinds import (
    ARTIFACT_KINDS,
    DIMENSIONS,
)
from dubjudge.core.spans import Span
from dubjudge.evaluation.metrics import span_iou
from dubjudge.formats.labelled import LabelledSpan
from dubjudge.judges.omni.grammar import MAX_SPANS, CompareAnswer
from dubjudge.training.rows import winners_of

Shares = Mapping[str, Mapping[str, float]]

# Form outweighs the rest together, so that no answer is worth less than one that does not parse.
WEIGHTS: Mapping[str, float] = {"overall": 1.0, "dimensions": 2.0, "spans": 0.5, "form": 3.5}
# Times are written in tenths of a second, so a click that is one tenth off still overlaps.
MIN_SPAN_S = 0.3
# A span that overlaps a defect less than this has not placed it.
MIN_IOU = 0.25


def label_shares(labels: Iterable[Mapping[str, str]]) -> Shares:
    """For each question, each label's share of the rows that have one."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in labels:
        for question, label in row.items():
            counts[question][label] += 1
    return {
        question: {label: count / own.total() for label, count in own.items()}
        for question, own in counts.items()
    }


def choice_reward(choice: str | None, label: str, shares: Mapping[str, float]) -> float:
    """1 if it is right, less the chance that it would be right on any row.

    So a choice made without listening is worth 0 on average, however common ties are. "unknown"
    is never a label and is worth exactly 0, which is more than a wrong winner.
    """
    return 0.0 if choice is None else (choice == label) - shares.get(choice, 0.0)


def dimensions_reward(
    winners: Mapping[str, str], labels: Mapping[str, str], shares: Shares
) -> float:
    """A tied dimension counts like any other, and an unlabelled one not at all."""
    rewards = (
        choice_reward(winners.get(name), labels[name], shares.get(name, {}))
        for name in DIMENSIONS
        if name in labels
    )
    # Not by the number labelled, which goes with the kind of fault and would favour some choices.
    return sum(rewards) / len(DIMENSIONS)


def score_reward(
    score: float | None,
    label: float,
    training_labels: Sequence[float],
    lowest: float,
    highest: float,
) -> float:
    """How much closer to the label than the best constant score is, as a share of the scale."""
    if score is None or not lowest <= score <= highest:
        return -1.0
    return (abs(median(training_labels) - label) - abs(score - label)) / (highest - lowest)


def span_reward(written: Sequence[LabelledSpan], labelled: Sequence[LabelledSpan]) -> float:
    """The mean IoU of the labelled spans, less 1 for each written span that places none of them.

    Writing none is worth 0. A guess loses, since its dub is the clean one at least half the time.
    """
    from scipy.optimize import linear_sum_assignment

    if not written:
        return 0.0
    if not labelled:
        return -1.0
    ious = np.array([[_iou(one, other) for other in labelled] for one in written])
    matched = ious[linear_sum_assignment(ious, maximize=True)]
    false_alarms = len(written) - np.count_nonzero(matched)
    # An answer has room for only so many.
    possible = max(len(written) - false_alarms, min(len(labelled), MAX_SPANS))
    return max(-1.0, float(matched.sum() / possible - false_alarms))


def form_reward(answer: object | None) -> float:
    return -1.0 if answer is None else 0.0


def parse_answer(text: str) -> CompareAnswer | None:
    try:
        return CompareAnswer.model_validate_json(text)
    except ValidationError:
        return None


def dubbing_rewards(
    text: str, labels: Mapping[str, str], spans: Sequence[LabelledSpan] | None, shares: Shares
) -> dict[str, float]:
    """The parts of the reward for one answer on two dubs, keyed as `WEIGHTS` is."""
    answer = parse_answer(text)
    parts = dict.fromkeys(WEIGHTS, 0.0) | {"form": form_reward(answer)}
    if answer is None:
        return parts
    winners = winners_of(answer)
    if "overall" in labels:
        overall_shares = shares.get("overall", {})
        parts["overall"] = choice_reward(winners["overall"], labels["overall"], overall_shares)
    parts["dimensions"] = dimensions_reward(winners, labels, shares)
    if spans is not None:
        written = [
            LabelledSpan(s.candidate.lower(), s.kind, float(s.start_s), float(s.end_s))
            for s in answer.dimensions.artifacts.spans
        ]
        # The grammar has spans for no other dimension.
        parts["spans"] = span_reward(written, [s for s in spans if s.kind in ARTIFACT_KINDS])
    return parts


def total_reward(parts: Mapping[str, float]) -> float:
    return sum(WEIGHTS[name] * reward for name, reward in parts.items())


def _iou(written: LabelledSpan, labelled: LabelledSpan) -> float:
    is_same_defect = (written.candidate, written.kind) == (labelled.candidate, labelled.kind)
    if not is_same_defect or written.end_s < written.start_s:
        return 0.0
    # Rounded as an answer must round it, so that the best answer earns 1.
    truth = Span(round(labelled.start_s, 1), round(labelled.end_s, 1))
    iou = span_iou(Span(written.start_s, written.end_s), truth, MIN_SPAN_S)
    return iou if iou >= MIN_IOU else 0.0
