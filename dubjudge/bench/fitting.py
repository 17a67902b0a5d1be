"""Fit one dimension's ordered logit to labelled pairs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dubjudge.judges.acoustic.calibration import DimensionModel
from dubjudge.judges.acoustic.opinion import Opinion, joint_doubts

OUTCOMES = ("A", "tie", "B")
# Pulls each weight, in logits per standard deviation of its gap, towards the starting model's.
PRIOR_STRENGTH = 0.05
# This share of the labels is taken to be wrong, so that no single row can bend the fit.
LABEL_NOISE = 0.01
MIN_TIE_BAND = 0.05


@dataclass(frozen=True)
class LabelledPair:
    a: Opinion
    b: Opinion
    winner: str  # one of OUTCOMES
    weight: float = 1.0


def fit_dimension(pairs: Sequence[LabelledPair], start: DimensionModel) -> DimensionModel:
    """Weights stay at 0 or above, so that no fault can ever count in a dub's favour.

    A penalty or doubt that never varies in these pairs keeps the weight that it has in `start`.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    usable = [p for p in pairs if p.a.penalties is not None and p.b.penalties is not None]
    gaps = _table([p.b.penalties for p in usable], start.penalties) - _table(
        [p.a.penalties for p in usable], start.penalties
    )
    doubts = _table([joint_doubts(pair.a, pair.b) for pair in usable], start.doubts)
    truth = np.array([OUTCOMES.index(pair.winner) for pair in usable])
    row_weights = np.array([pair.weight for pair in usable])
    prior = np.array([*start.penalties.values(), start.tie_band, *start.doubts.values()])
    spread = np.concatenate([gaps.std(axis=0), [1.0], doubts.std(axis=0)])
    count = len(start.penalties)

    def cost(parameters: NDArray[np.float64]) -> float:
        lead = gaps @ parameters[:count]
        band = parameters[count] + doubts @ parameters[count + 1 :]
        p_a, p_b = expit(lead - band), expit(-lead - band)
        right = np.choose(truth, [p_a, 1 - p_a - p_b, p_b])
        surprise = -np.log((1 - LABEL_NOISE) * right + LABEL_NOISE / 3)
        drift = PRIOR_STRENGTH * np.sum(((parameters - prior) * spread) ** 2)
        return float(row_weights @ surprise + drift)

    bounds = [(MIN_TIE_BAND if index == count else 0, None) for index in range(len(prior))]
    fitted = minimize(cost, prior, method="L-BFGS-B", bounds=bounds).x.round(3).tolist()
    return start.model_copy(
        update={
            "penalties": dict(zip(start.penalties, fitted[:count], strict=True)),
            "tie_band": fitted[count],
            "doubts": dict(zip(start.doubts, fitted[count + 1 :], strict=True)),
        }
    )


def _table(rows: Sequence[dict[str, float] | None], names: dict[str, float]) -> NDArray[np.float64]:
    values = [[(row or {}).get(name, 0.0) for name in names] for row in rows]
    return np.array(values, dtype=float).reshape(len(rows), len(names))
