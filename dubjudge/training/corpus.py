"""What the stages learn from: examples, in their splits. Those on dubs are made here."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.formats.labelled import LABEL_NAMES
from dubjudge.formats.manifest import ManifestRow
from dubjudge.formats.published.reading import LabelledSet
from dubjudge.judges.base import Job
from dubjudge.judges.omni.grammar import CompareAnswer, grammar_of
from dubjudge.judges.omni.prompt import (
    Prompt,
    at_model_rate,
    check_lengths,
    compare_prompt,
    prompt_version,
)
from dubjudge.judges.profiles import Profile, load_profile
from dubjudge.models.omni.thinker import Conversation
from dubjudge.training.rewards import dubbing_rewards, label_shares
from dubjudge.training.rows import TrainingRow, read_rows, split_named
from dubjudge.training.settings import Settings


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
    """Two conversations for a reward head. `conversations` gives the better one first."""

    id: str
    conversations: Callable[[], tuple[Conversation, Conversation]]


@dataclass(frozen=True)
class Corpus:
    """Examples to train on and to watch, and `test` rows as `bench` takes them."""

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


class _SplitRow(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def split(self) -> str | None: ...


Row = TypeVar("Row", bound=_SplitRow)


def split_rows(
    path: Path, settings: Settings, read: Callable[[Path], Sequence[Row]]
) -> tuple[list[Row], list[Row], list[Row]]:
    """The train, dev and test rows. A row that names no split is for training.

    The held-out rows are in an order that any seed keeps and that ignores the file's, so that the
    first few are a fair sample.
    """
    splits: dict[str, list[Row]] = {"train": [], "dev": [], "test": []}
    for row in read(path):
        if split := split_named(row.split or "train"):
            splits[split].append(row)
    for name, other in (("dev", settings.dev_rows), ("test", settings.test_rows)):
        if other is not None:
            if Path(other).resolve() == path.resolve():
                raise InputError(f"{name}_rows names the training rows; give those a `split`.")
            rows = read(Path(other))
            own = [row for row in rows if split_named(row.split or "") == name]
            splits[name] = own or list(rows)
    if not splits["train"]:
        raise InputError(f"{printable(path)}: no labelled row is in the train split.")

    def shuffled(rows: list[Row]) -> list[Row]:
        return sorted(rows, key=lambda row: hashlib.sha256(row.id.encode()).digest())

    return splits["train"], shuffled(splits["dev"]), shuffled(splits["test"] or splits["dev"])


def read_dub_corpus(
    path: Path, settings: Settings, decode: Callable[[ManifestRow, Profile], Job]
) -> Corpus:
    """Questions on pairs of dubs, from the rows of `dubjudge label`.

    `decode` is what judging prepares a row with.
    """
    train, dev, test = split_rows(path, settings, read_rows)
    shares, profile = label_shares([row.labels for row in train]), cache(load_profile)

    def prompt(row: TrainingRow) -> Prompt:
        job = decode(row.row, profile(row.profile))
        check_lengths(job.clips)
        # As the judge does, since the prompt states each clip's length after resampling.
        reference, a, b = map(at_model_rate, (job.line.reference, *job.dubs))
        line = replace(job.line, reference=reference)
        return compare_prompt(line, a, b, row.hints if has_hints else None)

    def question(row: TrainingRow) -> Question:
        labelled = {
            name: {"winner": row.labels[name]} for name in LABEL_NAMES if name in row.labels
        }
        return Question(
            id=row.id,
            prompt=partial(prompt, row),
            schema=grammar_of(CompareAnswer),
            written=row.answer.model_dump_json() if row.answer else None,
            scores=compact(labelled),
            rewards=partial(dubbing_rewards, labels=row.labels, spans=row.spans, shares=shares),
        )

    has_hints = settings.hints and any(row.hints for row in train)
    return Corpus(
        train=list(map(question, train)),
        dev=list(map(question, dev)),
        test=test,
        label_sources=Counter(row.label_source for row in train),
        lacks_hints=not has_hints,
        prompt_version=prompt_version(),
    )
