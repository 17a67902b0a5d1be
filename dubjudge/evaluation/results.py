"""A judge's results beside the labels of their rows, and how stored results are matched to them."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError

from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.core.ratings import Preference, Rating, RatingResult
from dubjudge.core.spans import Seconds
from dubjudge.core.verdict import Assessment, Candidate, RowError, Verdict, Winner
from dubjudge.formats.labelled import LabelledRow
from dubjudge.formats.manifest import ManifestRow
from dubjudge.formats.published.labels import LabelledRating, Labels
from dubjudge.formats.rating_rows import RatingRow
from dubjudge.formats.records import read_records
from dubjudge.formats.text import InputFile
from dubjudge.runner.jobs import RowResult

Rate = Callable[[Iterable[RatingRow]], Iterator[RatingResult]]
_Stored = TypeVar("_Stored", bound=Verdict | Assessment | Rating | Preference | RowError)

# What a group of rows is called when they name no language, subset or source of labels.
NOT_STATED = "not stated"
_RESULT_NAMES: dict[type, str] = {
    Verdict: "verdict on two dubs",
    Assessment: "assessment of one dub",
    Preference: "preference",
    Rating: "rating",
}


@dataclass(frozen=True)
class JudgedRow:
    """A labelled row of dubs, and the judge's result for it."""

    labelled: LabelledRow
    result: RowResult
    swapped: RowResult | None = None  # with A and B exchanged
    speech_s: Mapping[str, Seconds] = field(default_factory=dict)  # of each clean side

    def candidate(self, side: str) -> Candidate | None:
        """None for a row in error."""
        if isinstance(self.result, Verdict):
            return getattr(self.result.candidates, side)
        return None if isinstance(self.result, RowError) else self.result


class RatedRow(NamedTuple):
    """A row's labels under a rubric, and the judge's result for it."""

    labels: Labels
    result: RatingResult

    @property
    def group(self) -> str:
        return self.labels.group or ""

    @property
    def rating(self) -> Rating | None:
        return self.result if isinstance(self.result, Rating) else None


def mirrored(winner: Winner) -> Winner:
    """The same answer, had A and B changed places."""
    return "B" if winner == "A" else "A" if winner == "B" else winner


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


def read_results(path: Path, rows: Sequence[ManifestRow]) -> list[RowResult]:
    """What `dubjudge batch` wrote for each row. A row that the file lacks is in error."""
    wanted = [(row.id, Verdict if row.b else Assessment) for row in rows]
    return _matched(path, results_by_id(path), wanted)


def results_by_id(path: Path) -> dict[str | None, RowResult]:
    """Everything in a file that `dubjudge batch` wrote."""
    with open_input(path) as file:
        lines = InputFile(path, file.read()).lines
    adapter: TypeAdapter[RowResult] = TypeAdapter(RowResult)
    by_id: dict[str | None, RowResult] = {}
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        place = f"{printable(path)}, line {number}"
        try:
            _add_result(by_id, adapter.validate_json(line), place)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc'][1:]))}: {first['msg']}".removeprefix(": ")
            raise InputError(
                f"{place}: not a result of `dubjudge batch` ({printable(cause)})."
            ) from None
    return by_id


def read_ratings(path: Path, rows: Sequence[RatingRow], rubric: str) -> list[RatingResult]:
    """What `dubjudge rate` wrote for each row. A row that the file lacks is in error."""
    adapter: TypeAdapter[RatingResult] = TypeAdapter(RatingResult)
    by_id: dict[str | None, RatingResult] = {}
    for record in read_records(path, lambda keys: [] if "id" in keys else ["id"]):
        place = f"{printable(path)}, {record.place}"
        try:
            result = adapter.validate_python(dict(record.values))
        except ValidationError:
            raise InputError(f"{place}: not a result of `dubjudge rate`.") from None
        if isinstance(result, RowError):
            by_id.setdefault(result.id, result)
        elif result.rubric == rubric:
            _add_result(by_id, result, place)
        else:
            raise InputError(f"{place}: rated under {printable(result.rubric)}, not {rubric}.")
    wanted = [(row.id, Preference if len(row.sides) > 1 else Rating) for row in rows]
    return _matched(path, by_id, wanted)


def _add_result(by_id: dict[str | None, _Stored], result: _Stored, place: str) -> None:
    # A repeated id in a manifest gives an error line beside the first row's result.
    earlier = by_id.get(result.id)
    if earlier is None or isinstance(earlier, RowError):
        by_id[result.id] = result
    elif not isinstance(result, RowError) and result.id is not None:
        raise InputError(f"{place}: a second result with id '{printable(result.id)}'.")


def _matched(
    path: Path, by_id: Mapping[str | None, _Stored], wanted: Sequence[tuple[str | None, type]]
) -> list[_Stored | RowError]:
    """`wanted` gives each row's id, and the type of result that it needs."""
    if by_id.keys().isdisjoint(row_id for row_id, _ in wanted):
        raise InputError(f"{printable(path)}: none of its ids is a labelled row of the manifest.")
    results: list[_Stored | RowError] = []
    for row_id, result_type in wanted:
        if row_id in by_id and isinstance(by_id[row_id], (result_type, RowError)):
            results.append(by_id[row_id])
        else:
            lack = f"{printable(path)} has no {_RESULT_NAMES[result_type]} with this id."
            results.append(RowError(id=row_id, error=lack))
    return results


def _coin(seed: int, row_id: str | None) -> bool:
    """By id, so that a row falls the same way in any order and any company."""
    return hashlib.sha256(f"{seed}:{row_id}".encode()).digest()[0] < 128


def _turned_back(result: Preference) -> Preference:
    return result.model_copy(
        update={
            "a": result.b,
            "b": result.a,
            "winner": mirrored(result.winner),
            "p_a": round(1 - result.p_a, 12),
            "rationale": f"Heard with the sides swapped, and worded so: {result.rationale}",
        }
    )
