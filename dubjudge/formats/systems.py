"""Several systems' takes of the same lines: as dubs of a reference, or as clips for a rubric.

Both come in three layouts: a column per system, a `systems` object, or a row per take.
"""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.verdict import RowError
from dubjudge.formats.manifest import ManifestRow, parse_rows
from dubjudge.formats.rating_rows import Inputs, RatingRow, Turn, parse_turns
from dubjudge.formats.records import (
    BadRowError,
    RawRecord,
    path_in,
    read_records,
    row_ids,
    scalar_text,
    text_in,
)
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


@dataclass(frozen=True)
class RatedLine:
    """Each take is a row of one side. Lines of one `group` are resampled together."""

    id: str
    group: str
    takes: Mapping[str, RatingRow]


Row = TypeVar("Row", SystemsRow, RatedLine)


class SystemsManifest(NamedTuple, Generic[Row]):
    """The systems in the order that they appear, and a row per line."""

    systems: tuple[str, ...]
    rows: tuple[Row | RowError, ...]


def read_systems(path: Path) -> SystemsManifest[SystemsRow]:
    """Dubs of a reference. A bad line is a `RowError`; an unusable file raises `InputError`."""
    records = read_records(path, lambda keys: [] if "reference" in keys else ["reference"])
    layout = _Layout(path, records)
    if layout.is_row_per_take:
        records = _with_line_ids(records)

    rows: list[SystemsRow | RowError] = []
    lines = [_as_row(record, _first_value(record.values, "reference")) for record in records]
    # Takes of one line share its id, which in any other layout is an error.
    batches = [[line] for line in lines] if layout.is_row_per_take else [lines]
    parsed = (row for batch in batches for row in parse_rows(path, batch, lambda row, _: row))
    for record, line in zip(records, parsed, strict=True):
        if isinstance(line, RowError):
            rows.append(line)
            continue
        try:
            rows.append(_with_takes(line, layout.entries(record), record, path))
        except BadRowError as error:
            rows.append(layout.error(record, line.id, error))
    return layout.manifest(_merged(rows, path) if layout.is_row_per_take else rows)


def read_rated_systems(path: Path, inputs: Inputs) -> SystemsManifest[RatedLine]:
    """Takes for a rubric that needs these inputs. Errors are as in `read_systems`."""
    records = read_records(path, _missing_columns)
    if not records:
        raise InputError(f"{printable(path)}: there are no rows under the header.")
    layout = _Layout(path, records, set(map(column_key, ("turns", "group", *inputs.names))))
    ids = row_ids(records)
    keys = _line_keys(records, ids, inputs) if layout.is_row_per_take else ids

    lines: dict[str, RatedLine] = {}
    errors: list[RowError] = []
    for record, row_id, key in zip(records, ids, keys, strict=True):
        try:
            if record.problem:
                raise BadRowError(record.problem)
            entries = layout.entries(record)
            if not key:
                raise BadRowError("nothing says which line it is; give its takes the same 'id'")
            if key in lines and not layout.is_row_per_take:
                raise BadRowError(f"id '{key}' is already used")
            line = _rated_line(record, row_id, key, entries, inputs, path.parent)
            lines[key] = _joined(lines[key], line) if key in lines else line
        except (BadRowError, InputError) as error:
            errors.append(layout.error(record, row_id if record.values else None, error))
    return layout.manifest([*lines.values(), *errors])


class _TakeCells(NamedTuple):
    """What a record holds for one system, not yet checked."""

    system: str
    audio: object
    script: object


