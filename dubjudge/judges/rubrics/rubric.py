"""A rubric, as its TOML file declares it. The built-in ones are such files too."""

from collections.abc import Container, Iterable, Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, StrictInt, model_validator

from dubjudge.core.ratings import OVERALL
from dubjudge.core.record import Record
from dubjudge.core.verdict import Sentence
from dubjudge.formats.rating_rows import RESERVED_COLUMNS, Inputs, Name
from dubjudge.models.omni.engine import MAX_CLIPS

MAX_DIMENSIONS = 24
MAX_GATES = 8
# That leaves room in a request for the two clips to be compared.
MAX_EXAMPLES = MAX_CLIPS - 2
# Engines report the ten likeliest tokens, which is one for each first digit.
Point = Annotated[StrictInt, Field(ge=0, le=10)]


class Question(Record):
    question: Sentence
    # It is asked only of rows that have these texts.
    needs: tuple[Name, ...] = ()

    def applies(self, texts: Mapping[str, str]) -> bool:
        return all(name in texts for name in self.needs)


class Dimension(Question):
    # It has no score unless these earlier dimensions score at least this much.
    requires: dict[Name, float] = Field(default={})
    # Whether it counts towards `overall`, where that is a mean and no dimension of its own.
    averaged: StrictBool = True
    # Whether it has no score for a reply that is only written.
    needs_speech: StrictBool = True


class Gate(Question):
    """A question that must be answered yes."""

    # The dimensions that get the lowest score otherwise; by default, all.
    floors: tuple[Name, ...] | None = None


class Example(Record):
    """A clip with the answers that a team gave it, shown to the model before the one to rate."""

    audio: Sentence
    inputs: dict[Name, Sentence] = Field(default={})
    scores: dict[Name, Point] = Field(default={})
    gates: dict[Name, StrictBool] = Field(default={})


class Tuned(Record):
    """The prompt and the free-text answer of a checkpoint that was tuned to compare two clips."""

    # Any part of the model's or the adapter's name, in any case.
    model: Sentence
    system: Sentence
    prompt: Sentence
    # The answer's last number after each label and a colon is that clip's overall score.
    labels: tuple[Sentence, Sentence]


class Rubric(Record):
    name: str = Field(pattern=r"^[A-Za-z0-9][\w.-]{0,63}$")
    scale: tuple[Point, Point] = (1, 5)
    # expected: a request per question, and the expected value over the score tokens.
    # written: one answer that gives a reason and then a score for each dimension.
    answer: Literal["expected", "written"] = "expected"
    # A written answer may hear two sides in one prompt, or list faults and describe the clip.
    together: StrictBool = False
    findings: StrictBool = False
    # The acoustic model, and the reward head's instruction per dimension, where those can answer.
    acoustic: Name | None = None
    reward: dict[Name, str] = Field(default={})
    system: Sentence = "You rate recorded speech. You listen closely and report only what you hear."
    prompt: Sentence
    inputs: Inputs = Inputs()
    gates: dict[Name, Gate] = Field(default={}, max_length=MAX_GATES)
    dimensions: dict[Name, Dimension] = Field(min_length=1, max_length=MAX_DIMENSIONS)
    examples: tuple[Example, ...] = Field(default=(), max_length=MAX_EXAMPLES)
    tuned: Tuned | None = None

    def dimensions_for(self, texts: Mapping[str, str]) -> dict[str, Dimension]:
        return {name: each for name, each in self.dimensions.items() if each.applies(texts)}

    def gates_for(self, texts: Mapping[str, str]) -> dict[str, Gate]:
        return {name: each for name, each in self.gates.items() if each.applies(texts)}

    @property
    def points(self) -> range:
        return range(self.scale[0], self.scale[1] + 1)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.scale[0] >= self.scale[1]:
            raise ValueError("scale must run from a lower number to a higher one")
        if self.answer != "written" and (self.together or self.findings):
            raise ValueError('together and findings need answer = "written"')
        if self.findings and (self.together or self.inputs.subject != "clip"):
            raise ValueError("findings are for one clip at a time")
        if (self.examples or self.together or self.tuned) and self.inputs.subject != "clip":
            raise ValueError("examples, together and tuned are for rubrics that rate clips")
        if self.findings and {"faults", "description"} & {*self.dimensions, *self.gates}:
            raise ValueError("with findings, no dimension or gate is named faults or description")
        if OVERALL not in self.dimensions and not any(d.averaged for d in self.dimensions.values()):
            raise ValueError(f"{OVERALL} needs a dimension of that name, or one that is averaged")
        if taken := [name for name in self.inputs.names if name in RESERVED_COLUMNS]:
            raise ValueError(f"inputs cannot name '{taken[0]}', which has a meaning of its own")
        if both := [name for name in self.gates if name in (*self.dimensions, OVERALL)]:
            raise ValueError(f"'{both[0]}' is both a gate and a score")
        self._check_references()
        return self

    def _check_references(self) -> None:
        def check(place: str, names: Iterable[object], known: Container[object], kind: str) -> None:
            for name in names:
                if name not in known:
                    raise ValueError(f"{place} names '{name}', which is not {kind}")

        texts, dimensions = self.inputs.names, list(self.dimensions)
        for index, (name, dimension) in enumerate(self.dimensions.items()):
            place = f"dimensions.{name}"
            check(f"{place}.needs", dimension.needs, texts, "in inputs")
            check(f"{place}.requires", dimension.requires, dimensions[:index], "an earlier one")
        for name, gate in self.gates.items():
            check(f"gates.{name}.needs", gate.needs, texts, "in inputs")
            check(f"gates.{name}.floors", gate.floors or (), dimensions, "a dimension")
        check("reward", self.reward, dimensions, "a dimension")
        if OVERALL in self.reward:
            raise ValueError(f"reward takes no instruction for {OVERALL}")
        for number, example in enumerate(self.examples, 1):
            place = f"example {number}"
            check(place, example.inputs, texts, "in inputs")
            check(place, example.scores, dimensions, "a dimension")
            check(place, example.gates, self.gates, "a gate")
            check(place, example.scores.values(), self.points, "on the scale")
            if not example.scores and not example.gates:
                raise ValueError(f"{place} has no scores and no gates")
