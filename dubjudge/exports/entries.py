"""What every export and page says of a finding: its line, its reviews, its time and its text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dubjudge.core.audit import Answer, Audit, AuditLine
from dubjudge.core.errors import visible
from dubjudge.core.findings import Finding
from dubjudge.core.kinds import kind_of
from dubjudge.core.spans import Seconds
from dubjudge.formats.text import without_typesetting
from dubjudge.formats.timecode import Clock
from dubjudge.report.causes import Cause, causes_of, remedy_of
from dubjudge.report.facts import NOT_MEASURED, kind_words, minutes
from dubjudge.report.quotes import studio_message

_DECISIONS = {"confirm": "confirmed", "waive": "waived"}


@dataclass(frozen=True)
class FindingEntry:
    """A finding with its line, its reviews, and how it changed since the earlier delivery."""

    finding: Finding
    line: AuditLine | None
    decision: str = ""  # confirmed, waived or nothing
    comments: tuple[str, ...] = ()
    change: str = ""  # fixed, remaining, new or nothing
    cause: Cause | None = None  # its own or the one that explains it; None if waived or fixed
    answer: Answer | None = None

    @property
    def message(self) -> str:
        """As a studio may read it."""
        return studio_message(self.finding, self.line)

    @property
    def direction(self) -> str:
        return self.cause.direction if self.cause else remedy_of(self.finding, self.line).fix

    @property
    def caused_by(self) -> Finding | None:
        is_effect = self.cause and self.cause.finding.id != self.finding.id
        return self.cause.finding if self.cause and is_effect else None

    @property
    def is_confirmed(self) -> bool:
        """Itself, or another finding of its cause."""
        return self.cause is not None and self.cause.is_confirmed

    @property
    def answered(self) -> str:
        """What the studio said, and whether a later delivery bore it out."""
        if self.answer is None or not self.answer.is_unmet:
            return self.answer.words if self.answer else ""
        comment = f" ({self.answer.comment})" if self.answer.comment else ""
        if self.finding.origin == "reviewer":
            return f"Said to be fixed{comment}. {NOT_MEASURED}"
        return f"Said to be fixed{comment}, but still there."

    @property
    def review(self) -> str:
        """Such as `confirmed; Ana: too quiet`, or nothing."""
        return "; ".join(filter(None, (self.decision, *self.comments)))

    @property
    def is_whole_track(self) -> bool:
        return kind_of(self.finding.kind).is_whole_track


def all_entries(audit: Audit) -> list[FindingEntry]:
    """The programme's findings, then each line's, then those that were fixed."""
    decisions = {found: _DECISIONS[ruling] for found, ruling in audit.rulings().items()}
    comments: dict[str, list[str]] = {}
    for made in audit.decisions:
        if made.comment.strip():
            words = f"{made.reviewer}: {made.comment}" if made.reviewer else made.comment
            comments.setdefault(made.finding_id, []).append(words)

    causes = {finding.id: cause for cause in causes_of(audit) for finding in cause.findings}
    answers = {answer.finding_id: answer for answer in audit.answers}

    def entry(finding: Finding, line: AuditLine | None, change: str) -> FindingEntry:
        name, said = finding.id, tuple(comments.get(finding.id, ()))
        return FindingEntry(
            finding,
            line,
            decisions.get(name, ""),
            said,
            change,
            causes.get(name),
            answers.get(name),
        )

    changes: dict[str, str] = {}
    if audit.changes:
        changes = dict.fromkeys(audit.changes.remaining, "remaining")
        changes |= dict.fromkeys(audit.changes.new, "new")
    entries = [entry(found, line, changes.get(found.id, "")) for found, line in _findings(audit)]

    lines = {line.id: line for line in audit.lines}
    current = {entry.finding.id for entry in entries}
    for finding in audit.changes.fixed if audit.changes else ():
        line = lines.get(line_id_of(finding))
        # Its id may have passed to another finding, and the decisions with it.
        is_reused = finding.id in current
        entries.append(
            FindingEntry(finding, line, change="fixed")
            if is_reused
            else entry(finding, line, "fixed")
        )
    return entries


def open_causes(audit: Audit, *, with_minor: bool) -> list[tuple[Cause, list[FindingEntry]]]:
    """What somebody has to act on: each cause, with its own entry and then its effects'."""
    entries = {entry.finding.id: entry for entry in all_entries(audit) if entry.cause}
    causes = (entry.cause for entry in entries.values() if entry.cause and not entry.caused_by)
    return [
        (cause, [entries[finding.id] for finding in cause.findings])
        for cause in causes
        if with_minor or cause.counts
    ]


def describe_effects(effects: Sequence[FindingEntry]) -> str:
    """The words that were lost tell an editor where to look. The other effects are only named."""
    lost = [entry.message for entry in effects if entry.finding.kind == "missing_words"]
    names = {kind_words(e.finding): 0 for e in effects if e.finding.kind != "missing_words"}
    return " ".join([*lost, f"It also explains: {', '.join(names)}."] if names else lost)


def has_timecode(audit: Audit, clock: Clock) -> bool:
    return audit.duration_s is not None and clock.rate is not None and clock.start_s is not None


def timecode(audit: Audit, clock: Clock, time_s: Seconds) -> str:
    """Empty unless the clock is known."""
    return clock.label(time_s) if has_timecode(audit, clock) else ""


def time_label(audit: Audit, clock: Clock, time_s: Seconds) -> str:
    """A time as both pages show it: timecode if the clock is known, or else minutes."""
    return timecode(audit, clock, time_s) or minutes(time_s, 1)


def line_id_of(finding: Finding) -> str:
    """From the finding's id, which is all that ties a fixed finding to its line."""
    return finding.id.rsplit(":", 2)[0]


def one_line(text: str) -> str:
    """Users' text, made safe for one line of a text file."""
    return visible(" ".join(without_typesetting(text).split()))


def _findings(audit: Audit) -> Iterator[tuple[Finding, AuditLine | None]]:
    yield from ((finding, None) for finding in audit.findings)
    yield from ((finding, line) for line in audit.lines for finding in line.findings)
