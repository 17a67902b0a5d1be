"""Questions and pairs under a rubric, from any labelled set that `bench` reads."""

import json
import math
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from dubjudge.audio.clip import Clip
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.ratings import OVERALL
from dubjudge.core.record import Record
from dubjudge.core.verdict import RowError
from dubjudge.evaluation.results import NOT_STATED
from dubjudge.evaluation.rubric_measures import score_names
from dubjudge.formats.published.labels import LabelledRating, Labels
from dubjudge.formats.published.reading import LabelledSet, open_labelled_set
from dubjudge.formats.rating_rows import RatingRow
from dubjudge.judges.acoustic.measurer import Measurer
from dubjudge.judges.omni.grammar import grammar_of
from dubjudge.judges.omni.prompt import Prompt, check_lengths
from dubjudge.judges.rubrics.acoustic_rater import measure
from dubjudge.judges.rubrics.item import DecodedTurn, Item
from dubjudge.judges.rubrics.prompts import (
    Prompter,
    answer_form,
    choice_schema,
    options_for,
    questions_for,
)
from dubjudge.judges.rubrics.raters import reward_conversations
from dubjudge.judges.rubrics.rubric import Rubric
from dubjudge.models.omni.thinker import Conversation
from dubjudge.training.corpus import Corpus, Pair, Question, clips_by_name, compact, split_rows
from dubjudge.training.progress import tell
from dubjudge.training.rewards import RubricRewards, winner_by_scores
from dubjudge.training.rows import refuse_rows
from dubjudge.training.settings import RewardSettings, Settings

PrepareItem = Callable[[RatingRow, Rubric], Item]

# Which questions a row is asked depends on whether it has sound, but not on the sound.
_ANY_CLIP = Clip(np.zeros(1, np.float32), 1)


class _Row(NamedTuple):
    id: str
    split: str | None
    row: RatingRow
    labels: Labels
    answer: Record | None
    source: LabelledSet


def read_rubric_corpus(
    path: Path, settings: Settings, rubric: Rubric, decode: PrepareItem, scratch: Path
) -> Corpus:
    """`decode` is what judging prepares a row with. Packed audio is unpacked into `scratch`."""
    read = partial(_read, rubric=rubric, scratch=scratch)
    train, dev, test = split_rows(path, settings, read)
    seen = {row.labels.group for row in train}
    # Only a warning, since published sets come with their splits.
    if shared := {row.row.id for row in (*dev, *test) if row.labels.group in seen}:
        tell(f"Held-out rows that share a text, clip or group with training: {len(shared)}.")
    is_reward = isinstance(settings, RewardSettings)
    maker = _ExampleMaker(rubric, decode, train, settings.hints)

    def examples(row: _Row) -> list[Question | Pair]:
        return [*maker.pairs(row)] if is_reward else [*maker.questions(row)]

    by_row = list(map(examples, train))
    if not any(by_row):
        raise InputError(f"{path}: {_what_is_needed(rubric, is_reward)}.")
    test = [each for each in test if each.labels]
    used = (row for row, made in zip(train, by_row, strict=True) if made)
    files: dict[str, Path] = {}
    for split, rows in (("train", train), ("dev", dev)):
        files |= clips_by_name(((each.id, each.row.audio_paths) for each in rows), split)
    return Corpus(
        train=[example for made in by_row for example in made],
        dev=[example for row in dev for example in examples(row)],
        test=[LabelledRating(each.row, each.labels) for each in test],
        test_set=test[0].source if test else None,
        unused_rows=sum(not made for made in by_row),
        label_sources=Counter(row.labels.source or NOT_STATED for row in used),
        lacks_hints=rubric.acoustic is not None and not settings.hints and not is_reward,
        prompt_version=maker.prompter.version,
        files=files,
    )


