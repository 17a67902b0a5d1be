"""Pearson's and Spearman's correlation per dimension, over resampled groups."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from dubjudge.evaluation.metrics import Numbers, ratio
from dubjudge.evaluation.resampling import RESAMPLES, estimate
from dubjudge.evaluation.rubrics.figures import Correlation
from dubjudge.evaluation.rubrics.outcome import Outcome

# Any two points lie on a line.
MIN_POINTS = 3
_RESAMPLES_AT_ONCE = 100


def correlate(
    outcomes: Sequence[Outcome], names: Sequence[str], averaged: Collection[str], seed: int
) -> tuple[dict[str, Correlation], Correlation | None]:
    """Each of `names` that has labels, and the mean over those of them that are `averaged`."""
    groups = {group: place for place, group in enumerate(sorted({o.group for o in outcomes}))}
    figures: dict[str, Correlation] = {}
    draws: dict[str, Numbers] = {}
    for name in names:
        labelled = [each for each in outcomes if name in each.labels.scores]
        points = [
            (groups[each.group], each.labels.scores[name], score)
            for each in labelled
            if each.rating and (score := each.rating.scores.get(name)) is not None
        ]
        if labelled:
            draws[name] = _draws(np.array(points).reshape(-1, 3), len(groups), seed)
            figures[name] = _figure(draws[name], len(points), len(labelled) - len(points))
    counted = [name for name in figures if name in averaged]
    if len(counted) < 2:
        return figures, None
    # One dimension with no figure leaves the mean without one, or failing would raise it.
    mean = np.mean([draws[name] for name in counted], axis=0)
    rows = max(figures[name].pearson.n for name in counted)
    return figures, _figure(mean, rows, max(figures[name].unscored for name in counted))


def pearson(weights: Numbers, x: Numbers, y: Numbers) -> Numbers:
    """For each row of `weights`, which says how often each point was drawn."""
    total = weights.sum(axis=-1, keepdims=True)

    def centred(values: Numbers) -> Numbers:
        deviations = values - ratio((weights * values).sum(axis=-1, keepdims=True), total)
        # The mean of equal numbers can miss them by a rounding error, which is no spread.
        return np.where(np.abs(deviations) > 1e-12 * np.abs(values), deviations, 0)

    x, y = centred(x), centred(y)
    spread = np.sqrt((weights * x**2).sum(axis=-1) * (weights * y**2).sum(axis=-1))
    values = ratio((weights * x * y).sum(axis=-1), spread)
    return np.where((weights > 0).sum(axis=-1) >= MIN_POINTS, values, np.nan)


def ranks(weights: Numbers, values: Numbers) -> Numbers:
    """Each point's rank among those drawn, less a half. Equal values share their mean rank."""
    order = np.argsort(values)
    _, starts, level = np.unique(values[order], return_index=True, return_inverse=True)
    drawn = np.add.reduceat(weights[:, order], starts, axis=-1)
    return (drawn.cumsum(axis=-1) - drawn / 2)[:, level[np.argsort(order)]]


def _draws(points: Numbers, groups: int, seed: int) -> Numbers:
    """Pearson's and Spearman's: first as observed, and then in every resample."""
    if len(points) < MIN_POINTS:
        return np.full((2, 1 + RESAMPLES), np.nan)
    group, label, score = points.T
    drawn = (each[:, group.astype(int)] for each in _group_weights(groups, seed))
    return np.hstack(
        [[pearson(w, label, score), pearson(w, ranks(w, label), ranks(w, score))] for w in drawn]
    )


def _group_weights(groups: int, seed: int) -> Iterator[Numbers]:
    """The same for every dimension, so that their mean has an interval too."""
    yield np.ones((1, groups))
    rng = np.random.default_rng(seed)
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        yield rng.multinomial(groups, np.full(groups, 1 / groups), _RESAMPLES_AT_ONCE).astype(float)


def _figure(draws: Numbers, rows: int, unscored: int) -> Correlation:
    linear, by_rank = (estimate(each, np.array([rows])) for each in draws)
    return Correlation(pearson=linear, spearman=by_rank, unscored=unscored)
