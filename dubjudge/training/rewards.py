"""GRPO's rewards. Each is a pure function from -1 to 1, in which 0 is "no better than deaf".

Advantages must not be divided by their own group's spread: that would make a common label worth
as much as a rare one again.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, median

import numpy as np
from pydantic import ValidationError

from dubjudge.core.kinds import ARTIFACT_KINDS, DIMENSION_OF_KIND, DIMENSIONS
from dubjudge.core.ratings import OVERALL
from dubjudge.core.record import Record
from dubjudge.core.spans import Span
from dubjudge.evaluation.metrics import span_iou
from dubjudge.formats.labelled import LabelledSpan
from dubjudge.formats.published.labels import Labels
from dubjudge.judges.omni.grammar import MAX_SPANS, CheckAnswer, CompareAnswer
from dubjudge.judges.omni.prose import Editor
from dubjudge.judges.rubrics.prompts import options_for
from dubjudge.judges.rubrics.rubric import Rubric
from dubjudge.judges.rubrics.scoring import SideAnswer, higher, overall_of, read_votes
from dubjudge.training.checks import ratings_of
from dubjudge.training.rows import winners_of

Shares = Mapping[str, Mapping[str, float]]
# Form outweighs the rest together, so that no answer is worth less than one that does not parse.
WEIGHTS: Mapping[str, float] = {"overall": 1.0, "dimensions": 2.0, "spans": 0.5, "form": 3.5}
MALFORMED = -1.0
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
    """The mean choice reward. A tied dimension counts, and an unlabelled one does not."""
    rewards = (
        choice_reward(winners.get(name), labels[name], shares.get(name, {}))
        for name in DIMENSIONS
        if name in labels
    )
    # Not by the number labelled, which goes with the kind of fault and would favour some choices.
    return sum(rewards) / len(DIMENSIONS)


def score_reward(
    score: float | None, label: float, known: Sequence[float], lowest: float, highest: float
) -> float:
    """How much closer to the label than the median `known` label is, as a share of the scale."""
    if score is None or not lowest <= score <= highest:
        return -1.0
    return (abs(median(known) - label) - abs(score - label)) / (highest - lowest)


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


def dubbing_rewards(
    text: str, labels: Mapping[str, str], spans: Sequence[LabelledSpan] | None, shares: Shares
) -> dict[str, float]:
    """The parts of the reward for one answer on two dubs, keyed as `WEIGHTS` is."""
    parts = dict.fromkeys(WEIGHTS, 0.0)
    try:
        answer = CompareAnswer.model_validate_json(text)
    except ValidationError:
        return parts | {"form": MALFORMED}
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


def check_rewards(text: str, right: CheckAnswer, shares: Shares) -> dict[str, float]:
    """The parts of the reward for one answer on one dub. Overall, it flags the dub or not."""
    parts = dict.fromkeys(WEIGHTS, 0.0)
    try:
        answer = CheckAnswer.model_validate_json(text)
    except ValidationError:
        return parts | {"form": MALFORMED}
    said, labels = check_labels(answer), check_labels(right)
    if OVERALL in labels:
        parts[OVERALL] = choice_reward(said.get(OVERALL), labels[OVERALL], shares.get(OVERALL, {}))
    parts["dimensions"] = dimensions_reward(said, labels, shares)
    written, known = (
        # Where the truth is unknown, a fault is neither right nor a false alarm.
        [
            LabelledSpan("a", f.kind, float(f.start_s), float(f.end_s))
            for f in each.faults
            if DIMENSION_OF_KIND[f.kind] in labels
        ]
        for each in (answer, right)
    )
    return parts | {"spans": span_reward(written, known)}


def check_labels(answer: CheckAnswer) -> dict[str, str]:
    """Its ratings, and overall whether any is flawed, unless those that are unknown could be."""
    ratings = ratings_of(answer)
    if "flawed" in ratings.values():
        return ratings | {OVERALL: "flawed"}
    return ratings | ({OVERALL: "good"} if len(ratings) == len(DIMENSIONS) else {})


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


class RubricRewards:
    """The rewards of answers under a rubric. `training` holds all that a deaf judge knows."""

    def __init__(self, rubric: Rubric, training: Sequence[Labels]) -> None:
        self.rubric = rubric
        self.shares = label_shares(
            {name: json.dumps(passes) for name, passes in labels.gates.items()}
            | ({OVERALL: labels.winner} if labels.winner else {})
            for labels in training
        )
        self.scores: dict[str, list[float]] = {}
        for name, score in (each for labels in training for each in labels.scores.items()):
            self.scores.setdefault(name, []).append(score)

    def of_choice(self, name: str, labels: Labels, text: str) -> dict[str, float]:
        """The rewards of a bare answer to one question."""
        if text not in options_for(self.rubric, is_gate=name in self.rubric.gates):
            return {"form": MALFORMED}
        part = OVERALL if name == OVERALL else "dimensions"
        return {part: self._closeness(name, json.loads(text), labels), "form": 0.0}

    def of_written(
        self, form: type[Record], texts: Mapping[str, str], labels: Labels, text: str
    ) -> dict[str, float]:
        parts = dict.fromkeys(WEIGHTS, 0.0)
        try:
            written = form.model_validate_json(text)
        except ValidationError:
            return parts | {"form": MALFORMED}
        if labels.winner:
            winner = winner_by_scores(self.rubric, texts, written)
            shares = self.shares.get(OVERALL, {})
            return parts | {OVERALL: choice_reward(winner, labels.winner, shares)}
        [vote] = read_votes(self.rubric, written, Editor(()), sides=1)
        if OVERALL in labels.scores:
            parts[OVERALL] = self._closeness(OVERALL, overall_of(self.rubric, texts, vote), labels)
        said = vote.gates | vote.scores
        labelled = [n for n in (*labels.gates, *labels.scores) if n in said and n != OVERALL]
        if labelled:
            parts["dimensions"] = fmean(self._closeness(n, said[n], labels) for n in labelled)
        return parts | {"spans": _fault_reward(vote, labels)}

    def _closeness(self, name: str, said: float | None, labels: Labels) -> float:
        if name in labels.gates:
            choice, label = json.dumps(said), json.dumps(labels.gates[name])
            return choice_reward(choice, label, self.shares.get(name, {}))
        score = labels.scores[name]
        return score_reward(said, score, self.scores.get(name, [score]), *self.rubric.scale)


def winner_by_scores(rubric: Rubric, texts: Mapping[str, str], written: Record) -> str:
    votes = read_votes(rubric, written, Editor(()), sides=2)
    return higher(*(overall_of(rubric, texts, vote) or 0.0 for vote in votes))


def _fault_reward(vote: SideAnswer, labels: Labels) -> float:
    """A fault counts under the labelled defect that its kind names, and only if times are known."""
    defect_of = {kind: name for name, defect in labels.defects.items() for kind in defect.kinds}
    timed = {name for name, each in labels.defects.items() if each.spans or not each.is_present}
    written = [
        LabelledSpan("a", defect_of.get(f.kind, f.kind), float(f.start_s), float(f.end_s))
        for f in vote.faults
        if (defect_of[f.kind] in timed if f.kind in defect_of else labels.lists_every_defect)
    ]
    known = [
        LabelledSpan("a", n, *span) for n, each in labels.defects.items() for span in each.spans
    ]
    return span_reward(written, known)
