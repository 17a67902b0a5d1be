"""Questions and pairs under a rubric, from any labelled set that `bench` reads."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from dubjudge.audio.clip import Clip
from dubjudge.core.errors import InputError
from dubjudge.core.ratings import OVERALL, Marks
from dubjudge.core.record import Record
from dubjudge.core.verdict import RowError
from dubjudge.evaluation.benchmark import NOT_STATED
from dubjudge.evaluation.rubrics.benchmark import score_names
from dubjudge.formats.published.labels import LabelledRating, Labels
from dubjudge.formats.published.reading import LabelledSet, open_labelled_set
from dubjudge.formats.rating_rows import RatingRow
from dubjudge.judges.acoustic.measurer import Measurer
from dubjudge.judges.omni.grammar import grammar_of
from dubjudge.judges.omni.judge import check_length
from dubjudge.judges.omni.prompt import Prompt
from dubjudge.judges.rubrics.by_measurement import measure
from dubjudge.judges.rubrics.by_reward import reward_conversations
from dubjudge.judges.rubrics.forms import GATE_OPTIONS, answer_form, choice_schema, questions_for
from dubjudge.judges.rubrics.item import Item, Spoken
from dubjudge.judges.rubrics.prompts import Prompter
from dubjudge.judges.rubrics.rubric import Rubric
from dubjudge.models.omni.reward_inputs import Conversation
from dubjudge.training.examples import Corpus, Pair, Question, compact, refuse_rows
from dubjudge.training.progress import tell
from dubjudge.training.rubric_answers import Marker, labelled_choices, short_answer, winner_of
from dubjudge.training.settings import RewardSettings, Settings
from dubjudge.training.splits import Place, split_rows

Decode = Callable[[RatingRow, Rubric], Item]

# Which questions a row is asked depends on whether it has sound, but not on the sound.
_ANY_CLIP = Clip(np.zeros(1, np.float32), 1)


class _Row(NamedTuple):
    row: RatingRow
    labels: Labels
    answer: Record | None
    source: LabelledSet


def read_rubric_corpus(
    path: Path, settings: Settings, rubric: Rubric, decode: Decode, scratch: Path
) -> Corpus:
    """`decode` is what judging prepares a row with. Packed audio is unpacked into `scratch`."""
    read = partial(_read, rubric=rubric, scratch=scratch)
    train, dev, test = split_rows(
        path, settings, read, lambda r: Place(r.row.id or "", r.labels.split)
    )
    seen = {row.labels.group for row in train}
    # Only a warning, since published sets come with their splits.
    if shared := {row.row.id for row in (*dev, *test) if row.labels.group in seen}:
        tell(f"Held-out rows that share a text, clip or group with training: {len(shared)}.")
    is_reward = isinstance(settings, RewardSettings)
    maker = _Maker(rubric, decode, Marker.of(rubric, [row.labels for row in train]), settings.hints)

    def examples(row: _Row) -> list[Question | Pair]:
        return [*maker.pairs(row)] if is_reward else [*maker.questions(row)]

    by_row = list(map(examples, train))
    if not any(by_row):
        raise InputError(f"{path}: {_what_is_needed(rubric, is_reward)}.")
    test = [each for each in test if each.labels]
    used = (row for row, made in zip(train, by_row, strict=True) if made)
    return Corpus(
        train=[example for made in by_row for example in made],
        dev=[example for row in dev for example in examples(row)],
        test=[LabelledRating(each.row, each.labels) for each in test],
        test_set=test[0].source if test else None,
        unused_rows=sum(not made for made in by_row),
        label_sources=Counter(row.labels.source or NOT_STATED for row in used),
        lacks_hints=rubric.acoustic is not None and not settings.hints and not is_reward,
        prompt_version=maker.prompter.version,
    )


class _Maker:
    def __init__(self, rubric: Rubric, decode: Decode, marker: Marker, has_hints: bool) -> None:
        self.prompter = Prompter(rubric)
        self._rubric, self._decode, self._marker = rubric, decode, marker
        self._hinter = rubric.acoustic if has_hints else None
        self._measurer = cache(Measurer)

    def pairs(self, each: _Row) -> Iterator[Pair]:
        def conversations() -> tuple[Conversation, Conversation]:
            item = self._decode(each.row, self._rubric)
            for clip in item.clips:
                check_length(clip)
            alone = (replace(item, sides=(side,)) for side in item.sides)
            a, b = (reward_conversations(self._rubric, one)[OVERALL] for one in alone)
            return (a, b) if each.labels.winner == "A" else (b, a)

        if each.labels.winner in ("A", "B"):
            yield Pair(each.row.id or "", conversations)

    def questions(self, each: _Row) -> Iterator[Question]:
        rubric, row, labels = self._rubric, each.row, each.labels
        outline = _outline(row)
        if len(row.sides) > 1 and not (rubric.together and labels.winner):
            return  # each side is asked alone, and a winner is no answer to that
        gates, dimensions = questions_for(rubric, outline)
        names = sorted((*gates, *dimensions), key=lambda name: name == OVERALL)
        if rubric.answer == "written":
            form, short = answer_form(rubric, outline), short_answer(rubric, names, labels)
            yield Question(
                id=row.id or "",
                prompt=partial(self._prompt, row, None),
                schema=grammar_of(form),
                written=each.answer.model_dump_json(by_alias=True) if each.answer else None,
                scores=compact(short) if short else None,
                rewards=partial(self._marker.of_written, form, row.texts, labels),
            )
            return
        choices, points = labelled_choices(labels), [*map(str, rubric.points)]
        for name in (name for name in names if name in choices):
            yield Question(
                id=f"{row.id}, {name}",
                prompt=partial(self._prompt, row, name),
                schema=choice_schema(GATE_OPTIONS if name in gates else points),
                written=json.dumps(choices[name]),
                scores=json.dumps(choices[name]),
                rewards=partial(self._marker.of_choice, name, labels),
            )

    def _prompt(self, row: RatingRow, question: str | None) -> Prompt:
        item = self._decode(row, self._rubric)
        hints: list[Marks] = []
        if self._hinter is not None:
            hints = [measure(self._measurer(), self._hinter, item, side) for side in item.sides]
        if question is None:
            return self.prompter.written(item, hints)
        return self.prompter.questions(item, hints)[question]


def _read(path: Path, rubric: Rubric, scratch: Path) -> list[_Row]:
    source = open_labelled_set(path, Path(tempfile.mkdtemp(dir=scratch)))
    rows, problems = [], []
    read = source.rows(rubric.inputs, score_names(rubric), list(rubric.gates))
    for record, each in zip(source.records, read, strict=True):
        if isinstance(each, RowError):
            problems.append(each.error)
            continue
        try:
            _check_scale(rubric, each.labels)
            answer = _answer(rubric, each, dict(record.values).get("answer"))
        except InputError as error:
            problems.append(f"{path}, {record.place}: {error}.")
            continue
        if each.labels or answer:
            rows.append(_Row(each.row, each.labels, answer, source))
    refuse_rows(problems)
    return rows


def _check_scale(rubric: Rubric, labels: Labels) -> None:
    lowest, highest = rubric.scale
    for name, score in labels.scores.items():
        if not lowest <= score <= highest:
            raise InputError(f"its {name} is {score:g}, and the scale is {lowest} to {highest}")


def _answer(rubric: Rubric, labelled: LabelledRating, given: object) -> Record | None:
    row, labels = labelled
    if given in (None, "") or rubric.answer != "written":
        return None
    try:
        text = given if isinstance(given, str) else json.dumps(given)
        answer = answer_form(rubric, _outline(row)).model_validate_json(text)
    except ValidationError as error:
        flaw = error.errors()[0]
        place = ".".join(map(str, ("answer", *flaw["loc"])))
        raise InputError(f"'{place}' is not valid: {flaw['msg']}") from None
    if labels.winner and (winner := winner_of(rubric, row.texts, answer)) != labels.winner:
        raise InputError(f"its answer's scores give {winner}, and its label {labels.winner}")
    return answer


def _outline(row: RatingRow) -> Item:
    sides = ((Spoken("", None if side[-1].audio is None else _ANY_CLIP),) for side in row.sides)
    return Item(tuple(sides), row.texts)


def _what_is_needed(rubric: Rubric, is_reward: bool) -> str:
    if is_reward:
        return "a reward head needs pairs with a `winner` of A or B, and no training row is one"
    return (
        f"no training row labels a question of {rubric.name}. Give `scores` for single clips or "
        "replies, or learn from pairs with `train reward`"
    )
