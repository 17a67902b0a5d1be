"""Find the table in a CSV, TSV or XLSX file, below whatever title it has."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.formats.text import InputFile

MAX_TITLE_ROWS = 50
# A size in bytes does not bound memory: a row costs a kilobyte however short it is.
MAX_ROWS = 250_000
MAX_CELLS = 10_000_000
_DELIMITERS = "\t;,|"  # on a tie, the one that is rarer in prose
_ROWS_TO_GUESS_FROM = 1000

# Given a row's cells as column keys, the needed columns that it lacks.
MissingColumns = Callable[[Sequence[str]], Sequence[str]]

MAX_UNPACKED_MB = 64
MAX_WORKBOOK_CELLS = 3_000_000
FORMULA_ERRORS = ("#N/A", "#REF!", "#NAME?", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!")

# Row number to cells, for the rows that have anything in them.
_Sheet = dict[int, list[str]]

_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f\b[^<]*</f>(?:<v ?/>|<v></v>|</c>)'
)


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


class _WorkbookError(Exception):
    """Why a workbook is refused, without the file's name."""


class _CellBudget:
    """Counts the blank cells too: one value in a far corner makes a tiny file a vast grid."""

    def __init__(self) -> None:
        self._cells = 0

    def spend(self, cells: int) -> None:
        self._cells += max(1, cells)
        if self._cells > MAX_WORKBOOK_CELLS:
            raise _WorkbookError(f"over the limit of {MAX_WORKBOOK_CELLS:,} cells; save it as CSV")


def column_key(name: str) -> str:
    """The same for "Source Language", "source_language" and "sourceLanguage"."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def parse_table(
    file: InputFile, missing_columns: MissingColumns, max_rows: int = MAX_ROWS
) -> Table:
    """The table under the first row that has every needed column."""
    search, path = _HeaderSearch(missing_columns), file.path
    if not file.is_workbook:
        table = _text_table(file.lines, path, search, max_rows)
    else:
        table = _workbook_table(_sheet_rows(file, max_rows), path, search)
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


def parse_grids(file: InputFile, max_rows: int) -> dict[str, list[TableRow]]:
    """The rows of each filled sheet, header or not."""
    if file.is_workbook:
        return {name: rows for name, rows in _sheet_rows(file, max_rows).items() if rows}
    require_few_rows(sum(1 for line in file.lines if line.strip()), file.path, max_rows)
    return {file.path.name: list(_split(file.lines, _likely_delimiters(file.lines)[0]))}


def cell_text(value: object) -> str:
    """A value as a spreadsheet shows it: 7.0 is "7"."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.15g}"
    return "" if value is None else str(value)


def _likely_delimiters(lines: list[str]) -> list[str]:
    """The one that splits the most rows comes first."""

    def rows_split(delimiter: str) -> int:
        rows = islice(_split(lines, delimiter), _ROWS_TO_GUESS_FROM)
        return sum(len(row.cells) > 1 and not row.problem for row in rows)

    return sorted(_DELIMITERS, key=rows_split, reverse=True)


def _text_table(lines: list[str], path: Path, search: _HeaderSearch, max_rows: int) -> Table | None:
    for delimiter in _likely_delimiters(lines):
        rows = _split(lines, delimiter)
        if header := search.advance_past_header(rows):
            body = _body(rows, header, path, max_rows + 1)
            return Table(header, body, "line", search.passed)
    return None


