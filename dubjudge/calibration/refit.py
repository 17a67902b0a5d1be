"""Refit the shipped calibration to a team's labels, keeping only what helps on held-out lines.

Each dimension's measurements are chosen and weighed first, and then the dimensions themselves.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dubjudge.calibration.logit import Array, fit_table, log_loss, tabulate
from dubjudge.calibration.validation import (
    AssessedPair,
    Prediction,
    RefitResult,
    assign_folds,
    groups_of,
    summarise,
    why_not_better,
    why_too_few,
)
from dubjudge.core.files import printable
from dubjudge.core.kinds import DIMENSIONS, Dimension
from dubjudge.judges.acoustic.calibration import (
    MIN_HALF_SCORE_LOSS,
    Calibration,
    DimensionModel,
    shipped_calibration,
)
from dubjudge.judges.acoustic.decision import Decided, decide_dimension, decide_overall
from dubjudge.judges.acoustic.opinion import joint_uncertainties
from dubjudge.judges.profiles import Profile

FOLDS = 5
MAX_SOURCES_NAMED = 10
_BETTER = "Clearly better on held-out lines."

SELECTION_FOLDS = 3
# Labels that seldom meet a measurement are no evidence against it, so it keeps its weight.
MIN_ROWS_PER_WEIGHT = 10

# The overall verdict is not smooth in the weights, so they are searched by these factors in turn.
STEPS = (3.0, 1.7, 1.3)
MIN_WEIGHT, MAX_WEIGHT = 0.02, 12.0
# Nats per squared log of the change in a weight, which holds one that the labels leave open.
PRIOR_STRENGTH = 0.25

Decisions = dict[Dimension, Decided]


class Refit(NamedTuple):
    calibration: Calibration
    outcomes: dict[str, RefitResult]  # by dimension, and "overall"


def calibrate(pairs: Sequence[AssessedPair], profile: Profile, seed: int) -> Refit:
    fit = _CrossValidation(pairs, profile, seed)
    outcomes: dict[str, RefitResult] = {name: fit.try_dimension(name) for name in DIMENSIONS}
    outcomes["overall"] = fit.try_overall()
    fitted_on = _describe(pairs, outcomes, profile, seed)
    return Refit(fit.final.model_copy(update={"fitted_on": fitted_on}), outcomes)


def predict_dimension(name: Dimension, pair: AssessedPair, model: DimensionModel) -> Prediction:
    opinions = pair.a.opinions[name], pair.b.opinions[name]
    verdict = decide_dimension(name, *opinions, model).verdict
    odds = verdict.probabilities
    chances = (odds.A, odds.tie, odds.B) if odds else (1 / 3,) * 3
    return Prediction(verdict.winner, float(-np.log(chances) @ pair.shares(name)))


def predict_overall(pair: AssessedPair, calibration: Calibration, profile: Profile) -> Prediction:
    return _predict(pair, _decide(pair, calibration), calibration, profile)


class _CrossValidation:
    """Builds the `final` calibration, and tests each change on folds that it was not fitted to."""

    def __init__(self, pairs: Sequence[AssessedPair], profile: Profile, seed: int) -> None:
        self._pairs, self._profile, self._seed = pairs, profile, seed
        groups = groups_of(pairs)
        self._fold_of = dict(zip(groups, assign_folds(groups, FOLDS, seed).tolist(), strict=True))
        self.final = self._shipped = shipped_calibration()
        self._held_out = [self._shipped] * FOLDS

    def try_dimension(self, name: Dimension) -> RefitResult:
        rows = [pair for pair in self._pairs if _is_usable(pair, name)]
        shipped = self._shipped.dimensions[name]
        kept = [predict_dimension(name, row, shipped) for row in rows]
        before, tried = summarise(name, rows, kept), None
        if not (refusal := why_too_few(rows)):
            models = [_refit_dimension(name, t, shipped, self._seed) for t in self._training(rows)]
            predictions = [predict_dimension(name, row, models[self._fold(row)]) for row in rows]
            tried = summarise(name, rows, predictions)
            refusal = why_not_better(name, rows, predictions, kept, _chance_losses(name, rows))
        if not refusal:
            model = _refit_dimension(name, rows, shipped, self._seed)
            self.final = _with_models(self.final, {name: model})
            self._held_out = [
                _with_models(self._held_out[f], {name: models[f]}) for f in range(FOLDS)
            ]
        return RefitResult(
            rows=len(rows),
            refitted=not refusal,
            reason=refusal or _BETTER,
            before=before,
            tried=tried,
            after=before if refusal else tried,
        )

    def try_overall(self) -> RefitResult:
        """The new weights must beat the shipped ones over the same, perhaps new, dimensions."""
        name, profile = "overall", self._profile
        rows = [pair for pair in self._pairs if pair.is_labelled(name)]
        rows = [r for r in rows if predict_overall(r, self._shipped, profile).winner != "unknown"]
        shipped = [predict_overall(row, self._shipped, profile) for row in rows]
        kept = [predict_overall(row, self._held_out[self._fold(row)], profile) for row in rows]
        tried = None
        if not (refusal := why_too_few(rows)):
            starts = zip(self._training(rows), self._held_out, strict=True)
            fitted = [_refit_weights(training, start, profile) for training, start in starts]
            predictions = [predict_overall(row, fitted[self._fold(row)], profile) for row in rows]
            tried = summarise(name, rows, predictions)
            refusal = why_not_better(name, rows, predictions, kept, np.full(len(rows), math.log(2)))
        if not refusal:
            self.final = _refit_weights(rows, self.final, profile)
        return RefitResult(
            rows=len(rows),
            refitted=not refusal,
            reason=refusal or _BETTER,
            before=summarise(name, rows, shipped),
            tried=tried,
            after=summarise(name, rows, kept) if refusal else tried,
        )

    def _fold(self, row: AssessedPair) -> int:
        return int(self._fold_of[row.labelled.group])

    def _training(self, rows: Sequence[AssessedPair]) -> list[list[AssessedPair]]:
        return [[row for row in rows if self._fold(row) != fold] for fold in range(FOLDS)]


def _describe(
    pairs: Sequence[AssessedPair], outcomes: dict[str, RefitResult], profile: Profile, seed: int
) -> str:
    sources = Counter(pair.labelled.label_source or "not stated" for pair in pairs)
    named = [f"{printable(name)} ({n})" for name, n in sources.most_common(MAX_SOURCES_NAMED)]
    named += ["others"] * (len(sources) > MAX_SOURCES_NAMED)
    refitted = [name for name, outcome in outcomes.items() if outcome.refitted]
    return (
        f"Rows: {len(pairs)}. Source lines: {len(set(groups_of(pairs)))}. "
        f"Label sources: {', '.join(named)}. Profile: {printable(profile.name)}. Seed: {seed}. "
        f"Refitted: {', '.join(refitted) or 'nothing'}. "
        f"The rest is the shipped calibration {shipped_calibration().digest}."
    )


def _is_usable(pair: AssessedPair, name: Dimension) -> bool:
    opinions = pair.a.opinions[name], pair.b.opinions[name]
    return pair.is_labelled(name) and all(each.penalties is not None for each in opinions)


def _refit_dimension(
    name: Dimension, pairs: Sequence[AssessedPair], shipped: DimensionModel, seed: int
) -> DimensionModel:
    """Drops measurements one at a time, for as long as that helps on lines left out."""
    opinions = [(pair.a.opinions[name], pair.b.opinions[name]) for pair in pairs]
    penalties = [opinion.penalties or {} for both in opinions for opinion in both]
    uncertainties = [joint_uncertainties(*both) for both in opinions]
    start = shipped.model_copy(
        update={
            "penalties": _with_measured(shipped.penalties, penalties),
            "doubts": _with_measured(shipped.doubts, uncertainties),
        }
    )
    table = tabulate(opinions, _shares(name, pairs), start)
    folds = assign_folds(groups_of(pairs), SELECTION_FOLDS, seed)

    def held_out_loss(dropped: set[str]) -> float:
        return sum(
            log_loss(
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


def _chance_losses(name: Dimension, pairs: Sequence[AssessedPair]) -> Array:
    """Each row's log-loss for a judge that knows only how often the labels tie."""
    shares = _shares(name, pairs)
    tie = np.clip(shares[:, 1].mean(), 1e-6, 1 - 1e-6)
    return np.asarray(shares @ -np.log([(1 - tie) / 2, tie, (1 - tie) / 2]))