class _Layout:
    """Where a file keeps its takes. It gathers the systems' names as the records are read."""

    def __init__(
        self, path: Path, records: Sequence[RawRecord], text_keys: Collection[str] = ()
    ) -> None:
        self._path = path
        columns = _audio_columns(records, path.parent)
        self._columns = [name for name in columns if column_key(name) not in text_keys]
        self._name_key = _system_column(records, self._columns)
        self._systems: dict[str, None] = {}
        self.is_row_per_take = self._name_key is not None

    def entries(self, record: RawRecord) -> list[_TakeCells]:
        entries = _entries(record, self._columns, self._name_key)
        self._systems |= dict.fromkeys(entry.system for entry in entries)
        return entries

    def error(self, record: RawRecord, row_id: str | None, cause: Exception) -> RowError:
        message = f"{printable(self._path)}, {record.place}: {printable(cause).rstrip('.')}."
        return RowError(id=row_id, error=message)

    def manifest(self, rows: Sequence[Row | RowError]) -> SystemsManifest[Row]:
        """Raises `InputError` unless there is something to rank."""
        name, systems = printable(self._path), tuple(self._systems)
        errors = [row for row in rows if isinstance(row, RowError)]
        if errors and len(errors) == len(rows):
            raise InputError(errors[0].error)
        if len(systems) > MAX_SYSTEMS:
            raise InputError(f"{name}: {len(systems)} systems, over the limit of {MAX_SYSTEMS}.")
        if len(systems) < 2:
            found = f"only {printable(systems[0])}" if systems else "none"
            raise InputError(
                f"{name}: a ranking needs two systems, and found {found}. Give a column of audio "
                "files per system, a `systems` object, or a row per take with `system` and `audio`."
            )
        return SystemsManifest(systems, tuple(rows))


def _system_column(records: Sequence[RawRecord], columns: Sequence[str]) -> str | None:
    """The key of the column that names each row's system, if there is a row per take."""
    keys = {column_key(name) for record in records for name, _ in record.values}
    if keys.isdisjoint(_AUDIO_KEYS) or len(columns) > 1 or not keys.isdisjoint(_NESTED_KEYS):
        return None
    return next((key for key in _NAME_KEYS if key in keys), None)


def _is_a_take(entry: _TakeCells) -> bool:
    if isinstance(entry.audio, list | dict) or isinstance(entry.script, list | dict):
        raise BadRowError(f"{entry.system} must have one path and at most one script")
    # "#N/A" is a look-up that found no take.
    return _cell(entry.audio) is not None and not str(entry.audio).startswith("#N/A")


def _first_value(values: Sequence[tuple[str, object]], *keys: str) -> object:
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


def _audio_columns(records: Sequence[RawRecord], folder: Path) -> list[str]:
    """Those in which most of the filled cells name audio."""
    cells = defaultdict(list)
    for name, value in (pair for record in records for pair in record.values):
        key = column_key(name)
        is_other = key in _LINE_KEYS or key.endswith("text") or _SOURCE_COLUMN.fullmatch(key)
        if not is_other and (text := _cell(value)):
            # os.path.isfile, unlike Path.is_file, answers for any text at all.
            is_audio = _AUDIO_FILE.search(text) or os.path.isfile(path_in(text, folder))  # noqa: PTH113
            cells[name].append(bool(is_audio))
    return [name for name, column in cells.items() if 2 * sum(column) >= len(column)]


def _entries(record: RawRecord, columns: list[str], name_key: str | None) -> list[_TakeCells]:
    values = record.values
    if name_key is not None:
        if (name := scalar_text(_first_value(values, name_key))) is None:
            raise BadRowError(f"no name in '{name_key}'")
        entries = [_TakeCells(name, _first_value(values, *_AUDIO_KEYS), None)]
    elif (nested := _first_value(values, *_NESTED_KEYS)) is not None:
        entries = list(_nested_entries(nested))
    else:
        entries = [_column_entry(values, column) for column in columns]
    if twice := [name for name, count in Counter(e.system for e in entries).items() if count > 1]:
        raise BadRowError(f"{twice[0]} has two takes")
    scripts = _first_value(values, "targettext")
    if isinstance(scripts, dict):
        scripts = [scripts.get(entry.system) for entry in entries]
    elif not isinstance(scripts, list):
        scripts = [scripts] * len(entries)
    if len(scripts) != len(entries):
        raise BadRowError("a list in 'target_text' must have one script for each take")
    return [e._replace(script=e.script or text) for e, text in zip(entries, scripts, strict=True)]


def _column_entry(values: Sequence[tuple[str, object]], column: str) -> _TakeCells:
    system = re.sub(r"^(systems|takes)\.", "", column)  # as pandas flattens an object
    key = column_key(system)
    script = _first_value(values, f"{key}text", f"{key}targettext", f"targettext{key}")
    return _TakeCells(system, dict(values).get(column), script)


