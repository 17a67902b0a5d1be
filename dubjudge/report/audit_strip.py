"""A whole episode on one line of the terminal, each cell showing the worst status under it."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

from dubjudge.core.audit import Audit
from dubjudge.core.kinds import kind_of
from dubjudge.core.verdict import Status
from dubjudge.report.audit_facts import minutes, standing, waived_ids
from dubjudge.report.page import INDENT, STYLES, Page, Part
from dubjudge.report.summary import STATUSES

MIN_CELLS = 10
MIN_TICK_CELLS = 9
MAX_CELLS_PER_FILE = 3
TIME_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
LINE_STEPS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)

# The height or the shape says the status, so colour is not needed.
_BLOCKS: dict[Status | None, str] = {None: " ", "pass": "▁", "review": "▄", "fail": "█"}
_ASCII: dict[Status | None, str] = {None: " ", "pass": "_", "review": "?", "fail": "X"}

_Stretch = tuple[float, float, Status]


def draw_strip(page: Page, audit: Audit) -> None:
    cells = page.width - INDENT
    if not audit.lines or cells < MIN_CELLS:
        return
    stretches: list[_Stretch]
    if audit.duration_s is None:
        stretches = [(n, n + 1, line.status) for n, line in enumerate(audit.lines)]
        length = float(len(stretches))
        cells = min(cells, len(stretches) * MAX_CELLS_PER_FILE)
        marks = [n for n in _ticks(length + 1, cells, LINE_STEPS) if n]
        ticks = {0: "1"} | {n - 1: str(n) for n in marks}
        title = "Lines, in order"
    else:
        stretches = list(_stretches_in_time(audit))
        length = max(audit.duration_s, 1, *(end_s for _, end_s, _ in stretches))
        ticks = {time_s: minutes(time_s) for time_s in _ticks(length, cells, TIME_STEPS_S)}
        title = "Timeline"

    has_blocks = page.can_show("".join(_BLOCKS.values()) + "┬─")
    glyphs = _BLOCKS if has_blocks else _ASCII
    legend: list[Part] = []
    for status in STATUSES:
        legend += ["   ", (glyphs[status], STYLES[status]), (f" {status}", "dim")]
    page.blank()
    page.line((title, "bold"), *legend)
    runs = groupby(_worst_by_cell(stretches, length, cells))
    strip = [(glyphs[key] * len(list(run)), STYLES[key] if key else "") for key, run in runs]
    page.drawing(" " * INDENT, *strip)

    axis, labels = ["─"] * cells, ""
    for place, label in ticks.items():
        cell = int(place * cells / length)
        if not labels or len(labels) < cell <= cells - len(label):
            axis[cell] = "┬" if has_blocks else "+"
            labels = labels.ljust(cell) + label
    for row in ("".join(axis), labels):
        page.drawing(" " * INDENT, (row, "dim"))


def _stretches_in_time(audit: Audit) -> Iterator[_Stretch]:
    for line in audit.lines:
        yield line.start_s, line.end_s, line.status
    for finding in standing(audit.findings, waived_ids(audit)):
        if not kind_of(finding.kind).is_whole_track and finding.severity != "minor":
            status: Status = "fail" if finding.severity == "critical" else "review"
            yield finding.start_s, finding.end_s, status


def _worst_by_cell(stretches: Sequence[_Stretch], length: float, cells: int) -> list[Status | None]:
    ranks = [-1] * cells
    for start, end, status in stretches:
        first = min(int(start * cells / length), cells - 1)
        for cell in range(first, max(int(end * cells / length), first + 1)):
            ranks[cell] = max(ranks[cell], STATUSES.index(status))
    return [None if rank < 0 else STATUSES[rank] for rank in ranks]


def _ticks(length: float, cells: int, steps: Sequence[int]) -> range:
    least = length / cells * MIN_TICK_CELLS
    step = next((step for step in steps if step >= least), math.ceil(least))
    return range(0, math.ceil(length), step)
