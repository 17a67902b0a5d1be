"""Fit one dimension's ordered logit to labelled pairs."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dubjudge.judges.acoustic.calibration import MAX_WEIGHT, DimensionModel
from dubjudge.judges.acoustic.opinion import Opinion, joint_uncertainties

Array = NDArray[np.float64]

# Pulls each weight, in logits per standard deviation of its gap, towards the starting model's.
PRIOR_STRENGTH = 0.05
# This share of the labels is taken to be wrong, so that no single row can bend the fit.
LABEL_NOISE = 0.01
MIN_TIE_BAND = 0.05


class PairTable(NamedTuple):
    """A row per pair, with columns in the order of one model's penalties and uncertainties."""

    gaps: Array  # B's penalties less A's
    uncertainties: Array
    shares: Array  # how much each of WINNERS counts

    def rows(self, chosen: NDArray[np.bool_]) -> "PairTable":
        return PairTable(*(column[chosen] for column in self))


def tabulate(
    pairs: Sequence[tuple[Opinion, Opinion]], shares: Array, model: DimensionModel
) -> PairTable:
    a, b = (_table([pair[side].penalties for pair in pairs], model.penalties) for side in (0, 1))
    return PairTable(
        b - a, _table([joint_uncertainties(*pair) for pair in pairs], model.doubts), shares
    )


def fit_table(
    table: PairTable, start: DimensionModel, dropped: Collection[str] = (), min_rows: int = 0
) -> DimensionModel:
    """Weights stay at 0 or above, so that no fault can ever count in a dub's favour.

    `dropped` penalties weigh 0. A weight that bears on under `min_rows` rows stays as it is.
    """
    from scipy.optimize import minimize

    if not len(table.shares):
        return start
    count = len(start.penalties)
    prior = _parameters(start)
    columns = np.column_stack([table.gaps, np.ones(len(table.gaps)), table.uncertainties])
    spread = columns.std(axis=0)
    spread[count] = 1.0
    lowest, highest = np.zeros_like(prior), np.full_like(prior, np.inf)
    lowest[count] = MIN_TIE_BAND
    is_rare = np.count_nonzero(columns, axis=0) < min_rows
    lowest[is_rare] = highest[is_rare] = prior[is_rare]
    for index, name in enumerate(start.penalties):
        if name in dropped:
            lowest[index] = highest[index] = prior[index] = 0.0

    def cost(parameters: Array) -> tuple[float, Array]:
        value, slope = _log_loss(table, parameters)
        drift = (parameters - prior) * spread
        return value + PRIOR_STRENGTH * drift @ drift, slope + 2 * PRIOR_STRENGTH * drift * spread

    bounds = list(zip(lowest, highest, strict=True))
    best = minimize(cost, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
    fitted = np.minimum(best, MAX_WEIGHT).round(3).tolist()
    return start.model_copy(
        update={
            "penalties": dict(zip(start.penalties, fitted[:count], strict=True)),
            "tie_band": fitted[count],
            "doubts": dict(zip(start.doubts, fitted[count + 1 :], strict=True)),
        }
    )


def log_loss(table: PairTable, model: DimensionModel) -> float:
    """The labels' summed log-loss under the model."""
    return _log_loss(table, _parameters(model))[0]


def _log_loss(table: PairTable, parameters: Array) -> tuple[float, Array]:
    """With its gradient."""
    from scipy.special import expit

    count = table.gaps.shape[1]
    lead = table.gaps @ parameters[:count]
    band = parameters[count] + table.uncertainties @ parameters[count + 1 :]
    p_a, p_b = expit(lead - band), expit(-lead - band)
    odds = (1 - LABEL_NOISE) * np.column_stack([p_a, 1 - p_a - p_b, p_b]) + LABEL_NOISE / 3
    pull = (1 - LABEL_NOISE) * table.shares / odds
    by_a = (pull[:, 1] - pull[:, 0]) * p_a * (1 - p_a)
    by_b = (pull[:, 1] - pull[:, 2]) * p_b * (1 - p_b)
    by_lead, by_band = by_a - by_b, -by_a - by_b
    slope = np.concatenate([by_lead @ table.gaps, [by_band.sum()], by_band @ table.uncertainties])
    return float(-np.sum(table.shares * np.log(odds))), slope


def _parameters(model: DimensionModel) -> Array:
    return np.array([*model.penalties.values(), model.tie_band, *model.doubts.values()], float)


def _table(rows: Sequence[dict[str, float] | None], names: dict[str, float]) -> Array:
    values = [[(row or {}).get(name, 0.0) for name in names] for row in rows]
    return np.array(values, dtype=float).reshape(len(rows), len(names))
