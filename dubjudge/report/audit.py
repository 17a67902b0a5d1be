"""The terminal summary of an audit: how each dub did, and what to listen to first."""

import math
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.cells import cell_len, set_cell_size
from rich.console import Console

from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.findings import Finding
from dubjudge.core.kinds import kind_of
from dubjudge.core.verdict import Status
from dubjudge.report import facts
from dubjudge.report.causes import line_causes, unmet_causes
from dubjudge.report.facts import STATUSES
from dubjudge.report.page import INDENT, STYLES, Page, Part, status_counts

# Scripts and the strip both gain from more room than prose does.
MAX_WIDTH = 120
TEXT_COLUMN = 12
WORST_LINES_SHOWN = 10
PROGRAMME_FINDINGS_SHOWN = 8
CHARACTERS_SHOWN = 20
MAX_NAME_CELLS = 24
MIN_SCRIPT_CELLS = 16

MIN_STRIP_CELLS = 10
MIN_TICK_CELLS = 9
MAX_CELLS_PER_FILE = 3
TIME_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
LINE_STEPS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)

# The height or the shape says the status, so colour is not needed.
_BLOCKS: dict[Status | None, str] = {None: " ", "pass": "▁", "review": "▄", "fail": "█"}
_ASCII: dict[Status | None, str] = {None: " ", "pass": "_", "review": "?", "fail": "X"}

_Stretch = tuple[float, float, Status]


def print_audit(console: Console, audits: Sequence[Audit], run_folder: str | None = None) -> None:
    """Print each dub's summary. With `run_folder`, end with the commands that use it."""
    page = Page(console)
    page.width = min(console.width, MAX_WIDTH)
    for number, audit in enumerate(audits, 1):
        if number > 1:
            page.blank()
        _add_heading(page, audit, f"Dub {number}: " if len(audits) > 1 else "")
        add_unmet_answers(page, audit)
        _add_programme(page, audit)
        _draw_strip(page, audit)
        _add_worst_lines(page, audit)
        _add_characters(page, audit)
        _add_notes(page, audit)
    if len(audits) > 1:
        _add_comparison(page, audits)
    if run_folder is not None:
        page.blank()
        page.line(("Next", "bold"))
        for command in _next_commands(audits, run_folder):
            page.command(command)
    page.print()


def _add_heading(page: Page, audit: Audit, prefix: str) -> None:
    page.rule((prefix + audit.dub, "bold"), "  ", (audit.status.upper(), STYLES[audit.status]))
    length = "" if audit.duration_s is None else f" in {facts.minutes(audit.duration_s)}"
    counts = status_counts(facts.count_statuses(audit.lines), "   ")
    page.entry(("Source", "dim"), audit.source, column=TEXT_COLUMN)
    page.entry(("Lines", "dim"), f"{len(audit.lines)}{length}   ", *counts, column=TEXT_COLUMN)
    if audit.changes is not None:
        changes = f"{facts.describe_changes(audit)} since the earlier delivery"
        page.entry(("Findings", "dim"), changes, column=TEXT_COLUMN)
    rulings = audit.rulings()
    findings = (*audit.findings, *(finding for line in audit.lines for finding in line.findings))
    if ruled := Counter(rulings[finding.id] for finding in findings if finding.id in rulings):
        reviewed = f"{ruled['confirm']} confirmed, {ruled['waive']} waived"
        page.entry(("Reviewed", "dim"), reviewed, column=TEXT_COLUMN)


def add_unmet_answers(page: Page, audit: Audit, *, names_dub: bool = False) -> None:
    """All that the studio said it had fixed, and that this delivery still has."""
    if causes := unmet_causes(audit):
        page.blank()
        which = f" in {audit.dub}" if names_dub else ""
        page.line((f"Said to be fixed, but still there{which} ({len(causes)})", "bold"))
    for cause in causes:
        finding = cause.finding
        is_placed = audit.duration_s is not None and not kind_of(finding.kind).is_whole_track
        page.entry(
            (finding.severity, STYLES[finding.severity]),
            f"{facts.minutes(finding.start_s, 1)}  " if is_placed else "",
            (f"{cause.line.id}  " if cause.line else "", "bold"),
            f"{facts.kind_words(finding)}: {finding.message}",
            (f" {facts.NOT_MEASURED}" if finding.origin == "reviewer" else "", "dim"),
            column=TEXT_COLUMN,
        )


