"""Scripts in CSV, TSV and XLSX."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import zip_longest
from statistics import median

from dubjudge.formats.cues.columns import (
    TIME_ROLES,
    best_column,
    known_role,
    name_columns,
    text_columns,
)
from dubjudge.formats.cues.languages import Languages
from dubjudge.formats.cues.parsed import (
    MAX_CUES,
    ParsedCue,
    ParsedSheet,
    SheetError,
    listed,
    located,
    without_markup,
)
from dubjudge.formats.cues.times import TimeReader, parse_number
from dubjudge.formats.table import FORMULA_ERRORS, Table, TableRow, column_key, parse_table
from dubjudge.formats.text import InputFile
from dubjudge.formats.timecode import FrameRate, parse_frame_rate

_RATE = r"\d\d(?:[.,]\d{1,3})?(?: ?fps)?(?: ?(?:n?df|(?:non.?)?drop(?:.?frame)?))?"
_STATED_RATE = re.compile(rf"(?:frame ?rate|fps)\W{{1,4}}({_RATE})\b|\b((?=\S+ ?fps){_RATE})\b")
_STATED_START = re.compile(
    r"(?:start|first frame)(?: tc| timecode| of program(?:me)?)?\W{1,4}(\d\d:\d\d:\d\d[:;]\d\d)"
)
_TOTAL = re.compile(r"(grand |sub)?(totals?|totaal|totale|sum|summe|gesamt)\b", re.IGNORECASE)
_UNIT_CELL = re.compile(
    r"[-–]|[(\[]\D{1,14}[)\]]|s|sec|seconds|ms|frames|h?h:mm:ss\D{0,4}|text", re.I
)
_OTHER_UNIT = re.compile(r"^\W?(ms|milli|frame|min)", re.IGNORECASE)
# No line of dialogue lasts under 10 ms; as part of a day, that number is a quarter of an hour.
_MAX_DAY_FRACTION = Fraction(1, 100)


class ScriptTable:
    """A table whose cells are looked up by role. "source" and "target" are the two texts."""

    def __init__(self, table: Table, languages: Languages) -> None:
        self.table = table
        above = table.title_rows[-1].cells[: len(table.header)] if table.title_rows else ()
        # A heading two rows high leaves the lower cell empty.
        columns = name_columns(
            [own or upper for own, upper in zip_longest(table.header, above, fillvalue="")]
        )
        for column in columns:
            if column_key(column.heading) == "line" and not self._is_prose(column.index, "."):
                columns[column.index] = replace(column, role="id", rank=len(columns) + 99)
        filled = {c.index for c in columns if any(row.cells[c.index] for row in table.rows)}
        roles = ("file", "id", "character", "fps", *TIME_ROLES)
        self.columns = {role: best_column(columns, role, filled) for role in roles}
        self.columns["source"], self.columns["target"] = text_columns(columns, filled, languages)
        self.unused = [
            column
            for column in columns
            if column.index in filled and column not in self.columns.values()
        ]
        self.has_text = bool(self.columns["source"] or self.columns["target"])
        wordy = [c for c in self.unused if c.role is None and self._is_prose(c.index, " ")]
        if wordy and not self.has_text:
            raise SheetError(
                f"cannot tell what column '{wordy[0].heading}' holds; "
                "name it text, source_text or notes"
            )

    def cell(self, row: TableRow, role: str) -> str:
        column = self.columns[role]
        return "" if column is None else row.cells[column.index]

    def locate(self, row: TableRow) -> str:
        return f"{self.table.unit} {row.number}"

    def cue(self, row: TableRow, cue_id: str, start_s: Fraction, end_s: Fraction) -> ParsedCue:
        texts = [self.cell(row, role) for role in ("target", "source", "character")]
        for text in texts:
            if text in FORMULA_ERRORS:
                raise SheetError(f"a cell holds the spreadsheet error {text}", self.locate(row))
        return ParsedCue(self.locate(row), cue_id, start_s, end_s, *map(without_markup, texts))

    def _is_prose(self, index: int, pattern: str) -> bool:
        """Whether most cells have `pattern` in them, and are not codes such as "L12"."""
        cells = [row.cells[index] for row in self.table.rows if row.cells[index]]
        prose = [re.search(pattern, c) and not re.fullmatch(r"\S{0,40}\d\w?", c) for c in cells]
        return 2 * sum(map(bool, prose)) > len(cells)


def read_tabular(file: InputFile, rate: FrameRate | None, languages: Languages) -> ParsedSheet:
    script = ScriptTable(parse_table(file, _missing_times, MAX_CUES), languages)
    sheet = ParsedSheet(notes=_layout_notes(script))
    rows = _timed_rows(script, sheet.notes)
    title = " / ".join(" ".join(row.cells) for row in script.table.title_rows).casefold()
    if stated_start := _STATED_START.search(title):
        sheet.start = stated_start[1]
    cells = [script.cell(row, role) for row in rows for role in TIME_ROLES]
    times = TimeReader(_settle_rate(script, rows, title, rate, sheet.notes), cells)
    sheet.rate, sheet.is_timecode = times.rate, times.has_labels
    unit = "days" if _are_day_fractions(script, rows) else "s"
    if unit == "days":
        sheet.notes.append("Its times were read as fractions of a day, as spreadsheets keep them.")

    def seconds(row: TableRow, role: str) -> Fraction:
        column = script.columns[role]
        return times.seconds(script.cell(row, role), (column and column.unit) or unit)

    for row in rows:
        with located(script.locate(row)):
            start_s = seconds(row, "start")
            has_end = script.cell(row, "end")
            end_s = seconds(row, "end") if has_end else start_s + seconds(row, "duration")
        sheet.cues.append(script.cue(row, script.cell(row, "id"), start_s, end_s))
    return sheet


def _missing_times(keys: Sequence[str]) -> list[str]:
    roles = {known[0] for known in map(known_role, keys) if known}
    if any(key.isdigit() and len(key) > 4 for key in keys):
        roles.discard("start")  # a title row: "Start, 10:00:00:00, Duration, 00:45:00:00"
    needs = {"start": {"start"}, "end or duration": {"end", "duration"}}
    return [name for name, either in needs.items() if not roles & either]


def _layout_notes(script: ScriptTable) -> list[str]:
    notes = []
    if titles := script.table.title_rows:
        notes.append(f"Rows above the header were not read as cues ({len(titles)}).")
    if unused := [c.heading or f"column {c.index + 1}" for c in script.unused if c.role != "notes"]:
        notes.append(f"These columns were not used: {listed(unused)}.")
    for role, meaning in (("source", "the original's"), ("target", "the dub's")):
        column = script.columns[role]
        if column and column.role == "text" and (role == "source" or column.language):
            notes.append(f"Column '{listed([column.heading])}' was read as {meaning} text.")
    return notes


def _timed_rows(script: ScriptTable, notes: list[str]) -> list[TableRow]:
    """Without scene headings, totals and footers. A line of dialogue must have its times."""
    rows: list[TableRow] = []
    skipped = []
    for row in script.table.rows:
        start, end, duration = (script.cell(row, role) for role in TIME_ROLES)
        filled = [cell for cell in row.cells if cell]
        has_text = script.cell(row, "source") or script.cell(row, "target")
        is_heading = not re.match(r"\W*\d+[\d:;.,]*\s*\w{0,2}$", start) and not (end or duration)
        is_total = _TOTAL.match(filled[0]) and not has_text
        is_units = not rows and all(_UNIT_CELL.fullmatch(cell) for cell in filled)
        if is_units and any(map(_OTHER_UNIT.search, (start, end, duration))):
            raise SheetError("put the unit in the heading, as in start_ms", script.locate(row))
        if is_total or is_units or (is_heading and (len(set(filled)) == 1 or not has_text)):
            skipped.append(script.locate(row))
        elif row.problem:
            raise SheetError(row.problem, script.locate(row))
        elif not start or not (end or duration):
            raise SheetError(f"it has no {'end' if start else 'start'} time", script.locate(row))
        else:
            rows.append(row)
    if skipped:
        notes.append(f"Rows that are not timed lines were left out: {listed(skipped)}.")
    return rows


def _settle_rate(
    script: ScriptTable,
    rows: Sequence[TableRow],
    title: str,
    known: FrameRate | None,
    notes: list[str],
) -> FrameRate | None:
    stated = {script.cell(row, "fps") for row in rows} - {""}
    stated |= {labelled or bare for labelled, bare in _STATED_RATE.findall(title)}
    try:
        with located(None):
            rates = {parse_frame_rate(text) for text in stated}
    except SheetError:
        return known
    if known is None and len(rates) == 1:
        notes.append(f"The frame rate that it states, {min(map(str, rates))}, was used.")
        return rates.pop()
    if known and {rate.fps for rate in rates} == {known.fps}:
        return replace(known, drop=known.drop or all(rate.drop for rate in rates))
    if known and rates:
        notes.append(f"It states {listed(sorted(map(str, rates)))} fps, but {known} was used.")
    return known


def _are_day_fractions(script: ScriptTable, rows: Sequence[TableRow]) -> bool:
    lengths = []
    for row in rows:
        start, end, duration = (parse_number(script.cell(row, role)) for role in TIME_ROLES)
        if start is not None and start >= 2:
            return False
        if length := duration if start is None or end is None else end - start:
            lengths.append(length)
    return bool(lengths) and 0 < median(lengths) < _MAX_DAY_FRACTION
