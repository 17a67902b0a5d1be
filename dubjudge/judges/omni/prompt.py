"""The prompts, as pure functions of a line, its dubs and what was measured."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, get_args

import numpy as np

from dubjudge.audio.clip import Clip
from dubjudge.audio.resample import resample
from dubjudge.core.errors import InputError, ModelError
from dubjudge.core.files import printable
from dubjudge.core.kinds import Dimension
from dubjudge.core.languages import language_name
from dubjudge.core.record import Record
from dubjudge.core.spans import to_samples
from dubjudge.core.verdict import (
    Anchor,
    Assessment,
    Candidate,
    Dimensions,
    Observations,
    Probabilities,
    Verdict,
)
from dubjudge.judges.acoustic.decision import said_alone
from dubjudge.judges.base import Line, Take
from dubjudge.judges.omni.grammar import MAX_SPANS, AnyKind, ArtifactKind
from dubjudge.judges.profiles import MAX_LIMIT, Bounds, Profile
from dubjudge.models.omni.checkpoints import TrainingRecord
from dubjudge.models.omni.engine import MAX_CLIP_S, RATE_HZ, Audio

if TYPE_CHECKING:
    from jinja2 import Environment

# A released version's templates never change, since models were tuned on them.
Version = Literal["v1", "v2"]
VERSIONS: tuple[Version, ...] = get_args(Version)
FIRST_VERSION, VERSION = VERSIONS[0], VERSIONS[-1]
VERSION_VARIABLE = "DUBJUDGE_PROMPT"
_PACKAGE = Path(__file__).resolve().parents[2]
# A wheel carries a copy of the templates. An editable install finds them in the checkout.
FOLDERS = (_PACKAGE / "prompts", _PACKAGE.parent / "prompts")
# The audio tower makes no token of a few milliseconds, and engines refuse such a clip.
MIN_CLIP_S = 0.5
MAX_FINDINGS_HINTED = 8
# Marks where a clip goes. JSON escapes it, so no quoted text can hold one.
AUDIO_SLOT = "\0"


@dataclass(frozen=True)
class Prompt:
    system: str
    parts: tuple[str | Audio, ...]

    @classmethod
    def of(cls, system: str, text: str, clips: Iterable[Audio]) -> Self:
        """With each clip in place of an `AUDIO_SLOT` of the text."""
        opening, *after_each_clip = text.split(AUDIO_SLOT)
        parts: list[str | Audio] = [opening]
        for clip, following in zip(clips, after_each_clip, strict=True):
            parts += [clip, following]
        return cls(system, tuple(parts))


class Hints(Record):
    """What the model is told of the acoustic judge's verdict. Overall is left to the model."""

    probabilities: dict[Dimension, Probabilities | None]
    a: Candidate
    b: Candidate
    # Rows that were stored for the first version of the prompt lack these.
    anchor: Anchor | None = None
    on_a: Observations | None = None
    on_b: Observations | None = None

    @classmethod
    def of(cls, measured: Verdict) -> "Hints":
        probabilities = {name: each.probabilities for name, each in measured.dimensions.items()}
        return cls(
            probabilities=probabilities,
            **dict(measured.candidates),
            anchor=measured.anchor,
            on_a=observations_on(measured, "a"),
            on_b=observations_on(measured, "b"),
        )

    def alone(self, side: str) -> Candidate:
        """The hints for a check of the dub "a" or "b"."""
        dub, observations = (self.a, self.on_a) if side == "a" else (self.b, self.on_b)
        if self.anchor is None or observations is None:
            return dub
        return Assessment(**dict(dub), anchor=self.anchor, observations=observations, signature="")

    def swapped(self) -> "Hints":
        mirrored = {
            name: None if p is None else Probabilities(A=p.B, tie=p.tie, B=p.A)
            for name, p in self.probabilities.items()
        }
        sides = {"a": self.b, "b": self.a, "on_a": self.on_b, "on_b": self.on_a}
        return self.model_copy(update={"probabilities": mirrored, **sides})


def observations_on(verdict: Verdict, side: str) -> Observations:
    """As a check of the dub "a" or "b" would give them, with nothing on the other."""
    said = {name: getattr(each, side) for name, each in verdict.dimensions.items()}
    return Observations(**{name: said_alone(text) for name, text in said.items()})


def compare_prompt(
    line: Line, a: Take, b: Take, hints: Hints | None, version: Version = VERSION
) -> Prompt:
    return _prompt("compare", version, line, (a, b), hints)


def check_prompt(
    line: Line, dub: Take, hints: Candidate | None, version: Version = VERSION
) -> Prompt:
    """Hints that are a whole `Assessment` also describe the reference and the dub."""
    return _prompt("check", version, line, (dub,), hints)


