"""Sum rows' counts, and do it again over resampled source lines to see how far a figure moves."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product

import numpy as np

from dubjudge.evaluation.figures import Estimate
from dubjudge.evaluation.metrics import Numbers

Key = tuple[object, ...]
Counts = defaultdict[Key, float]

RESAMPLES = 2000
CONFIDENCE = 0.95
# Bounds the memory of the weights, however many source lines there are.
_RESAMPLES_AT_ONCE = 100
_ROUNDING_ERROR = 1e-9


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
        rng, lines = np.random.default_rng(seed), len(self.matrix)
        chances = np.full(lines, 1 / max(lines, 1))

        def draw(size: int) -> Numbers:
            weights = rng.multinomial(lines, chances, size) if lines else np.zeros((size, 0))
            return weights @ self.matrix

        return Totals(self.columns, _resampled(self.matrix.sum(axis=0), draw))


def exchange_lines(first: GroupedCounts, second: GroupedCounts, seed: int) -> tuple[Totals, Totals]:
    """Two judges' totals, had they swapped their answers on a random half of the source lines."""
    rng, gap = np.random.default_rng(seed), second.matrix - first.matrix
    moved = _resampled(
        np.zeros(gap.shape[1]), lambda size: rng.integers(2, size=(size, len(gap))) @ gap
    )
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


def p_value(differences: Numbers) -> float | None:
    """How often a difference is as large as the first, the observed one, which counts too."""
    if np.isnan(differences[0]):
        return None
    sizes = np.abs(differences[np.isfinite(differences)])
    return round(float(np.mean(sizes >= sizes[0] - _ROUNDING_ERROR)), 4)


def _resampled(observed: Numbers, draw: Callable[[int], Numbers]) -> Numbers:
    drawn = (draw(_RESAMPLES_AT_ONCE) for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE))
    return np.vstack([observed, *drawn])
