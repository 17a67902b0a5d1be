"""The QC report: a workbook with a summary, the findings, the lines and the pickups."""

import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from rich.cells import cell_len

from dubjudge.core.audit import REPLY_WORDS, Audit
from dubjudge.core.verdict import Status
from dubjudge.exports.answers import ANSWER_COLUMNS, row_reference
from dubjudge.exports.pickups import PICKUP_COLUMNS, pickup_row, pickups_of
from dubjudge.exports.summary import HOW_TO_ANSWER, VERDICTS, Section, sections
from dubjudge.exports.tables import (
    Cell,
    ExportTable,
    Files,
    cell_text,
    findings_table,
    lines_table,
    looks_like_formula,
)
from dubjudge.formats.timecode import Clock
from dubjudge.report.quotes import short_names

# Excel's limit, which it counts in UTF-16 units.
MAX_CELL_UNITS = 32_767
MAX_COLUMN_WIDTH = 46
FILTER_BUTTON_WIDTH = 4
SUMMARY_WIDTHS = (26, 11, 11, 11, 11, 44)
REF_WIDTH, ANSWER_WIDTH = 7, 17
LINE_HEIGHT_PT = 15
MAX_ROW_HEIGHT_PT = 409

_RED, _AMBER, _GREEN = ("FFC7CE", "9C0006"), ("FFEB9C", "7F5700"), ("C6EFCE", "006100")
_BLUE, _GREY = ("DDEBF7", "1F4E78"), ("EDEDED", "595959")
# A cell's background and ink, by the word in it.
_COLOURS = {
    **dict.fromkeys(("fail", "critical", "confirmed", "retake", "rewrite"), _RED),
    **dict.fromkeys(("review", "major", "new", "edit"), _AMBER),
    **dict.fromkeys(("pass", "fixed"), _GREEN),
    **dict.fromkeys(("minor", "listen"), _BLUE),
    **dict.fromkeys(("waived", "unconfirmed"), _GREY),
}
_COLOURED_COLUMNS = frozenset(
    {"status", "line_status", "severity", "change", "action", "confirmed"}
)
# Excel reads `_x0041_` as the letter A.
_EXCEL_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")


def qc_workbook(
    audits: Sequence[Audit],
    clock: Clock,
    editions: Sequence[str],
    *,
    with_minor: bool = False,
    language: str = "",
    channel: str = "",
    files: Files | None = None,
) -> bytes:
    """`editions` name each audit's findings to the run, so that the answers can come back."""
    book, files = Workbook(), files or {}
    book.properties.creator, book.properties.title = "dubjudge", "Dubbing QC report"
    book.properties.description = cell_text("; ".join({a.signature: 0 for a in audits}))
    for style in _styles():
        book.add_named_style(style)
    summary, rows = _Summary(book.worksheets[0]), []
    names = short_names([audit.dub for audit in audits])
    for audit, name, edition in zip(audits, names, editions, strict=True):
        pickups = pickups_of(audit, with_minor=with_minor)
        summary.add(name, audit.status, sections(audit, clock, pickups, is_compared=len(names) > 1))
        for pickup in pickups:
            reference = row_reference(edition, (entry.finding.id for entry in pickup.entries))
            cells = pickup_row(audit, clock, pickup, files.get(audit.dub, {}))
            rows.append([*cells, reference, None, None])
    if rows:
        summary.section(Section(["How to answer"], [[HOW_TO_ANSWER]]))
    findings = findings_table(
        audits, clock, language=language, channel=channel, files=files, is_for_studio=True
    )
    _fill(book.create_sheet("Findings"), findings)
    _fill(book.create_sheet("Lines"), lines_table(audits, clock, files))
    _fill_pickups(
        book.create_sheet("Pickups"), ExportTable((*PICKUP_COLUMNS, *ANSWER_COLUMNS), rows)
    )
    for sheet in book.worksheets:
        sheet.sheet_properties.pageSetUpPr.fitToPage = True
        sheet.page_setup.fitToHeight = 0
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def _styles() -> Iterator[NamedStyle]:
    def style(name: str, fill: str = "", ink: str = "000000", **font: Any) -> NamedStyle:
        return NamedStyle(
            f"qc {name}",
            font=Font(name="Calibri", color=ink, **{"size": 11} | font),
            fill=PatternFill("solid", fgColor=fill) if fill else PatternFill(),
            border=Border(bottom=Side("thin", color="D9D9D9")),
            alignment=Alignment(horizontal="left", vertical="top", wrap_text=True),
        )

    yield style("body")
    yield style("label", ink=_GREY[1])
    yield style("to fill", "FFF9E5")
    yield style("title", bold=True, size=16)
    yield style("head", "1F3864", "FFFFFF", bold=True)
    yield from (style(word, *colours) for word, colours in _COLOURS.items())


def _put(sheet: Any, row: int, column: int, value: Cell, style: str) -> None:
    cell = sheet.cell(row, column)
    cell.style = f"qc {style}"
    if not isinstance(value, str):
        cell.value = value
    elif value:
        cell.value = text = _excel_text(value)
        cell.data_type = "s"  # openpyxl would take `=A1` for a formula and `#N/A` for an error
        if looks_like_formula(text):
            cell.quotePrefix = True  # and so would Excel, once the cell is edited


