"""The terminal report of a script: counts by status, and the lines to read first."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.console import Console

from dubjudge.core.audit import ScriptLine
from dubjudge.core.spans import Span, merge_spans
from dubjudge.report import facts
from dubjudge.report.page import STYLES, Page, Part, status_counts
from dubjudge.report.summary import TEXT_COLUMN

LINES_SHOWN = 10
REASONS_SHOWN = 5
IDS_SHOWN = 5


def print_script(console: Console, lines: Sequence[ScriptLine], out: Path | None) -> None:
    page = Page(console)
    counts = status_counts(Counter(line.status for line in lines))
    page.line((f"{facts.counted(len(lines), 'line')}: ", "bold"), *counts)
    flagged = [
        line
        for line in lines
        if any(f.severity != "minor" and f.kind != "unassessed" for f in line.findings)
    ]
    flagged.sort(key=_badness, reverse=True)
    if flagged:
        share = f"  {LINES_SHOWN} of {len(flagged)}" if len(flagged) > LINES_SHOWN else ""
        page.blank()
        page.line(("Read these first", "bold"), (share, "dim"))
    for place, line in enumerate(flagged[:LINES_SHOWN]):
        if place:
            page.blank()
        _add_line(page, line)
    _add_unchecked(page, lines)
    if out or len(flagged) > LINES_SHOWN:
        page.blank()
        page.line(f"Wrote every line to {out}" if out else "Add --out FILE to get every line.")
    page.print()


def _badness(line: ScriptLine) -> tuple[float, ...]:
    found = [finding for finding in line.findings if finding.kind != "unassessed"]
    return *facts.badness(line.status, found), found[0].confidence


def _add_line(page: Page, line: ScriptLine) -> None:
    worst = line.findings[0]
    time = f"  at {facts.minutes(worst.start_s, 1)}" if worst.end_s else ""
    status = (line.status.upper(), STYLES[line.status])
    page.entry(status, (line.id, "bold"), time, column=TEXT_COLUMN)
    findings = [finding for finding in line.findings if finding.kind != "unassessed"]
    # A finding has a place only in the translation, but it quotes the source's words.
    quotes = [words for f in findings for words in re.findall(r'"([^"]+)"', f.message)]
    found = (list(re.finditer(re.escape(words), line.source_text)) for words in quotes)
    in_source = [Span(*matches[0].span()) for matches in found if len(matches) == 1]
    in_target = [
        Span(f.evidence["start_character"], f.evidence["end_character"])
        for f in findings
        if "start_character" in f.evidence
    ]
    page.entry(("Source", "dim"), *_marked(line.source_text, in_source), column=TEXT_COLUMN)
    if line.target_text:
        page.entry(("Target", "dim"), *_marked(line.target_text, in_target), column=TEXT_COLUMN)
    for finding in findings:
        kind = (facts.kind_words(finding), STYLES[finding.severity])
        page.line(kind, f": {finding.message}", indent=TEXT_COLUMN)


def _marked(text: str, places: Iterable[Span]) -> list[Part]:
    """Brackets do the marking, since a log has no colour. A whole line is not marked."""
    parts: list[Part] = []
    done = 0
    for place in merge_spans(places):
        start, end = map(int, place)
        if any(map(str.isalnum, text[:start] + text[end:])):
            parts += [text[done:start], (f"[{text[start:end]}]", "bold underline")]
            done = end
    return [*parts, text[done:]]


def _add_unchecked(page: Page, lines: Sequence[ScriptLine]) -> None:
    """By reason, so that a language which is not covered does not bury the faults."""
    by_reason: dict[str, list[str]] = {}
    for line in lines:
        for finding in line.findings:
            if finding.kind == "unassessed":
                by_reason.setdefault(line.error or finding.message, []).append(line.id)
    if by_reason:
        page.blank()
        page.line(("Not checked", "bold"))
    reasons = sorted(by_reason.items(), key=lambda reason: -len(reason[1]))
    for reason, ids in reasons[:REASONS_SHOWN]:
        more = f" and {len(ids) - IDS_SHOWN} more" if len(ids) > IDS_SHOWN else ""
        names = (", ".join(ids[:IDS_SHOWN]), "bold")
        page.entry(("REVIEW", STYLES["review"]), names, more, column=TEXT_COLUMN)
        page.line(reason, indent=TEXT_COLUMN)
    if rest := sum(len(ids) for _, ids in reasons[REASONS_SHOWN:]):
        page.line((f"and {rest} more", "dim"), indent=TEXT_COLUMN)
