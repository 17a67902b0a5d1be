"""A ranking as tables that fit 80 columns."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from dubjudge.evaluation.metrics import CONFIDENCE
from dubjudge.evaluation.tables import Cell, heading, signature_text, table
from dubjudge.ranking.figures import Board, LineChoice, Ranking, Standing
from dubjudge.ranking.leaderboard import joined
from dubjudge.report.facts import counted
from dubjudge.report.page import INDENT, Page

PROBLEMS_SHOWN = 5
TEXT_COLUMN = 12
# With fewer, two systems show no gap even if one wins every line.
MIN_LINES_FOR_A_GAP = 6


def print_ranking(console: Console, ranking: Ranking, out: Path | None = None) -> None:
    """`out` is the file that the choices were written to."""
    page = Page(console)
    page.line(("Ranking of ", "bold"), ranking.input)
    page.blank()
    page.line((ranking.answer, "bold"))
    for name, board in ranking.boards.items():
        _board(page, name, board)
    _rates(page, ranking)
    _problems(page, ranking)
    _key(page, ranking)
    if out:
        page.blank()
        page.line(_describe_choices(ranking.choices, out))
    page.print()


def _describe_choices(choices: Sequence[LineChoice], out: Path) -> str:
    counts = {
        "the best two cannot be told apart": sum(bool(each.tied_with) for each in choices),
        "no take is usable": sum(each.status in ("fail", None) for each in choices),
    }
    said = "".join(f" On {count}, {words}." for words, count in counts.items() if count)
    return f"{out} has the best take of each of {counted(len(choices), 'line')}.{said}"


def rank_text(place: Standing) -> str:
    """Such as "1-3" for a system that shares the first three ranks."""
    if place.rank is None:
        return "?"
    return str(place.rank) + (f"-{place.lowest_rank}" if place.lowest_rank != place.rank else "")


def board_finding(board: Board) -> str:
    if not board.comparisons:
        return "unknown"
    return "" if any(gap.is_gap for gap in board.gaps) else "no gap"


def _board(page: Page, name: str, board: Board) -> None:
    heading(page, ": ".join(filter(None, (name[:1].upper() + name[1:], board_finding(board)))))
    if not board.comparisons:
        page.line("No pair of systems could be judged in this.", indent=INDENT)
        return
    width = max(len(rank_text(place)) for place in board.places)
    rows: list[list[Cell]] = [
        [
            f"{rank_text(place):<{width}}  {place.system}",
            place.win_rate if place.rank else "unknown",
            place.win_rate.n,
        ]
        for place in board.places
    ]
    table(page, ["", "win rate", "lines"], rows)
    if unknown := board.unknown_comparisons:
        words = f"Left out as unknown: {counted(unknown, 'comparison')}."
        page.line((words, "dim"), indent=INDENT)


def _rates(page: Page, ranking: Ranking) -> None:
    if not ranking.rates:
        return
    heading(page, "Failures")
    rates = ranking.rates_in_order()
    table(
        page,
        ["", "failure rate", "review rate", "takes"],
        [[name, each.failure, each.review, each.failure.n] for name, each in rates.items()],
    )
    for name, each in rates.items():
        absent = {"missing": each.missing, "unreadable": each.unreadable}
        if said := [f"{count} {cause}" for cause, count in absent.items() if count]:
            page.line(f"{name}: {joined(said)}, counted as failed.", indent=INDENT)
        if each.unjudged:
            page.line(f"{name}: {each.unjudged} not judged, and left out.", indent=INDENT)


def _problems(page: Page, ranking: Ranking) -> None:
    if ranking.problems:
        heading(page, "Not judged")
    for problem in ranking.problems[:PROBLEMS_SHOWN]:
        whose = ", ".join(filter(None, (problem.line, problem.system)))
        page.line(f"{whose}: " if whose else "", problem.error, indent=INDENT)
    if len(ranking.problems) > PROBLEMS_SHOWN:
        page.line(f"--json lists all {len(ranking.problems)}.", indent=INDENT)


def _key(page: Page, ranking: Ranking) -> None:
    entries = [
        ("Win rate", "Bradley-Terry chance of beating another system; a tie counts half."),
        ("Ranks", "Systems share ranks, such as 1-2, if no gap was shown between them."),
        (
            "Brackets",
            f"{CONFIDENCE:.0%} intervals from {ranking.resamples} resamples of "
            f"{counted(ranking.source_lines, 'source line')} (seed {ranking.seed}).",
        ),
    ]
    if ranking.source_lines < MIN_LINES_FOR_A_GAP:
        entries.append(("Lines", f"Too few: it takes {MIN_LINES_FOR_A_GAP} or more to show a gap."))
    entries += [("Judge", signature_text(each)) for each in ranking.signatures]
    page.blank()
    for label, text in entries:
        page.entry((label, "dim"), text, column=TEXT_COLUMN)
