"""What every table of rows shares: ids, texts, flags and paths, and errors by row."""

import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.verdict import RowError
from dubjudge.formats.records import RawRecord
from dubjudge.formats.table import column_key
from dubjudge.formats.workbook import FORMULA_ERRORS, cell_text

Row = TypeVar("Row")

# Spreadsheets write TRUE and FALSE in their own language.
_YES = ("true", "yes", "y", "t", "1", "1.0", "wahr", "vrai", "verdadero", "verdadeiro", "vero")
_NO = ("false", "no", "n", "f", "0", "0.0", "falsch", "faux", "falso")


class BadRowError(Exception):
    """The cause alone."""


def parse_each(
    path: Path, records: Sequence[RawRecord], parse: Callable[[RawRecord, str], Row]
) -> tuple[Row | RowError, ...]:
    """Each record as `parse` makes it from the record and its id, or as a `RowError`."""
    if not records:
        raise InputError(f"{printable(path)}: there are no rows under the header.")
    rows: list[Row | RowError] = []
    first_places: dict[str, str] = {}
    for record, row_id in zip(records, row_ids(records), strict=True):
        try:
            row = parse(record, row_id)
            if first_places.setdefault(row_id, record.place) != record.place:
                raise BadRowError(f"id '{row_id}' is already used on {first_places[row_id]}")
            rows.append(row)
        except (BadRowError, InputError) as error:
            message = f"{printable(path)}, {record.place}: {printable(error).rstrip('.')}."
            rows.append(RowError(id=row_id if record.values else None, error=message))
    return tuple(rows)


def row_ids(records: Sequence[RawRecord]) -> list[str]:
    """Each row's own id, or else its position, made to differ from every id that is given."""
    given = [
        next(
            (scalar_text(value) for name, value in record.values if column_key(name) == "id"), None
        )
        for record in records
    ]
    taken, ids = set(given), []
    for position, row_id in enumerate(given, start=1):
        fallback = str(position)
        while row_id is None and fallback in taken:
            fallback = f"row-{fallback}"
        ids.append(row_id or fallback)
    return ids


def scalar_text(value: object) -> str | None:
    # pandas writes NaN for a blank.
    if isinstance(value, list | dict) or (isinstance(value, float) and math.isnan(value)):
        return None
    return cell_text(value).strip() or None


def text_in(column: str, value: object) -> str | None:
    if isinstance(value, list | dict):
        raise BadRowError(f"'{column}' must be a single value, not a list or an object")
    if value in FORMULA_ERRORS:
        raise BadRowError(f"'{column}' holds the spreadsheet error {value}")
    return scalar_text(value)


def flag_in(column: str, text: str | None) -> bool | None:
    if text is None:
        return None
    if text.casefold() not in _YES + _NO:
        raise BadRowError(f"'{column}' must be yes or no, not '{text}'")
    return text.casefold() in _YES


def path_in(text: str, folder: Path) -> Path:
    if len(text) > 2 and text[0] == text[-1] == '"':  # as Windows' "Copy as path" gives it
        text = text[1:-1]
    # os.path.exists, unlike Path.exists, answers for any text at all.
    if "\\" in text and not os.path.exists(folder / text):  # noqa: PTH110
        text = text.replace("\\", "/")
    return Path(text) if PureWindowsPath(text).drive or "://" in text else folder / text
