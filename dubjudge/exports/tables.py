"""The tables of findings and of lines, and CSV in which users' text stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.spans import Seconds
from dubjudge.exports.entries import FindingEntry, all_entries, timecode
from dubjudge.formats.text import without_typesetting
from dubjudge.formats.timecode import Clock
from dubjudge.report.facts import kind_words, standing, waived_ids
from dubjudge.report.quotes import studio_note, studio_transcript

Cell = str | float | None
# The name of each line's audio file, by dub and line id. Only a batch has any.
Files = Mapping[str, Mapping[str, str]]

# What XML cannot hold, the controls that a terminal would obey, and those that turn text round.
# The marks of direction reach only the punctuation beside them, so they stay.
_UNWRITABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202a-\u202e\u2066-\u206f]"
)
# Spreadsheets skip white space before a formula, and Japanese ones take the full-width signs.
_FORMULA = re.compile(r"[\t\n]|\s*[=+\-@＝＋－＠]")

TIME_COLUMNS = ("timecode_in", "timecode_out", "start_s", "end_s")
FINDING_COLUMNS = (
    *("id", "dub", "language", *TIME_COLUMNS, "character", "line", "text", "kind", "severity"),
    *("description", "channel", "fix", "status", "comments", "change", "line_status"),
    *(
        "source_text",
        "dimension",
        "confidence",
        "origin",
        "file",
        "goes_to",
        "caused_by",
        "answered",
    ),
)
LINE_COLUMNS = (
    *("line", "dub", *TIME_COLUMNS, "character", "status", "faults", "text", "source_text"),
    *("heard", "overlap", "preferred", "notes", "file"),
)


class ExportTable(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def cell_text(text: str) -> str:
    """Text that a spreadsheet can hold. Tabs and line breaks stay; other controls are escaped."""
    text = re.sub(r"\r\n?", "\n", text)
    return _UNWRITABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def looks_like_formula(text: str) -> bool:
    return _FORMULA.match(text) is not None


def csv_bytes(table: ExportTable) -> bytes:
    stream = io.StringIO()
    # Quotes keep a cell whole in the readers that also split at semicolons.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    csv.writer(stream).writerow(table.columns)
    writer.writerows(map(_csv_cell, row) for row in table.rows)
    # Without the byte-order mark, Excel reads the file in the system's legacy encoding.
    return stream.getvalue().encode("utf-8-sig")


def findings_table(
    audits: Sequence[Audit],
    clock: Clock,
    *,
    language: str = "",
    channel: str = "",
    files: Files | None = None,
    is_for_studio: bool = False,
) -> ExportTable:
    rows = [
        _finding_row(audit, entry, clock, (language, channel), files or {}, is_for_studio)
        for audit in audits
        for entry in all_entries(audit)
    ]
    return ExportTable(FINDING_COLUMNS, rows)


def lines_table(audits: Sequence[Audit], clock: Clock, files: Files) -> ExportTable:
    rows, dubs = [], {audit.dub for audit in audits}
    for audit in audits:
        waived = waived_ids(audit)
        rows += [_line_row(audit, line, clock, waived, files, dubs) for line in audit.lines]
    return ExportTable(LINE_COLUMNS, rows)


def time_cells(audit: Audit, clock: Clock, start_s: Seconds, end_s: Seconds) -> list[Cell]:
    labels = (timecode(audit, clock, time_s) for time_s in (start_s, end_s))
    return [*labels, round(start_s, 3), round(end_s, 3)]


def _csv_cell(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    text = cell_text(without_typesetting(cell))
    return f"'{text}" if looks_like_formula(text) else text


def _finding_row(
    audit: Audit,
    entry: FindingEntry,
    clock: Clock,
    track: tuple[str, str],
    files: Files,
    is_for_studio: bool,
) -> list[Cell]:
    finding, line = entry.finding, entry.line
    language, channel = track
    return [
        finding.id,
        audit.dub,
        language,
        *time_cells(audit, clock, finding.start_s, finding.end_s),
        *((line.character, line.id, line.text) if line else (None, None, None)),
        finding.kind,
        finding.severity,
        entry.message if is_for_studio else finding.message,
        channel,
        entry.direction,
        "fixed" if entry.change == "fixed" else entry.decision or "open",
        "\n".join(entry.comments),
        entry.change,
        *((line.status, line.source_text) if line else (None, None)),
        finding.dimension,
        round(finding.confidence, 2),
        finding.origin,
        files.get(audit.dub, {}).get(line.id) if line else None,
        entry.cause.goes_to if entry.cause else None,
        entry.caused_by.id if entry.caused_by else None,
        entry.answered,
    ]


def _line_row(
    audit: Audit, line: AuditLine, clock: Clock, waived: set[str], files: Files, dubs: set[str]
) -> list[Cell]:
    return [
        line.id,
        audit.dub,
        *time_cells(audit, clock, line.start_s, line.end_s),
        line.character,
        line.status,
        ", ".join(dict.fromkeys(map(kind_words, standing(line.findings, waived)))),
        line.text,
        line.source_text,
        studio_transcript(line),
        None if line.overlap is None else round(line.overlap, 2),
        line.preferred if line.preferred in dubs else None,  # one vendor is not told of another
        "\n".join(studio_note(note, line) for note in line.notes),
        files.get(audit.dub, {}).get(line.id),
    ]
