"""A row per finding, and a row per line."""

from collections.abc import Sequence

from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.spans import Seconds
from dubjudge.exports.cells import Cell, Table, csv_bytes
from dubjudge.exports.entries import Entry, all_entries, timecode
from dubjudge.formats.timecode import Clock
from dubjudge.report.facts import kind_words, standing, waived_ids

TIME_COLUMNS = ("timecode_in", "timecode_out", "start_s", "end_s")
FINDING_COLUMNS = (
    *("id", "dub", "language", *TIME_COLUMNS, "character", "line", "text", "kind", "severity"),
    *("description", "channel", "fix", "status", "comments", "change", "line_status"),
    *("source_text", "dimension", "confidence", "origin"),
)
LINE_COLUMNS = (
    *("line", "dub", *TIME_COLUMNS, "character", "status", "faults", "text", "source_text"),
    *("heard", "overlap", "preferred", "notes"),
)


def findings_csv(
    audits: Sequence[Audit], clock: Clock, *, language: str = "", channel: str = ""
) -> bytes:
    return csv_bytes(findings_table(audits, clock, language=language, channel=channel))


def findings_table(
    audits: Sequence[Audit], clock: Clock, *, language: str = "", channel: str = ""
) -> Table:
    rows = [
        _finding_row(audit, entry, clock, language, channel)
        for audit in audits
        for entry in all_entries(audit)
    ]
    return Table(FINDING_COLUMNS, rows)


def lines_table(audits: Sequence[Audit], clock: Clock) -> Table:
    rows = []
    for audit in audits:
        waived = waived_ids(audit)
        rows += [_line_row(audit, line, clock, waived) for line in audit.lines]
    return Table(LINE_COLUMNS, rows)


def time_cells(audit: Audit, clock: Clock, start_s: Seconds, end_s: Seconds) -> list[Cell]:
    labels = (timecode(audit, clock, time_s) for time_s in (start_s, end_s))
    return [*labels, round(start_s, 3), round(end_s, 3)]


def _finding_row(
    audit: Audit, entry: Entry, clock: Clock, language: str, channel: str
) -> list[Cell]:
    finding, line = entry.finding, entry.line
    return [
        finding.id,
        audit.dub,
        language,
        *time_cells(audit, clock, finding.start_s, finding.end_s),
        *((line.character, line.id, line.text) if line else (None, None, None)),
        finding.kind,
        finding.severity,
        finding.message,
        channel,
        finding.fix,
        "fixed" if entry.change == "fixed" else entry.decision or "open",
        "\n".join(entry.comments),
        entry.change,
        *((line.status, line.source_text) if line else (None, None)),
        finding.dimension,
        round(finding.confidence, 2),
        finding.origin,
    ]


def _line_row(audit: Audit, line: AuditLine, clock: Clock, waived: set[str]) -> list[Cell]:
    return [
        line.id,
        audit.dub,
        *time_cells(audit, clock, line.start_s, line.end_s),
        line.character,
        line.status,
        ", ".join(dict.fromkeys(map(kind_words, standing(line.findings, waived)))),
        line.text,
        line.source_text,
        line.transcript,
        None if line.overlap is None else round(line.overlap, 2),
        line.preferred,
        "\n".join(line.notes),
    ]
