"""The list of lines to judge in a batch."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import TypeVar

from dubjudge.core.verdict import RowError
from dubjudge.formats.records import (
    BadRowError,
    RawRecord,
    flag_in,
    parse_each,
    path_in,
    read_records,
    script_in,
    text_in,
)
from dubjudge.formats.table import column_key

Row = TypeVar("Row")

NEEDED_COLUMNS = ("reference", "a")
_OPTIONAL = (
    "id",
    "b",
    "source_language",
    "target_language",
    "source_text",
    "target_text",
    "synced",
)
_COLUMNS = {column_key(name): name for name in NEEDED_COLUMNS + _OPTIONAL}


@dataclass(frozen=True)
class ManifestRow:
    """One line to judge. Without `b` it is a check of `a` alone. Languages are as written."""

    id: str
    reference: Path
    a: Path
    b: Path | None = None
    source_language: str | None = None
    target_language: str | None = None
    source_text: str | None = None
    target_text: str | tuple[str | None, str | None] | None = None
    synced: bool | None = None
    extra: Mapping[str, object] = field(default_factory=dict, hash=False)


Manifest = tuple[ManifestRow | RowError, ...]


def read_manifest(path: str | os.PathLike[str]) -> Manifest:
    """Every row in order, a bad one as a `RowError`. An unusable file raises `InputError`."""
    path = Path(path)
    records = read_records(path, lambda keys: [name for name in NEEDED_COLUMNS if name not in keys])
    return parse_rows(path, records, lambda row, _: row)


def parse_rows(
    path: Path, records: Sequence[RawRecord], finish: Callable[[ManifestRow, RawRecord], Row]
) -> tuple[Row | RowError, ...]:
    """Each record as `finish` makes it from its manifest row, or as a `RowError`."""
    return parse_each(path, records, lambda r, row_id: finish(_parse(r, row_id, path.parent), r))


def _parse(record: RawRecord, row_id: str, folder: Path) -> ManifestRow:
    if record.problem:
        raise BadRowError(record.problem)
    values: dict[str, object] = {}
    extra: dict[str, object] = {}
    for name, value in record.values:
        column = _COLUMNS.get(column_key(name))
        if column is None:
            extra[name] = value
        elif values.get(column) in (None, ""):
            values[column] = value
        elif value not in (None, "", values[column]):
            raise BadRowError(f"two columns named '{column}' disagree")

    def text(column: str) -> str | None:
        return text_in(column, values.get(column))

    text("id")
    reference, a, b = text("reference"), text("a"), text("b")
    if reference is None or a is None:
        raise BadRowError(f"no path in '{'a' if reference else 'reference'}'")
    return ManifestRow(
        id=row_id,
        reference=path_in(reference, folder),
        a=path_in(a, folder),
        b=path_in(b, folder) if b else None,
        source_language=text("source_language"),
        target_language=text("target_language"),
        source_text=script_in("source_text", values.get("source_text")),
        target_text=_scripts(values.get("target_text"), has_b=b is not None),
        synced=flag_in("synced", text("synced")),
        extra=MappingProxyType(extra),
    )


def _scripts(value: object, has_b: bool) -> str | tuple[str | None, str | None] | None:
    if not isinstance(value, list):
        return script_in("target_text", value)
    scripts = [script_in("target_text", script) for script in value]
    if has_b and len(scripts) == 2:
        return scripts[0], scripts[1]
    if not has_b and scripts and not any(scripts[1:]):
        return scripts[0]
    raise BadRowError("a list in 'target_text' must have one script for each candidate")