def _add_programme(page: Page, audit: Audit) -> None:
    findings = facts.standing(audit.findings, facts.waived_ids(audit))
    # A run of stray speech must not push the one offset out of sight.
    findings.sort(key=lambda finding: not kind_of(finding.kind).is_whole_track)
    if findings:
        page.blank()
        page.line(("Programme", "bold"))
    for finding in findings[:PROGRAMME_FINDINGS_SHOWN]:
        is_placed = audit.duration_s is not None and not kind_of(finding.kind).is_whole_track
        page.entry(
            (finding.severity, STYLES[finding.severity]),
            (facts.kind_words(finding), "bold"),
            f" at {facts.minutes(finding.start_s, 1)}" if is_placed else "",
            f": {finding.message}",
            (f" {finding.fix}", "dim"),
            column=TEXT_COLUMN,
        )
    _add_rest(page, len(findings) - PROGRAMME_FINDINGS_SHOWN, TEXT_COLUMN)


def _add_worst_lines(page: Page, audit: Audit) -> None:
    waived, rulings = facts.waived_ids(audit), audit.rulings()

    def worst_first(line: AuditLine) -> list[Finding]:
        """Within a severity a cause goes before its effects, as in the pickup list."""
        effects = {f.id for cause in line_causes(line, rulings) for f in cause.effects}
        return facts.standing(sorted(line.findings, key=lambda f: f.id in effects), waived)

    flagged = [(line, worst_first(line)) for line in audit.lines if line.status != "pass"]
    if not flagged:
        return
    flagged.sort(key=lambda pair: _badness(*pair), reverse=True)
    shown = flagged[:WORST_LINES_SHOWN]
    page.blank()
    share = f"  {len(shown)} of {len(flagged)} flagged" if len(flagged) > len(shown) else ""
    page.line(("Listen to these first", "bold"), (share, "dim"))
    times = [facts.minutes((found[0] if found else line).start_s, 1) for line, found in shown]
    for time, (line, findings) in zip(times, shown, strict=True):
        when = "" if audit.duration_s is None else time.ljust(max(map(len, times)) + 2)
        head: list[Part] = [when, (line.id, "bold")]
        if line.character:
            head += ["  ", (_clip(page, line.character, MAX_NAME_CELLS), "cyan")]
        if line.text:
            room = page.width - TEXT_COLUMN - page.text(*head).cell_len - len('  ""')
            script = _clip(page, " ".join(line.text.split()), max(room, MIN_SCRIPT_CELLS))
            head.append((f"  “{script}”", "italic"))
        page.entry((line.status.upper(), STYLES[line.status]), *head, column=TEXT_COLUMN)
        if findings:
            worst, others = findings[0], len(findings) - 1
            page.line(
                (facts.kind_words(worst), STYLES[worst.severity]),
                f": {worst.message}",
                (f" (+{others} more)" if others else "", "dim"),
                indent=TEXT_COLUMN,
            )
        elif line.notes:
            page.line(line.notes[0], indent=TEXT_COLUMN)


def _badness(line: AuditLine, findings: Sequence[Finding]) -> tuple[float, ...]:
    return (*facts.badness(line.status, findings), findings[0].confidence if findings else 0)


def _add_characters(page: Page, audit: Audit) -> None:
    characters = facts.character_rows(audit)
    if not characters:
        return
    rows = [
        [row.name, *_count_cells(row.statuses), row.commonest_kind]
        for row in characters[:CHARACTERS_SHOWN]
    ]
    page.blank()
    _add_table(page, ["Characters", "lines", *STATUSES, "commonest fault"], rows)
    _add_rest(page, len(characters) - CHARACTERS_SHOWN, INDENT)


