"""The results that `batch` wrote, matched to a labelled set's rows by id."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.core.verdict import Assessment, RowError, Verdict
from dubjudge.evaluation.outcome import Result
from dubjudge.formats.manifest import ManifestRow
from dubjudge.formats.text import decode_lines


def read_results(path: Path, rows: Sequence[ManifestRow]) -> list[Result]:
    """A result for each row. A row that the file lacks is in error."""
    by_id = results_by_id(path)
    if not any(row.id in by_id for row in rows):
        raise InputError(f"{printable(path)}: none of its ids is a labelled row of the manifest.")
    results: list[Result] = []
    for row in rows:
        result = by_id.get(row.id)
        if not isinstance(result, (Verdict if row.b else Assessment, RowError)):
            wanted = "verdict on two dubs" if row.b else "assessment of one dub"
            result = RowError(id=row.id, error=f"{printable(path)} has no {wanted} with this id.")
        results.append(result)
    return results


def results_by_id(path: Path) -> dict[str | None, Result]:
    with open_input(path) as file:
        lines = decode_lines(file.read(), path)
    adapter: TypeAdapter[Result] = TypeAdapter(Result)
    by_id: dict[str | None, Result] = {}
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        place = f"{printable(path)}, line {number}"
        try:
            result = adapter.validate_json(line)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc'][1:]))}: {first['msg']}".removeprefix(": ")
            raise InputError(
                f"{place}: not a result of `dubjudge batch` ({printable(cause)})."
            ) from None
        # A repeated id in a manifest gives an error line beside the first row's result.
        earlier = by_id.get(result.id)
        if earlier is None or isinstance(earlier, RowError):
            by_id[result.id] = result
        elif not isinstance(result, RowError) and result.id is not None:
            raise InputError(f"{place}: a second result with id '{printable(result.id)}'.")
    return by_id
