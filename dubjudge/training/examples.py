"""What the stages learn from, whatever the rubric, and the check of all of it."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.formats.published.reading import LabelledSet
from dubjudge.judges.omni.prompt import Prompt
from dubjudge.models.omni.thinker import Conversation

MAX_PROBLEMS_SHOWN = 3


@dataclass(frozen=True, eq=False)
class Question:
    """One request that a judge would send. `prompt` decodes the audio, so none is held.

    `written` is the full answer, if the row has one. `scores` is that answer cut down to its
    labelled choices. `rewards` gives the named rewards of any answer's text.
    """

    id: str
    prompt: Callable[[], Prompt]
    schema: str
    written: str | None
    scores: str | None
    rewards: Callable[[str], dict[str, float]]


@dataclass(frozen=True, eq=False)
class Pair:
    """`conversations` gives the better one first."""

    id: str
    conversations: Callable[[], tuple[Conversation, Conversation]]


@dataclass(frozen=True)
class Corpus:
    """`test` holds rows as `bench` takes them."""

    train: Sequence[Question | Pair]
    dev: Sequence[Question | Pair]
    test: Sequence[Any]
    label_sources: Counter[str]
    lacks_hints: bool
    prompt_version: str
    # Under a rubric: where the test rows are from, and the training rows that gave no example.
    test_set: LabelledSet | None = None
    unused_rows: int = 0


def conversation_of(prompt: Prompt) -> Conversation:
    return [("system", [prompt.system]), ("user", prompt.parts)]


def compact(answer: Mapping[str, Any]) -> str:
    return json.dumps(answer, ensure_ascii=False, separators=(",", ":"))


def refuse_rows(problems: Sequence[str]) -> None:
    if problems:
        unshown = len(problems) - MAX_PROBLEMS_SHOWN
        more = f" And {unshown} more." if unshown > 0 else ""
        raise InputError(" ".join(map(printable, problems[:MAX_PROBLEMS_SHOWN])) + more)
