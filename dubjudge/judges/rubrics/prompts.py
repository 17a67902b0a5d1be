"""What a language model is asked under a rubric, and the grammars of its answers.

Judging and training both use these, so a model is trained on the prompts that it will be sent.
"""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, create_model

from dubjudge.audio.clip import Clip
from dubjudge.audio.decode import load_clip
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.kinds import ARTIFACT_KINDS, KINDS
from dubjudge.core.ratings import OVERALL, Marks
from dubjudge.core.record import Record
from dubjudge.judges.omni.grammar import MAX_SPANS, FaultSpan
from dubjudge.judges.omni.prompt import (
    AUDIO_SLOT,
    MAX_FINDINGS_HINTED,
    Prompt,
    as_data,
    check_lengths,
    model_audio,
    prompts_folder,
)
from dubjudge.judges.rubrics.item import Item
from dubjudge.judges.rubrics.rubric import Gate, Rubric, RubricDimension, Tuned, rubric_version
from dubjudge.judges.rubrics.templates import fill
from dubjudge.models.omni.engine import MAX_CLIPS, Audio

# The faults that can be heard with no script and no reference.
_ORDERED = sorted((k.order_in_rubrics, k.name) for k in KINDS.values() if k.order_in_rubrics)
FAULT_KINDS = (*ARTIFACT_KINDS, *(name for _, name in _ORDERED))


if TYPE_CHECKING:
    ClipKind = str
else:
    ClipKind = Literal[FAULT_KINDS]


class ClipFault(FaultSpan):
    kind: ClipKind


class Passed(Record):
    reason: str
    passes: bool


def questions_for(rubric: Rubric, item: Item) -> tuple[dict[str, Gate], dict[str, RubricDimension]]:
    """The gates and the dimensions that this row is asked about."""
    is_spoken = item.sides[0][-1].clip is not None
    dimensions = rubric.dimensions_for(item.texts).items()
    askable = {name: each for name, each in dimensions if is_spoken or not each.needs_speech}
    return rubric.gates_for(item.texts), askable


def options_for(rubric: Rubric, *, is_gate: bool) -> Sequence[str]:
    """What a bare answer to one question can be."""
    return ("true", "false") if is_gate else [*map(str, rubric.points)]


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


class Prompter:
    """Makes a rubric's prompts. It decodes the rubric's examples once."""

    def __init__(self, rubric: Rubric) -> None:
        self._rubric = rubric
        clips = [load_clip(example.audio) for example in rubric.examples]
        self._examples = list(zip(rubric.examples, map(_audio, clips), strict=True))
        self.version = rubric_version(rubric, _frame_text(), *(clip.digest for clip in clips))

    def written(self, item: Item, hints: Sequence[Marks] = ()) -> Prompt:
        """For an answer in `answer_form`, on the item's one side or on both."""
        shared = self._shared(item, hints)
        ending = _macros().written(self._rubric, len(item.sides))
        return _ended(shared, ending)

    def questions(self, item: Item, hints: Sequence[Marks] = ()) -> dict[str, Prompt]:
        """For each gate and dimension of one side. They differ only in their last lines."""
        shared, macros = self._shared(item, hints), _macros()
        gates, dimensions = questions_for(self._rubric, item)
        return {
            name: _ended(shared, macros.one(self._rubric, name, each, name in gates))
            for name, each in (*gates.items(), *dimensions.items())
        }

    def tuned(self, tuned: Tuned, item: Item) -> Prompt:
        text = self._fill(tuned.prompt, item.texts, item.language, clips=2)
        return _prompt(tuned.system, text, [*map(_audio, item.clips)])

    def _shared(self, item: Item, hints: Sequence[Marks]) -> Prompt:
        rubric, macros = self._rubric, _macros()
        gates, dimensions = questions_for(rubric, item)
        shown, audio = [], []
        for example, clip in self._examples:
            given = example.gates | example.scores
            if answers := {name: given[name] for name in (*gates, *dimensions) if name in given}:
                shown.append((self._fill(rubric.prompt, example.inputs, None), answers))
                audio.append(clip)
        heard = macros.heard(rubric, item.sides).strip()
        setting = self._fill(rubric.prompt, item.texts, item.language).replace(AUDIO_SLOT, heard)
        text = macros.shared(rubric, gates, dimensions, shown, setting, hints)
        return _prompt(rubric.system.strip(), text, [*audio, *map(_audio, item.clips)])

    def _fill(
        self, template: str, texts: Mapping[str, str], language: str | None, clips: int = 1
    ) -> str:
        try:
            return fill(template, self._rubric.inputs, texts, language, clips=clips)
        except ValueError as error:
            raise InputError(f"The prompt of {self._rubric.name}: {printable(error)}.") from None


def _audio(clip: Clip) -> Audio:
    check_lengths([clip])
    return model_audio(clip)


def _prompt(system: str, text: str, audio: Sequence[Audio]) -> Prompt:
    if len(audio) > MAX_CLIPS:
        raise InputError(
            f"A prompt holds at most {MAX_CLIPS} clips, and this row's would hold {len(audio)}."
        )
    return Prompt.of(system, text, audio)


def _ended(prompt: Prompt, ending: str) -> Prompt:
    return Prompt(prompt.system, (*prompt.parts[:-1], f"{prompt.parts[-1]}\n{ending.strip()}"))


@cache
def _frame_text() -> str:
    return (prompts_folder() / "rubrics" / "frame.jinja").read_text(encoding="utf-8")


@cache
def _macros() -> Any:
    from jinja2 import Environment, StrictUndefined

    templates = Environment(undefined=StrictUndefined, trim_blocks=True)
    templates.filters.update(data=as_data)
    templates.globals.update(
        audio=AUDIO_SLOT, kinds=FAULT_KINDS, max_spans=MAX_SPANS, max_findings=MAX_FINDINGS_HINTED
    )
    return templates.from_string(_frame_text()).module
