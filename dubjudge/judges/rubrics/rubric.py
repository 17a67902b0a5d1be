"""A rubric, as its TOML file declares it. Each file in prompts/rubrics/ is a built-in one."""

import hashlib
import os
import re
import tomllib
from collections.abc import Container, Iterable, Mapping
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, StrictInt, ValidationError, model_validator

from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.core.ratings import OVERALL
from dubjudge.core.record import Record
from dubjudge.core.verdict import Sentence
from dubjudge.formats.rating_rows import RESERVED_COLUMNS, Inputs, Name
from dubjudge.judges.omni.prompt import prompts_folder
from dubjudge.judges.rubrics.templates import check_template
from dubjudge.models.omni.engine import MAX_CLIPS

MAX_DIMENSIONS = 24
MAX_GATES = 8
# That leaves room in a request for the two clips to be compared.
MAX_EXAMPLES = MAX_CLIPS - 2
# Engines report the ten likeliest tokens, which is one for each first digit.
Point = Annotated[StrictInt, Field(ge=0, le=10)]
MAX_RUBRIC_BYTES = 100_000
# A file that extends a rubric adds to these tables, and replaces any other key.
_MERGED = ("gates", "dimensions")


class _Question(Record):
    question: Sentence
    # It is asked only of rows that have these texts.
    needs: tuple[Name, ...] = ()

    def applies(self, texts: Mapping[str, str]) -> bool:
        return all(name in texts for name in self.needs)


class RubricDimension(_Question):
    """A question that is answered with a score."""

    # It has no score unless these earlier dimensions score at least this much.
    requires: dict[Name, float] = Field(default={})
    # Whether it counts towards `overall`, where that is a mean and no dimension of its own.
    averaged: StrictBool = True
    # Whether it has no score for a reply that is only written.
    needs_speech: StrictBool = True


class Gate(_Question):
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
    dimensions: dict[Name, RubricDimension] = Field(min_length=1, max_length=MAX_DIMENSIONS)
    examples: tuple[Example, ...] = Field(default=(), max_length=MAX_EXAMPLES)
    tuned: Tuned | None = None

    def dimensions_for(self, texts: Mapping[str, str]) -> dict[str, RubricDimension]:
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


def builtin_names() -> list[str]:
    return sorted(path.stem for path in (prompts_folder() / "rubrics").glob("*.toml"))


def load_rubric(name_or_path: str | os.PathLike[str]) -> Rubric:
    """Raises `InputError`, which names the file and the key at fault."""
    if not isinstance(name_or_path, str | os.PathLike):
        given = type(name_or_path).__name__
        raise InputError(f"rubric must be a name or the path of a TOML file, not {given}.")
    if isinstance(name_or_path, str) and name_or_path in builtin_names():
        return _builtin(name_or_path)
    path = Path(name_or_path)
    if not os.path.isfile(path):  # noqa: PTH113 (unlike Path's, it answers for any text)
        close = get_close_matches(str(path).lower(), builtin_names(), n=1)
        known = f"Use {', '.join(builtin_names())} or the path of a TOML file."
        hint = f"Did you mean {close[0]}?" if close else known
        raise InputError(f"No rubric '{printable(path)}'. {hint}")
    return _load(path, is_builtin=False)


def rubric_version(rubric: Rubric, *further: str) -> str:
    """The name, with a digest that changes when the rubric, or any of `further`, does."""
    declared = rubric.model_dump_json(exclude={"examples": {"__all__": {"audio"}}})
    digest = hashlib.sha256("".join((declared, *further)).encode())
    return f"{rubric.name}@{digest.hexdigest()[:8]}"


@cache
def _builtin(name: str) -> Rubric:
    return _load(prompts_folder() / "rubrics" / f"{name}.toml", is_builtin=True)


def _load(path: Path, *, is_builtin: bool) -> Rubric:
    with open_input(path) as file:
        content = file.read(MAX_RUBRIC_BYTES + 1)
    try:
        own = _parse(content)
        name = re.sub(r"[^\w.-]+", "-", path.stem, flags=re.ASCII).strip("-._")[:64] or "rubric"
        rubric = Rubric.model_validate(_extended({"name": name, **own}))
        if not is_builtin and not _fits_its_acoustic_model(rubric):
            if "acoustic" in own:
                raise ValueError(
                    "acoustic must name a built-in rubric that has an acoustic model, with the "
                    "same scale, dimensions and gates; remove it"
                )
            rubric = rubric.model_copy(update={"acoustic": None})
        check_template(rubric.prompt, "prompt", rubric.inputs, clips=1)
        if rubric.tuned:
            check_template(rubric.tuned.prompt, "tuned.prompt", rubric.inputs, clips=2)
    except ValueError as error:
        cause = _first_flaw(error) if isinstance(error, ValidationError) else str(error)
        raise InputError(f"{printable(path)}: {printable(cause)}.") from None
    beside = [e.model_copy(update={"audio": str(path.parent / e.audio)}) for e in rubric.examples]
    return rubric.model_copy(update={"examples": tuple(beside)})


def _parse(content: bytes) -> dict[str, Any]:
    # A clip lands here when the rubric's name is left out of a command.
    names = ", ".join(builtin_names())
    if len(content) > MAX_RUBRIC_BYTES:
        raise ValueError(f"a rubric is {names}, or at most {MAX_RUBRIC_BYTES // 1000} kB of TOML")
    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"a rubric is {names}, or a TOML file in UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid TOML: {error}") from None
    if re.search(rb"\\(u0000|U00000000|x00)", content):  # it would stand for a clip in a prompt
        raise ValueError("a rubric cannot hold the null character")
    return table


def _extended(own: dict[str, Any]) -> dict[str, Any]:
    if (name := own.pop("extends", None)) is None:
        return own
    if name not in builtin_names():
        raise ValueError(f"extends must be one of {', '.join(builtin_names())}")
    base = _builtin(name).model_dump()
    tables = (key for key in _MERGED if isinstance(own.get(key), dict))
    return base | own | {key: base[key] | own[key] for key in tables}


def _fits_its_acoustic_model(rubric: Rubric) -> bool:
    if rubric.acoustic is None:
        return True
    if rubric.acoustic not in builtin_names():
        return False
    model = _builtin(rubric.acoustic)
    keys = ("acoustic", "scale", "dimensions", "gates")
    return all(getattr(model, key) == getattr(rubric, key) for key in keys)


def _first_flaw(error: ValidationError) -> str:
    # A misspelt key is also a missing one, and the misspelling is the more useful to name.
    flaw = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    keys = (key + 1 if isinstance(key, int) else key for key in flaw["loc"] if key != "[key]")
    place = ".".join(map(str, keys))
    match flaw["type"]:
        case "extra_forbidden":
            return f"unknown key '{place}'"
        case "missing":
            return f"'{place}' is missing"
        case "string_pattern_mismatch":
            is_blank = not str(flaw["input"]).strip()
            rule = "a name is lower-case letters, digits and underscores"
            return f"{place}: {'it is blank' if is_blank else rule}"
    message = flaw["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
