"""Find the table in a CSV, TSV or XLSX file, below whatever title it has."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.formats.text import decode_lines
from dubjudge.formats.workbook import read_sheets

MAX_TITLE_ROWS = 50
# A size in bytes does not bound memory: a row costs a kilobyte however short it is.
MAX_ROWS = 250_000
MAX_CELLS = 10_000_000
_DELIMITERS = ",;\t|"

# Given a row's cells as column keys, the needed columns that it lacks.
MissingColumns = Callable[[Sequence[str]], Sequence[str]]


@dataclass(frozen=True)
class TableRow:
    """`problem` says why the cells cannot be trusted, if they cannot."""

    number: int
    cells: Sequence[str]
    problem: str | None = None


@dataclass(frozen=True)
class Table:
    """Rows have one cell per header cell. `unit` is what their numbers count."""

    header: Sequence[str]
    rows: Sequence[TableRow]
    unit: str
    title_rows: Sequence[TableRow] = ()


def column_key(name: str) -> str:
    """The same for "Source Language", "source_language" and "sourceLanguage"."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def is_workbook(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def parse_table(
    data: bytes, path: Path, missing_columns: MissingColumns, max_rows: int = MAX_ROWS
) -> Table:
    """The table under the first row that has every needed column."""
    search = _HeaderSearch(missing_columns)
    if not is_workbook(data):
        table = _text_table(decode_lines(data, path), path, search, max_rows)
    else:
        table = _workbook_table(_sheet_rows(data, path, max_rows), path, search)
    if table is None:
        seen = (
            f" The nearest has: {printable(', '.join(search.nearest))}." if search.nearest else ""
        )
        raise InputError(
            f"{printable(path)}: found no header row with the needed columns; "
            f"missing: {', '.join(search.missing)}.{seen}"
        )
    require_few_rows(len(table.rows), path, max_rows)
    return table


def require_few_rows(count: int, path: Path, max_rows: int = MAX_ROWS) -> None:
    if count > max_rows:
        raise InputError(f"{printable(path)}: over the limit of {max_rows:,} rows; split it.")


def parse_grids(data: bytes, path: Path, max_rows: int) -> dict[str, list[TableRow]]:
    """The rows of each filled sheet, header or not. Text is split as most of its rows can be."""
    if is_workbook(data):
        return {name: rows for name, rows in _sheet_rows(data, path, max_rows).items() if rows}
    lines = decode_lines(data, path)
    require_few_rows(sum(1 for line in lines if line.strip()), path, max_rows)
    # On a tie, the separator that is rarer in prose.
    grids = (list(_without_blanks(_split(lines, delimiter))) for delimiter in "\t;,|")
    rows = max(grids, key=lambda rows: sum(len(row.cells) > 1 and not row.problem for row in rows))
    return {path.name: rows}


class _HeaderSearch:
    """Remembers the closest miss, so that the message can say what is absent."""

    def __init__(self, missing_columns: MissingColumns) -> None:
        self._missing_columns = missing_columns
        self.missing = missing_columns([])
        self.nearest: Sequence[str] = ()
        self.passed: list[TableRow] = []

    def advance_past_header(self, rows: Iterator[TableRow]) -> Sequence[str] | None:
        self.passed = []
        for row in islice(rows, MAX_TITLE_ROWS + 1):
            missing = self._missing_columns([column_key(cell) for cell in row.cells])
            if not missing:
                return [cell.strip() for cell in row.cells]
            self.passed.append(row)
            if len(missing) < len(self.missing):
                self.missing, self.nearest = missing, row.cells
        return None


def _text_table(lines: list[str], path: Path, search: _HeaderSearch, max_rows: int) -> Table | None:
    for delimiter in _DELIMITERS:
        rows = _without_blanks(_split(lines, delimiter))
        if header := search.advance_past_header(rows):
            body = _body(rows, header, path, max_rows + 1)
            return Table(header, body, "line", search.passed)
    return None


def _sheet_rows(data: bytes, path: Path, max_rows: int) -> dict[str, list[TableRow]]:
    if not data.startswith(b"PK"):
        raise InputError(
            f"{printable(path)}: an old or password-protected Excel file; save it as plain XLSX."
        )
    return {
        title: list(_without_blanks(TableRow(number, cells) for number, cells in sheet.items()))
        for title, sheet in read_sheets(data, path, max_rows).items()
    }


def _workbook_table(
    sheets: dict[str, list[TableRow]], path: Path, search: _HeaderSearch
) -> Table | None:
    tables = {}
    for title, sheet in sheets.items():
        rows = iter(sheet)
        if header := search.advance_past_header(rows):
            # Unlike in CSV, a note beside the table cannot have shifted its cells.
            inside = [row for row in rows if any(map(str.strip, row.cells[: len(header)]))]
            # A header two rows high may be wider in its upper row.
            width = max([len(header), *(len(row.cells) for row in search.passed[-1:])])
            header = [*header, *[""] * (width - len(header))]
            body = _body((TableRow(row.number, row.cells[:width]) for row in inside), header, path)
            tables[title] = Table(header, body, "row", search.passed)
    filled = {title: table for title, table in tables.items() if table.rows} or tables
    if len(filled) > 1:
        raise InputError(
            f"{printable(path)}: several sheets have the needed columns "
            f"({printable(', '.join(filled))}); keep one and hide the rest."
        )
    return next(iter(filled.values()), None)


def _split(lines: list[str], delimiter: str) -> Iterator[TableRow]:
    """Rows by their first line. A stray quote spoils one row and does not swallow the rest."""
    start = 0
    while start < len(lines):
        reader = csv.reader(
            (lines[index] for index in range(start, len(lines))),
            delimiter=delimiter,
            skipinitialspace=True,
            strict=True,
        )
        try:
            yield TableRow(start + 1, next(reader))
            start += reader.line_num
        except csv.Error:
            yield _split_loosely(lines[start], start + 1, delimiter)
            start += 1


def _split_loosely(line: str, number: int, delimiter: str) -> TableRow:
    cells = line.rstrip("\n").split(delimiter)
    if len(line) > csv.field_size_limit():
        return TableRow(number, cells, f"a cell is over {csv.field_size_limit():,} characters")
    if delimiter == "\t":  # most TSV has no quoting, so dialogue keeps its own quotes
        return TableRow(number, cells)
    return TableRow(number, cells, "a quote is left open, or is not doubled inside a quoted cell")


def _without_blanks(rows: Iterable[TableRow]) -> Iterator[TableRow]:
    return (row for row in rows if any(cell.strip() for cell in row.cells))


def _body(
    rows: Iterable[TableRow], header: Sequence[str], path: Path, max_rows: int | None = None
) -> list[TableRow]:
    body: list[TableRow] = []
    width = len(header)
    for row in rows:
        if len(body) == max_rows:
            break
        if (len(body) + 1) * width > MAX_CELLS:  # short rows are filled out
            raise InputError(f"{printable(path)}: over the limit of {MAX_CELLS:,} cells; split it.")
        cells = [cell.strip() for cell in row.cells] + [""] * (width - len(row.cells))
        if cells[:width] == header:  # repeated where files were joined
            continue
        problem = row.problem
        if any(cells[width:]) and not problem:
            problem = (
                f"{len(cells)} cells under {width} columns; "
                "put quotes around text that contains the separator"
            )
        body.append(TableRow(row.number, cells[:width], problem))
    return body
