"""Measures as plain functions of counts. No data gives NaN, never 0.

Leading axes are carried through, so that one call scores every resample.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dubjudge.core.spans import Seconds, Span

Numbers = NDArray[np.float64]

# A click lasts a millisecond, so two marks on the same click would hardly overlap.
MIN_SPAN_S: Seconds = 0.1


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
    first, second = widened(first, min_span_s), widened(second, min_span_s)
    overlap_s = first.overlap_s(second)
    return overlap_s / (first.duration_s + second.duration_s - overlap_s) if overlap_s else 0.0


def widened(span: Span, min_span_s: Seconds) -> Span:
    margin_s = max(0.0, min_span_s - span.duration_s) / 2
    return Span(span.start_s - margin_s, span.end_s + margin_s)
