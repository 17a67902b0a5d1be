"""A rubric's answers against a row's labels: the short target, and the rewards."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from pydantic import ValidationError

from dubjudge.core.ratings import OVERALL
from dubjudge.core.record import Record
from dubjudge.formats.labelled import LabelledSpan
from dubjudge.formats.published.labels import Labels
from dubjudge.judges.omni.prose import Editor
from dubjudge.judges.rubrics.rubric import Rubric
from dubjudge.judges.rubrics.scoring import SideAnswer, overall_of, read_votes
from dubjudge.training import rewards


@dataclass(frozen=True)
class Marker:
    """Rewards are relative to a deaf judge, which knows only the training rows' labels."""

    rubric: Rubric
    shares: rewards.Shares
    scores: Mapping[str, Sequence[float]]

    @classmethod
    def of(cls, rubric: Rubric, training: Sequence[Labels]) -> "Marker":
        choices = (
            {name: json.dumps(passes) for name, passes in labels.gates.items()}
            | ({OVERALL: labels.winner} if labels.winner else {})
            for labels in training
        )
        scores: dict[str, list[float]] = {}
        for name, score in (each for labels in training for each in labels.scores.items()):
            scores.setdefault(name, []).append(score)
        return cls(rubric, rewards.label_shares(choices), scores)

    def of_choice(self, name: str, labels: Labels, text: str) -> dict[str, float]:
        """For the bare answer to one question."""
        is_gate = name in self.rubric.gates
        if text not in (("true", "false") if is_gate else map(str, self.rubric.points)):
            return {"form": rewards.form_reward(None)}
        part = OVERALL if name == OVERALL else "dimensions"
        return {part: self._closeness(name, json.loads(text), labels), "form": 0.0}

    def of_written(
        self, form: type[Record], texts: Mapping[str, str], labels: Labels, text: str
    ) -> dict[str, float]:
        parts = dict.fromkeys(rewards.WEIGHTS, 0.0)
        try:
            written = form.model_validate_json(text)
        except ValidationError:
            return parts | {"form": rewards.form_reward(None)}
        if labels.winner:
            winner = winner_of(self.rubric, texts, written)
            shares = self.shares.get(OVERALL, {})
            return parts | {OVERALL: rewards.choice_reward(winner, labels.winner, shares)}
        [vote] = read_votes(self.rubric, written, Editor(()), sides=1)
        if OVERALL in labels.scores:
            parts[OVERALL] = self._closeness(OVERALL, overall_of(self.rubric, texts, vote), labels)
        said = vote.gates | vote.scores
        labelled = [n for n in (*labels.gates, *labels.scores) if n in said and n != OVERALL]
        if labelled:
            parts["dimensions"] = fmean(self._closeness(n, said[n], labels) for n in labelled)
        return parts | {"spans": _span_reward(vote, labels)}

    def _closeness(self, name: str, said: float | None, labels: Labels) -> float:
        if name in labels.gates:
            choice, label = json.dumps(said), json.dumps(labels.gates[name])
            return rewards.choice_reward(choice, label, self.shares.get(name, {}))
        score = labels.scores[name]
        return rewards.score_reward(said, score, self.scores.get(name, [score]), *self.rubric.scale)


def winner_of(rubric: Rubric, texts: Mapping[str, str], written: Record) -> str:
    votes = read_votes(rubric, written, Editor(()), sides=2)
    a, b = (overall_of(rubric, texts, vote) or 0.0 for vote in votes)
    return "A" if a > b else "B" if b > a else "tie"


def labelled_choices(labels: Labels) -> dict[str, bool | int]:
    """A mean of listeners' scores becomes the nearest point."""
    return {**labels.gates, **{name: math.floor(s + 0.5) for name, s in labels.scores.items()}}


def short_answer(rubric: Rubric, names: Sequence[str], labels: Labels) -> dict[str, Any]:
    """Of the questions in `names`, in their order."""
    if labels.winner:
        # A winner has no score, so it stands three quarters up the scale and the loser one.
        quarters = {"A": (3, 1), "B": (1, 3), "tie": (2, 2)}[labels.winner]
        lowest, highest = rubric.scale
        a, b = ({"score": lowest + round((highest - lowest) * q / 4)} for q in quarters)
        return {OVERALL: {"a": a, "b": b}}
    choices = labelled_choices(labels)
    return {
        name: {"passes" if name in rubric.gates else "score": choices[name]}
        for name in names
        if name in choices
    }


def _span_reward(vote: SideAnswer, labels: Labels) -> float:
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
    return rewards.span_reward(written, known)
