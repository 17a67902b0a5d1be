"""Choose and weigh one dimension's measurements by a team's labels."""

from collections.abc import Sequence

import numpy as np

from dubjudge.calibration.checks import Example, Guess, assign_folds, groups_of
from dubjudge.calibration.fitting import Array, fit_table, surprise, tabulate
from dubjudge.core.kinds import (
    Dimension,
)
from dubjudge.judges.acoustic.calibration import MIN_HALF_SCORE_LOSS, DimensionModel
from dubjudge.judges.acoustic.decision import decide_dimension
from dubjudge.judges.acoustic.opinion import joint_doubts

SELECTION_FOLDS = 3
# Labels that seldom meet a measurement are no evidence against it, so it keeps its weight.
MIN_ROWS_PER_WEIGHT = 10


def can_teach(example: Example, name: Dimension) -> bool:
    opinions = example.a.opinions[name], example.b.opinions[name]
    return example.is_labelled(name) and all(each.penalties is not None for each in opinions)


def refit_dimension(
    name: Dimension, examples: Sequence[Example], shipped: DimensionModel, seed: int
) -> DimensionModel:
    """Drops measurements one at a time, for as long as that helps on lines left out."""
    pairs = [(example.a.opinions[name], example.b.opinions[name]) for example in examples]
    penalties = [opinion.penalties or {} for pair in pairs for opinion in pair]
    doubts = [joint_doubts(*pair) for pair in pairs]
    start = shipped.model_copy(
        update={
            "penalties": _with_measured(shipped.penalties, penalties),
            "doubts": _with_measured(shipped.doubts, doubts),
        }
    )
    table = tabulate(pairs, _shares(name, examples), start)
    folds = assign_folds(groups_of(examples), SELECTION_FOLDS, seed)

    def held_out_loss(dropped: set[str]) -> float:
        return sum(
            surprise(
                table.rows(folds == fold),
                fit_table(table.rows(folds != fold), start, dropped, MIN_ROWS_PER_WEIGHT),
            )
            for fold in range(SELECTION_FOLDS)
        )

    met = zip(start.penalties, np.count_nonzero(table.gaps, axis=0), strict=True)
    in_question = {penalty for penalty, rows in met if rows >= MIN_ROWS_PER_WEIGHT}
    dropped: set[str] = set()
    best_loss = held_out_loss(dropped)
    while len(left := in_question - dropped) > 1:
        loss, penalty = min((held_out_loss(dropped | {each}), each) for each in left)
        if loss >= best_loss:
            break
        best_loss, dropped = loss, dropped | {penalty}
    fitted = fit_table(table, start, dropped, MIN_ROWS_PER_WEIGHT)
    return _on_shipped_scale(fitted, shipped, penalties)


def guess_dimension(name: Dimension, example: Example, model: DimensionModel) -> Guess:
    opinions = example.a.opinions[name], example.b.opinions[name]
    verdict = decide_dimension(name, *opinions, model).verdict
    odds = verdict.probabilities
    chances = (odds.A, odds.tie, odds.B) if odds else (1 / 3,) * 3
    return Guess(verdict.winner, float(-np.log(chances) @ example.shares(name)))


def chance_losses(name: Dimension, examples: Sequence[Example]) -> Array:
    """Each row's log-loss for a judge that knows only how often the labels tie."""
    shares = _shares(name, examples)
    tie = np.clip(shares[:, 1].mean(), 1e-6, 1 - 1e-6)
    return np.asarray(shares @ -np.log([(1 - tie) / 2, tie, (1 - tie) / 2]))


def _shares(name: Dimension, examples: Sequence[Example]) -> Array:
    return np.array([example.shares(name) for example in examples]).reshape(-1, 3)


def _with_measured(weights: dict[str, float], rows: Sequence[dict[str, float]]) -> dict[str, float]:
    return weights | {name: 0.0 for row in rows for name in row if name not in weights}


def _on_shipped_scale(
    fitted: DimensionModel, shipped: DimensionModel, dubs: Sequence[dict[str, float]]
) -> DimensionModel:
    """Labels compare dubs and set no level, so a dub with the mean loss keeps its score."""
    new, old = (sum(model.loss(penalties) for penalties in dubs) for model in (fitted, shipped))
    if not new or not old:
        return fitted
    half = max(MIN_HALF_SCORE_LOSS, round(shipped.half_score_loss * new / old, 3))
    return fitted.model_copy(update={"half_score_loss": half})
