"""Named values, row by row, from JSON Lines or from a table."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.formats.table import (
    MissingColumns,
    column_key,
    is_workbook,
    parse_table,
    require_few_rows,
)
from dubjudge.formats.text import decode_lines, read_bytes

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


@dataclass(frozen=True)
class RawRecord:
    """`place` is "line 3" or "row 3". `problem` says why the values cannot be trusted."""

    place: str
    values: Sequence[tuple[str, object]] = ()
    problem: str | None = None


def read_records(path: Path, missing_columns: MissingColumns) -> list[RawRecord]:
    data = read_bytes(path)
    if not is_workbook(data):
        lines = decode_lines(data, path)
        first = next(line.strip() for line in lines if line.strip())
        if first.startswith("{") or path.suffix.lower() in _JSON_SUFFIXES:
            return _json_records(lines, path, missing_columns)
    table = parse_table(data, path, missing_columns)
    return [
        RawRecord(
            f"{table.unit} {row.number}",
            [(name, cell) for name, cell in zip(table.header, row.cells, strict=True) if name],
            row.problem,
        )
        for row in table.rows
    ]


def _json_records(lines: list[str], path: Path, missing_columns: MissingColumns) -> list[RawRecord]:
    require_few_rows(sum(1 for line in lines if line.strip()), path)
    records = [
        json_record(f"line {number}", line)
        for number, line in enumerate(lines, start=1)
        if line.strip()
    ]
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


def json_record(place: str, line: str) -> RawRecord:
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
