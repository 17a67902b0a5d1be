"""Boosted trees that tell a fault from speech that resembles it.

`scripts/fit_local_defects.py` writes the JSON files beside the detectors.
"""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from dubjudge.core.spans import Span
from dubjudge.evidence.artifacts.defect import MAX_STRENGTH, NOTICEABLE, PLAIN

Floats = NDArray[np.float64]
FAINT = 0.3
ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Suspects:
    """The places where a fault might be, with a row of measurements for each."""

    spans: list[Span]
    features: Floats


@dataclass(frozen=True)
class Trees:
    """The nodes of all trees in flat arrays. A leaf has feature -1 and its output as `value`."""

    roots: NDArray[np.intp]
    feature: NDArray[np.intp]
    value: Floats  # a row at or under this goes left, which is the next node
    right: NDArray[np.intp]
    bias: float
    noticeable: float  # the log-odds of that strength
    plain: float

    def log_odds(self, features: Floats) -> Floats:
        parts = range(0, len(features), ROWS_AT_ONCE)
        return np.concatenate([[], *(self._walk(features[i : i + ROWS_AT_ONCE]) for i in parts)])

    def strength(self, log_odds: float, size: float) -> float:
        """Doubt keeps a fault under `PLAIN`; past that, its `size` on the same scale decides."""
        if log_odds >= self.plain:
            return min(size, MAX_STRENGTH)
        steps = [self.noticeable - 1, self.noticeable, self.plain]
        return min(size, float(np.interp(log_odds, steps, [FAINT, NOTICEABLE, PLAIN], left=0)))

    def _walk(self, features: Floats) -> Floats:
        node = np.tile(self.roots, (len(features), 1))
        rows = np.arange(len(features))[:, None]
        while (inner := self.feature[node] >= 0).any():
            goes_left = features[rows, self.feature[node]] <= self.value[node]
            node = np.where(inner, np.where(goes_left, node + 1, self.right[node]), node)
        return self.bias + self.value[node].sum(axis=1)


@cache
def load_trees(name: str) -> Trees:
    path = files("dubjudge.evidence.artifacts.local") / f"{name}.json"
    stored = json.loads(path.read_text(encoding="utf-8"))
    arrays = (np.array(stored[key]) for key in ("roots", "feature", "value", "right"))
    roots, feature, value, right = arrays
    return Trees(
        roots, feature, value, right, stored["bias"], stored["noticeable"], stored["plain"]
    )


def confidence(log_odds: float) -> float:
    """Short of certainty, because the trees have seen only faults that were made for them."""
    return float(0.98 / (1 + np.exp(-log_odds / 2)))
