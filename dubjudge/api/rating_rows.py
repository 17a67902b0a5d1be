"""Rate a sequence of rows under a rubric."""

from collections.abc import Iterable, Iterator

from dubjudge.core.ratings import RatingResult
from dubjudge.core.verdict import RowError
from dubjudge.formats.rating_rows import RatingRow
from dubjudge.judges.base import Judge
from dubjudge.judges.rubrics.rubric import Rubric


def rate_rows(
    rows: Iterable[RatingRow | RowError], rubric: Rubric, judge: Judge
) -> Iterator[RatingResult]:
    """One result per row, in order. Every rubric takes rows of one side and rows of two.

    `dubjudge.judges.rubrics.loading.load_rubric` gives a rubric by name or from a file. A judge
    that cannot answer it raises `InputError` at once. A reward head is an omni judge whose
    `model` is such a checkpoint.
    """
    raise NotImplementedError
