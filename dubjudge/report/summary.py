"""What a batch came to: counts by status, and the worst lines to listen to."""

from collections import Counter
from dataclasses import dataclass, field
from typing import get_args

from rich.console import Console

from dubjudge.core.findings import SEVERITIES, Finding
from dubjudge.core.verdict import Assessment, Candidate, RowError, Status, Verdict
from dubjudge.report.page import STYLES, Page, Part
from dubjudge.report.result import describe_span

STATUSES: tuple[Status, ...] = get_args(Status)
WORST_LINES_SHOWN = 5
TEXT_COLUMN = 11


def dub_to_use(result: Verdict | Assessment) -> tuple[str, Candidate]:
    """The dub whose status is the line's: the winner, or without one, the better status."""
    if isinstance(result, Assessment):
        return "", result
    dubs = {"A": result.candidates.a, "B": result.candidates.b}
    label: str = result.overall.winner
    if label not in dubs:
        label = min(dubs, key=lambda key: STATUSES.index(dubs[key].status))
    return label, dubs[label]


@dataclass(frozen=True)
class _Flagged:
    id: str
    label: str
    dub: Candidate

    @property
    def worst_finding(self) -> Finding | None:
        return max(self.dub.findings, key=lambda f: SEVERITIES.index(f.severity), default=None)

    @property
    def badness(self) -> tuple[int, ...]:
        counts = Counter(finding.severity for finding in self.dub.findings)
        return (STATUSES.index(self.dub.status), *(counts[s] for s in reversed(SEVERITIES)))


@dataclass
class Tally:
    """Running counts, in constant memory however long the batch is."""

    statuses: Counter[Status] = field(default_factory=Counter)
    winners: Counter[str] = field(default_factory=Counter)
    errors: int = 0
    worst: list[_Flagged] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return self.statuses.total() + self.errors

    def add(self, result: Verdict | Assessment | RowError) -> None:
        if isinstance(result, RowError):
            self.errors += 1
            return
        if isinstance(result, Verdict):
            self.winners[result.overall.winner] += 1
        label, dub = dub_to_use(result)
        self.statuses[dub.status] += 1
        if dub.status != "pass":
            self.worst.append(_Flagged(result.id or f"row {self.rows}", label, dub))
            self.worst.sort(key=lambda line: line.badness, reverse=True)
            del self.worst[WORST_LINES_SHOWN:]


def print_summary(console: Console, tally: Tally, out_name: str) -> None:
    page = Page(console)
    page.line((f"Wrote {tally.rows} row{'' if tally.rows == 1 else 's'} to ", "bold"), out_name)
    counts: list[Part] = []
    for status in STATUSES:
        count = tally.statuses[status]
        counts += [(f"{count} {status}", STYLES[status] if count else ""), ", "]
    counts.append((f"{tally.errors} in error", STYLES["fail"] if tally.errors else ""))
    page.entry(("Status", "dim"), *counts, column=TEXT_COLUMN)
    if tally.winners:
        page.line(("A comparison has the status of its winner.", "dim"), indent=TEXT_COLUMN)
        names = [name for name in ("A", "B", "tie", "unknown") if tally.winners[name]]
        winners = ", ".join(f"{tally.winners[name]} {name}" for name in names)
        page.entry(("Winners", "dim"), winners, column=TEXT_COLUMN)

    if tally.worst:
        page.blank()
        page.line(("Listen to these first", "bold"))
    for line in tally.worst:
        finding = line.worst_finding
        page.entry(
            (line.dub.status.upper(), STYLES[line.dub.status]),
            (line.id, "bold"),
            f", dub {line.label}" if line.label else "",
            f", {describe_span(finding)}" if finding else "",
            column=TEXT_COLUMN,
        )
        if finding:
            page.line(finding.message, indent=TEXT_COLUMN)
    page.print()
