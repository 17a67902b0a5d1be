"""The terminal report on one rating, and the summary of many."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from rich.console import Console

from dubjudge.core.notebook import ORIGIN_WORDS
from dubjudge.core.ratings import OVERALL, Marks, Preference, Rating, RatingResult
from dubjudge.core.verdict import RowError
from dubjudge.report.facts import counted, describe_span, kind_words
from dubjudge.report.page import INDENT, STYLES, Page, Part
from dubjudge.report.result import add_left_out, print_row_error, shown_findings

BAR_CELLS = 20
MIN_COLUMN = len("Description") + 2 * INDENT
Scale = tuple[int, int] | None


def print_rating(
    console: Console, result: RatingResult, scale: Scale = None, *, verbose: bool = False
) -> None:
    """With a scale, each score gets a bar."""
    if isinstance(result, RowError):
        print_row_error(console, result)
        return
    page = Page(console)
    bounds = f", from {scale[0]} to {scale[1]}" if scale else ""
    page.line((f"{result.id}  " if result.id else "", "bold"), (result.rubric + bounds, "dim"))
    if isinstance(result, Rating):
        _add_marks(page, result, scale, verbose)
    else:
        for label, marks in (("A", result.a), ("B", result.b)):
            page.rule((label, STYLES[label]))
            _add_marks(page, marks, scale, verbose)
        chance = {"A": result.p_a, "B": 1 - result.p_a}.get(result.winner)
        odds = "" if chance is None else f" ({chance:.2f})"
        page.rule(("Winner  ", "bold"), (result.winner, STYLES[result.winner]), odds)
        page.line(result.rationale, indent=INDENT)
    if verbose:
        page.signature(result.signature)
    page.print()


@dataclass
class RatingTally:
    """Running sums, in constant memory however many rows there are."""

    rows: int = 0
    errors: int = 0
    winners: Counter[str] = field(default_factory=Counter)
    failed_gates: Counter[str] = field(default_factory=Counter)
    scored: Counter[str] = field(default_factory=Counter)
    sums: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    unassessed: int = 0

    def add(self, result: RatingResult) -> None:
        self.rows += 1
        if isinstance(result, RowError):
            self.errors += 1
        elif isinstance(result, Preference):
            self.winners[result.winner] += 1
        else:
            self.unassessed += result.overall is None
            self.failed_gates.update(k for k, passed in result.gates.items() if passed is False)
            for name, score in result.scores.items():
                if score is not None:
                    self.scored[name] += 1
                    self.sums[name] += score


def print_rating_summary(console: Console, tally: RatingTally, out_name: str, scale: Scale) -> None:
    page, column = Page(console), _column([*tally.scored])
    page.line((f"Wrote {counted(tally.rows, 'row')} to ", "bold"), out_name)
    for name, count in tally.scored.items():
        score = _score(page, tally.sums[name] / count, scale)
        page.entry(_label(name), *score, (f"  mean of {count}", "dim"), column=column)
    for label, counts in (("Winners", tally.winners), ("Failed", tally.failed_gates)):
        if counts:
            listed = ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))
            page.entry((label, "dim"), listed, column=column)
    if tally.unassessed:
        page.entry(("Unknown", "dim"), str(tally.unassessed), column=column)
    errors = (str(tally.errors), STYLES["fail"] if tally.errors else "")
    page.entry(("In error", "dim"), errors, column=column)
    page.print()


def _add_marks(page: Page, marks: Marks, scale: Scale, verbose: bool) -> None:
    column = _column([*marks.gates, *marks.scores])
    outcomes: dict[str, list[Part]] = {}
    for name, has_passed in marks.gates.items():
        word = {True: "pass", False: "fail", None: "unknown"}[has_passed]
        outcomes[name] = [(word, STYLES[word])]
    outcomes |= {name: _score(page, score, scale) for name, score in marks.scores.items()}
    for name, outcome in outcomes.items():
        page.entry(_label(name), *outcome, column=column)
        if reason := marks.reasons.get(name):
            page.line(reason, indent=column)
    if marks.description:
        page.entry(("Description", "dim"), marks.description, column=column)
    shown = shown_findings(marks.findings, verbose)
    for finding in shown:
        kind = (kind_words(finding), "bold")
        where = f"  {describe_span(finding)}  "
        origin = (ORIGIN_WORDS[finding.origin], "dim")
        page.entry((finding.severity, STYLES[finding.severity]), kind, where, origin, column=column)
        page.line(finding.message, indent=column)
    add_left_out(page, marks.findings, shown, "--verbose", column)


def _score(page: Page, score: float | None, scale: Scale) -> list[Part]:
    if score is None:
        return [("unknown", STYLES["unknown"])]
    if scale is None:
        return [f"{score:.2f}"]
    filled = round(BAR_CELLS * (score - scale[0]) / (scale[1] - scale[0]))
    full, empty = "█░" if page.can_show("█░") else "#."
    return [f"{score:.2f}".ljust(6), (full * filled, "cyan"), (empty * (BAR_CELLS - filled), "dim")]


def _label(name: str) -> Part:
    return (name.replace("_", " ").capitalize(), "bold" if name == OVERALL else "")


def _column(names: list[str]) -> int:
    return max([MIN_COLUMN, *(len(name) + 2 * INDENT for name in names)])
