"""A rubric's prompts, as pure functions of a row. Judging and training both use these."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from dubjudge.audio.clip import Clip
from dubjudge.audio.decode import load_clip
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.ratings import Marks
from dubjudge.judges.omni.grammar import MAX_SPANS
from dubjudge.judges.omni.judge import check_length
from dubjudge.judges.omni.prompt import (
    AUDIO_SLOT,
    MAX_FINDINGS_HINTED,
    Prompt,
    as_data,
    model_audio,
    prompts_folder,
)
from dubjudge.judges.rubrics.forms import FAULT_KINDS, questions_for
from dubjudge.judges.rubrics.item import Item
from dubjudge.judges.rubrics.loading import rubric_version
from dubjudge.judges.rubrics.rubric import Rubric, Tuned
from dubjudge.judges.rubrics.templates import fill
from dubjudge.models.omni.engine import MAX_CLIPS, Audio


class Prompter:
    """Decodes the rubric's examples once."""

    def __init__(self, rubric: Rubric) -> None:
        self._rubric = rubric
        clips = [load_clip(example.audio) for example in rubric.examples]
        self._examples = list(zip(rubric.examples, map(_audio, clips), strict=True))
        self.version = rubric_version(rubric, _frame_text(), *(clip.digest for clip in clips))

    def written(self, item: Item, hints: Sequence[Marks] = ()) -> Prompt:
        """For an answer in `forms.answer_form`, on the item's one side or on both."""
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
        return Prompt(tuned.system, _parts(text, [*map(_audio, item.clips)]))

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
        return Prompt(rubric.system.strip(), _parts(text, [*audio, *map(_audio, item.clips)]))

    def _fill(
        self, template: str, texts: Mapping[str, str], language: str | None, clips: int = 1
    ) -> str:
        try:
            return fill(template, self._rubric.inputs, texts, language, clips=clips)
        except ValueError as error:
            raise InputError(f"The prompt of {self._rubric.name}: {printable(error)}.") from None


def _audio(clip: Clip) -> Audio:
    check_length(clip)
    return model_audio(clip)


def _parts(text: str, audio: Sequence[Audio]) -> tuple[str | Audio, ...]:
    if len(audio) > MAX_CLIPS:
        raise InputError(
            f"A prompt holds at most {MAX_CLIPS} clips, and this row's would hold {len(audio)}."
        )
    opening, *after_each_clip = text.split(AUDIO_SLOT)
    parts: list[str | Audio] = [opening]
    for clip, following in zip(audio, after_each_clip, strict=True):
        parts += [clip, following]
    return tuple(parts)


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
