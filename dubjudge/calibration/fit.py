"""From a team's labels to a calibration, with what each change does on held-out lines."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dubjudge.calibration.checks import (
    Example,
    Outcome,
    assign_folds,
    groups_of,
    summarise,
    why_not_better,
    why_too_few,
)
from dubjudge.calibration.dimension import (
    can_teach,
    chance_losses,
    guess_dimension,
    refit_dimension,
)
from dubjudge.calibration.overall import guess_overall, refit_says, with_models
from dubjudge.core.files import printable
from dubjudge.core.kinds import (
    DIMENSIONS,
    Dimension,
)
from dubjudge.judges.acoustic.calibration import Calibration, shipped_calibration
from dubjudge.judges.profiles import Profile

FOLDS = 5
MAX_SOURCES_NAMED = 10
_BETTER = "Clearly better on held-out lines."


class Calibrated(NamedTuple):
    calibration: Calibration
    outcomes: dict[str, Outcome]  # by dimension, and "overall"


def calibrate(examples: Sequence[Example], profile: Profile, seed: int) -> Calibrated:
    fit = _Fit(examples, profile, seed)
    outcomes: dict[str, Outcome] = {name: fit.try_dimension(name) for name in DIMENSIONS}
    outcomes["overall"] = fit.try_overall()
    fitted_on = _describe(examples, outcomes, profile, seed)
    return Calibrated(fit.final.model_copy(update={"fitted_on": fitted_on}), outcomes)


class _Fit:
    """Beside the calibration that it builds, it keeps one per fold that never saw that fold."""

    def __init__(self, examples: Sequence[Example], profile: Profile, seed: int) -> None:
        self._examples, self._profile, self._seed = examples, profile, seed
        groups = groups_of(examples)
        self._fold_of = dict(zip(groups, assign_folds(groups, FOLDS, seed).tolist(), strict=True))
        self.final = self._shipped = shipped_calibration()
        self._blind = [self._shipped] * FOLDS

    def try_dimension(self, name: Dimension) -> Outcome:
        rows = [example for example in self._examples if can_teach(example, name)]
        shipped = self._shipped.dimensions[name]
        kept = [guess_dimension(name, row, shipped) for row in rows]
        before, tried = summarise(name, rows, kept), None
        if not (refusal := why_too_few(rows)):
            models = [refit_dimension(name, t, shipped, self._seed) for t in self._training(rows)]
            guesses = [guess_dimension(name, row, models[self._fold(row)]) for row in rows]
            tried = summarise(name, rows, guesses)
            refusal = why_not_better(name, rows, guesses, kept, chance_losses(name, rows))
        if not refusal:
            model = refit_dimension(name, rows, shipped, self._seed)
            self.final = with_models(self.final, {name: model})
            self._blind = [with_models(self._blind[f], {name: models[f]}) for f in range(FOLDS)]
        return Outcome(
            rows=len(rows),
            refitted=not refusal,
            reason=refusal or _BETTER,
            before=before,
            tried=tried,
            after=before if refusal else tried,
        )

    def try_overall(self) -> Outcome:
        """The new says must beat the shipped ones over the same, possibly refitted, dimensions."""
        name, profile = "overall", self._profile
        rows = [example for example in self._examples if example.is_labelled(name)]
        rows = [r for r in rows if guess_overall(r, self._shipped, profile).winner != "unknown"]
        shipped = [guess_overall(row, self._shipped, profile) for row in rows]
        kept = [guess_overall(row, self._blind[self._fold(row)], profile) for row in rows]
        tried = None
        if not (refusal := why_too_few(rows)):
            starts = zip(self._training(rows), self._blind, strict=True)
            fitted = [refit_says(training, start, profile) for training, start in starts]
            guesses = [guess_overall(row, fitted[self._fold(row)], profile) for row in rows]
            tried = summarise(name, rows, guesses)
            refusal = why_not_better(name, rows, guesses, kept, np.full(len(rows), math.log(2)))
        if not refusal:
            self.final = refit_says(rows, self.final, profile)
        return Outcome(
            rows=len(rows),
            refitted=not refusal,
            reason=refusal or _BETTER,
            before=summarise(name, rows, shipped),
            tried=tried,
            after=summarise(name, rows, kept) if refusal else tried,
        )

    def _fold(self, row: Example) -> int:
        return int(self._fold_of[row.labelled.group])

    def _training(self, rows: Sequence[Example]) -> list[list[Example]]:
        return [[row for row in rows if self._fold(row) != fold] for fold in range(FOLDS)]


def _describe(
    examples: Sequence[Example], outcomes: dict[str, Outcome], profile: Profile, seed: int
) -> str:
    sources = Counter(example.labelled.label_source or "not stated" for example in examples)
    named = [f"{printable(name)} ({n})" for name, n in sources.most_common(MAX_SOURCES_NAMED)]
    named += ["others"] * (len(sources) > MAX_SOURCES_NAMED)
    refitted = [name for name, outcome in outcomes.items() if outcome.refitted]
    return (
        f"Rows: {len(examples)}. Source lines: {len(set(groups_of(examples)))}. "
        f"Label sources: {', '.join(named)}. Profile: {printable(profile.name)}. Seed: {seed}. "
        f"Refitted: {', '.join(refitted) or 'nothing'}. "
        f"The rest is the shipped calibration {shipped_calibration().digest}."
    )
