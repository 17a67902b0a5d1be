"""Training rows: a labelled manifest whose lines also hold a split, a provenance and an answer."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import ValidationError

from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.core.kinds import DIMENSIONS
from dubjudge.core.record import Record
from dubjudge.core.verdict import RowError
from dubjudge.evidence.text.folding import fold
from dubjudge.formats.labelled import LabelledRow, read_labelled
from dubjudge.formats.manifest import ManifestRow
from dubjudge.judges.omni.grammar import CheckAnswer, CompareAnswer
from dubjudge.judges.omni.prompt import Hints
from dubjudge.judges.omni.prose import OTHER
from dubjudge.judges.profiles import BUILTIN_NAMES, load_profile

FORMAT_VERSION = 1
Split = Literal["train", "dev", "test"]
LabelSource = Literal["listeners", "construction", "model"]
SPLITS: tuple[Split, ...] = get_args(Split)
_SPLIT_NAMED: dict[str, Split] = {split: split for split in SPLITS}
_SPLIT_NAMED |= {"training": "train", "validation": "dev", "valid": "dev", "val": "dev"}
_OTHER_SIDE = {"a": "b", "b": "a"}
MAX_PROBLEMS_SHOWN = 3


@dataclass(frozen=True, kw_only=True)
class TrainingRow(LabelledRow):
    """Two dubs of a line, and what a judge should say of them.

    `answer` is None where the labels stand but no rationale was kept; such a row serves rewards
    and `bench`, but not imitation. `teacher` is the signature of the judge that wrote the answer.
    `checks` are the answers on each dub alone, by side. `hints` go into the prompt. `row.extra`
    holds the columns that are only carried along.
    """

    split: Split
    label_source: LabelSource
    teacher: str | None = None
    answer: CompareAnswer | None = None
    checks: Mapping[str, CheckAnswer] | None = None
    hints: Hints | None = None
    profile: str = "dub"

    @property
    def id(self) -> str:
        return self.row.id


class _TrainingColumns(Record):
    training_version: Literal[1]
    split: Split
    label_source: LabelSource
    teacher: str | None = None
    profile: str = "dub"
    answer: CompareAnswer | None = None
    checks: dict[Literal["a", "b"], CheckAnswer] | None = None
    hints: Hints | None = None


_OWN_COLUMNS = {*_TrainingColumns.model_fields, "labels", "spans", "fault", "group"}


def read_rows(path: str | os.PathLike[str]) -> tuple[TrainingRow, ...]:
    """Every row. Raises `InputError` if any is bad, or if a source line is in two splits."""
    path = Path(path)
    rows: list[TrainingRow] = []
    problems: list[str] = []
    for labelled in read_labelled(path):
        if isinstance(labelled, RowError):
            problems.append(labelled.error)
            continue
        try:
            rows.append(_training_row(labelled, path.parent))
        except InputError as error:
            problems.append(f"{printable(path)}, row '{printable(labelled.row.id)}': {error}")
    problems += (f"{printable(path)}: {crossing}" for crossing in _crossings(rows))
    refuse_rows(problems)
    return tuple(rows)


def refuse_rows(problems: Sequence[str]) -> None:
    """Raises `InputError` with the first few, if there are any. They must be printable."""
    if problems:
        unshown = len(problems) - MAX_PROBLEMS_SHOWN
        more = f" And {unshown} more." if unshown > 0 else ""
        raise InputError(" ".join(problems[:MAX_PROBLEMS_SHOWN]) + more)


def write_rows(path: str | os.PathLike[str], rows: Iterable[TrainingRow]) -> None:
    """Write the file in one step, so that after an error an earlier one is as it was."""
    path = Path(path)
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open("w", encoding="utf-8") as file:
            for row in rows:
                print(json.dumps(_stored(row, path.parent), ensure_ascii=False), file=file)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {printable(path)}: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)


def split_named(name: str) -> Split | None:
    return _SPLIT_NAMED.get(name.casefold())


def winners_of(answer: CompareAnswer) -> dict[str, str]:
    """By dimension and "overall", as labels are. A dimension's may be "unknown"."""
    winners: dict[str, str] = {name: getattr(answer.dimensions, name).winner for name in DIMENSIONS}
    return winners | {"overall": answer.overall.winner}


def mirrored(training: TrainingRow) -> TrainingRow:
    """The same row with its dubs exchanged."""
    row, spans, answer, checks = training.row, training.spans, training.answer, training.checks
    assert row.b is not None
    scripts = row.target_text[::-1] if isinstance(row.target_text, tuple) else row.target_text
    extra = {**row.extra, "mirrored": None if row.extra.get("mirrored") else True}
    return replace(
        training,
        row=replace(row, a=row.b, b=row.a, target_text=scripts, extra=extra),
        labels={name: OTHER.get(label, label) for name, label in training.labels.items()},
        votes={name: {**v, "A": v["B"], "B": v["A"]} for name, v in training.votes.items()},
        spans=spans and tuple(s._replace(candidate=_OTHER_SIDE[s.candidate]) for s in spans),
        answer=answer and CompareAnswer.model_validate(_mirrored_fields(answer.model_dump())),
        checks=checks and {_OTHER_SIDE[side]: each for side, each in checks.items()},
        hints=training.hints and training.hints.swapped(),
    )


