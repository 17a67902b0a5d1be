"""The terminal report on one line, a `Verdict` or an `Assessment`, with its timeline."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from rich.console import Console

from dubjudge.core.audit import AuditLine
from dubjudge.core.excerpts import SpeechTimeline
from dubjudge.core.findings import Finding
from dubjudge.core.kinds import DIMENSIONS
from dubjudge.core.notebook import ORIGIN_WORDS
from dubjudge.core.spans import Seconds, Span
from dubjudge.core.verdict import (
    Assessment,
    Candidate,
    DimensionVerdict,
    Overall,
    RowError,
    Verdict,
)
from dubjudge.report.causes import line_causes
from dubjudge.report.facts import counted, describe_span, kind_words
from dubjudge.report.page import INDENT, STYLES, Page, Part

# Every paragraph hangs from this column, so that the labels can be read down the left edge.
TEXT_COLUMN = len("Pronunciation") + 2

LABEL_WIDTH = 7
MIN_CELLS = 10
MAX_LANES = 6
MIN_TICK_CELLS = 8
TICK_STEPS_S = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300)

_Cell = tuple[str, str]  # a character and its style
_EMPTY: _Cell = (" ", "")


class _TimelineRow(NamedTuple):
    """One clip. Without a track, only its findings are drawn."""

    label: str
    track: SpeechTimeline | None
    findings: Sequence[Finding] = ()


class _Glyphs(NamedTuple):
    speech: str
    pause: str
    silence: str
    finding: str
    axis: str
    tick: str


_BLOCKS = _Glyphs("▆", "▁", "·", "━", "─", "┬")
_ASCII = _Glyphs("#", "_", ".", "=", "-", "+")


class _TimeAxis(NamedTuple):
    cells: int
    length_s: Seconds

    def cover(self, span: Span) -> range:
        """The cells under a span: at least one, so that a click still shows."""
        start, end = (round(time_s / self.length_s * self.cells) for time_s in span)
        start = min(start, self.cells - 1)
        return range(start, min(max(end, start + 1), self.cells))


def print_result(
    console: Console,
    result: Verdict | Assessment,
    tracks: Sequence[SpeechTimeline] = (),
    *,
    verbose: bool = False,
    option: str = "--verbose",
) -> None:
    """Print the report. `tracks` holds the reference's and then each dub's, or is empty.

    `option` is how the reader would ask for `verbose`.
    """
    page = Page(console)
    if result.id is not None:
        page.line(("Line ", "dim"), (result.id, "bold"))
        page.blank()
    page.rule(("Reference anchor", "bold"))
    for name, sentence in result.anchor:
        page.entry((name.title(), "dim"), sentence, column=TEXT_COLUMN)
    page.blank()

    dubs: dict[str, Candidate]
    if isinstance(result, Verdict):
        dubs = {"A": result.candidates.a, "B": result.candidates.b}
        for name, dimension in result.dimensions.items():
            _add_dimension(page, name, dimension)
        _add_overall(page, result.overall)
    else:
        dubs = {"Dub": result}
        _add_observations(page, result)
    # Where every finding was measured, saying so on each would be noise.
    origins = {finding.origin for dub in dubs.values() for finding in dub.findings}
    with_origins = origins != {"measured"} or result.signature.startswith("judge:omni")
    shown = {label: shown_findings(dub.findings, verbose) for label, dub in dubs.items()}
    for label, dub in dubs.items():
        _add_dub(page, label, dub, shown[label], with_origins=with_origins)
        add_left_out(page, dub.findings, shown[label], option, TEXT_COLUMN)

    no_tracks: Sequence[SpeechTimeline | None] = [None] * (len(dubs) + 1)
    reference_track, *dub_tracks = tracks or no_tracks
    rows = [
        _TimelineRow(label, track, shown[label])
        for label, track in zip(dubs, dub_tracks, strict=True)
    ]
    _draw_timeline(page, [_TimelineRow("Ref", reference_track), *rows])
    if verbose:
        page.blank()
        page.signature(result.signature)
    page.print()


def shown_findings(findings: Sequence[Finding], verbose: bool) -> list[Finding]:
    return [finding for finding in findings if verbose or finding.severity != "minor"]


def add_left_out(
    page: Page, findings: Sequence[Finding], shown: Sequence[Finding], option: str, column: int
) -> None:
    if count := len(findings) - len(shown):
        words = (
            f"{counted(count, 'minor finding')}; {option} shows {'it' if count == 1 else 'them'}."
        )
        page.entry(("Left out", "dim"), (words, "dim"), column=column)


def print_row_error(console: Console, row: RowError) -> None:
    page = Page(console)
    if row.id is not None:
        page.line(("Line ", "dim"), (row.id, "bold"))
    page.entry(("Not judged", STYLES["fail"]), row.error, column=TEXT_COLUMN, indent=0)
    page.print()


def _add_dimension(page: Page, name: str, verdict: DimensionVerdict) -> None:
    probability = getattr(verdict.probabilities, verdict.winner, None)
    page.line(_heading(name), *_outcome(verdict.winner, probability))
    if verdict.a == verdict.b:
        page.entry(("Both", "dim"), verdict.a, column=TEXT_COLUMN)
    else:
        page.entry(("A", STYLES["A"]), verdict.a, column=TEXT_COLUMN)
        page.entry(("B", STYLES["B"]), verdict.b, column=TEXT_COLUMN)
    if verdict.tie_note:
        label = "Tie note" if verdict.winner == "tie" else "Why"
        page.entry((label, "dim"), (verdict.tie_note, "dim"), column=TEXT_COLUMN)


def _add_overall(page: Page, overall: Overall) -> None:
    probability = {"A": overall.p_a, "B": 1 - overall.p_a}.get(overall.winner)
    page.blank()
    page.rule(_heading("overall"), *_outcome(overall.winner, probability))
    page.line(overall.rationale, indent=TEXT_COLUMN)


def _add_observations(page: Page, assessment: Assessment) -> None:
    for name in DIMENSIONS:
        score = getattr(assessment.scores, name)
        page.line(_heading(name), ("unknown", "dim") if score is None else f"score {score:.2f}")
        page.line(getattr(assessment.observations, name), indent=TEXT_COLUMN)


def _add_dub(
    page: Page, label: str, dub: Candidate, shown: Sequence[Finding], *, with_origins: bool
) -> None:
    title = label if label == "Dub" else f"Dub {label}"
    page.blank()
    page.rule(
        (title.ljust(TEXT_COLUMN), STYLES.get(label, "bold")),
        (dub.status.upper(), STYLES[dub.status]),
    )
    page.entry(("Heard", "dim"), dub.transcript or ("(no words)", "dim"), column=TEXT_COLUMN)
    if not dub.findings:
        page.entry(("Findings", "dim"), "None.", column=TEXT_COLUMN)
    causes = _causes_by_effect(dub)
    for number, finding in enumerate(shown, 1):
        style = STYLES[finding.severity]
        page.entry(
            (f"{number} {finding.severity}", style),
            (kind_words(finding), "bold"),
            f"  {describe_span(finding)}",
            (f"  {ORIGIN_WORDS[finding.origin]}", "dim") if with_origins else "",
            column=TEXT_COLUMN,
        )
        page.line(finding.message, indent=TEXT_COLUMN)
        if cause := causes.get(finding.id):
            page.line(("Follows from: ", "dim"), kind_words(cause), indent=TEXT_COLUMN)
        elif finding.fix:
            page.line(("Fix: ", "dim"), finding.fix, indent=TEXT_COLUMN)


def _causes_by_effect(dub: Candidate) -> dict[str, Finding]:
    # A verdict keeps no script, and the transcript is the nearest thing to one.
    line = AuditLine(
        id="line",
        start_s=0,
        end_s=0,
        character=None,
        status=dub.status,
        findings=dub.findings,
        text=dub.transcript,
    )
    return {effect.id: cause.finding for cause in line_causes(line, {}) for effect in cause.effects}


def _heading(name: str) -> Part:
    return (name.title().ljust(TEXT_COLUMN), "bold")


def _outcome(winner: str, probability: float | None) -> list[Part]:
    return [(winner, STYLES[winner]), "" if probability is None else f" ({probability:.2f})"]


def _draw_timeline(page: Page, rows: Sequence[_TimelineRow]) -> None:
    """Add the timeline, with each clip in its own file's time, if there is anything to draw."""
    ends_s = [row.track.duration_s for row in rows if row.track]
    ends_s += [finding.end_s for row in rows for finding in row.findings]
    if not ends_s or page.width - LABEL_WIDTH < MIN_CELLS:
        return
    scale = _TimeAxis(page.width - LABEL_WIDTH, max(*ends_s, TICK_STEPS_S[0]))
    glyphs = _BLOCKS if page.can_show("".join(_BLOCKS)) else _ASCII

    page.blank()
    page.rule(("Timeline", "bold"))
    for row in rows:
        _draw_row(page, row, scale, glyphs)
    _draw_axis(page, scale, glyphs)

    legend = []
    if any(row.track for row in rows):
        legend += [f"{glyphs.speech} speech", f"{glyphs.pause} pause", f"{glyphs.silence} silence"]
    if any(row.findings for row in rows):
        legend.append(f"1{glyphs.finding * 2} finding")
    page.line(("   ".join(legend), "dim"), indent=LABEL_WIDTH)


