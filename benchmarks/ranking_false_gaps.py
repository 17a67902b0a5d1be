"""How often `dubjudge rank` shows a gap between simulated systems that are equal.

usage: python benchmarks/ranking_false_gaps.py

Each system draws a quality per line and the higher one wins, so no tie makes the test easier.
"""

from itertools import combinations

import numpy as np

from dubjudge.ranking.figures import Match
from dubjudge.ranking.leaderboard import leaderboard

# Each system's mean quality, the lines, the share of takes that are missing, and the trials.
CASES = (
    *(((0, 0), lines, 0.0, 500) for lines in (3, 6, 20, 200)),
    *(((0, 0, 0, 0), lines, 0.0, 300) for lines in (6, 12, 100)),
    ((0, 0, 1, -1), 30, 0.3, 300),
    *(((0,) * 8, lines, 0.0, 150) for lines in (12, 50)),
)


def simulate(means, lines, missing, rng):
    qualities = rng.normal(means, size=(lines, len(means)))
    is_there = rng.random(qualities.shape) >= missing
    matches = [
        Match(str(line), str(a), str(b), "", "A" if quality[a] > quality[b] else "B")
        for line, quality in enumerate(qualities)
        for a, b in combinations(np.flatnonzero(is_there[line]), 2)
    ]
    return leaderboard(matches, list(map(str, range(len(means)))), int(rng.integers(2**31)))


def false_gaps(means, lines, missing, trials):
    """In how many trials any two equal systems are told apart."""
    rng = np.random.default_rng(0)
    boards = (simulate(means, lines, missing, rng) for _ in range(trials))
    return sum(
        any(gap.is_gap and means[int(gap.ahead)] == means[int(gap.behind)] for gap in board.gaps)
        for board in boards
    )


if __name__ == "__main__":
    for means, lines, missing, trials in CASES:
        count = false_gaps(means, lines, missing, trials)
        print(f"{means}, {lines} lines, {missing:.0%} missing: {count} of {trials}", flush=True)
