"""The pickup list: what the adapter rewrites, each actor records again, and the editor mends."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.kinds import Person
from dubjudge.core.spans import Span
from dubjudge.exports.entries import FindingEntry, describe_effects, one_line, open_causes, timecode
from dubjudge.exports.tables import TIME_COLUMNS, Cell, ExportTable, Files, time_cells
from dubjudge.formats.timecode import Clock
from dubjudge.report.causes import RECORDS_AGAIN
from dubjudge.report.facts import NO_CHARACTER, counted, kind_words, minutes, text_label
from dubjudge.report.quotes import short_names

PICKUP_COLUMNS = (
    *("action", "character", "line", "dub", *TIME_COLUMNS, "text", "source_text"),
    *("faults", "direction", "review", "file", "confirmed", "answered"),
)


class _Desk(NamedTuple):
    action: str
    heading: str


# In the order of the work: a line is rewritten before it is recorded, and edited after.
_DESKS: dict[Person, _Desk] = {
    "adapter": _Desk("rewrite", "For the adapter"),
    "actor": _Desk("retake", "Retakes"),
    "editor": _Desk("edit", "For the editor"),
    "listener": _Desk("listen", "To listen to"),
}
_LABEL_WIDTH = len("Direction") + 2


class Pickup(NamedTuple):
    """One thing for one person to do: a line to record again, or one cause to mend."""

    goes_to: Person
    direction: str
    groups: Sequence[Sequence[FindingEntry]]  # each is a cause, and then its effects

    @property
    def entries(self) -> list[FindingEntry]:
        return [entry for group in self.groups for entry in group]

    @property
    def line(self) -> AuditLine | None:
        return self.groups[0][0].line

    @property
    def span(self) -> Span:
        # The actor records against the picture, so a new recording has the cue's time.
        timed = (self.goes_to in RECORDS_AGAIN and self.line) or self.groups[0][0].finding
        return Span(timed.start_s, timed.end_s)

    @property
    def character(self) -> str:
        return (self.line and self.line.character) or ""

    @property
    def is_confirmed(self) -> bool:
        return any(entry.is_confirmed for entry in self.entries)

    @property
    def faults(self) -> list[str]:
        return [_fault(*group) for group in self.groups]

    @property
    def reviews(self) -> list[str]:
        reviewed = (entry for entry in self.entries if entry.review)
        return [f"{kind_words(e.finding).capitalize()}: {e.review}" for e in reviewed]

    @property
    def answered(self) -> list[str]:
        return list(dict.fromkeys(entry.answered for entry in self.entries if entry.answered))


def pickups_of(audit: Audit, *, with_minor: bool = False) -> list[Pickup]:
    """Retakes are listed by character. Each group keeps the order of the programme."""
    merged: dict[object, Pickup] = {}
    for cause, entries in open_causes(audit, with_minor=with_minor):
        key = (
            cause.line.id if cause.line and cause.goes_to in RECORDS_AGAIN else (cause.finding.id,)
        )
        earlier = merged[key].groups if key in merged else ()
        merged[key] = Pickup(cause.goes_to, cause.direction, [*earlier, entries])

    def order(pickup: Pickup) -> tuple[object, ...]:
        name = pickup.character if pickup.goes_to == "actor" else ""
        start_s = 0 if audit.duration_s is None else pickup.span.start_s
        place = not pickup.entries[0].is_whole_track, start_s
        return list(_DESKS).index(pickup.goes_to), not name, name.casefold(), name, *place

    return sorted(merged.values(), key=order)


def pickup_row(audit: Audit, clock: Clock, pickup: Pickup, files: Mapping[str, str]) -> list[Cell]:
    line = pickup.line
    return [
        _DESKS[pickup.goes_to].action,
        pickup.character,
        line.id if line else None,
        audit.dub,
        *time_cells(audit, clock, *pickup.span),
        *((line.text, line.source_text) if line else (None, None)),
        "\n".join(pickup.faults),
        pickup.direction,
        "\n".join(pickup.reviews),
        files.get(line.id) if line else None,
        "yes" if pickup.is_confirmed else "unconfirmed",
        "\n".join(pickup.answered),
    ]


def pickups_table(
    audits: Sequence[Audit], clock: Clock, *, with_minor: bool = False, files: Files | None = None
) -> ExportTable:
    rows = [
        pickup_row(audit, clock, pickup, (files or {}).get(audit.dub, {}))
        for audit in audits
        for pickup in pickups_of(audit, with_minor=with_minor)
    ]
    return ExportTable(PICKUP_COLUMNS, rows)


def pickups_text(
    audits: Sequence[Audit], clock: Clock, *, with_minor: bool = False, files: Files | None = None
) -> bytes:
    pages = []
    for audit, name in zip(audits, short_names([audit.dub for audit in audits]), strict=True):
        pickups = pickups_of(audit, with_minor=with_minor)
        body = _sections(audit, clock, pickups, (files or {}).get(audit.dub, {}))
        pages.append("\n".join([f"Pickups for {one_line(name)}", *_totals(pickups), *body]))
    return ("\n\n\n".join(pages) + "\n").encode()


def _fault(cause: FindingEntry, *effects: FindingEntry) -> str:
    text = f"{kind_words(cause.finding).capitalize()} ({cause.finding.severity}): {cause.message}"
    return f"{text} {describe_effects(effects)}" if effects else text


def _totals(pickups: Sequence[Pickup]) -> Iterator[str]:
    count = {person: sum(p.goes_to == person for p in pickups) for person in _DESKS}
    rewrites = f"{counted(count['adapter'], 'line')} to rewrite, " if count["adapter"] else ""
    yield (
        f"{rewrites}{counted(count['actor'], 'line')} to retake, "
        f"{counted(count['editor'], 'fault')} for the editor."
    )
    if unconfirmed := sum(not pickup.is_confirmed for pickup in pickups):
        yield f"Unconfirmed: {unconfirmed}. No reviewer has checked those, so listen first."


def _sections(
    audit: Audit, clock: Clock, pickups: Sequence[Pickup], files: Mapping[str, str]
) -> Iterator[str]:
    def section(pickup: Pickup) -> str:
        heading = _DESKS[pickup.goes_to].heading
        if pickup.goes_to != "actor":
            return heading
        return f"{heading}: {one_line(pickup.character or NO_CHARACTER)}"

    for title, group in groupby(pickups, key=section):
        listed = list(group)
        heading = f"{title} ({len(listed)})"
        yield from ("", "", heading, "=" * min(len(heading), 80))
        for pickup in listed:
            yield ""
            yield from _paragraph(audit, clock, pickup, files)


def _paragraph(
    audit: Audit, clock: Clock, pickup: Pickup, files: Mapping[str, str]
) -> Iterator[str]:
    line, is_recorded = pickup.line, pickup.goes_to in RECORDS_AGAIN
    head = [
        line.id if line else "Programme",
        "" if pickup.goes_to == "actor" else pickup.character,
        _when(audit, clock, pickup),
        "" if pickup.is_confirmed else "(unconfirmed)",
    ]
    yield "  ".join(one_line(part) for part in head if part)
    fields = [
        ("File", files.get(line.id) if line else None),
        (text_label(audit), line.text if line else None),
        ("Source", line.source_text if line and is_recorded else None),
        *(("Fault", fault) for fault in pickup.faults),
        ("Direction" if is_recorded else "Fix", pickup.direction),
        *(("Review", review) for review in pickup.reviews),
        *(("Studio", answer) for answer in pickup.answered),
    ]
    yield from (f"  {name:{_LABEL_WIDTH}}{one_line(text)}" for name, text in fields if text)


def _when(audit: Audit, clock: Clock, pickup: Pickup) -> str:
    if pickup.entries[0].is_whole_track:
        return ""
    times = " - ".join(minutes(time_s, 2) for time_s in pickup.span)
    if audit.duration_s is None:
        is_placed = pickup.line and pickup.goes_to not in RECORDS_AGAIN and any(pickup.span)
        return f"{times} into its file" if is_placed else ""
    first, last = (timecode(audit, clock, time_s) for time_s in pickup.span)
    return f"{first} - {last} ({times})" if first else times