def _draw_row(page: Page, row: _TimelineRow, scale: _TimeAxis, glyphs: _Glyphs) -> None:
    style = STYLES.get(row.label, "")
    lanes, left_out = _finding_lanes(row.findings, scale, glyphs)
    if row.track:
        lanes.insert(0, _speech_lane(row.track, scale, glyphs, style))
    label = " " * INDENT + row.label
    for lane in lanes:
        page.drawing((label.ljust(LABEL_WIDTH), style or "bold"), *_runs(lane))
        label = ""
    if left_out:
        page.line((f"and {left_out} more, listed above", "dim"), indent=LABEL_WIDTH)


def _speech_lane(
    track: SpeechTimeline, scale: _TimeAxis, glyphs: _Glyphs, style: str
) -> list[_Cell]:
    layers = [(Span(0, track.duration_s), (glyphs.silence, "dim"))]
    if track.speech:
        spoken = Span(track.speech[0].start_s, track.speech[-1].end_s)
        layers.append((spoken, (glyphs.pause, style)))
        layers += [(span, (glyphs.speech, style)) for span in track.speech]
    lane = [_EMPTY] * scale.cells
    for span, cell in layers:
        for index in scale.cover(span):
            lane[index] = cell
    return lane


def _finding_lanes(
    findings: Sequence[Finding], scale: _TimeAxis, glyphs: _Glyphs
) -> tuple[list[list[_Cell]], int]:
    """Put each finding in the first lane with room. Also returns how many found none."""
    lanes = [[_EMPTY] * scale.cells for _ in range(MAX_LANES)]
    left_out = 0
    for number, finding in enumerate(findings, 1):
        start, mark = _mark(number, finding, scale, glyphs)
        margin = slice(max(start - 1, 0), start + len(mark) + 1)
        lane = next((lane for lane in lanes if set(lane[margin]) == {_EMPTY}), None)
        if lane is None:
            left_out += 1
        else:
            lane[start : start + len(mark)] = [(c, STYLES[finding.severity]) for c in mark]
    return [lane for lane in lanes if set(lane) != {_EMPTY}], left_out


