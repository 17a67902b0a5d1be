"""A manifest of several systems' takes of the same lines, in any of three layouts."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.verdict import RowError
from dubjudge.formats.manifest import ManifestRow, parse_rows
from dubjudge.formats.records import RawRecord, read_records, scalar_text
from dubjudge.formats.table import column_key

MAX_SYSTEMS = 32

_OPTIONS = ("source_language", "target_language", "source_text", "synced")
_LINE_KEYS = frozenset(map(column_key, ("id", "reference", *_OPTIONS)))
_NESTED_KEYS = ("systems", "takes")
_NAME_KEYS = ("system", "vendor", "model", "take", "name")
_AUDIO_KEYS = ("audio", "a", "dub", "path", "file")
_AUDIO_FILE = re.compile(
    r"\.(aac|ac3|aif[cf]?|bwf|caf|eac3|flac|m4a|mk[av]|mov|mp[34]|mxf|og[ag]|opus|w64|wav|webm)\"?$",
    re.IGNORECASE,
)
# A path to the original is no system's take.
_SOURCE_COLUMN = re.compile(r"(source|reference|original|prompt)(audio|video|file|path|wav)")
_NO_TAKE = frozenset({"-", "n/a", "na", "none", "null"})


class SystemTake(NamedTuple):
    path: Path
    text: str | None


@dataclass(frozen=True)
class SystemsRow:
    """`line` holds the reference and the options. A system with no take is not in `takes`."""

    line: ManifestRow
    takes: Mapping[str, SystemTake]


class SystemsManifest(NamedTuple):
    systems: tuple[str, ...]
    rows: tuple[SystemsRow | RowError, ...]


class Entry(NamedTuple):
    system: str
    audio: object
    script: object


class BadTakesError(Exception):
    """The cause alone."""


def read_systems(path: Path) -> SystemsManifest:
    """Every line in order, a bad one as a `RowError`. An unusable file raises `InputError`."""
    records = read_records(path, lambda keys: [] if "reference" in keys else ["reference"])
    columns = audio_columns(records, path.parent)
    name_key = system_column(records, columns)
    is_row_per_take = name_key is not None
    if is_row_per_take:
        records = _with_line_ids(records)

    rows: list[SystemsRow | RowError] = []
    systems: dict[str, None] = {}
    lines = [_as_row(record, first_value(record.values, "reference")) for record in records]
    # Takes of one line share its id, which in any other layout is an error.
    batches = [[line] for line in lines] if is_row_per_take else [lines]
    parsed = (row for batch in batches for row in parse_rows(path, batch, lambda row, _: row))
    for record, line in zip(records, parsed, strict=True):
        if isinstance(line, RowError):
            rows.append(line)
            continue
        try:
            entries = entries_of(record, columns, name_key)
            systems |= dict.fromkeys(entry.system for entry in entries)
            rows.append(_with_takes(line, entries, record, path))
        except BadTakesError as error:
            message = f"{printable(path)}, {record.place}: {printable(error)}."
            rows.append(RowError(id=line.id, error=message))
    require_a_contest(path, list(systems), rows)
    return SystemsManifest(tuple(systems), tuple(_merged(rows, path) if is_row_per_take else rows))


def system_column(records: Sequence[RawRecord], columns: Sequence[str]) -> str | None:
    """The key of the column that names each row's system, if there is a row per take."""
    keys = {column_key(name) for record in records for name, _ in record.values}
    if keys.isdisjoint(_AUDIO_KEYS) or len(columns) > 1 or not keys.isdisjoint(_NESTED_KEYS):
        return None
    return next((key for key in _NAME_KEYS if key in keys), None)


def is_a_take(entry: Entry) -> bool:
    if isinstance(entry.audio, list | dict) or isinstance(entry.script, list | dict):
        raise BadTakesError(f"{entry.system} must have one path and at most one script")
    # "#N/A" is a look-up that found no take.
    return _cell(entry.audio) is not None and not str(entry.audio).startswith("#N/A")


def require_a_contest(path: Path, systems: list[str], rows: Sequence[object]) -> None:
    errors = [row for row in rows if isinstance(row, RowError)]
    if errors and len(errors) == len(rows):
        raise InputError(errors[0].error)
    if len(systems) > MAX_SYSTEMS:
        raise InputError(
            f"{printable(path)}: {len(systems)} systems, over the limit of {MAX_SYSTEMS}."
        )
    if len(systems) < 2:
        found = f"only {printable(systems[0])}" if systems else "none"
        raise InputError(
            f"{printable(path)}: a ranking needs two systems, and found {found}. Give a column of "
            "audio files per system, a `systems` object, or a row per take with `system` and "
            "`audio`."
        )


def first_value(values: Sequence[tuple[str, object]], *keys: str) -> object:
    found = (value for key in keys for name, value in values if column_key(name) == key)
    return next((value for value in found if value not in (None, "")), None)


def _cell(value: object) -> str | None:
    text = scalar_text(value)
    return None if text is None or text.casefold() in _NO_TAKE else text


def _as_row(record: RawRecord, audio: object, script: object = None) -> RawRecord:
    """As a row of an ordinary manifest, whose reader then checks each value."""
    shared = [(name, value) for name, value in record.values if column_key(name) in _LINE_KEYS]
    own = [("a", audio), ("target_text", script)] if shared else []
    return replace(record, values=[*shared, *own])


