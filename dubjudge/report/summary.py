"""The terminal summaries of a batch and of a season: counts by status, and what to hear first."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from rich.cells import cell_len
from rich.console import Console

from dubjudge.core.audit import Audit
from dubjudge.core.findings import SEVERITIES, Finding
from dubjudge.core.verdict import Assessment, Candidate, RowError, Status, Verdict
from dubjudge.report import facts
from dubjudge.report.causes import unmet_causes
from dubjudge.report.facts import STATUSES
from dubjudge.report.page import INDENT, STYLES, Page, status_counts

WORST_LINES_SHOWN = 5
TEXT_COLUMN = 11

MAX_ID_CELLS = 28
STATUS_CELLS = 8


@dataclass(frozen=True)
class _Flagged:
    id: str
    label: str
    dub: Candidate

    @property
    def worst_finding(self) -> Finding | None:
        return max(self.dub.findings, key=lambda f: SEVERITIES.index(f.severity), default=None)


@dataclass
class BatchTally:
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
            self.worst.sort(
                key=lambda line: facts.badness(line.dub.status, line.dub.findings), reverse=True
            )
            del self.worst[WORST_LINES_SHOWN:]


@dataclass(frozen=True)
class EpisodeSummary:
    """All that is kept of an audit, so that a long season takes no more memory than a short one."""

    id: str
    status: Status
    lines: Counter[Status]
    remarks: tuple[str, ...]

    @classmethod
    def of(cls, episode_id: str, audit: Audit) -> Self:
        standing = facts.standing(audit.findings, facts.waived_ids(audit))
        kinds = dict.fromkeys(facts.kind_words(f) for f in standing if f.severity != "minor")
        unmet = len(unmet_causes(audit))
        remarks = (
            f"Track: {', '.join(kinds)}" if kinds else "",
            facts.describe_changes(audit),
            f"Said to be fixed, but still there: {unmet}" if unmet else "",
        )
        lines = facts.count_statuses(audit.lines)
        return cls(episode_id, audit.status, lines, tuple(filter(None, remarks)))

    @property
    def badness(self) -> tuple[int, ...]:
        return STATUSES.index(self.status), self.lines["fail"], self.lines["review"]


def dub_to_use(result: Verdict | Assessment) -> tuple[str, Candidate]:
    """The dub whose status is the line's: the winner, or without one, the better status."""
    if isinstance(result, Assessment):
        return "", result
    dubs = {"A": result.candidates.a, "B": result.candidates.b}
    label: str = result.overall.winner
    if label not in dubs:
        label = min(dubs, key=lambda key: STATUSES.index(dubs[key].status))
    return label, dubs[label]


def print_summary(console: Console, tally: BatchTally, out_name: str) -> None:
    """A batch's counts by status, and its worst lines."""
    page = Page(console)
    page.line((f"Wrote {facts.counted(tally.rows, 'row')} to ", "bold"), out_name)
    in_error = (f"{tally.errors} in error", STYLES["fail"] if tally.errors else "")
    page.entry(
        ("Status", "dim"), *status_counts(tally.statuses), ", ", in_error, column=TEXT_COLUMN
    )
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
            f", {facts.describe_span(finding)}" if finding else "",
            column=TEXT_COLUMN,
        )
        if finding:
            page.line(finding.message, indent=TEXT_COLUMN)
    page.print()


def print_season(console: Console, rows: Sequence[EpisodeSummary | RowError], out: Path) -> None:
    """A line per episode, the totals, and the episode to open first."""
    page = Page(console)
    audited = [row for row in rows if isinstance(row, EpisodeSummary)]
    names = [row.id or f"row {number}" for number, row in enumerate(rows, 1)]
    width = min(max(map(cell_len, names)), MAX_ID_CELLS) + 2
    for name, row in zip(names, rows, strict=True):
        _add_episode(page, name + " " * max(2, width - cell_len(name)), row)
    page.blank()
    page.line((f"Audited {len(audited)} of {len(rows)} into ", "bold"), str(out))
    errors = len(rows) - len(audited)
    statuses = status_counts(Counter(row.status for row in audited))
    in_error = (f"{errors} in error", STYLES["fail"] if errors else "")
    page.entry(("Episodes", "dim"), *statuses, ", ", in_error, column=12)
    page.entry(
        ("Lines", "dim"), *status_counts(sum((r.lines for r in audited), Counter())), column=12
    )
    worst = max(audited, key=lambda row: row.badness, default=None)
    if worst is not None and worst.status != "pass":
        page.blank()
        page.line(("Start with the worst", "bold"))
        page.command(shlex.join(["dubjudge", "review", str(out / worst.id)]))
    page.print()


def _add_episode(page: Page, padded_name: str, row: EpisodeSummary | RowError) -> None:
    if isinstance(row, RowError):
        page.line(("ERROR".ljust(STATUS_CELLS), STYLES["fail"]), (padded_name, "bold"))
        page.line(row.error, indent=STATUS_CELLS + INDENT)
        return
    status = (row.status.upper().ljust(STATUS_CELLS), STYLES[row.status])
    total = f"{facts.counted(row.lines.total(), 'line')}: "
    page.line(status, (padded_name, "bold"), total, *status_counts(row.lines))
    for remark in row.remarks:
        page.line(remark, indent=STATUS_CELLS + INDENT)
