"""The one robust outlier test, by the median and the median absolute deviation."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike


def robust_spread(values: ArrayLike) -> float:
    """A standard deviation that outliers do not move."""
    array = np.asarray(values)
    return 1.4826 * float(np.median(np.abs(array - np.median(array))))


class UsualRange(NamedTuple):
    """A value further than `reach` from `middle` is an outlier."""

    middle: float
    reach: float

    @classmethod
    def of(
        cls, values: ArrayLike, spreads: float, min_reach: float = 0.0, max_middle: float = math.inf
    ) -> Self:
        """So many robust standard deviations about the median, or about `±max_middle` if nearer."""
        middle = float(np.clip(np.median(np.asarray(values)), -max_middle, max_middle))
        return cls(middle, max(min_reach, spreads * robust_spread(values)))

    def excess(self, value: float) -> float:
        """How far outside the range it lies; negative inside."""
        return abs(value - self.middle) - self.reach
