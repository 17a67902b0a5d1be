"""Bradley-Terry strengths, and a bootstrap over source lines that stays honest with few of them.

Each resample weighs the lines at random (the Bayesian bootstrap), together with one imagined line
that goes against the bound in question. Five wins of five therefore still vary. For a rate this
gives the Clopper-Pearson interval, and for two systems the exact sign test.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from dubjudge.evaluation.metrics import CONFIDENCE, RESAMPLES, Numbers, ratio

# Each system also plays this many ties, spread over the others, so that no strength is infinite.
PRIOR_TIES = 0.1
_TAIL = (1 - CONFIDENCE) / 2
_MAX_STEP = 1.0
_TOLERANCE = 1e-4
_MAX_STEPS = 100
# Bounds the memory of the weights, however many source lines there are.
_RESAMPLES_AT_ONCE = 200


@dataclass(frozen=True)
class Fit:
    """Intervals are `[low, high]` on their last axis. `gap_intervals[i, j]` is in win rate."""

    strengths: Numbers
    lines: Numbers
    win_rates: Numbers
    win_rate_intervals: Numbers
    gap_intervals: Numbers


def fit_strengths(wins: Numbers, start: Numbers | None = None) -> Numbers:
    """Centred log strengths from `wins[..., i, j]`, by Newton's method on a whole stack at once."""
    systems = wins.shape[-1]
    diagonal = np.eye(systems)
    wins = wins + (1 - diagonal) * PRIOR_TIES / 2 / (systems - 1)
    games, won = wins + wins.swapaxes(-1, -2), wins.sum(axis=-1)
    strengths = np.zeros(won.shape) + (0.0 if start is None else start)
    for _ in range(_MAX_STEPS):
        chances = _chances(strengths)
        expected = games * chances
        spread = expected * (1 - chances)
        # Only differences are defined, and the added constant keeps the mean where it is.
        curvature = diagonal * spread.sum(axis=-1, keepdims=True) - spread + 1
        step = np.linalg.solve(curvature, (won - expected.sum(axis=-1))[..., None])[..., 0]
        size = np.abs(step).max(axis=-1, keepdims=True)
        strengths = strengths + step / np.maximum(1, size / _MAX_STEP)
        if size.max() < _TOLERANCE:
            break
    return strengths


def fit_with_intervals(wins_by_line: Numbers, seed: int) -> Fit:
    """From `wins_by_line[line, i, j]`. The gaps' intervals hold all together."""
    rng, games = np.random.default_rng(seed), wins_by_line + wins_by_line.swapaxes(1, 2)
    strengths = fit_strengths(wins_by_line.sum(axis=0))
    rates = _win_rates(fit_strengths(_resample(wins_by_line, rng), strengths))
    lines = games.any(axis=2).sum(axis=0)
    swing = _swing_of_a_line(wins_by_line, games)
    gaps = rates[:, :, None] - rates[:, None, :]
    return Fit(
        strengths,
        lines,
        _win_rates(strengths),
        _interval(rates, lines, (0.0, 1.0), _TAIL, rng),
        _interval(gaps, _lines_linking(games), (-swing, swing), _tail_per_pair(len(lines)), rng),
    )


def rate_interval(hits: Numbers, totals: Numbers, seed: int) -> tuple[float, float]:
    """Of `hits.sum() / totals.sum()`, from each line's counts. No total may be 0."""
    rng = np.random.default_rng(seed)
    part, whole = _resample(np.stack([hits, totals], axis=-1), rng).T
    low, high = _interval(part / whole, np.array(len(hits)), (0.0, 1.0), _TAIL, rng).tolist()
    return low, high


def _resample(counts_by_line: Numbers, rng: np.random.Generator) -> Numbers:
    """The counts summed under each resample's weights."""
    size = (_RESAMPLES_AT_ONCE, len(counts_by_line))
    batches = range(RESAMPLES // _RESAMPLES_AT_ONCE)
    return np.vstack([np.tensordot(rng.exponential(size=size), counts_by_line, 1) for _ in batches])


def _interval(
    resampled: Numbers,
    lines: Numbers,
    imagined: tuple[Numbers | float, Numbers | float],
    tail: float,
    rng: np.random.Generator,
) -> Numbers:
    """`imagined` is the figure on the added line: for the low bound, and for the high one."""
    # Its share of the weight is Beta(1, lines). Even quantiles keep the seed out of clear cases.
    evenly = (rng.permutation(RESAMPLES) + 0.5) / RESAMPLES
    share = 1 - np.power.outer(evenly, 1 / lines)
    low, high = ((1 - share) * resampled + share * value for value in imagined)
    return np.stack([np.quantile(low, tail, axis=0), np.quantile(high, 1 - tail, axis=0)], axis=-1)


def _swing_of_a_line(wins_by_line: Numbers, games: Numbers) -> Numbers:
    """How far apart two systems' win rates usually are on a line that separates them, or else 1."""
    rates = ratio(wins_by_line.sum(axis=2), games.sum(axis=2))
    squares = np.nan_to_num(rates[:, :, None] - rates[:, None, :]) ** 2
    return np.sqrt(np.nan_to_num(ratio(squares.sum(axis=0), (squares > 0).sum(axis=0)), nan=1.0))


def _lines_linking(games: Numbers) -> Numbers:
    """How many lines each gap rests on. Through other systems, they add as conductances do."""
    met, own = (games > 0).sum(axis=0), games.any(axis=2).sum(axis=0)
    inverse = np.linalg.inv(np.diag(met.sum(axis=1)) - met + 1)
    resistance = np.add.outer(inverse.diagonal(), inverse.diagonal()) - 2 * inverse
    return 1 / np.maximum(resistance, 1 / np.minimum.outer(own, own))


def _chances(strengths: Numbers) -> Numbers:
    odds = np.exp(strengths)
    return odds[..., :, None] / (odds[..., :, None] + odds[..., None, :])


def _win_rates(strengths: Numbers) -> Numbers:
    """Against each other system in turn. The 0.5 is a system's chance against itself."""
    return (_chances(strengths).sum(axis=-1) - 0.5) / (strengths.shape[-1] - 1)


@cache
def _tail_per_pair(systems: int) -> float:
    """Tukey's: the more pairs there are, the likelier that one differs by chance."""
    from scipy.stats import norm, studentized_range

    return float(norm.sf(studentized_range.ppf(CONFIDENCE, systems, np.inf) / np.sqrt(2)))