def version_trained_on(trained: TrainingRecord | None, *, has_adapter: bool) -> Version | None:
    """None for a model that is not known to be tuned.

    An adapter with no record is taken to be for the first version, which is what it always got.
    """
    if trained is None:
        return FIRST_VERSION if has_adapter else None
    return known_version(trained.prompt, "The model was trained on")


def version_to_judge_with(trained: TrainingRecord | None, *, has_adapter: bool) -> Version:
    """The variable is for a model on a server, whose record cannot be read from here."""
    if chosen := os.environ.get(VERSION_VARIABLE):
        return known_version(chosen, f"{VERSION_VARIABLE} names")
    return version_trained_on(trained, has_adapter=has_adapter) or VERSION


def known_version(name: str, source: str) -> Version:
    for version in VERSIONS:
        if name == version:
            return version
    raise InputError(
        f"{source} the prompt '{printable(name)}', and this release has {' and '.join(VERSIONS)}."
    )


def at_model_rate(take: Take) -> Take:
    """Convert a take once, and the prompts that hold it share its samples."""
    clip = take.clip
    samples = resample(clip.samples, clip.rate_hz, RATE_HZ)
    return replace(take, clip=Clip(samples, RATE_HZ, clip.name))


@cache
def prompt_version(version: Version = VERSION) -> str:
    """The version, with a digest that changes when a template or a description is edited."""
    templates = sorted(prompts_folder().glob(f"*.{version}.jinja"))
    texts = [path.read_text(encoding="utf-8") for path in templates]
    words = json.dumps([texts, _meanings(Anchor), _meanings(Dimensions)])
    return f"{version}-{hashlib.sha256(words.encode()).hexdigest()[:8]}"


def _prompt(
    task: str, version: Version, line: Line, dubs: Sequence[Take], hints: Hints | Candidate | None
) -> Prompt:
    templates = _templates()
    if version == FIRST_VERSION or (task == "compare" and hints is None):
        line = replace(line, profile=_as_first_told(line.profile))
    text = templates.get_template(f"{task}.{version}.jinja").render(
        line=line, dubs=dubs, hints=hints, **_allowances(line.profile)
    )
    system = templates.get_template(f"system.{version}.jinja").render()
    return Prompt.of(system, text, (model_audio(take.clip) for take in (line.reference, *dubs)))


def _as_first_told(profile: Profile) -> Profile:
    """Models were tuned on prompts that call a kind minor where it is now mostly ignored."""
    bounds = {
        kind: Bounds(at_most="minor") if rule and rule.ignore_below == "critical" else rule
        for kind, rule in profile.bounds.items()
    }
    return replace(profile, bounds=bounds)


def _allowances(profile: Profile) -> dict[str, object]:
    starts = [when for when in ("early", "late") if profile.severity(f"{when}_start", "critical")]
    duck_db = profile.programme.min_duck_db
    return {
        "faulty_starts": ("an " if "early" in starts else "a " * len(starts)) + " or ".join(starts),
        "allowed_under_db": duck_db if duck_db < MAX_LIMIT else None,
    }


def check_lengths(clips: Iterable[Clip]) -> None:
    for clip in clips:
        if clip.duration_s > MAX_CLIP_S:
            raise InputError(
                f"{clip.name}: {clip.duration_s:.1f} s is too long for the omni "
                f"judge, whose model hears at most {MAX_CLIP_S} s of a clip."
            )


def model_audio(clip: Clip) -> Audio:
    samples = resample(clip.samples, clip.rate_hz, RATE_HZ)
    missing = to_samples(MIN_CLIP_S, RATE_HZ) - len(samples)
    return Audio(np.pad(samples, (0, missing)) if missing > 0 else samples)


def as_data(text: str) -> str:
    """A JSON string without angle brackets, which every special token has."""
    return json.dumps(text, ensure_ascii=False).replace("<", r"\u003c").replace(">", r"\u003e")


def _meanings(record: type[Record]) -> dict[str, str | None]:
    return {name: field.description for name, field in record.model_fields.items()}


def prompts_folder() -> Path:
    for folder in FOLDERS:
        if (folder / f"system.{VERSION}.jinja").is_file():
            return folder
    raise ModelError(f"The prompts are missing from {FOLDERS[0]}; reinstall dubjudge.")


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    templates = Environment(
        loader=FileSystemLoader(prompts_folder()),
        undefined=StrictUndefined,
        trim_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(data=as_data, language=language_name)
    templates.globals.update(
        anchor=_meanings(Anchor),
        dimensions=_meanings(Dimensions),
        artifact_kinds=get_args(ArtifactKind),
        all_kinds=get_args(AnyKind),
        max_spans=MAX_SPANS,
        max_findings=MAX_FINDINGS_HINTED,
        audio=AUDIO_SLOT,
    )
    return templates
