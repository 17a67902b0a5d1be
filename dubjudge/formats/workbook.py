"""The visible sheets of an XLSX workbook, as text."""

import io
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable

MAX_UNPACKED_MB = 64
MAX_CELLS = 3_000_000
FORMULA_ERRORS = ("#N/A", "#REF!", "#NAME?", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!")

# Row number to cells, for the rows that have anything in them.
Sheet = dict[int, list[str]]

_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f\b[^<]*</f>(?:<v ?/>|<v></v>|</c>)'
)


class _RefusedError(Exception):
    """The cause alone."""


def read_sheets(data: bytes, path: Path, max_rows: int) -> dict[str, Sheet]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings():
            _check_archive(archive, max_rows)
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            book = openpyxl.load_workbook(
                io.BytesIO(data), read_only=True, data_only=True, keep_links=False
            )
            budget = _Budget()
            return {
                # Streaming skips merges and formulas, so they are looked up in the sheet's XML.
                sheet.title: _read_sheet(sheet, archive.read(sheet._worksheet_path), budget)
                for sheet in book.worksheets
                if sheet.sheet_state == "visible"
            }
    except _RefusedError as error:
        raise InputError(f"{printable(path)}: {error}.") from error
    except Exception as error:  # openpyxl lets out whatever the zip and XML layers raise
        raise InputError(f"{printable(path)}: not an XLSX workbook, or a damaged one.") from error


def cell_text(value: object) -> str:
    """A value as a spreadsheet shows it: 7.0 is "7"."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.15g}"
    return "" if value is None else str(value)


class _Budget:
    """Counts the blank cells too: one value in a far corner makes a tiny file a vast grid."""

    def __init__(self) -> None:
        self._cells = 0

    def spend(self, cells: int) -> None:
        self._cells += max(1, cells)
        if self._cells > MAX_CELLS:
            raise _RefusedError(f"over the limit of {MAX_CELLS:,} cells; save it as CSV")


def _check_archive(archive: zipfile.ZipFile, max_rows: int) -> None:
    """Counts in the raw XML, since parsing as far as a limit would take half a minute."""
    parts = archive.infolist()
    if sum(part.file_size for part in parts) > MAX_UNPACKED_MB * 2**20:
        raise _RefusedError(f"unpacks to over the limit of {MAX_UNPACKED_MB} MB; save it as CSV")
    for part in parts:
        xml = archive.read(part).replace(b"\0", b"")  # so that UTF-16 reads as ASCII
        if b"<!ENTITY" in xml:
            raise _RefusedError("it declares XML entities, which no spreadsheet program writes")
        if b"sheetData" in xml:
            _Budget().spend(sum(xml.count(tag) for tag in (b"<c ", b"<c>", b"<c/")))
            filled = (b"</v>" in row or b"</is>" in row for row in xml.split(b"</row>"))
            if sum(filled) > max_rows:
                raise _RefusedError(f"over the limit of {max_rows:,} rows; split it")


def _read_sheet(sheet: Any, xml: bytes, budget: _Budget) -> Sheet:
    from openpyxl.utils import column_index_from_string

    if formula := _UNCALCULATED.search(xml):
        raise _RefusedError(
            f"the formula in cell {formula[1].decode()} of {sheet.title!r} has no saved result; "
            "open the workbook in a spreadsheet program and save it"
        )
    sheet.reset_dimensions()  # some writers state a wrong size, which would drop rows
    rows: Sheet = {}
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
