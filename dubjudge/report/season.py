"""What a season came to: a line per episode, and the one to open first."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rich.cells import cell_len
from rich.console import Console

from dubjudge.core.audit import Audit
from dubjudge.core.verdict import RowError, Status
from dubjudge.report import audit_facts as facts
from dubjudge.report.page import INDENT, STYLES, Page, Part
from dubjudge.report.summary import STATUSES

MAX_ID_CELLS = 28
STATUS_CELLS = 8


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
        remarks = (f"Track: {', '.join(kinds)}" if kinds else "", facts.describe_changes(audit))
        lines = facts.count_statuses(audit.lines)
        return cls(episode_id, audit.status, lines, tuple(filter(None, remarks)))

    @property
    def badness(self) -> tuple[int, ...]:
        return STATUSES.index(self.status), self.lines["fail"], self.lines["review"]


def print_season(console: Console, rows: Sequence[EpisodeSummary | RowError], out: Path) -> None:
    page = Page(console)
    audited = [row for row in rows if isinstance(row, EpisodeSummary)]
    names = [row.id or f"row {number}" for number, row in enumerate(rows, 1)]
    width = min(max(map(cell_len, names)), MAX_ID_CELLS) + 2
    for name, row in zip(names, rows, strict=True):
        _add_episode(page, name + " " * max(2, width - cell_len(name)), row)
    page.blank()
    page.line((f"Audited {len(audited)} of {len(rows)} into ", "bold"), str(out))
    errors = len(rows) - len(audited)
    statuses = _counts(Counter(row.status for row in audited))
    in_error = (f"{errors} in error", STYLES["fail"] if errors else "")
    page.entry(("Episodes", "dim"), *statuses, ", ", in_error, column=12)
    page.entry(("Lines", "dim"), *_counts(sum((r.lines for r in audited), Counter())), column=12)
    worst = max(audited, key=lambda row: row.badness, default=None)
    if worst is None or worst.status == "pass":
        page.print()
        return
    page.blank()
    page.line(("Start with the worst", "bold"))
    page.print()
    # Never wrapped, so that it can be copied.
    command = shlex.join(["dubjudge", "review", str(out / worst.id)])
    console.print(page.text(" " * INDENT, command), soft_wrap=True)


def _add_episode(page: Page, padded_name: str, row: EpisodeSummary | RowError) -> None:
    if isinstance(row, RowError):
        page.line(("ERROR".ljust(STATUS_CELLS), STYLES["fail"]), (padded_name, "bold"))
        page.line(row.error, indent=STATUS_CELLS + INDENT)
        return
    status = (row.status.upper().ljust(STATUS_CELLS), STYLES[row.status])
    total = f"{facts.counted(row.lines.total(), 'line')}: "
    page.line(status, (padded_name, "bold"), total, *_counts(row.lines))
    for remark in row.remarks:
        page.line(remark, indent=STATUS_CELLS + INDENT)


def _counts(counts: Counter[Status]) -> list[Part]:
    parts: list[Part] = []
    for status in STATUSES:
        parts += [", ", (f"{counts[status]} {status}", STYLES[status] if counts[status] else "")]
    return parts[1:]
