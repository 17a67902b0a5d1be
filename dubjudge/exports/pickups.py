"""The lines to record again, by character, and apart from them the faults that an editor mends."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.kinds import kind_of
from dubjudge.core.spans import Span
from dubjudge.exports.cells import Cell, Table, csv_bytes, one_line
from dubjudge.exports.entries import Entry, open_entries, timecode
from dubjudge.exports.tables import TIME_COLUMNS, time_cells
from dubjudge.formats.timecode import Clock
from dubjudge.report.facts import NO_CHARACTER, counted, kind_words, minutes

Action = Literal["retake", "edit", "listen"]

PICKUP_COLUMNS = (
    *("action", "character", "line", "dub", *TIME_COLUMNS, "text", "source_text"),
    *("faults", "direction", "review"),
)
_HEADINGS: dict[Action, str] = {
    "retake": "Retakes",
    "edit": "For the editor",
    "listen": "To listen to",
}
_LABEL_WIDTH = len("Direction") + 2


class _Task(NamedTuple):
    """A line to retake, with all its reasons, or one fault to mend or to listen to."""

    action: Action
    line: AuditLine | None
    span: Span
    entries: Sequence[Entry]

    @property
    def character(self) -> str:
        return (self.line and self.line.character) or ""

    @property
    def faults(self) -> list[str]:
        findings = (entry.finding for entry in self.entries)
        return [f"{kind_words(f).capitalize()} ({f.severity}): {f.message}" for f in findings]

    @property
    def direction(self) -> str:
        return " ".join(dict.fromkeys(entry.finding.fix for entry in self.entries)).strip()

    @property
    def reviews(self) -> list[str]:
        reviewed = (entry for entry in self.entries if entry.review)
        return [f"{kind_words(e.finding).capitalize()}: {e.review}" for e in reviewed]


def pickups_table(audits: Sequence[Audit], clock: Clock, *, with_minor: bool = False) -> Table:
    rows: list[list[Cell]] = [
        [
            task.action,
            task.character,
            task.line.id if task.line else None,
            audit.dub,
            *time_cells(audit, clock, *task.span),
            *((task.line.text, task.line.source_text) if task.line else (None, None)),
            "\n".join(task.faults),
            task.direction,
            "\n".join(task.reviews),
        ]
        for audit in audits
        for task in _tasks(audit, with_minor)
    ]
    return Table(PICKUP_COLUMNS, rows)


def pickups_csv(audits: Sequence[Audit], clock: Clock, *, with_minor: bool = False) -> bytes:
    return csv_bytes(pickups_table(audits, clock, with_minor=with_minor))


def pickups_text(audits: Sequence[Audit], clock: Clock, *, with_minor: bool = False) -> bytes:
    pages = ("\n".join(_page(audit, clock, _tasks(audit, with_minor))) for audit in audits)
    return ("\n\n\n".join(pages) + "\n").encode()


def _action(entry: Entry) -> Action:
    finding, kind = entry.finding, kind_of(entry.finding.kind)
    if finding.dimension is None and kind.goes_to != "editor":
        return "listen"
    is_edited = finding.dimension == "artifacts" or kind.goes_to == "editor"
    return "edit" if is_edited or entry.line is None else "retake"


def _tasks(audit: Audit, with_minor: bool) -> list[_Task]:
    """Retakes by character, then the rest. Each group keeps the order of the programme."""
    entries = open_entries(audit, with_minor=with_minor)
    to_retake = (entry for entry in entries if _action(entry) == "retake")
    retakes = [
        # The actor records against the picture, so a retake has the cue's time.
        _Task("retake", line, Span(line.start_s, line.end_s), list(reasons))
        for line, reasons in groupby(to_retake, key=lambda entry: entry.line)
        if line
    ]
    retakes.sort(key=lambda task: (not task.character, task.character.casefold(), task.character))
    if audit.duration_s is not None:
        entries.sort(key=lambda entry: (not entry.is_whole_track, entry.finding.start_s))
    return retakes + [
        _Task(action, entry.line, Span(entry.finding.start_s, entry.finding.end_s), [entry])
        for action in _HEADINGS
        for entry in entries
        if action != "retake" and _action(entry) == action
    ]


def _page(audit: Audit, clock: Clock, tasks: Sequence[_Task]) -> Iterator[str]:
    retaken = {task.line.id for task in tasks if task.action == "retake" and task.line}
    edits = sum(task.action == "edit" for task in tasks)
    yield f"Pickups for {one_line(audit.dub)}"
    yield f"{counted(len(retaken), 'line')} to retake, {counted(edits, 'fault')} for the editor."

    def section(task: _Task) -> tuple[Action, str]:
        return task.action, task.character if task.action == "retake" else ""

    for (action, character), group in groupby(tasks, key=section):
        listed = list(group)
        name = f": {one_line(character or NO_CHARACTER)}" if action == "retake" else ""
        heading = f"{_HEADINGS[action]}{name} ({len(listed)})"
        yield from ("", "", heading, "=" * min(len(heading), 80))
        for task in listed:
            yield ""
            yield from _paragraph(task, _when(audit, clock, task), retaken)


def _paragraph(task: _Task, when: str, retaken: set[str]) -> Iterator[str]:
    line, is_retake = task.line, task.action == "retake"
    head = [line.id if line else "Programme", "" if is_retake else task.character, when]
    if line and not is_retake and line.id in retaken:
        head.append("(also to be retaken)")
    yield "  ".join(one_line(part) for part in head if part)
    fields = [
        ("Script", line.text if line else None),
        ("Source", line.source_text if line and is_retake else None),
        *(("Fault", fault) for fault in task.faults),
        ("Direction" if is_retake else "Fix", task.direction),
        *(("Review", review) for review in task.reviews),
    ]
    yield from (f"  {name:{_LABEL_WIDTH}}{one_line(text)}" for name, text in fields if text)


def _when(audit: Audit, clock: Clock, task: _Task) -> str:
    if task.entries[0].is_whole_track:
        return ""
    times = " - ".join(minutes(time_s, 2) for time_s in task.span)
    if audit.duration_s is None:
        is_placed = task.line and task.action != "retake" and any(task.span)
        return f"{times} into its file" if is_placed else ""
    first, last = (timecode(audit, clock, time_s) for time_s in task.span)
    return f"{first} - {last} ({times})" if first else times
