"""What the stages learn from: examples, in their splits. Those on dubs are made here."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.formats.labelled import LABEL_NAMES
from dubjudge.formats.manifest import ManifestRow
from dubjudge.formats.published.reading import LabelledSet
from dubjudge.judges.base import Job
from dubjudge.judges.omni.grammar import CheckAnswer, CompareAnswer, grammar_of
from dubjudge.judges.omni.prompt import (
    FIRST_VERSION,
    VERSION,
    Prompt,
    Version,
    at_model_rate,
    check_lengths,
    check_prompt,
    compare_prompt,
    prompt_version,
)
from dubjudge.judges.profiles import BUILTIN_NAMES, Profile, load_profile
from dubjudge.models.omni.thinker import Conversation
from dubjudge.training.checks import constructed_checks, ratings_of
from dubjudge.training.progress import tell
from dubjudge.training.rewards import check_labels, check_rewards, dubbing_rewards, label_shares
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
    # What the train and dev examples are read from, each by a name that a message can use.
    files: Mapping[str, Path]
    dub_prompt: Version = VERSION
    # Under a rubric: where the test rows are from, and the training rows that gave no example.
    test_set: LabelledSet | None = None
    unused_rows: int = 0


def digest_of(path: Path) -> str:
    with open_input(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]  # type: ignore[call-overload]


def clips_by_name(
    rows: Iterable[tuple[str | None, Iterable[Path | None]]], split: str
) -> dict[str, Path]:
    """Not by path, since a set may be moved, or unpacked afresh for each run."""
    return {
        f"clip {number} of the {split} row '{row_id}'": path
        for row_id, paths in rows
        for number, path in enumerate(filter(None, paths), 1)
    }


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
    path: Path,
    settings: Settings,
    decode: Callable[[ManifestRow, Profile], Job],
    inherited: Version | None = None,
) -> Corpus:
    """Questions on pairs of dubs and on each dub alone, from the rows of `dubjudge label`.

    `decode` is what judging prepares a row with. `inherited` is the prompt that the model knows.
    """
    train, dev, test = split_rows(path, settings, read_rows)
    has_hints = settings.hints and any(row.hints for row in train)
    has_old_hints = has_hints and any(row.hints and not row.hints.anchor for row in train)
    version = settings.prompt_version or inherited or (FIRST_VERSION if has_old_hints else VERSION)
    if has_old_hints and version != FIRST_VERSION:
        tell(f"Some hints lack what prompt {version} shows. Run `label --store-hints` again.")
    maker = _QuestionMaker(decode, train, settings.tasks, version, has_hints=has_hints)
    by_row = list(map(maker.questions, train))
    if not any(by_row):
        raise InputError(
            f"{printable(path)}: no training row says what one dub is worth alone. Checks are "
            "learnt from planted faults and from a teacher's `checks`."
        )
    files = {
        f"the profile {Path(row.profile).name}": Path(row.profile)
        for row in (*train, *dev)
        if row.profile not in BUILTIN_NAMES
    }
    for split, rows in (("train", train), ("dev", dev)):
        files |= clips_by_name(((r.id, (r.row.reference, r.row.a, r.row.b)) for r in rows), split)
    used = (row for row, made in zip(train, by_row, strict=True) if made)
    return Corpus(
        train=[question for made in by_row for question in made],
        dev=[question for row in dev for question in maker.questions(row)],
        test=test,
        unused_rows=sum(not made for made in by_row),
        label_sources=Counter(row.label_source for row in used),
        lacks_hints=not has_hints,
        prompt_version=prompt_version(version),
        files=files,
        dub_prompt=version,
    )


class _QuestionMaker:
    def __init__(
        self,
        decode: Callable[[ManifestRow, Profile], Job],
        training: Sequence[TrainingRow],
        tasks: str,
        version: Version,
        *,
        has_hints: bool,
    ) -> None:
        self._decode, self._tasks, self._version = decode, tasks, version
        self._has_hints, self._profile = has_hints, cache(load_profile)
        self._durations_s: dict[Path, float] = {}
        self._winner_shares = label_shares(row.labels for row in training)
        answers = (answer for row in training for answer in self._checks(row).values())
        self._rating_shares = label_shares(map(check_labels, answers))

    def questions(self, row: TrainingRow) -> list[Question]:
        checks = [self._check(row, side, answer) for side, answer in self._checks(row).items()]
        return checks if self._tasks == "check" else [self._comparison(row), *checks]

    def _comparison(self, row: TrainingRow) -> Question:
        labels = row.labels
        return Question(
            id=row.id,
            prompt=partial(self._prompt, row, None),
            schema=grammar_of(CompareAnswer),
            written=row.answer.model_dump_json() if row.answer else None,
            scores=compact({n: {"winner": labels[n]} for n in LABEL_NAMES if n in labels}),
            rewards=partial(
                dubbing_rewards, labels=labels, spans=row.spans, shares=self._winner_shares
            ),
        )

    def _check(self, row: TrainingRow, side: str, answer: CheckAnswer) -> Question:
        labelled = {name: {"rating": rating} for name, rating in ratings_of(answer).items()}
        return Question(
            id=f"{row.id}, {side}",
            prompt=partial(self._prompt, row, side),
            schema=grammar_of(CheckAnswer),
            written=answer.model_dump_json(),
            scores=compact(labelled) if labelled else None,
            rewards=partial(check_rewards, right=answer, shares=self._rating_shares),
        )

    def _checks(self, row: TrainingRow) -> Mapping[str, CheckAnswer]:
        def duration_s(side: str) -> float:
            if (path := getattr(row.row, side)) not in self._durations_s:
                self._durations_s[path] = self._job(row).dubs["ab".index(side)].clip.duration_s
            return self._durations_s[path]

        if self._tasks == "compare":
            return {}
        if row.checks is None and row.label_source == "construction":
            return constructed_checks(row, self._profile(row.profile), duration_s)
        return row.checks or {}

    def _job(self, row: TrainingRow) -> Job:
        job = self._decode(row.row, self._profile(row.profile))
        check_lengths(job.clips)
        return job

    def _prompt(self, row: TrainingRow, side: str | None) -> Prompt:
        """For a check of one side, or else for the comparison."""
        job, hints = self._job(row), row.hints if self._has_hints else None
        # As the judge does, since the prompt states each clip's length after resampling.
        line = replace(job.line, reference=at_model_rate(job.line.reference))
        if side is None:
            a, b = map(at_model_rate, job.dubs)
            return compare_prompt(line, a, b, hints, self._version)
        dub = job.dubs["ab".index(side)]
        return check_prompt(line, dub, hints.alone(side) if hints else None, self._version)