def _add_notes(page: Page, audit: Audit) -> None:
    notes = list(audit.notes)
    if partly := sum(bool(line.notes) for line in audit.lines):
        notes.append(
            f"{facts.counted(partly, 'line')} could not be assessed in full; "
            "the XLSX report and the JSON say why."
        )
    if notes:
        page.blank()
        page.line(("Notes", "bold"))
    for note in notes:
        page.entry(("-", "dim"), note, column=2 * INDENT)


def _add_comparison(page: Page, audits: Sequence[Audit]) -> None:
    rows: list[list[Part]] = [
        [
            f"{number} {facts.short_name(audit)}",
            *_count_cells(facts.count_statuses(audit.lines)),
            str(facts.count_preferred(audit)),
            (audit.status.upper(), STYLES[audit.status]),
        ]
        for number, audit in enumerate(audits, 1)
    ]
    page.blank()
    page.rule(("Side by side", "bold"))
    _add_table(page, ["", "lines", *STATUSES, "preferred", "status"], rows)
    if undecided := sum(line.preferred is None for line in audits[0].lines):
        sentence = f"No dub is preferred on {facts.counted(undecided, 'line')}."
        page.line((sentence, "dim"), indent=INDENT)


def _count_cells(counts: Counter[Status]) -> list[Part]:
    cells = [(str(counts[s]), STYLES[s] if counts[s] else "dim") for s in STATUSES]
    return [str(counts.total()), *cells]


def _add_table(page: Page, head: Sequence[str], rows: Sequence[Sequence[Part]]) -> None:
    """A column of names, then columns of numbers, then one of words."""
    title, *numbers, words = head
    widths = [max(len(name), 5) + 2 for name in numbers]
    room = max(min(page.width - INDENT - sum(widths), MAX_NAME_CELLS), 4)
    names = [" " * INDENT + _clip(page, _styled(row[0])[0], room) for row in rows]
    name_cells = max(map(cell_len, [title, *names]))
    heads = "".join(map(str.rjust, numbers, widths))
    page.drawing((title.ljust(name_cells), "bold"), (f"{heads}  {words}", "dim"))
    for name, (_, *cells, last) in zip(names, rows, strict=True):
        padded = [(t.rjust(w), s) for (t, s), w in zip(map(_styled, cells), widths, strict=True)]
        page.drawing(set_cell_size(name, name_cells), *padded, "  ", last)


def _styled(part: Part) -> tuple[str, str]:
    return (part, "") if isinstance(part, str) else part


def _clip(page: Page, text: str, cells: int) -> str:
    shown, ellipsis = page.text(text).plain, page.text("…").plain
    if cell_len(shown) <= cells:
        return shown
    return set_cell_size(shown, cells - len(ellipsis)).rstrip() + ellipsis


def _add_rest(page: Page, count: int, indent: int) -> None:
    if count > 0:
        page.line((f"and {count} more", "dim"), indent=indent)


def _next_commands(audits: Sequence[Audit], run_folder: str) -> list[str]:
    folder = f"./{run_folder}" if run_folder.startswith("-") else run_folder
    run = shlex.quote(folder)
    export = f"dubjudge export {run}"
    commands = [f"dubjudge review {run}"]
    if len(audits) > 1:
        commands.append(f"dubjudge rank {run}")
    commands.append(f"{export} --format xlsx --out report.xlsx")
    if any(audit.status != "pass" for audit in audits):
        commands.append(f"{export} --format pickups")
        if audits[0].duration_s is not None:
            which = " --dub 1" if len(audits) > 1 else ""
            commands.append(f"{export} --format audacity{which} --out labels.txt")
    return commands


def _draw_strip(page: Page, audit: Audit) -> None:
    """The whole episode on one line, each cell showing the worst status under it."""
    cells = page.width - INDENT
    if not audit.lines or cells < MIN_STRIP_CELLS:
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
        ticks = {time_s: facts.minutes(time_s) for time_s in _ticks(length, cells, TIME_STEPS_S)}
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
    for finding in facts.standing(audit.findings, facts.waived_ids(audit)):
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
