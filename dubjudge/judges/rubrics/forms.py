"""What a language model may write under a rubric: the grammars, and how to read the answers."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, create_model

from dubjudge.core.kinds import ARTIFACT_KINDS
from dubjudge.core.ratings import OVERALL
from dubjudge.core.record import Record
from dubjudge.judges.omni.grammar import MAX_SPANS, FaultSpan
from dubjudge.judges.rubrics.item import Item
from dubjudge.judges.rubrics.rubric import Dimension, Gate, Rubric, Tuned

# The faults that can be heard with no script and no reference.
FAULT_KINDS = (*ARTIFACT_KINDS, "added_pause", "rushed", "dragged", "unclear")
GATE_OPTIONS = ("true", "false")
if TYPE_CHECKING:
    ClipKind = str
else:
    ClipKind = Literal[FAULT_KINDS]


class ClipFault(FaultSpan):
    kind: ClipKind


class Passed(Record):
    reason: str
    passes: bool


def questions_for(rubric: Rubric, item: Item) -> tuple[dict[str, Gate], dict[str, Dimension]]:
    """What is asked of this row."""
    is_spoken = item.sides[0][-1].clip is not None
    dimensions = rubric.dimensions_for(item.texts).items()
    askable = {name: each for name, each in dimensions if is_spoken or not each.needs_speech}
    return rubric.gates_for(item.texts), askable


def choice_schema(options: Sequence[str]) -> str:
    """One bare JSON value, so that the answer's first token is the choice."""
    # Outlines takes the first option that matches, so a 1 listed before 10 would hide it.
    longest_first = sorted(options, key=len, reverse=True)
    return json.dumps({"enum": [json.loads(option) for option in longest_first]})


def answer_form(rubric: Rubric, item: Item) -> type[Record]:
    """A written answer. Evidence comes before each score, and `overall` last."""
    gates, dimensions = questions_for(rubric, item)
    names = tuple(sorted(dimensions, key=lambda name: name == OVERALL))
    return _form(tuple(gates), names, rubric.points, rubric.findings, len(item.sides))


@cache
def _form(
    gates: tuple[str, ...], dimensions: tuple[str, ...], points: range, findings: bool, sides: int
) -> type[Record]:
    point: Any = Literal[tuple(points)]
    scored = _record({"reason": str, "score": point})
    fields: dict[str, Any] = {"faults": tuple[ClipFault, ...]} if findings else {}
    for name in (*gates, *dimensions):
        if findings and name == OVERALL:
            fields["description"] = str
        one = Passed if name in gates else scored
        fields[name] = one if sides == 1 else _record({"a": one, "b": one})
    return _record(fields | {"description": str} if findings else fields)


def _record(types: Mapping[str, Any]) -> type[Record]:
    """Fields go by alias, since a dimension may share its name with a method, as `copy` does."""
    fields: dict[str, Any] = {}
    for number, (name, kind) in enumerate(types.items()):
        limit = MAX_SPANS if kind == tuple[ClipFault, ...] else None
        fields[f"field_{number}"] = (kind, Field(alias=name, max_length=limit))
    return create_model("Answer", __base__=Record, **fields)


def read_tuned_answer(tuned: Tuned, scale: tuple[int, int], text: str) -> tuple[float, float]:
    """The two scores, as numbers. Raises `ValueError`."""
    scores = []
    for label in tuned.labels:
        found = re.findall(rf"{re.escape(label)}\s*:\s*(\d+(?:\.\d+)?)", text.replace("*", ""))
        if not found or not scale[0] <= float(found[-1]) <= scale[1]:
            raise ValueError(f"it gives '{label}' no score from {scale[0]} to {scale[1]}")
        scores.append(float(found[-1]))
    return scores[0], scores[1]
