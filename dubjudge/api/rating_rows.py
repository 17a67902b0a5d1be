"""Rate a sequence of rows under a rubric."""

from collections.abc import Iterable, Iterator
from functools import partial

from dubjudge.api.job import checked_language
from dubjudge.core.errors import InputError
from dubjudge.core.ratings import Preference, Rating, RatingResult
from dubjudge.core.verdict import RowError
from dubjudge.formats.rating_rows import RatingRow
from dubjudge.judges.base import Judge
from dubjudge.judges.rubrics.item import Item, Rater, decode_sides
from dubjudge.judges.rubrics.rubric import Rubric
from dubjudge.runner.jobs import Prepared, run_rows


def rate_rows(
    rows: Iterable[RatingRow | RowError], rubric: Rubric, judge: Judge
) -> Iterator[RatingResult]:
    """One result per row, in order. Every rubric takes rows of one side and rows of two.

    `dubjudge.judges.rubrics.loading.load_rubric` gives a rubric by name or from a file. A judge
    that cannot answer it raises `InputError` at once. A reward head is an omni judge whose
    `model` is such a checkpoint.
    """
    rater = _rater(rubric, judge)
    return run_rows(rows, partial(_prepare, rubric=rubric, rater=rater), rater.concurrency)


def rate_row(row: RatingRow, rubric: Rubric, judge: Judge) -> Rating | Preference:
    """Raises what `rate_rows` would give as a `RowError`."""
    return _prepare(row, rubric, _rater(rubric, judge)).finish()


def prepare_item(row: RatingRow, rubric: Rubric) -> Item:
    """Check a row, then decode it. Loads no model."""
    if lack := rubric.inputs.lack(row.texts):
        raise InputError(f"The {rubric.name} rubric needs {lack}.")
    language = checked_language(row.language, "language")
    return Item(decode_sides(row.sides), row.texts, language)


def _rater(rubric: Rubric, judge: Judge) -> Rater:
    # Imported here, as the judges are, so that the command line starts quickly.
    from dubjudge.judges.rubrics.raters import choose_rater

    return choose_rater(rubric, judge)


def _prepare(row: RatingRow, rubric: Rubric, rater: Rater) -> Prepared[Rating | Preference]:
    from dubjudge.judges.rubrics.raters import as_result

    item = prepare_item(row, rubric)
    finish, signature = rater.prepare(item), rater.signature()
    audio_s = sum(clip.duration_s for clip in item.clips)
    return Prepared(lambda: as_result(rubric, row.id, finish(), signature), audio_s)