def audio_columns(records: Sequence[RawRecord], folder: Path) -> list[str]:
    """Those in which most of the filled cells name audio."""
    cells = defaultdict(list)
    for name, value in (pair for record in records for pair in record.values):
        key = column_key(name)
        is_other = key in _LINE_KEYS or key.endswith("text") or _SOURCE_COLUMN.fullmatch(key)
        if not is_other and (text := _cell(value)):
            # os.path.isfile, unlike Path.is_file, answers for any text at all.
            cells[name].append(bool(_AUDIO_FILE.search(text)) or os.path.isfile(folder / text))  # noqa: PTH113
    return [name for name, is_audio in cells.items() if 2 * sum(is_audio) >= len(is_audio)]


def entries_of(record: RawRecord, columns: list[str], name_key: str | None) -> list[Entry]:
    values = record.values
    if name_key is not None:
        if (name := scalar_text(first_value(values, name_key))) is None:
            raise BadTakesError(f"no name in '{name_key}'")
        entries = [Entry(name, first_value(values, *_AUDIO_KEYS), None)]
    elif (nested := first_value(values, *_NESTED_KEYS)) is not None:
        entries = list(_nested_entries(nested))
    else:
        entries = [_column_entry(values, column) for column in columns]
    if twice := [name for name, count in Counter(e.system for e in entries).items() if count > 1]:
        raise BadTakesError(f"{twice[0]} has two takes")
    scripts = first_value(values, "targettext")
    if isinstance(scripts, dict):
        scripts = [scripts.get(entry.system) for entry in entries]
    elif not isinstance(scripts, list):
        scripts = [scripts] * len(entries)
    if len(scripts) != len(entries):
        raise BadTakesError("a list in 'target_text' must have one script for each take")
    return [e._replace(script=e.script or text) for e, text in zip(entries, scripts, strict=True)]


def _column_entry(values: Sequence[tuple[str, object]], column: str) -> Entry:
    system = re.sub(r"^(systems|takes)\.", "", column)  # as pandas flattens an object
    key = column_key(system)
    script = first_value(values, f"{key}text", f"{key}targettext", f"targettext{key}")
    return Entry(system, dict(values).get(column), script)


def _nested_entries(nested: object) -> Iterator[Entry]:
    if isinstance(nested, str):  # JSON in a table's cell
        with suppress(ValueError, RecursionError):
            nested = json.loads(nested)
    if not isinstance(nested, dict | list):
        raise BadTakesError("the takes must be an object of names and paths, or a list")
    named = nested.items() if isinstance(nested, dict) else enumerate(nested, start=1)
    for key, take in named:
        fields = list(take.items()) if isinstance(take, dict) else [("audio", take)]
        name = (
            scalar_text(key)
            if isinstance(key, str)
            else scalar_text(first_value(fields, *_NAME_KEYS))
        )
        if name is None and isinstance(key, str):
            raise BadTakesError("a system has no name")
        if fields and not any(column_key(field) in _AUDIO_KEYS for field, _ in fields):
            raise BadTakesError(f"the take of {name or key} has no 'audio'")
        script = first_value(fields, "targettext", "text")
        yield Entry(name or f"take {key}", first_value(fields, *_AUDIO_KEYS), script)


def _with_takes(
    line: ManifestRow, entries: Sequence[Entry], record: RawRecord, path: Path
) -> SystemsRow | RowError:
    takes = {}
    for system, audio, script in filter(is_a_take, entries):
        [take] = parse_rows(path, [_as_row(record, audio, script)], lambda row, _: row)
        if isinstance(take, RowError):
            return RowError(id=line.id, error=take.error)
        assert not isinstance(take.target_text, tuple)
        takes[system] = SystemTake(take.a, take.target_text)
    return SystemsRow(line, takes)


def _with_line_ids(records: Sequence[RawRecord]) -> list[RawRecord]:
    """Ids that are all different name takes and not lines, so the reference names the line."""

    def text(record: RawRecord, key: str) -> str:
        return scalar_text(first_value(record.values, key)) or ""

    ids = [text(record, "id") for record in records if record.values]
    references = {(text(record, "id"), text(record, "reference")) for record in records}
    if all(ids) and len(set(ids)) < len(ids) and len(references - {("", "")}) == len(set(ids)):
        return list(records)
    has_languages = len({text(record, "targetlanguage") for record in records} - {""}) > 1

    def named(record: RawRecord) -> RawRecord:
        language = text(record, "targetlanguage") if has_languages else ""
        others = [pair for pair in record.values if column_key(pair[0]) != "id"]
        line_id = f"{text(record, 'reference')} {language}".strip()
        return replace(record, values=[("id", line_id), *others]) if record.values else record

    return list(map(named, records))


def _merged(rows: Sequence[SystemsRow | RowError], path: Path) -> list[SystemsRow | RowError]:
    """A row per line, from a row per take. An option may be given on one of its rows alone."""
    merged: dict[str, SystemsRow] = {}
    errors = [row for row in rows if isinstance(row, RowError)]
    for row in (row for row in rows if isinstance(row, SystemsRow)):
        first = merged.setdefault(row.line.id, row)
        given = {n: value for n in _OPTIONS if (value := getattr(row.line, n)) is not None}
        causes = [f"{system} has two takes" for system in row.takes if system in first.takes] + [
            f"its rows disagree on '{name}'"
            for name, value in given.items()
            if getattr(first.line, name) not in (None, value)
        ]
        if first is not row and causes:
            message = f"{printable(path)}: {printable(causes[0])}; the later row is left out."
            errors.append(RowError(id=row.line.id, error=message))
        else:
            merged[row.line.id] = SystemsRow(
                replace(first.line, **given), {**first.takes, **row.takes}
            )
    return [*merged.values(), *errors]
