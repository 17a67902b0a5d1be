"""Cross-validation: labelled pairs, their folds, and whether a refit is better on held-out ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from dubjudge.calibration.logit import Array
from dubjudge.core.record import Record
from dubjudge.formats.labelled import WINNERS, LabelledRow, majority
from dubjudge.judges.acoustic.appraisal import Appraisal
from dubjudge.judges.acoustic.calibration import Cuts

MIN_ROWS = 30
MIN_LINES = 10
# A gain in log-loss is clear when it is this many standard errors, and this many nats a row.
CLEAR_STANDARD_ERRORS = 2.0
CLEAR_NATS = 0.01


@dataclass(frozen=True)
class AssessedPair:
    """A labelled pair of dubs, with the judge's measurements of each."""

    labelled: LabelledRow
    a: Appraisal
    b: Appraisal

    def is_labelled(self, name: str) -> bool:
        return name in self.labelled.labels or name in self.labelled.votes

    def shares(self, name: str) -> list[float]:
        """The share of the listeners who chose each of WINNERS."""
        votes = self.labelled.votes.get(name) or {self.labelled.labels[name]: 1}
        return [votes.get(winner, 0) / sum(votes.values()) for winner in WINNERS]

    def winner(self, name: str) -> str | None:
        return self.labelled.labels.get(name) or majority(self.labelled.votes[name])


class Prediction(NamedTuple):
    """What a model said of one row, and the log-loss of that row's votes."""

    winner: str
    log_loss: float


class FitFigures(Record):
    """How well one model predicts the labels."""

    log_loss: float = Field(description="Nats per row, against the shares of the votes.")
    accuracy: float | None = Field(description="On the rows that have a majority.")
    macro_f1: float | None = Field(description="Over the winners that those rows' labels name.")


class RefitResult(Record):
    """Whether one dimension, or the overall verdict, was refitted, and what that gained."""

    rows: int = Field(description="Rows that are labelled and could be assessed.")
    refitted: bool = Field(description="Whether the file departs from the shipped model here.")
    reason: str = Field(description="Why it does or does not.")
    before: FitFigures | None = Field(description="The shipped calibration.")
    tried: FitFigures | None = Field(description="The refit, on held-out folds, used or not.")
    after: FitFigures | None = Field(description="What the file holds, on held-out folds.")


class CutPointResult(Record):
    """What reviewers' decisions on one kind of finding moved, and what that would have done."""

    cuts: Cuts = Field(description="By severity, as the file holds them. Empty if nothing moved.")
    reason: str = Field(description="What moved, and why the rest did not.")
    waived: int = Field(description="Findings of this kind that were waived.")
    confirmed: int = Field(description="Those that were confirmed.")
    waived_quietened: int = Field(description="Of the waived, those that the cuts lower or drop.")
    confirmed_quietened: int = Field(description="The same, of the confirmed.")


class CalibrationReport(Record):
    """What `calibrate` changed, and what that gains."""

    calibration: str = Field(description="The new calibration's digest, as signatures name it.")
    fitted_on: str = Field(description="The labels and decisions behind it, in words.")
    rows: int = Field(description="How many labelled pairs were used.")
    rows_in_error: int = Field(description="How many rows could not be read or analysed.")
    outcomes: dict[str, RefitResult] = Field(
        description='By dimension, and for "overall". Empty if no labelled set was given.'
    )
    cut_points: dict[str, CutPointResult] = Field(
        default={}, description="For each kind of finding that reviewers confirmed or waived."
    )


def assign_folds(groups: Sequence[str], count: int, seed: int) -> NDArray[np.int_]:
    """Each row's fold. Rows of one source line share theirs."""
    names = sorted(set(groups))
    places = np.random.default_rng(seed).permutation(len(names))
    fold_of = dict(zip(names, places % count, strict=True))
    return np.array([fold_of[group] for group in groups], dtype=int)


def groups_of(pairs: Sequence[AssessedPair]) -> list[str]:
    return [pair.labelled.group for pair in pairs]


def why_too_few(pairs: Sequence[AssessedPair]) -> str | None:
    if len(pairs) < MIN_ROWS or len(set(groups_of(pairs))) < MIN_LINES:
        return f"Too few labels: a fit needs {MIN_ROWS} rows from {MIN_LINES} source lines."
    return None


def why_not_better(
    name: str,
    pairs: Sequence[AssessedPair],
    tried: Sequence[Prediction],
    kept: Sequence[Prediction],
    chance_losses: Array,
) -> str | None:
    """Log-loss alone would reward a model for going vague on noise, or surer of the same calls."""
    groups = groups_of(pairs)
    tried_losses, kept_losses = (np.array([g.log_loss for g in each]) for each in (tried, kept))
    if not _is_clear(kept_losses - tried_losses, groups):
        return "The refit is not clearly better on held-out lines."
    if not _is_clear(chance_losses - tried_losses, groups):
        return "The measurements do not clearly predict these labels."
    tried_hits, kept_hits = (
        sum(
            prediction.winner == row.winner(name)
            for prediction, row in zip(each, pairs, strict=True)
        )
        for each in (tried, kept)
    )
    return None if tried_hits > kept_hits else "The refit names the right winner no more often."


def summarise(
    name: str, pairs: Sequence[AssessedPair], predictions: Sequence[Prediction]
) -> FitFigures | None:
    if not pairs:
        return None
    calls = [
        (truth, prediction.winner)
        for pair, prediction in zip(pairs, predictions, strict=True)
        if (truth := pair.winner(name))
    ]
    f1s = [
        2 * calls.count((winner, winner)) / sum(call.count(winner) for call in calls)
        for winner in sorted({truth for truth, _ in calls})
    ]
    return FitFigures(
        log_loss=round(float(np.mean([prediction.log_loss for prediction in predictions])), 3),
        accuracy=round(sum(a == b for a, b in calls) / len(calls), 3) if calls else None,
        macro_f1=round(sum(f1s) / len(f1s), 3) if calls else None,
    )


def _is_clear(gains: Array, groups: Sequence[str]) -> bool:
    """The standard error takes each source line as one observation."""
    names, index = np.unique(groups, return_inverse=True)
    residuals = np.bincount(index, gains - gains.mean())
    error = math.sqrt(residuals @ residuals * len(names) / (len(names) - 1)) / len(gains)
    return bool(gains.mean() > max(CLEAR_NATS, CLEAR_STANDARD_ERRORS * error))
