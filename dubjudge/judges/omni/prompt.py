"""The prompts, as pure functions of a line, its dubs and what was measured."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self, get_args

import numpy as np

from dubjudge.audio.clip import Clip
from dubjudge.audio.resample import resample
from dubjudge.core.errors import InputError, ModelError
from dubjudge.core.kinds import Dimension
from dubjudge.core.languages import language_name
from dubjudge.core.record import Record
from dubjudge.core.spans import to_samples
from dubjudge.core.verdict import Anchor, Candidate, Dimensions, Probabilities, Verdict
from dubjudge.judges.base import Line, Take
from dubjudge.judges.omni.grammar import MAX_SPANS, AnyKind, ArtifactKind
from dubjudge.models.omni.engine import MAX_CLIP_S, RATE_HZ, Audio

if TYPE_CHECKING:
    from jinja2 import Environment

VERSION = "v1"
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

    @classmethod
    def of(cls, measured: Verdict) -> "Hints":
        probabilities = {name: each.probabilities for name, each in measured.dimensions.items()}
        return cls(probabilities=probabilities, **dict(measured.candidates))

    def swapped(self) -> "Hints":
        mirrored = {
            name: None if p is None else Probabilities(A=p.B, tie=p.tie, B=p.A)
            for name, p in self.probabilities.items()
        }
        return Hints(probabilities=mirrored, a=self.b, b=self.a)


def compare_prompt(line: Line, a: Take, b: Take, hints: Hints | None) -> Prompt:
    return _prompt("compare", line, (a, b), hints)


def check_prompt(line: Line, dub: Take, hints: Candidate | None) -> Prompt:
    return _prompt("check", line, (dub,), hints)


def at_model_rate(take: Take) -> Take:
    """Convert a take once, and the prompts that hold it share its samples."""
    clip = take.clip
    samples = resample(clip.samples, clip.rate_hz, RATE_HZ)
    return replace(take, clip=Clip(samples, RATE_HZ, clip.name))


@cache
def prompt_version() -> str:
    """The version, with a digest that changes when a template or a description is edited."""
    templates = sorted(prompts_folder().glob(f"*.{VERSION}.jinja"))
    texts = [path.read_text(encoding="utf-8") for path in templates]
    words = json.dumps([texts, _meanings(Anchor), _meanings(Dimensions)])
    return f"{VERSION}-{hashlib.sha256(words.encode()).hexdigest()[:8]}"


def _prompt(task: str, line: Line, dubs: Sequence[Take], hints: Hints | Candidate | None) -> Prompt:
    templates = _templates()
    text = templates.get_template(f"{task}.{VERSION}.jinja").render(
        line=line, dubs=dubs, hints=hints
    )
    system = templates.get_template(f"system.{VERSION}.jinja").render()
    return Prompt.of(system, text, (model_audio(take.clip) for take in (line.reference, *dubs)))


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
