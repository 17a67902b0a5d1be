"""The list of lines to judge in a batch."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from types import MappingProxyType
from typing import TypeVar

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.verdict import RowError
from dubjudge.formats.records import RawRecord, read_records
from dubjudge.formats.table import column_key
from dubjudge.formats.workbook import FORMULA_ERRORS, cell_text

Row = TypeVar("Row")

_NEEDED = ("reference", "a")
_OPTIONAL = (
    "id",
    "b",
    "source_language",
    "target_language",
    "source_text",
    "target_text",
    "synced",
)
_COLUMNS = {column_key(name): name for name in _NEEDED + _OPTIONAL}
# Spreadsheets write TRUE and FALSE in their own language.
_YES = ("true", "yes", "y", "t", "1", "1.0", "wahr", "vrai", "verdadero", "verdadeiro", "vero")
_NO = ("false", "no", "n", "f", "0", "0.0", "falsch", "faux", "falso")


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


class _BadRowError(Exception):
    """The cause alone."""


def read_manifest(path: str | os.PathLike[str]) -> Manifest:
    """Every row in order, a bad one as a `RowError`. An unusable file raises `InputError`."""
    path = Path(path)
    records = read_records(path, lambda keys: [name for name in _NEEDED if name not in keys])
    return parse_rows(path, records, lambda row, _: row)


def parse_rows(
    path: Path, records: Sequence[RawRecord], finish: Callable[[ManifestRow, RawRecord], Row]
) -> tuple[Row | RowError, ...]:
    """Each record as `finish` makes it from its manifest row, or as a `RowError`."""
    if not records:
        raise InputError(f"{printable(path)}: there are no rows under the header.")
    rows: list[Row | RowError] = []
    first_places: dict[str, str] = {}
    for record, row_id in zip(records, _ids(records), strict=True):
        try:
            row = _parse(record, row_id, path.parent)
            if first_places.setdefault(row_id, record.place) != record.place:
                raise _BadRowError(f"id '{row_id}' is already used on {first_places[row_id]}")
            rows.append(finish(row, record))
        except _BadRowError as error:
            message = f"{printable(path)}, {record.place}: {printable(error)}."
            rows.append(RowError(id=row_id if record.values else None, error=message))
    return tuple(rows)


def _ids(records: Sequence[RawRecord]) -> list[str]:
    """Each row's own id, or else its position, made to differ from every id that is given."""
    given = [
        next((_scalar(value) for name, value in record.values if column_key(name) == "id"), None)
        for record in records
    ]
    taken, ids = set(given), []
    for position, row_id in enumerate(given, start=1):
        fallback = str(position)
        while row_id is None and fallback in taken:
            fallback = f"row-{fallback}"
        ids.append(row_id or fallback)
    return ids


def _parse(record: RawRecord, row_id: str, folder: Path) -> ManifestRow:
    if record.problem:
        raise _BadRowError(record.problem)
    values: dict[str, object] = {}
    extra: dict[str, object] = {}
    for name, value in record.values:
        column = _COLUMNS.get(column_key(name))
        if column is None:
            extra[name] = value
        elif values.get(column) in (None, ""):
            values[column] = value
        elif value not in (None, "", values[column]):
            raise _BadRowError(f"two columns named '{column}' disagree")

    def text(column: str) -> str | None:
        return _text(column, values.get(column))

    text("id")
    reference, a, b = text("reference"), text("a"), text("b")
    if reference is None or a is None:
        raise _BadRowError(f"no path in '{'a' if reference else 'reference'}'")
    return ManifestRow(
        id=row_id,
        reference=_path(reference, folder),
        a=_path(a, folder),
        b=_path(b, folder) if b else None,
        source_language=text("source_language"),
        target_language=text("target_language"),
        source_text=text("source_text"),
        target_text=_scripts(values.get("target_text"), has_b=b is not None),
        synced=_flag("synced", text("synced")),
        extra=MappingProxyType(extra),
    )


def _scalar(value: object) -> str | None:
    # pandas writes NaN for a blank.
    if isinstance(value, list | dict) or (isinstance(value, float) and math.isnan(value)):
        return None
    return cell_text(value).strip() or None


def _text(column: str, value: object) -> str | None:
    if isinstance(value, list | dict):
        raise _BadRowError(f"'{column}' must be a single value, not a list or an object")
    if value in FORMULA_ERRORS:
        raise _BadRowError(f"'{column}' holds the spreadsheet error {value}")
    return _scalar(value)


def _scripts(value: object, has_b: bool) -> str | tuple[str | None, str | None] | None:
    if not isinstance(value, list):
        return _text("target_text", value)
    scripts = [_text("target_text", script) for script in value]
    if has_b and len(scripts) == 2:
        return scripts[0], scripts[1]
    if not has_b and scripts and not any(scripts[1:]):
        return scripts[0]
    raise _BadRowError("a list in 'target_text' must have one script for each candidate")


def _flag(column: str, text: str | None) -> bool | None:
    if text is None:
        return None
    if text.casefold() not in _YES + _NO:
        raise _BadRowError(f"'{column}' must be yes or no, not '{text}'")
    return text.casefold() in _YES


def _path(text: str, folder: Path) -> Path:
    if len(text) > 2 and text[0] == text[-1] == '"':  # as Windows' "Copy as path" gives it
        text = text[1:-1]
    # os.path.exists, unlike Path.exists, answers for any text at all.
    if "\\" in text and not os.path.exists(folder / text):  # noqa: PTH110
        text = text.replace("\\", "/")
    return Path(text) if PureWindowsPath(text).drive or "://" in text else folder / text
