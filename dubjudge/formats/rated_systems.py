"""Several systems' takes of the same lines, for a rubric: `rank`'s layouts, with no source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.verdict import RowError
from dubjudge.formats import systems
from dubjudge.formats.rating_rows import Inputs, RatingRow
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
from dubjudge.formats.turns import Turn, parse_turns


@dataclass(frozen=True)
class RatedLine:
    """Each take is a row of one side. Lines of one `group` are resampled together."""

    id: str
    group: str
    takes: Mapping[str, RatingRow]


class RatedSystems(NamedTuple):
    systems: tuple[str, ...]
    lines: tuple[RatedLine | RowError, ...]


def read_rated_systems(path: Path, inputs: Inputs) -> RatedSystems:
    """Every line in order, a bad row as a `RowError`. An unusable file raises `InputError`."""
    records = read_records(path, _missing_columns)
    if not records:
        raise InputError(f"{printable(path)}: there are no rows under the header.")
    texts = set(map(column_key, ("turns", "group", *inputs.names)))
    columns = [
        name
        for name in systems.audio_columns(records, path.parent)
        if column_key(name) not in texts
    ]
    name_key = systems.system_column(records, columns)
    ids = row_ids(records)
    keys = _line_keys(records, ids, inputs) if name_key else ids

    lines: dict[str, RatedLine] = {}
    errors: list[RowError] = []
    names: dict[str, None] = {}
    for record, row_id, key in zip(records, ids, keys, strict=True):
        try:
            if record.problem:
                raise BadRowError(record.problem)
            entries = systems.entries_of(record, columns, name_key)
            names |= dict.fromkeys(entry.system for entry in entries)
            if not key:
                raise BadRowError("nothing says which line it is; give its takes the same 'id'")
            if key in lines and not name_key:
                raise BadRowError(f"id '{key}' is already used")
            line = _line(record, row_id, key, entries, inputs, path.parent)
            lines[key] = _joined(lines[key], line) if key in lines else line
        except (BadRowError, systems.BadTakesError, InputError) as error:
            message = f"{printable(path)}, {record.place}: {printable(error).rstrip('.')}."
            errors.append(RowError(id=row_id if record.values else None, error=message))
    rows: tuple[RatedLine | RowError, ...] = (*lines.values(), *errors)
    systems.require_a_contest(path, list(names), rows)
    return RatedSystems(tuple(names), rows)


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


def _line(
    record: RawRecord,
    line_id: str,
    key: str,
    entries: Sequence[systems.Entry],
    inputs: Inputs,
    folder: Path,
) -> RatedLine:
    def text(*names: str) -> str | None:
        return text_in(names[0], systems.first_value(record.values, *map(column_key, names)))

    shared = {name: words for name in inputs.names if (words := text(name))}
    earlier = systems.first_value(record.values, "turns") if inputs.subject == "dialogue" else None
    context = parse_turns(earlier, "turns", folder) if earlier else ()
    takes = {}
    for entry in filter(systems.is_a_take, entries):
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
