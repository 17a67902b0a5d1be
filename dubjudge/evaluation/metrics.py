"""Measures as plain functions of counts, and their intervals by a bootstrap over groups of rows.

No data gives NaN, never 0. Leading axes are carried through, so that one call scores every
resample: position 0 is the figure as observed.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dubjudge.core.spans import Seconds, Span, merge_spans, total_s
from dubjudge.evaluation.figures import Estimate

Numbers = NDArray[np.float64]
Key = tuple[object, ...]
Counts = defaultdict[Key, float]

# A click lasts a millisecond, so two marks on the same click would hardly overlap.
MIN_SPAN_S: Seconds = 0.1
# Any two points lie on a line.
_MIN_POINTS = 3
RESAMPLES = 2000
CONFIDENCE = 0.95
# Bounds the memory of the weights, however many source lines there are.
_RESAMPLES_AT_ONCE = 100
_BATCHES = range(RESAMPLES // _RESAMPLES_AT_ONCE)
_ROUNDING_ERROR = 1e-9


def ratio(part: ArrayLike, whole: ArrayLike) -> Numbers:
    whole = np.asarray(whole, dtype=float)
    return np.asarray(part, dtype=float) / np.where(whole > 0, whole, np.nan)


def accuracy(confusion: Numbers) -> Numbers:
    """Rows are labels and columns answers. Columns past the last label are abstentions."""
    return ratio(np.trace(confusion, axis1=-2, axis2=-1), confusion.sum(axis=(-2, -1)))


def macro_f1(confusion: Numbers) -> Numbers:
    """The mean F1 of the classes that some label uses. An abstention is a miss."""
    right = np.diagonal(confusion, axis1=-2, axis2=-1)
    labelled, answered = confusion.sum(axis=-1), confusion.sum(axis=-2)[..., : right.shape[-1]]
    f1 = ratio(2 * right, labelled + answered)
    # One stray answer in a class that has no labels would otherwise cost a third of the score.
    return ratio(np.where(labelled > 0, f1, 0).sum(axis=-1), (labelled > 0).sum(axis=-1))


def calibration_error(answers: Numbers, confidence: Numbers, right: Numbers) -> Numbers:
    """Expected calibration error, from each bin's answers, summed confidence and right answers."""
    return ratio(np.abs(confidence - right).sum(axis=-1), answers.sum(axis=-1))


def coincidences(votes: Numbers) -> Numbers:
    """One item's part of Krippendorff's coincidence matrix, from two or more votes by class."""
    return (np.outer(votes, votes) - np.diag(votes)) / (votes.sum() - 1)


def krippendorff_alpha(coincidence: Numbers) -> Numbers:
    """Nominal alpha: 1 is full agreement and 0 is chance. NaN if only one class was ever used."""
    by_class = coincidence.sum(axis=-1)
    total = by_class.sum(axis=-1)
    disagreeing = total - np.trace(coincidence, axis1=-2, axis2=-1)
    return 1 - ratio((total - 1) * disagreeing, total**2 - (by_class**2).sum(axis=-1))


def span_iou(first: Span, second: Span, min_span_s: Seconds = MIN_SPAN_S) -> float:
    """Intersection over union, once each span is widened about its middle to `min_span_s`."""
    first, second = _widened(first, min_span_s), _widened(second, min_span_s)
    overlap_s = first.overlap_s(second)
    return overlap_s / (first.duration_s + second.duration_s - overlap_s) if overlap_s else 0.0


def union_iou(labelled: Sequence[Span], found: Sequence[Span]) -> float:
    """The time that both cover, over the time that either does."""
    first, second = (merge_spans(map(_widened, spans)) for spans in (labelled, found))
    shared_s = sum(a.overlap_s(b) for a in first for b in second)
    return shared_s / (total_s(first) + total_s(second) - shared_s) if shared_s else 0.0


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
    return np.where((weights > 0).sum(axis=-1) >= _MIN_POINTS, values, np.nan)


def ranks(weights: Numbers, values: Numbers) -> Numbers:
    """Each point's rank among those drawn, less a half. Equal values share their mean rank."""
    order = np.argsort(values)
    _, starts, level = np.unique(values[order], return_index=True, return_inverse=True)
    drawn = np.add.reduceat(weights[:, order], starts, axis=-1)
    return (drawn.cumsum(axis=-1) - drawn / 2)[:, level[np.argsort(order)]]


