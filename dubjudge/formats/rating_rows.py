"""The rows that a rubric rates: one clip or dialogue, or two, with the texts that it asks for."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from dubjudge.audio.decode import AudioSource
from dubjudge.core.errors import InputError
from dubjudge.core.record import Record
from dubjudge.core.verdict import RowError
from dubjudge.formats.records import (
    BadRowError,
    RawRecord,
    parse_each,
    path_in,
    read_records,
    script_in,
    text_in,
)
from dubjudge.formats.table import column_key

ROLES = ("system", "user", "assistant")
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]


@dataclass(frozen=True)
class Turn:
    """Speech, text or both. With no role, turns alternate so that the assistant has the last."""

    audio: AudioSource | None = None
    text: str | None = None
    role: str | None = None


def parse_turns(value: object, name: str, folder: Path | None = None) -> tuple[Turn, ...]:
    """A list of turns, or one alone. Paths are relative to `folder`.

    A turn is a path, `{audio, text, role}`, or a chat message, `{role, content}`.
    """
    if isinstance(value, str) and folder is not None and value.lstrip()[:1] in ("[", "{"):
        try:
            value = json.loads(value)  # a table's cell
        except (ValueError, RecursionError):
            raise InputError(f"'{name}' is not valid JSON.") from None
    is_samples = isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], int)
    items = value if isinstance(value, list | tuple) and not is_samples else [value]
    if not items:
        raise InputError(f"'{name}' has no turns.")
    return tuple(
        _turn(item, f"Turn {number} of '{name}'", folder) for number, item in enumerate(items, 1)
    )


def _turn(item: object, place: str, folder: Path | None) -> Turn:
    fields: Mapping[str, Any] = item if isinstance(item, Mapping) else {"audio": item}
    content = fields.get("content")
    parts = [{"text": content}] if isinstance(content, str) else content or []
    if not isinstance(parts, list | tuple) or not all(isinstance(p, Mapping) for p in parts):
        raise InputError(f"{place}: its content must be text or a list of objects.")
    clips = [each["audio"] for each in (fields, *parts) if each.get("audio") is not None]
    texts = [each["text"] for each in (fields, *parts) if each.get("text") is not None]
    if len(clips) > 1:
        raise InputError(f"{place} has {len(clips)} clips; a turn has at most one.")
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{place}: its text must be a string.")
    role = fields.get("role")
    role = role.strip().lower() or None if isinstance(role, str) else role
    if role is not None and role not in ROLES:
        raise InputError(f"{place}: its role must be {', '.join(ROLES)}, or left out.")

    audio, text = next(iter(clips), None), "\n".join(texts).strip() or None
    if isinstance(audio, str) and not audio.strip():
        audio = None
    if audio is None and text is None:
        raise InputError(f"{place} has neither audio nor text.")
    if folder is not None and audio is not None:
        if not isinstance(audio, str | os.PathLike):
            raise InputError(f"{place}: its audio must be a path.")
        audio = path_in(os.fspath(audio), folder)
    return Turn(audio, text, role)


Side = tuple[Turn, ...]

# The columns that hold what is rated, by subject. A row fills one group, and may add `turns`.
_SIDES = {
    "clip": (("a", "b"), ("audio",), ("a",)),
    "dialogue": (("a", "b"), ("chosen", "rejected"), ("a",), ("turns",)),
}
RESERVED_COLUMNS = ("id", "language", "audio", "a", "b", "chosen", "rejected", "turns")


class Inputs(Record):
    """What a rubric needs of a row. Each name is a column of text."""

    subject: Literal["clip", "dialogue"] = "clip"
    optional: tuple[Name, ...] = ()
    required: tuple[Name, ...] = ()
    # A row must have every text of at least one of these groups.
    one_of: tuple[tuple[Name, ...], ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        grouped = (name for group in self.one_of for name in group)
        return tuple(dict.fromkeys((*self.required, *grouped, *self.optional)))

    def lack(self, texts: Mapping[str, str]) -> str | None:
        """What a row with these texts still needs."""
        groups = [(*self.required, *group) for group in self.one_of or ((),)]
        if any(all(name in texts for name in group) for group in groups):
            return None
        return ", or ".join(" and ".join(f"'{name}'" for name in group) for group in groups)


@dataclass(frozen=True)
class RatingRow:
    """One side gives a `Rating` and two a `Preference`. A clip is a side of one turn."""

    id: str | None
    sides: tuple[Side, ...]
    texts: Mapping[str, str] = field(default_factory=dict, hash=False)
    language: str | None = None  # as written
    extra: Mapping[str, object] = field(default_factory=dict, hash=False)

    @property
    def audio_paths(self) -> list[Path]:
        sources = (turn.audio for side in self.sides for turn in side)
        return [Path(source) for source in sources if isinstance(source, str | os.PathLike)]


def clip_sides(*clips: AudioSource) -> tuple[Side, ...]:
    if any(clip is None for clip in clips):
        raise InputError("A clip must be a path, bytes or (samples, rate), not None.")
    return tuple((Turn(clip),) for clip in clips)


def read_rating_rows(
    path: str | os.PathLike[str], inputs: Inputs
) -> tuple[RatingRow | RowError, ...]:
    """Every row in order, a bad one as a `RowError`. An unusable file raises `InputError`."""
    path = Path(path)

    def missing_columns(keys: Sequence[str]) -> list[str]:
        has_sides = any(set(columns) <= set(keys) for columns in _SIDES[inputs.subject])
        return [] if has_sides else [_wanted_sides(inputs)]

    records = read_records(path, missing_columns)
    return parse_each(
        path, records, lambda record, row_id: parse_rating_row(record, row_id, inputs, path.parent)
    )


def parse_rating_row(record: RawRecord, row_id: str, inputs: Inputs, folder: Path) -> RatingRow:
    if record.problem:
        raise BadRowError(record.problem)
    sides = [column for columns in _SIDES[inputs.subject] for column in columns]
    known = {column_key(name): name for name in ("id", "language", *sides, *inputs.names)}
    values: dict[str, object] = {}
    extra: dict[str, object] = {}
    for name, value in record.values:
        column = known.get(column_key(name))
        if column is None:
            extra[name] = value
        elif value not in (None, "") and values.setdefault(column, value) != value:
            raise BadRowError(f"two columns named '{column}' disagree")

    text_in("id", values.get("id"))
    texts = {name: text for name in inputs.names if (text := script_in(name, values.get(name)))}
    if lack := inputs.lack(texts):
        raise BadRowError(f"it needs {lack}")
    language = text_in("language", values.get("language"))
    return RatingRow(row_id, _sides(values, inputs, folder), texts, language, extra)


def _sides(values: Mapping[str, object], inputs: Inputs, folder: Path) -> tuple[Side, ...]:
    if inputs.subject == "clip":
        values = {
            column: text for column, cell in values.items() if (text := text_in(column, cell))
        }
    columns = next((each for each in _SIDES[inputs.subject] if set(each) <= set(values)), None)
    if columns is None:
        raise BadRowError(f"it needs {_wanted_sides(inputs)}")
    filled = [name for each in _SIDES[inputs.subject] for name in each if name in values]
    if unrated := [name for name in filled if name not in (*columns, "turns")]:
        raise BadRowError(
            f"its '{unrated[0]}' would go unrated beside '{columns[0]}'; "
            f"give {_wanted_sides(inputs)}"
        )
    if inputs.subject == "clip":
        return clip_sides(*(path_in(str(values[column]), folder) for column in columns))

    def turns(column: str) -> Side:
        return parse_turns(values[column], column, folder)

    # Beside a reply, `turns` is what led up to it.
    shared = turns("turns") if values.get("turns") and columns != ("turns",) else ()
    return tuple((*shared, *turns(column)) for column in columns)


def _wanted_sides(inputs: Inputs) -> str:
    return "audio, or a and b" if inputs.subject == "clip" else "turns, or a and b"
