"""The QC report: a workbook with a summary, the findings, the lines and the pickups."""

import io
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
from openpyxl.utils import get_column_letter
from rich.cells import cell_len

from dubjudge.core.audit import Audit
from dubjudge.core.findings import SEVERITIES
from dubjudge.core.kinds import kind_of
from dubjudge.exports.entries import has_timecode, open_entries
from dubjudge.exports.pickups import pickups_table
from dubjudge.exports.tables import (
    Cell,
    ExportTable,
    cell_text,
    findings_table,
    lines_table,
    looks_like_formula,
)
from dubjudge.formats.timecode import Clock
from dubjudge.report import facts
from dubjudge.report.facts import STATUSES

# Excel's limit, which it counts in UTF-16 units.
MAX_CELL_UNITS = 32_767
MAX_COLUMN_WIDTH = 46
FILTER_BUTTON_WIDTH = 4
SUMMARY_WIDTHS = (26, 11, 11, 11, 11, 44)
LINE_HEIGHT_PT = 15
MAX_ROW_HEIGHT_PT = 409

_RED, _AMBER, _GREEN = ("FFC7CE", "9C0006"), ("FFEB9C", "7F5700"), ("C6EFCE", "006100")
_BLUE, _GREY = ("DDEBF7", "1F4E78"), ("EDEDED", "595959")
# A cell's background and ink, by the word in it.
_COLOURS = {
    **dict.fromkeys(("fail", "critical", "confirmed", "retake"), _RED),
    **dict.fromkeys(("review", "major", "new", "edit"), _AMBER),
    **dict.fromkeys(("pass", "fixed"), _GREEN),
    **dict.fromkeys(("minor", "listen"), _BLUE),
    "waived": _GREY,
}
_COLOURED_COLUMNS = frozenset({"status", "line_status", "severity", "change", "action"})
# Excel reads `_x0041_` as the letter A.
_EXCEL_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")


def qc_workbook(
    audits: Sequence[Audit],
    clock: Clock,
    *,
    with_minor: bool = False,
    language: str = "",
    channel: str = "",
) -> bytes:
    book = Workbook()
    book.properties.creator, book.properties.title = "dubjudge", "Dubbing QC report"
    for style in _styles():
        book.add_named_style(style)
    summary = _Summary(book.worksheets[0])
    for audit in audits:
        summary.add(audit, clock, is_compared=len(audits) > 1)
    findings = findings_table(audits, clock, language=language, channel=channel)
    _fill(book.create_sheet("Findings"), findings)
    _fill(book.create_sheet("Lines"), lines_table(audits, clock))
    _fill(book.create_sheet("Pickups"), pickups_table(audits, clock, with_minor=with_minor))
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

    def add(self, audit: Audit, clock: Clock, *, is_compared: bool) -> None:
        self._head("Dub", audit.dub)
        self._cells(["Status", audit.status], "label", audit.status)
        counts = facts.count_statuses(audit.lines)
        shares = ", ".join(f"{counts[status]} {status}" for status in STATUSES)
        is_timed = has_timecode(audit, clock)
        particulars: dict[str, Cell] = {
            "Source": audit.source,
            "Lines": f"{len(audit.lines)}: {shares}",
            "Preferred on": is_compared and facts.counted(facts.count_preferred(audit), "line"),
            "Since the earlier delivery": facts.describe_changes(audit),
            "Length": audit.duration_s is not None and facts.minutes(audit.duration_s),
            "Timecode": is_timed and f"From {clock.label(0)}, at {clock.rate} fps",
            "Checked with": audit.signature,
        }
        for label, value in particulars.items():
            if value:
                self._cells([label, value], "label")

        findings = facts.standing(audit.findings, facts.waived_ids(audit))
        self._section(
            ["Whole track"],
            [
                [facts.kind_words(f), f"{f.severity.capitalize()}: {f.message} {f.fix}"]
                for f in findings
                if kind_of(f.kind).is_whole_track
            ],
        )
        self._section(
            ["Character", "Lines", *map(str.title, STATUSES), "Commonest fault"],
            [
                [name, statuses.total(), *(statuses[status] for status in STATUSES), kind]
                for name, statuses, kind in facts.character_rows(audit)
            ],
        )
        self._section(["Open findings", "All", *map(str.title, SEVERITIES), ""], _kinds(audit))
        measurements = audit.measurements.items()
        self._section(["Measurements"], [[name, round(x, 5)] for name, x in measurements])
        self._section(["Notes"], [[note] for note in audit.notes])

    def _section(self, head: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
        if rows:
            self._head(*head)
        for row in rows:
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


def _kinds(audit: Audit) -> list[list[Cell]]:
    kinds: dict[str, Counter[str]] = {}
    for entry in open_entries(audit, with_minor=True):
        kinds.setdefault(facts.kind_words(entry.finding), Counter())[entry.finding.severity] += 1
    ranked = sorted(kinds, key=lambda k: [-kinds[k][s] for s in reversed(SEVERITIES)])
    return [[k, kinds[k].total(), *(kinds[k][s] for s in SEVERITIES), ""] for k in ranked]