def _sheet_rows(file: InputFile, max_rows: int) -> dict[str, list[TableRow]]:
    data, path = file.data, file.path
    if not data.startswith(b"PK"):
        raise InputError(
            f"{printable(path)}: an old or password-protected Excel file; save it as plain XLSX."
        )
    return {
        title: list(_without_blanks(TableRow(number, cells) for number, cells in sheet.items()))
        for title, sheet in _read_workbook(data, path, max_rows).items()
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
    """Filled rows, by their first line. A stray quote spoils one row, and not all the rest."""
    start = 0
    while start < len(lines):
        if lines[start].isspace():
            start += 1
            continue
        reader = csv.reader(
            (lines[index] for index in range(start, len(lines))),
            delimiter=delimiter,
            skipinitialspace=True,
            strict=True,
        )
        try:
            row = TableRow(start + 1, next(reader))
            start += reader.line_num
        except csv.Error:
            row = _split_loosely(lines[start], start + 1, delimiter)
            start += 1
        yield from _without_blanks([row])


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


def _read_workbook(data: bytes, path: Path, max_rows: int) -> dict[str, _Sheet]:
    """The visible sheets, as text."""
    from openpyxl.reader.excel import ExcelReader

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings():
            _check_archive(archive, max_rows)
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            reader.read()
            parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
            budget = _CellBudget()
            return {
                # Streaming skips merges and formulas, so they are looked up in the sheet's XML.
                sheet.title: _read_sheet(sheet, archive.read(parts[sheet.title]), budget)
                for sheet in reader.wb.worksheets
                if sheet.sheet_state == "visible"
            }
    except _WorkbookError as error:
        raise InputError(f"{printable(path)}: {error}.") from error
    except Exception as error:  # openpyxl lets out whatever the zip and XML layers raise
        raise InputError(f"{printable(path)}: not an XLSX workbook, or a damaged one.") from error


def _check_archive(archive: zipfile.ZipFile, max_rows: int) -> None:
    """Counts in the raw XML, since parsing as far as a limit would take half a minute."""
    parts = archive.infolist()
    if sum(part.file_size for part in parts) > MAX_UNPACKED_MB * 2**20:
        raise _WorkbookError(f"unpacks to over the limit of {MAX_UNPACKED_MB} MB; save it as CSV")
    for part in parts:
        xml = archive.read(part).replace(b"\0", b"")  # so that UTF-16 reads as ASCII
        if b"<!ENTITY" in xml:
            raise _WorkbookError("it declares XML entities, which no spreadsheet program writes")
        if b"sheetData" in xml:
            _CellBudget().spend(sum(xml.count(tag) for tag in (b"<c ", b"<c>", b"<c/")))
            filled = (b"</v>" in row or b"</is>" in row for row in xml.split(b"</row>"))
            if sum(filled) > max_rows:
                raise _WorkbookError(f"over the limit of {max_rows:,} rows; split it")


def _read_sheet(sheet: Any, xml: bytes, budget: _CellBudget) -> _Sheet:
    from openpyxl.utils import column_index_from_string

    if formula := _UNCALCULATED.search(xml):
        raise _WorkbookError(
            f"the formula in cell {formula[1].decode()} of {sheet.title!r} has no saved result; "
            "open the workbook in a spreadsheet program and save it"
        )
    sheet.reset_dimensions()  # some writers state a wrong size, which would drop rows
    rows: _Sheet = {}
    for number, row in enumerate(sheet.iter_rows(), start=1):
        budget.spend(len(row))
        if any(cells := ["" if cell.value is None else _shown(cell) for cell in row]):
            rows[number] = cells
    # A cell merged downwards belongs to each row that it covers.
    for letters, top, bottom in (match.groups() for match in _MERGED.finditer(xml)):
        column = column_index_from_string(letters.decode()) - 1
        for value in rows.get(int(top), [])[column : column + 1]:
            budget.spend((int(bottom) - int(top)) * (column + 1))
            for number in range(int(top) + 1, int(bottom) + 1):
                if cells := rows.get(number, []):
                    cells.extend([""] * (column + 1 - len(cells)))
                    cells[column] = value
    return rows


def _shown(cell: Any) -> str:
    text = cell_text(cell.value)
    if cell.data_type == "n" and text.isdigit() and re.fullmatch("0{2,20}", cell.number_format):
        return text.zfill(len(cell.number_format))
    return text.replace("_x000D_", "")  # Excel's spelling of a carriage return