class _ExampleMaker:
    def __init__(
        self, rubric: Rubric, decode: PrepareItem, training: Sequence[_Row], has_hints: bool
    ) -> None:
        self.prompter = Prompter(rubric)
        self._rubric, self._decode = rubric, decode
        self._rewards = RubricRewards(rubric, [row.labels for row in training])
        self._acoustic_model = rubric.acoustic if has_hints else None
        self._measurer = cache(Measurer)

    def pairs(self, each: _Row) -> Iterator[Pair]:
        def conversations() -> tuple[Conversation, Conversation]:
            item = self._decode(each.row, self._rubric)
            check_lengths(item.clips)
            a, b = (reward_conversations(self._rubric, one)[OVERALL] for one in item.each_side())
            return (a, b) if each.labels.winner == "A" else (b, a)

        if each.labels.winner in ("A", "B"):
            yield Pair(each.id, conversations)

    def questions(self, each: _Row) -> Iterator[Question]:
        rubric, row, labels = self._rubric, each.row, each.labels
        outline = _outline(row)
        if len(row.sides) > 1 and not (rubric.together and labels.winner):
            return  # each side is asked alone, and a winner is no answer to that
        gates, dimensions = questions_for(rubric, outline)
        names = sorted((*gates, *dimensions), key=lambda name: name == OVERALL)
        if rubric.answer == "written":
            form, short = answer_form(rubric, outline), _short_answer(rubric, names, labels)
            yield Question(
                id=each.id,
                prompt=partial(self._prompt, row, None),
                schema=grammar_of(form),
                written=each.answer.model_dump_json(by_alias=True) if each.answer else None,
                scores=compact(short) if short else None,
                rewards=partial(self._rewards.of_written, form, row.texts, labels),
            )
            return
        choices = _labelled_choices(labels)
        for name in (name for name in names if name in choices):
            yield Question(
                id=f"{row.id}, {name}",
                prompt=partial(self._prompt, row, name),
                schema=choice_schema(options_for(rubric, is_gate=name in gates)),
                written=json.dumps(choices[name]),
                scores=json.dumps(choices[name]),
                rewards=partial(self._rewards.of_choice, name, labels),
            )

    def _prompt(self, row: RatingRow, question: str | None) -> Prompt:
        item = self._decode(row, self._rubric)
        hints = (
            measure(self._measurer(), self._acoustic_model, item) if self._acoustic_model else []
        )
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
            rows.append(_Row(each.row.id or "", each.labels.split, *each, answer, source))
    refuse_rows([*map(printable, problems)])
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
    if labels.winner and (winner := winner_by_scores(rubric, row.texts, answer)) != labels.winner:
        raise InputError(f"its answer's scores give {winner}, and its label {labels.winner}")
    return answer


def _outline(row: RatingRow) -> Item:
    sides = (
        (DecodedTurn("", None if side[-1].audio is None else _ANY_CLIP),) for side in row.sides
    )
    return Item(tuple(sides), row.texts)


def _what_is_needed(rubric: Rubric, is_reward: bool) -> str:
    if is_reward:
        return "a reward head needs pairs with a `winner` of A or B, and no training row is one"
    return (
        f"no training row labels a question of {rubric.name}. Give `scores` for single clips or "
        "replies, or learn from pairs with `train reward`"
    )


def _labelled_choices(labels: Labels) -> dict[str, bool | int]:
    """The right answer to each labelled question. A mean score becomes the nearest point."""
    return {**labels.gates, **{name: math.floor(s + 0.5) for name, s in labels.scores.items()}}


def _short_answer(rubric: Rubric, names: Sequence[str], labels: Labels) -> dict[str, Any]:
    """An answer that holds only the labelled choices, in the order of `names`."""
    if labels.winner:
        # A winner has no score, so it stands three quarters up the scale and the loser one.
        quarters = {"A": (3, 1), "B": (1, 3), "tie": (2, 2)}[labels.winner]
        lowest, highest = rubric.scale
        a, b = ({"score": lowest + round((highest - lowest) * q / 4)} for q in quarters)
        return {OVERALL: {"a": a, "b": b}}
    choices = _labelled_choices(labels)
    return {
        name: {"passes" if name in rubric.gates else "score": choices[name]}
        for name in names
        if name in choices
    }