def _nested_entries(nested: object) -> Iterator[_TakeCells]:
    if isinstance(nested, str):  # JSON in a table's cell
        with suppress(ValueError, RecursionError):
            nested = json.loads(nested)
    if not isinstance(nested, dict | list):
        raise BadRowError("the takes must be an object of names and paths, or a list")
    named = nested.items() if isinstance(nested, dict) else enumerate(nested, start=1)
    for key, take in named:
        fields = list(take.items()) if isinstance(take, dict) else [("audio", take)]
        name = (
            scalar_text(key)
            if isinstance(key, str)
            else scalar_text(_first_value(fields, *_NAME_KEYS))
        )
        if name is None and isinstance(key, str):
            raise BadRowError("a system has no name")
        if fields and not any(column_key(field) in _AUDIO_KEYS for field, _ in fields):
            raise BadRowError(f"the take of {name or key} has no 'audio'")
        script = _first_value(fields, "targettext", "text")
        yield _TakeCells(name or f"take {key}", _first_value(fields, *_AUDIO_KEYS), script)


def _with_takes(
    line: ManifestRow, entries: Sequence[_TakeCells], record: RawRecord, path: Path
) -> SystemsRow | RowError:
    takes = {}
    for system, audio, script in filter(_is_a_take, entries):
        [take] = parse_rows(path, [_as_row(record, audio, script)], lambda row, _: row)
        if isinstance(take, RowError):
            return RowError(id=line.id, error=take.error)
        assert not isinstance(take.target_text, tuple)
        takes[system] = SystemTake(take.a, take.target_text)
    return SystemsRow(line, takes)


def _with_line_ids(records: Sequence[RawRecord]) -> list[RawRecord]:
    """Ids that are all different name takes and not lines, so the reference names the line."""

    def text(record: RawRecord, key: str) -> str:
        return scalar_text(_first_value(record.values, key)) or ""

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


def _missing_columns(keys: Sequence[str]) -> list[str]:
    # Systems' columns have any names, so a header is known only by being wider than a title.
    is_header = len(list(filter(None, keys))) > 1 or not {"systems", "takes"}.isdisjoint(keys)
    return [] if is_header else ["a column per system"]


def _line_keys(records: Sequence[RawRecord], ids: list[str], inputs: Inputs) -> list[str]:
    """With a row per take. Ids that are all different name takes, so what was asked is the line."""
    if len(set(ids)) < len(ids):
        return ids

    def asked(record: RawRecord) -> str:
        found = {
            column_key(name): value for name, value in record.values if value not in (None, "")
        }
        # A take's own words name its line only if nothing else does, as each may say others.
        prompts = [name for name in ("reference", "turns", *inputs.names) if name != "text"]
        for names in (prompts, ("text", "target_text")):
            if given := [found[key] for key in map(column_key, names) if key in found]:
                return repr([*given, found.get("language") or found.get("targetlanguage")])
        return ""

    return list(map(asked, records))


def _rated_line(
    record: RawRecord,
    line_id: str,
    key: str,
    entries: Sequence[_TakeCells],
    inputs: Inputs,
    folder: Path,
) -> RatedLine:
    def text(*names: str) -> str | None:
        return text_in(names[0], _first_value(record.values, *map(column_key, names)))

    shared = {name: words for name in inputs.names if (words := text(name))}
    earlier = _first_value(record.values, "turns") if inputs.subject == "dialogue" else None
    context = parse_turns(earlier, "turns", folder) if earlier else ()
    takes = {}
    for entry in filter(_is_a_take, entries):
        words = scalar_text(entry.script) or text("text")
        texts = shared | ({"text": words} if words and "text" in inputs.names else {})
        if lack := inputs.lack(texts):
            raise BadRowError(f"it needs {lack}")
        audio = path_in(text_in(entry.system, entry.audio) or "", folder)
        last = Turn(audio, words if inputs.subject == "dialogue" else None)
        language = text("language", "target_language")
        takes[entry.system] = RatingRow(line_id, ((*context, last),), texts, language)
    return RatedLine(line_id, text("group", "reference") or key, takes)


def _joined(first: RatedLine, later: RatedLine) -> RatedLine:
    if twice := [system for system in later.takes if system in first.takes]:
        raise BadRowError(f"{twice[0]} has two takes of this line; the later is left out")
    return replace(first, takes={**first.takes, **later.takes})