def _excel_text(text: str) -> str:
    text = _EXCEL_ESCAPE.sub("_x005F_", cell_text(text))
    units = text.encode("utf-16-le")
    if len(units) <= 2 * MAX_CELL_UNITS:
        return text
    return units[: 2 * (MAX_CELL_UNITS - 1)].decode("utf-16-le", "ignore") + "…"


def _fill(sheet: Any, table: ExportTable) -> None:
    for index, name in enumerate(table.columns):
        title = re.sub(r" s$", " (s)", name.replace("_", " ")).capitalize()
        _put(sheet, 1, index + 1, title, "head")
        values = [row[index] for row in table.rows]
        for number, value in enumerate(values, 2):
            is_coloured = name in _COLOURED_COLUMNS and value in _COLOURS
            _put(sheet, number, index + 1, value, str(value) if is_coloured else "body")
        widths = [cell_len(str(v)[:MAX_COLUMN_WIDTH]) + 2 for v in values if v not in (None, "")]
        width = min(max([len(title) + FILTER_BUTTON_WIDTH, *widths]), MAX_COLUMN_WIDTH)
        sheet.column_dimensions[get_column_letter(index + 1)].width = width
    sheet.freeze_panes = "B2"
    sheet.auto_filter.ref = sheet.dimensions
    sheet.print_title_rows = "1:1"
    sheet.page_setup.orientation = "landscape"


def _fill_pickups(sheet: Any, table: ExportTable) -> None:
    _fill(sheet, table)
    letters = {name: get_column_letter(n) for n, name in enumerate(table.columns, 1)}
    ref, answer, comment = (letters[name] for name in ANSWER_COLUMNS)
    for letter, width in ((ref, REF_WIDTH), (answer, ANSWER_WIDTH), (comment, MAX_COLUMN_WIDTH)):
        sheet.column_dimensions[letter].width = width
    if not table.rows:
        return
    # Programs count on every column, but one that says nothing only pushes the answers off screen.
    for name, cells in zip(PICKUP_COLUMNS, zip(*table.rows, strict=True), strict=False):
        is_alike = name == "dub" and len(set(cells)) == 1
        is_empty = all(cell in (None, "") for cell in cells)
        sheet.column_dimensions[letters[name]].hidden = is_alike or is_empty
    last = len(table.rows) + 1
    for row in range(2, last + 1):
        sheet[f"{ref}{row}"].style = "qc label"
        sheet[f"{ref}{row}"].alignment = Alignment(vertical="top", shrink_to_fit=True)
        for letter in (answer, comment):
            sheet[f"{letter}{row}"].style = "qc to fill"
            sheet[f"{letter}{row}"].number_format = "@"  # so that "1/2" or "- too late" stays text
    choices = ",".join(REPLY_WORDS.values())
    menu = DataValidation(type="list", formula1=f'"{choices}"', allow_blank=True)
    menu.showErrorMessage, menu.error = True, "Choose from the list. Other words go under Comment."
    menu.add(f"{answer}2:{answer}{last}")
    sheet.add_data_validation(menu)


class _Summary:
    """The first sheet, written downwards."""

    def __init__(self, sheet: Any) -> None:
        self._sheet, self._row = sheet, 0
        sheet.title = "Summary"
        sheet.sheet_view.showGridLines = False
        for column, width in enumerate(SUMMARY_WIDTHS, 1):
            sheet.column_dimensions[get_column_letter(column)].width = width
        self._cells(["Dubbing QC report"], "title")
        sheet.row_dimensions[1].height = 2 * LINE_HEIGHT_PT

    def add(self, name: str, status: Status, parts: Iterable[Section]) -> None:
        self._head("Dub", name)
        self._cells(["Verdict", VERDICTS[status]], "label", status)
        for part in parts:
            self.section(part)

    def section(self, section: Section) -> None:
        self._head(*section.head)
        for row in section.rows:
            self._cells(row)

    def _head(self, *titles: str) -> None:
        self._row += 1
        self._cells(titles, "head", "head")

    def _cells(self, values: Sequence[Cell], first: str = "body", rest: str = "body") -> None:
        """One row. Its last cell stretches to the edge."""
        self._row += 1
        row, last = self._row, len(values)
        for column, value in enumerate(values, 1):
            _put(self._sheet, row, column, value, first if column == 1 else rest)
        if last < len(SUMMARY_WIDTHS):
            self._sheet.merge_cells(None, row, last, row, len(SUMMARY_WIDTHS))
            # Excel fits no row's height to a merged cell.
            widths = (*SUMMARY_WIDTHS[: last - 1], sum(SUMMARY_WIDTHS[last - 1 :]))
            lines = max(map(_wrapped_lines, values, widths))
            self._sheet.row_dimensions[row].height = min(lines * LINE_HEIGHT_PT, MAX_ROW_HEIGHT_PT)


def _wrapped_lines(value: Cell, width: int) -> int:
    return sum(math.ceil((cell_len(line) + 1) / width) for line in str(value).split("\n"))
