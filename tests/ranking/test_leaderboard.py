import io
import math
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from rich.cells import cell_len
from scipy import stats

from benchmarks.ranking_false_gaps import false_gaps
from dubjudge.ranking.figures import Match, Submission
from dubjudge.ranking.leaderboard import leaderboard, rank_systems
from dubjudge.ranking.plot import draw_ranking
from dubjudge.ranking.strengths import fit_strengths
from dubjudge.ranking.terminal import print_ranking
from dubjudge.report.page import open_console

OUTCOMES = {"A": "A", "B": "B", "=": "tie", "?": "unknown"}


def duel(results, a="x", b="y", dimension="overall", prefix=""):
    return [Match(f"{prefix}{n}", a, b, dimension, OUTCOMES[r]) for n, r in enumerate(results)]


def in_order(systems, lines, dimension="overall"):
    return [m for pair in combinations(systems, 2) for m in duel("A" * lines, *pair, dimension)]


def ranks(board):
    return {place.system: (place.rank, place.lowest_rank) for place in board.places}


def test_strengths_are_those_that_made_the_wins():
    strengths = np.array([1.5, 0.2, -0.4, -1.3])
    games = 1000 * np.array([[0, 9, 1, 0], [9, 0, 3, 2], [1, 3, 0, 5], [0, 2, 5, 0]])
    wins = games / (1 + np.exp(strengths[None] - strengths[:, None]))
    assert fit_strengths(wins) == pytest.approx(strengths, abs=1e-3)


def test_a_tie_counts_half_and_unknown_not_at_all():
    board = leaderboard(duel("AA==" * 10 + "???"), ["x", "y"], 0)
    assert board.places[0].win_rate.value == pytest.approx(0.75, abs=0.002)
    assert (board.lines, board.unknown_comparisons) == (40, 3)


@pytest.mark.parametrize(
    "results", ["A", "A" * 5, "A" * 6, "A" * 7 + "B", "A" * 10 + "B", "A" * 3 + "=" * 50, "=" * 9]
)
def test_two_systems_have_a_gap_when_the_sign_test_finds_one(results):
    wins, losses = results.count("A"), results.count("B")
    expected = bool(wins) and stats.binomtest(wins, wins + losses).pvalue < 0.05
    board = leaderboard(duel(results), ["x", "y"], 0)
    assert (board.gaps[0].interval[0] > 0) == expected
    assert ranks(board) == ({"x": (1, 1), "y": (2, 2)} if expected else dict.fromkeys("xy", (1, 2)))


def test_a_system_that_never_loses_is_best_and_finite():
    board = leaderboard(in_order("dcba", 10), list("abcd"), 0)
    assert [(p.system, p.rank) for p in board.places] == list(
        zip("dcba", (1, 2, 3, 4), strict=True)
    )
    assert (board.best, board.worst) == ("d", "a")
    assert all(math.isfinite(place.strength) for place in board.places)


def test_votes_on_one_line_are_not_more_lines():
    assert leaderboard(duel("AAA") * 20, ["x", "y"], 0).best is None


def test_a_gap_rests_on_the_lines_that_link_two_systems():
    apart = duel("AB" * 30, "a", "b") + duel("AB" * 30, "c", "d", prefix="other")
    board = leaderboard(apart + duel("AA", "a", "c", prefix="link"), list("abcd"), 0)
    assert not any(gap.is_gap for gap in board.gaps)
    assert ranks(leaderboard(apart, list("abcd"), 0))["c"] == (None, None)


@pytest.mark.parametrize(("systems", "lines"), [(2, 4), (2, 30), (4, 12)])
def test_equal_systems_are_seldom_told_apart(systems, lines):
    assert false_gaps((0,) * systems, lines, 0.0, trials=50) <= 6


def test_the_order_of_the_input_changes_nothing():
    matches = duel("AAB=AAAB") + duel("BA=A", "y", "z")
    assert rank_systems(matches) == rank_systems(matches[::-1])


def test_rates_count_absent_takes_and_match_clopper_pearson():
    statuses = ["fail", "missing", "unreadable", "review", "unjudged"] + ["pass"] * 16
    takes = [Submission(str(n), "x", status) for n, status in enumerate(statuses)]
    ranking = rank_systems(duel("A" * 17), takes)
    rates = ranking.rates["x"]
    assert (rates.failure.value, rates.review.value, rates.failure.n) == (0.15, 0.05, 20)
    assert rates.failure.interval == pytest.approx(stats.binomtest(3, 20).proportion_ci(), abs=0.02)
    assert (
        ranking.answer == "x is best overall. x lacks 2 of its 20 takes, and is ranked on the rest."
    )


def test_the_answer_names_leads_in_any_dimensions_and_what_is_unknown():
    matches = in_order("xyz", 12) + in_order("xzy", 12, "warmth") + in_order("zyx", 12, "wit")
    ranking = rank_systems(matches + duel("???", dimension="depth"))
    assert ranking.answer == (
        "x is best overall and at warmth; z is best at wit. Could not be judged: depth."
    )
    assert set(ranks(ranking.boards["depth"]).values()) == {(None, None)}
    assert (
        rank_systems(duel("AAB")).answer == "No system is best overall: there is no gap in 3 lines."
    )


@pytest.mark.parametrize("width", [40, 80, 120])
def test_names_stay_text_in_the_report_and_the_plot(width):
    name = "[red]\x1b[2J<script>&\uffff声" + "long" * 12
    ranking = rank_systems(duel("A" * 8, name, dimension="<wit>") + duel("?", dimension="depth"))
    console = open_console(io.StringIO())
    console.width = width
    print_ranking(console, ranking)
    report = console.file.getvalue()
    assert "\x1b" not in report and "[red]" in report and "Depth: unknown" in report
    assert max(map(cell_len, report.splitlines())) <= min(width, 80)
    plot = ElementTree.fromstring(draw_ranking(ranking))
    assert "<script>" in "".join(plot.itertext())
    assert len(plot.findall("{*}circle")) == 2