def _mark(number: int, finding: Finding, scale: _TimeAxis, glyphs: _Glyphs) -> tuple[int, str]:
    """A finding's first cell and its text: the number, a bar over its span, and its kind."""
    cells = scale.cover(Span(finding.start_s, finding.end_s))
    bar = str(number).ljust(len(cells), glyphs.finding)
    start = min(cells.start, scale.cells - len(bar))
    name = kind_words(finding)
    if len(bar) >= len(name) + 6:
        return start, f"{number}{glyphs.finding} {name} ".ljust(len(bar), glyphs.finding)
    if start + len(bar) + len(name) < scale.cells:
        return start, f"{bar} {name}"
    if start > len(name):
        return start - len(name) - 1, f"{name} {bar}"
    return start, bar


def _draw_axis(page: Page, scale: _TimeAxis, glyphs: _Glyphs) -> None:
    min_step_s = scale.length_s / scale.cells * MIN_TICK_CELLS
    step_s = next((step for step in TICK_STEPS_S if step >= min_step_s), math.ceil(min_step_s))
    axis = [glyphs.axis] * scale.cells
    labels = ""
    for tick in range(int(scale.length_s / step_s) + 1):
        cell = scale.cover(Span(tick * step_s, tick * step_s)).start
        axis[cell] = glyphs.tick
        label = f"{tick * step_s:g} s"
        if cell + len(label) <= scale.cells:
            labels = labels.ljust(cell) + label
    for line in ("".join(axis), labels):
        page.drawing(" " * LABEL_WIDTH, (line, "dim"))


def _runs(lane: list[_Cell]) -> list[Part]:
    runs = groupby(lane, key=lambda cell: cell[1])
    return [("".join(character for character, _ in cells), style) for style, cells in runs]