def _mirrored_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    def mirrored_value(name: str, value: Any) -> Any:
        if name in ("winner", "candidate"):
            return OTHER.get(value, value)
        if isinstance(value, str):
            return re.sub(r"\[([AB])\]", lambda found: f"[{OTHER[found[1]]}]", value)
        if isinstance(value, dict):
            return _mirrored_fields(value)
        return [_mirrored_fields(each) for each in value]

    return {_OTHER_SIDE.get(name, name): mirrored_value(name, v) for name, v in fields.items()}


def line_keys(row: ManifestRow, group: str, reference_digest: str) -> list[tuple[str, str]]:
    """What identifies a row's source line. Rows that share any key are of one line."""
    keys = {
        "reference audio": reference_digest,
        "source text": fold(row.source_text or ""),
        "group": group,
    }
    return [(name, value) for name, value in keys.items() if value]


def _training_row(labelled: LabelledRow, folder: Path) -> TrainingRow:
    row = labelled.row
    if (version := row.extra.get("training_version")) != FORMAT_VERSION:
        if version is None:
            raise InputError("it has no 'training_version'; make rows with `dubjudge label`.")
        raise InputError(
            f"its 'training_version' is {printable(repr(version))}, and this release reads "
            f"the number {FORMAT_VERSION}."
        )
    given = {k: v for k, v in row.extra.items() if k in _TrainingColumns.model_fields}
    try:
        columns = _TrainingColumns.model_validate(given)
    except ValidationError as error:
        raise InputError(_first_problem(error)) from None
    if row.b is None:
        raise InputError("there is no path in 'b'.")
    if not labelled.labels:
        raise InputError("it has no 'labels'.")
    if columns.label_source == "model" and not columns.teacher:
        raise InputError("a model labelled it, but 'teacher' does not say which.")
    if columns.answer:
        _check_agreement(winners_of(columns.answer), labelled.labels)
    for audio in (row.reference, row.a, row.b):
        with open_input(audio):
            pass
    carried = {name: value for name, value in row.extra.items() if name not in _OWN_COLUMNS}
    profile = columns.profile
    if profile not in BUILTIN_NAMES:
        profile = str(folder / profile)
        load_profile(profile)
    labelled = replace(labelled, row=replace(row, extra=carried))
    own = {name: value for name, value in columns if name != "training_version"}
    return replace(TrainingRow(**vars(labelled) | own), profile=profile)


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    # Pydantic also names the member of a union that it tried, which means nothing to a user.
    keys = (str(key) for key in problem["loc"] if key in ("A", "B") or not str(key)[:1].isupper())
    return printable(f"'{'.'.join(keys)}' is not valid: {problem['msg']}.")


def _check_agreement(winners: Mapping[str, str], labels: Mapping[str, str]) -> None:
    for name, label in labels.items():
        if winners[name] != label:
            raise InputError(f"for {name}, the answer says {winners[name]} and the label {label}.")


def _crossings(rows: Sequence[TrainingRow]) -> Iterator[str]:
    @cache
    def digest(path: Path) -> str:
        with open_input(path) as file:
            return hashlib.blake2b(file.read()).hexdigest()

    first_with: dict[tuple[str, str], TrainingRow] = {}
    for row in rows:
        for key in line_keys(row.row, row.group, digest(row.row.reference)):
            first = first_with.setdefault(key, row)
            if first.split != row.split:
                yield (
                    f"rows '{printable(first.row.id)}' ({first.split}) and "
                    f"'{printable(row.row.id)}' ({row.split}) have the same {key[0]}, "
                    "so they must be in one split."
                )
                break


def _stored(training: TrainingRow, folder: Path) -> dict[str, Any]:
    def relative(path: str | Path) -> str:
        try:
            return Path(os.path.relpath(os.path.realpath(path), folder.resolve())).as_posix()
        except ValueError:  # on another drive
            return os.path.realpath(path)

    row, spans, hints, profile = training.row, training.spans, training.hints, training.profile
    checks = {
        s: each.model_dump(mode="json") for s, each in sorted((training.checks or {}).items())
    }
    columns = {
        "training_version": FORMAT_VERSION,
        "id": row.id,
        "split": training.split,
        "group": training.group or None,
        "reference": relative(row.reference),
        "a": relative(row.a),
        "b": row.b and relative(row.b),
        "source_language": row.source_language,
        "target_language": row.target_language,
        "source_text": row.source_text,
        "target_text": row.target_text,
        "synced": row.synced,
        "profile": profile if profile in BUILTIN_NAMES else relative(profile),
        "labels": {**training.labels, **training.votes},
        "spans": None if spans is None else [span._asdict() for span in spans],
        "fault": training.fault,
        "label_source": training.label_source,
        "teacher": training.teacher,
        "answer": training.answer and training.answer.model_dump(mode="json"),
        "checks": checks or None,
        "hints": hints and hints.model_dump(mode="json", exclude_defaults=True),
    }
    carried = {name: value for name, value in row.extra.items() if name not in columns}
    return {name: value for name, value in (columns | carried).items() if value is not None}
