"""Even out the sides, and hold the teacher's ties to a share."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from dubjudge.judges.omni.grammar import CompareAnswer
from dubjudge.judges.omni.prose import OTHER
from dubjudge.training.labelling.tally import Tally
from dubjudge.training.rows import SPLITS, TrainingRow

_OTHER_SIDE = {"a": "b", "b": "a"}


def balanced(
    rows: Sequence[TrainingRow], tie_share: float, seed: int, tally: Tally
) -> list[TrainingRow]:
    """By split, and shuffled within each, so that the first rows of one are a fair sample."""

    def place(row: TrainingRow) -> tuple[int, bytes]:
        return SPLITS.index(row.split), hashlib.blake2b(f"{seed}:{row.row.id}".encode()).digest()

    kept = _without_surplus_ties(sorted(rows, key=place), tie_share, tally)
    return sorted(_with_even_sides(kept), key=place)


def _without_surplus_ties(
    rows: Sequence[TrainingRow], tie_share: float, tally: Tally
) -> list[TrainingRow]:
    """Listeners' labels are too dear to drop, and a held-out set keeps its natural mix."""
    taught = [row for row in rows if row.split == "train" and row.label_source == "model"]
    ties = [row.row.id for row in taught if row.labels["overall"] == "tie"]
    allowed = round((len(taught) - len(ties)) * tie_share / (1 - tie_share))
    if surplus := set(ties[allowed:]):
        tally.dropped["the teacher's ties were over their share"] += len(surplus)
    return [row for row in rows if row.row.id not in surplus]


def _with_even_sides(rows: Sequence[TrainingRow]) -> list[TrainingRow]:
    """A and B win in turn, within each split and each sort of row in it."""

    def sort_of(row: TrainingRow) -> tuple[object, ...]:
        deciding = _deciding_label(row)
        return row.split, deciding != "overall", deciding, row.label_source, row.fault or ""

    evened = [row for row in rows if not _deciding_label(row)]
    for number, row in enumerate(sorted(filter(_deciding_label, rows), key=sort_of)):
        is_in_turn = row.labels[_deciding_label(row)] == "AB"[number % 2]
        evened.append(row if is_in_turn else mirrored(row))
    return evened


def _deciding_label(row: TrainingRow) -> str:
    """The first question that a dub wins; empty if there is none."""
    return next((n for n in ("overall", *sorted(row.labels)) if row.labels.get(n) in OTHER), "")


def mirrored(training: TrainingRow) -> TrainingRow:
    """The same row with its dubs exchanged."""
    row, spans, answer = training.row, training.spans, training.answer
    assert row.b is not None
    scripts = row.target_text[::-1] if isinstance(row.target_text, tuple) else row.target_text
    extra = {**row.extra, "mirrored": None if row.extra.get("mirrored") else True}
    return replace(
        training,
        row=replace(row, a=row.b, b=row.a, target_text=scripts, extra=extra),
        labels={name: OTHER.get(label, label) for name, label in training.labels.items()},
        votes={name: {**v, "A": v["B"], "B": v["A"]} for name, v in training.votes.items()},
        spans=spans and tuple(s._replace(candidate=_OTHER_SIDE[s.candidate]) for s in spans),
        answer=answer and CompareAnswer.model_validate(_mirrored_fields(answer.model_dump())),
        hints=training.hints and training.hints.swapped(),
    )


def _mirrored_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    def mirrored_value(name: str, value: Any) -> Any:
        if name in ("winner", "candidate"):
            return OTHER.get(value, value)
        if isinstance(value, str):
            return re.sub(r"\[([AB])\]", lambda found: f"[{OTHER[found[1]]}]", value)
        if isinstance(value, dict):
            return _mirrored_fields(value)
        return [_mirrored_fields(each) for each in value]

    return {_OTHER_SIDE.get(name, name): mirrored_value(name, v) for name, v in fields.items()}
