"""Rows of named values from JSON Lines or a table, and the ids, texts, flags and paths in them."""

import json
import math
import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.verdict import RowError
from dubjudge.formats.table import (
    FORMULA_ERRORS,
    MissingColumns,
    cell_text,
    column_key,
    parse_table,
    require_few_rows,
)
from dubjudge.formats.text import read_input, without_controls, without_typesetting

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_JSON_LIST = re.compile(r"\s*\[\s*[{\]]")

Row = TypeVar("Row")

# Spreadsheets write TRUE and FALSE in their own language.
_YES = ("true", "yes", "y", "t", "1", "1.0", "wahr", "vrai", "verdadero", "verdadeiro", "vero")
_NO = ("false", "no", "n", "f", "0", "0.0", "falsch", "faux", "falso")


@dataclass(frozen=True)
class RawRecord:
    """`place` is "line 3" or "row 3". `problem` says why the values cannot be trusted."""

    place: str
    values: Sequence[tuple[str, object]] = ()
    problem: str | None = None


class BadRowError(Exception):
    """What is wrong with a row. `parse_each` adds the file's name and the row's number."""


def read_records(
    path: Path, missing_columns: MissingColumns, languages: Sequence[str | None] = ()
) -> list[RawRecord]:
    file = read_input(path, languages=languages)
    if not file.is_workbook:
        first = next(line.strip() for line in file.lines if line.strip())
        if first.startswith("{") or _is_list(file.lines) or path.suffix.lower() in _JSON_SUFFIXES:
            return _json_records(file.lines, path, missing_columns)
    table = parse_table(file, missing_columns)
    return [
        RawRecord(
            f"{table.unit} {row.number}",
            [(name, cell) for name, cell in zip(table.header, row.cells, strict=True) if name],
            row.problem,
        )
        for row in table.rows
    ]


def _json_record(place: str, line: str) -> RawRecord:
    try:
        values = json.loads(line)
        json.dumps(values, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        return RawRecord(place, problem=f"not valid JSON ({error.msg}: column {error.pos + 1})")
    except UnicodeEncodeError:
        return RawRecord(place, problem="a \\u escape gives only half of a character")
    except (ValueError, RecursionError):
        return RawRecord(place, problem="a value is too large or too deeply nested")
    if not isinstance(values, dict):
        return RawRecord(place, problem="not a JSON object")
    return RawRecord(place, list(values.items()))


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


def script_in(column: str, value: object) -> str | None:
    return without_controls(text_in(column, value) or "").strip() or None


def flag_in(column: str, text: str | None) -> bool | None:
    if text is None:
        return None
    if text.casefold() not in _YES + _NO:
        raise BadRowError(f"'{column}' must be yes or no, not '{text}'")
    return text.casefold() in _YES


def path_in(text: str, folder: Path) -> Path:
    """The file that a cell names, however the disk spells it. If there is none, as written."""
    if len(text) > 2 and text[0] == text[-1] == '"':  # as Windows' "Copy as path" gives it
        text = text[1:-1]
    # os.path.exists, unlike Path.exists, answers for any text at all.
    if "\\" in text and not os.path.exists(folder / text):  # noqa: PTH110
        text = text.replace("\\", "/")
    if PureWindowsPath(text).drive or "://" in text:
        return Path(text)
    if text.isascii() or os.path.exists(folder / text):  # noqa: PTH110
        return folder / text
    return _respelt(Path(without_typesetting(text)), folder) or folder / text


def _respelt(path: Path, folder: Path) -> Path | None:
    """macOS stores "é" as two characters, and others as one. A path may have folders of both."""
    for part in path.parts:
        names = (part, unicodedata.normalize("NFC", part), unicodedata.normalize("NFD", part))
        if not (found := [name for name in names if os.path.exists(folder / name)]):  # noqa: PTH110
            return None
        folder /= found[0]
    return folder


def _is_list(lines: list[str]) -> bool:
    return _JSON_LIST.match("".join(islice(filter(str.strip, lines), 2))) is not None


def _json_texts(lines: list[str], path: Path) -> list[tuple[str, str]]:
    """Each object's place and text, from JSON Lines or from one list of them."""
    if not _is_list(lines):
        require_few_rows(sum(1 for line in lines if line.strip()), path)
        return [(f"line {n}", line) for n, line in enumerate(lines, start=1) if line.strip()]
    try:
        items = json.loads("".join(lines))
        require_few_rows(len(items), path)
        return [(f"item {n}", json.dumps(item)) for n, item in enumerate(items, start=1)]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{printable(path)}: not valid JSON ({printable(error)}).") from None


def _json_records(lines: list[str], path: Path, missing_columns: MissingColumns) -> list[RawRecord]:
    records = [_json_record(place, text) for place, text in _json_texts(lines, path)]
    if not records:
        raise InputError(f"{printable(path)}: the list is empty.")
    if all(record.problem for record in records):
        raise InputError(
            f"{printable(path)}, {records[0].place}: {records[0].problem}; "
            "JSON Lines has one whole object on each line."
        )
    names = {name for record in records for name, _ in record.values}
    if missing := missing_columns([column_key(name) for name in names]):
        raise InputError(
            f"{printable(path)}: no line has the needed keys; missing: {', '.join(missing)}."
        )
    return records
