"""The terminal report on one line: a `Verdict` or an `Assessment`."""

from collections.abc import Sequence

from rich.console import Console

from dubjudge.core.findings import Finding
from dubjudge.core.kinds import DIMENSIONS
from dubjudge.core.notebook import ORIGIN_WORDS
from dubjudge.core.timeline import Track
from dubjudge.core.verdict import (
    Assessment,
    Candidate,
    DimensionVerdict,
    Overall,
    RowError,
    Verdict,
)
from dubjudge.report.page import STYLES, Page, Part
from dubjudge.report.timeline import Row, draw_timeline

# Every paragraph hangs from this column, so that the labels can be read down the left edge.
TEXT_COLUMN = len("Pronunciation") + 2


def print_result(
    console: Console, result: Verdict | Assessment, tracks: Sequence[Track] = ()
) -> None:
    """Print the report. `tracks` holds the reference's and then each dub's, or is empty."""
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
    # Where nothing but measurement had a say, "measured" on every finding would be noise.
    origins = {finding.origin for dub in dubs.values() for finding in dub.findings}
    with_origins = origins != {"measured"} or result.signature.startswith("judge:omni")
    for label, dub in dubs.items():
        _add_dub(page, label, dub, with_origins=with_origins)

    no_tracks: Sequence[Track | None] = [None] * (len(dubs) + 1)
    reference_track, *dub_tracks = tracks or no_tracks
    rows = [Row(k, track, dubs[k].findings) for k, track in zip(dubs, dub_tracks, strict=True)]
    draw_timeline(page, [Row("Ref", reference_track), *rows])
    page.blank()
    # Spaces let it wrap between its parts.
    page.line((result.signature.replace("|", " | ").replace(",", ", "), "dim"))
    page.print()


def print_row_error(console: Console, row: RowError) -> None:
    page = Page(console)
    if row.id is not None:
        page.line(("Line ", "dim"), (row.id, "bold"))
    page.entry(("Not judged", STYLES["fail"]), row.error, column=TEXT_COLUMN, indent=0)
    page.print()


def describe_span(finding: Finding) -> str:
    start, end = f"{finding.start_s:.2f}", f"{finding.end_s:.2f}"
    return f"{start} s" if start == end else f"{start}–{end} s"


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


def _add_dub(page: Page, label: str, dub: Candidate, *, with_origins: bool) -> None:
    title = label if label == "Dub" else f"Dub {label}"
    page.blank()
    page.rule(
        (title.ljust(TEXT_COLUMN), STYLES.get(label, "bold")),
        (dub.status.upper(), STYLES[dub.status]),
    )
    page.entry(("Heard", "dim"), dub.transcript or ("(no words)", "dim"), column=TEXT_COLUMN)
    if not dub.findings:
        page.entry(("Findings", "dim"), "None.", column=TEXT_COLUMN)
    for number, finding in enumerate(dub.findings, 1):
        style = STYLES[finding.severity]
        page.entry(
            (f"{number} {finding.severity}", style),
            (finding.kind.replace("_", " "), "bold"),
            f"  {describe_span(finding)}",
            (f"  {ORIGIN_WORDS[finding.origin]}", "dim") if with_origins else "",
            column=TEXT_COLUMN,
        )
        page.line(finding.message, indent=TEXT_COLUMN)
        if finding.fix:
            page.line(("Fix: ", "dim"), finding.fix, indent=TEXT_COLUMN)


def _heading(name: str) -> Part:
    return (name.title().ljust(TEXT_COLUMN), "bold")


def _outcome(winner: str, probability: float | None) -> list[Part]:
    return [(winner, STYLES[winner]), "" if probability is None else f" ({probability:.2f})"]