class Totals:
    """Each count, summed: first as observed, and then in every resample."""

    def __init__(self, columns: Mapping[Key, int], sums: Numbers) -> None:
        self._columns, self._sums = columns, sums

    def __getitem__(self, key: Key) -> Numbers:
        if key not in self._columns:
            return np.zeros(len(self._sums))
        return self._sums[:, self._columns[key]]

    def table(self, prefix: Key, *axes: Sequence[object]) -> Numbers:
        """The counts whose keys are `prefix` and one value from each axis."""
        cells = np.stack([self[(*prefix, *cell)] for cell in product(*axes)], axis=-1)
        return cells.reshape(-1, *map(len, axes))

    def names_after(self, first: str) -> set[str]:
        return {str(key[1]) for key in self._columns if key[0] == first}


class GroupedCounts:
    """Counts by source line, whose rows are always resampled together."""

    def __init__(self, rows: Iterable[tuple[str, Counts]], keys: Iterable[Key] = ()) -> None:
        """`keys` lays out the columns, for two judges' counts to be exchanged."""
        listed = list(rows)
        used = dict.fromkeys([*keys, *(key for _, counts in listed for key in counts)])
        self.columns = {key: column for column, key in enumerate(used)}
        # Sorted, so that the order of the manifest's rows changes no interval.
        lines = {group: line for line, group in enumerate(sorted({group for group, _ in listed}))}
        self.matrix = np.zeros((len(lines), len(self.columns)))
        for group, counts in listed:
            self.matrix[lines[group], [self.columns[key] for key in counts]] += [*counts.values()]

    def bootstrap(self, seed: int) -> Totals:
        """The same seed and groups give the same resamples, which pairs two judges' totals."""
        drawn = (weights @ self.matrix for weights in _group_weights(len(self.matrix), seed))
        return Totals(self.columns, np.vstack([self.matrix.sum(axis=0), *drawn]))


def bootstrap_correlations(points: Numbers, groups: int, seed: int) -> Numbers:
    """Pearson's and Spearman's correlation of `points`, whose rows are (group, label, score)."""
    if len(points) < _MIN_POINTS:
        return np.full((2, 1 + RESAMPLES), np.nan)
    group, label, score = points.T
    weights = chain([np.ones((1, groups))], _group_weights(groups, seed))
    drawn = (each[:, group.astype(int)] for each in weights)
    return np.hstack(
        [[pearson(w, label, score), pearson(w, ranks(w, label), ranks(w, score))] for w in drawn]
    )


def exchange_lines(first: GroupedCounts, second: GroupedCounts, seed: int) -> tuple[Totals, Totals]:
    """Two judges' totals, had they swapped their answers on a random half of the source lines."""
    rng, gap = np.random.default_rng(seed), second.matrix - first.matrix
    coins = (rng.integers(2, size=(_RESAMPLES_AT_ONCE, len(gap))) for _ in _BATCHES)
    moved = np.vstack([np.zeros(gap.shape[1]), *(each @ gap for each in coins)])
    return (
        Totals(first.columns, first.matrix.sum(axis=0) + moved),
        Totals(first.columns, second.matrix.sum(axis=0) - moved),
    )


def estimate(values: Numbers, count: Numbers) -> Estimate:
    """The observed value, with the percentile interval of the resamples that have one."""
    observed, resampled = float(values[0]), values[1:][np.isfinite(values[1:])]
    n = round(float(count[0]))
    if np.isnan(observed):
        return Estimate(value=None, interval=None, n=n)
    # Six right out of six never varies, and an interval of 1 to 1 would claim certainty.
    if not resampled.size or np.ptp(resampled) < _ROUNDING_ERROR:
        return Estimate(value=round(observed, 4), interval=None, n=n)
    low, high = np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
    return Estimate(value=round(observed, 4), interval=(round(low, 4), round(high, 4)), n=n)


def share(part: Numbers, whole: Numbers) -> Estimate:
    return estimate(ratio(part, whole), whole)


def p_value(differences: Numbers) -> float | None:
    """How often a difference is as large as the first, the observed one, which counts too."""
    if np.isnan(differences[0]):
        return None
    sizes = np.abs(differences[np.isfinite(differences)])
    return round(float(np.mean(sizes >= sizes[0] - _ROUNDING_ERROR)), 4)


def _widened(span: Span, min_span_s: Seconds = MIN_SPAN_S) -> Span:
    margin_s = max(0.0, min_span_s - span.duration_s) / 2
    return span.padded(margin_s, margin_s)


def _group_weights(groups: int, seed: int) -> Iterator[Numbers]:
    """How often each resample draws each group, a batch of resamples at a time."""
    rng, chances = np.random.default_rng(seed), np.full(groups, 1 / max(groups, 1))
    for _ in _BATCHES:
        if groups:
            yield rng.multinomial(groups, chances, _RESAMPLES_AT_ONCE).astype(float)
        else:
            yield np.zeros((_RESAMPLES_AT_ONCE, 0))