def _shares(name: Dimension, pairs: Sequence[AssessedPair]) -> Array:
    return np.array([pair.shares(name) for pair in pairs]).reshape(-1, 3)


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


def _with_models(base: Calibration, models: Mapping[Dimension, DimensionModel]) -> Calibration:
    return base.model_copy(update={"dimensions": {**base.dimensions, **models}})


def _refit_weights(
    pairs: Sequence[AssessedPair], start: Calibration, profile: Profile
) -> Calibration:
    """Each dimension's weight in the overall verdict, which a calibration stores as `say`."""
    decided = [_decide(pair, start) for pair in pairs]
    first = {name: max(MIN_WEIGHT, start.dimensions[name].say) for name in DIMENSIONS}

    def with_weights(weights: dict[Dimension, float]) -> Calibration:
        models = {n: start.dimensions[n].model_copy(update={"say": weights[n]}) for n in weights}
        return _with_models(start, models)

    def cost(weights: dict[Dimension, float]) -> float:
        calibration, rows = with_weights(weights), zip(pairs, decided, strict=True)
        drift = sum(math.log(weights[name] / first[name]) ** 2 for name in weights)
        loss = sum(_predict(*row, calibration, profile).log_loss for row in rows)
        return PRIOR_STRENGTH * drift + loss

    best, best_cost = first, cost(first)
    for step in STEPS:
        for name in DIMENSIONS:
            for factor in (step, 1 / step):
                before = best
                while MIN_WEIGHT <= (weight := round(best[name] * factor, 3)) <= MAX_WEIGHT:
                    if (trial_cost := cost(best | {name: weight})) >= best_cost:
                        break
                    best, best_cost = best | {name: weight}, trial_cost
                if best is not before:
                    break
    return with_weights(best)


def _decide(pair: AssessedPair, calibration: Calibration) -> Decisions:
    a, b = pair.a.opinions, pair.b.opinions
    return {n: decide_dimension(n, a[n], b[n], calibration.dimensions[n]) for n in DIMENSIONS}


def _predict(
    pair: AssessedPair, decided: Decisions, calibration: Calibration, profile: Profile
) -> Prediction:
    """`p_a` is a forced choice, so a vote for a tie counts half for each side."""
    overall = decide_overall(decided, pair.a, pair.b, calibration, profile)
    for_a, tied, _ = pair.shares("overall")
    share = for_a + tied / 2
    loss = -share * math.log(overall.p_a) - (1 - share) * math.log(1 - overall.p_a)
    return Prediction(overall.winner, loss)
