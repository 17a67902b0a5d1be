"""The lines to record again, by character, and apart from them the faults that an editor mends."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.kinds import kind_of
from dubjudge.core.spans import Span
from dubjudge.exports.entries import FindingEntry, one_line, open_entries, timecode
from dubjudge.exports.tables import TIME_COLUMNS, Cell, ExportTable, time_cells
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


class _Pickup(NamedTuple):
    """A line to retake, with all its reasons, or one fault to mend or to listen to."""

    action: Action
    line: AuditLine | None
    span: Span
    entries: Sequence[FindingEntry]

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


def pickups_table(
    audits: Sequence[Audit], clock: Clock, *, with_minor: bool = False
) -> ExportTable:
    rows: list[list[Cell]] = [
        [
            pickup.action,
            pickup.character,
            pickup.line.id if pickup.line else None,
            audit.dub,
            *time_cells(audit, clock, *pickup.span),
            *((pickup.line.text, pickup.line.source_text) if pickup.line else (None, None)),
            "\n".join(pickup.faults),
            pickup.direction,
            "\n".join(pickup.reviews),
        ]
        for audit in audits
        for pickup in _pickups(audit, with_minor)
    ]
    return ExportTable(PICKUP_COLUMNS, rows)


def pickups_text(audits: Sequence[Audit], clock: Clock, *, with_minor: bool = False) -> bytes:
    pages = ("\n".join(_page(audit, clock, _pickups(audit, with_minor))) for audit in audits)
    return ("\n\n\n".join(pages) + "\n").encode()


def _action(entry: FindingEntry) -> Action:
    finding, kind = entry.finding, kind_of(entry.finding.kind)
    if finding.dimension is None and kind.goes_to != "editor":
        return "listen"
    is_edited = finding.dimension == "artifacts" or kind.goes_to == "editor"
    return "edit" if is_edited or entry.line is None else "retake"


def _pickups(audit: Audit, with_minor: bool) -> list[_Pickup]:
    """Retakes by character, then the rest. Each group keeps the order of the programme."""
    entries = open_entries(audit, with_minor=with_minor)
    to_retake = (entry for entry in entries if _action(entry) == "retake")
    retakes = [
        # The actor records against the picture, so a retake has the cue's time.
        _Pickup("retake", line, Span(line.start_s, line.end_s), list(reasons))
        for line, reasons in groupby(to_retake, key=lambda entry: entry.line)
        if line
    ]
    retakes.sort(
        key=lambda pickup: (not pickup.character, pickup.character.casefold(), pickup.character)
    )
    if audit.duration_s is not None:
        entries.sort(key=lambda entry: (not entry.is_whole_track, entry.finding.start_s))
    return retakes + [
        _Pickup(action, entry.line, Span(entry.finding.start_s, entry.finding.end_s), [entry])
        for action in _HEADINGS
        for entry in entries
        if action != "retake" and _action(entry) == action
    ]


def _page(audit: Audit, clock: Clock, pickups: Sequence[_Pickup]) -> Iterator[str]:
    retaken = {pickup.line.id for pickup in pickups if pickup.action == "retake" and pickup.line}
    edits = sum(pickup.action == "edit" for pickup in pickups)
    yield f"Pickups for {one_line(audit.dub)}"
    yield f"{counted(len(retaken), 'line')} to retake, {counted(edits, 'fault')} for the editor."

    def section(pickup: _Pickup) -> tuple[Action, str]:
        return pickup.action, pickup.character if pickup.action == "retake" else ""

    for (action, character), group in groupby(pickups, key=section):
        listed = list(group)
        name = f": {one_line(character or NO_CHARACTER)}" if action == "retake" else ""
        heading = f"{_HEADINGS[action]}{name} ({len(listed)})"
        yield from ("", "", heading, "=" * min(len(heading), 80))
        for pickup in listed:
            yield ""
            yield from _paragraph(pickup, _when(audit, clock, pickup), retaken)


def _paragraph(pickup: _Pickup, when: str, retaken: set[str]) -> Iterator[str]:
    line, is_retake = pickup.line, pickup.action == "retake"
    head = [line.id if line else "Programme", "" if is_retake else pickup.character, when]
    if line and not is_retake and line.id in retaken:
        head.append("(also to be retaken)")
    yield "  ".join(one_line(part) for part in head if part)
    fields = [
        ("Script", line.text if line else None),
        ("Source", line.source_text if line and is_retake else None),
        *(("Fault", fault) for fault in pickup.faults),
        ("Direction" if is_retake else "Fix", pickup.direction),
        *(("Review", review) for review in pickup.reviews),
    ]
    yield from (f"  {name:{_LABEL_WIDTH}}{one_line(text)}" for name, text in fields if text)


def _when(audit: Audit, clock: Clock, pickup: _Pickup) -> str:
    if pickup.entries[0].is_whole_track:
        return ""
    times = " - ".join(minutes(time_s, 2) for time_s in pickup.span)
    if audit.duration_s is None:
        is_placed = pickup.line and pickup.action != "retake" and any(pickup.span)
        return f"{times} into its file" if is_placed else ""
    first, last = (timecode(audit, clock, time_s) for time_s in pickup.span)
    return f"{first} - {last} ({times})" if first else times
