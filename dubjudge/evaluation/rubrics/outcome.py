"""A labelled row with a judge's result, from a running judge or from a file."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.ratings import Preference, Rating, RatingResult
from dubjudge.core.verdict import RowError
from dubjudge.formats.published.labels import LabelledRating, Labels
from dubjudge.formats.rating_rows import RatingRow
from dubjudge.formats.records import read_records

Rate = Callable[[Iterable[RatingRow]], Iterator[RatingResult]]


class Outcome(NamedTuple):
    labels: Labels
    result: RatingResult

    @property
    def group(self) -> str:
        return self.labels.group or ""

    @property
    def rating(self) -> Rating | None:
        return self.result if isinstance(self.result, Rating) else None


def rate_blind(rows: Sequence[LabelledRating], rate: Rate, seed: int) -> Iterator[RatingResult]:
    """Where a format puts the winner first, the judge hears the sides in a random order.

    Results are turned back to the manifest's order, so they can be scored under any seed.
    """
    swaps = [labels.is_winner_first and _coin(seed, row.id) for row, labels in rows]
    results = rate(
        replace(row, sides=row.sides[::-1]) if is_swapped else row
        for (row, _), is_swapped in zip(rows, swaps, strict=True)
    )
    return (
        _turned_back(result) if is_swapped and isinstance(result, Preference) else result
        for result, is_swapped in zip(results, swaps, strict=True)
    )


def _coin(seed: int, row_id: str | None) -> bool:
    """By id, so that a row falls the same way in any order and any company."""
    return hashlib.sha256(f"{seed}:{row_id}".encode()).digest()[0] < 128


def _turned_back(result: Preference) -> Preference:
    return result.model_copy(
        update={
            "a": result.b,
            "b": result.a,
            "winner": {"A": "B", "B": "A"}.get(result.winner, result.winner),
            "p_a": round(1 - result.p_a, 12),
            "rationale": f"Heard with the sides swapped, and worded so: {result.rationale}",
        }
    )


def read_ratings(path: Path, rows: Sequence[RatingRow], rubric: str) -> list[RatingResult]:
    """A result for each row, by id. A row that the file lacks is in error."""
    adapter: TypeAdapter[RatingResult] = TypeAdapter(RatingResult)
    found: dict[str | None, RatingResult] = {}
    for record in read_records(path, lambda keys: [] if "id" in keys else ["id"]):
        place = f"{printable(path)}, {record.place}"
        try:
            result = adapter.validate_python(dict(record.values))
        except ValidationError:
            raise InputError(f"{place}: not a result of `dubjudge rate`.") from None
        if isinstance(result, RowError):  # a repeated id gives one beside the first row's result
            found.setdefault(result.id, result)
            continue
        if result.rubric != rubric:
            raise InputError(f"{place}: rated under {printable(result.rubric)}, not {rubric}.")
        if result.id is not None and isinstance(found.get(result.id), Rating | Preference):
            raise InputError(f"{place}: a second result with id '{printable(result.id)}'.")
        found[result.id] = result
    if found.keys().isdisjoint(row.id for row in rows):
        raise InputError(f"{printable(path)}: none of its ids is a labelled row of the manifest.")

    def result_of(row: RatingRow) -> RatingResult:
        kind = Preference if len(row.sides) > 1 else Rating
        if isinstance(stored := found.get(row.id), (kind, RowError)):
            return stored
        wanted = kind.__name__.lower()
        return RowError(id=row.id, error=f"{printable(path)} has no {wanted} with this id.")

    return list(map(result_of, rows))
