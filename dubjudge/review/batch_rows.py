"""Find the manifest behind a batch's results, and pair each row with its result."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.verdict import RowError, Verdict
from dubjudge.evaluation.outcome import Result
from dubjudge.evaluation.verdict_file import results_by_id
from dubjudge.formats.manifest import Manifest, ManifestRow, read_manifest

JudgedRow = tuple[ManifestRow | RowError, Result]
_Results = Mapping[str | None, Result]

_MANIFEST_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx")
_MAX_FILES_TRIED = 50


def read_batch(
    path: Path, manifest: Path | None, remembered: Path | None
) -> tuple[Path, list[JudgedRow]]:
    """The manifest, and its rows in order. A row that has no result is given an error."""
    results = results_by_id(path)
    if all(isinstance(result, RowError) for result in results.values()):
        raise InputError(f"{printable(path)}: no row was judged, so there is nothing to review.")
    if manifest:
        rows = read_manifest(manifest)
        if cause := _mismatch(rows, results):
            raise InputError(f"{printable(manifest)} is not behind {printable(path)}: {cause}.")
    else:
        manifest, rows = _find_manifest(path, results, remembered)

    judged: dict[str, JudgedRow] = {}
    for row in rows:
        if isinstance(row, ManifestRow):
            absent = RowError(id=row.id, error="The batch has no result for this row.")
            judged[row.id] = (row, results.get(row.id, absent))
    # A row that could not be read may have no id, or one that another row has.
    ordered: list[JudgedRow] = []
    for position, row in enumerate(rows, start=1):
        if isinstance(row, RowError):
            name = row.id or f"row {position}"
            while name in judged:
                name += f" (row {position})"
            error = RowError(id=name, error=row.error)
            judged[name] = (error, error)
            ordered.append(judged[name])
        else:
            ordered.append(judged[row.id])
    return manifest, ordered


def _mismatch(rows: Manifest, results: _Results) -> str | None:
    usable = {row.id: row for row in rows if isinstance(row, ManifestRow)}
    for name, result in results.items():
        if isinstance(result, RowError):
            continue
        if name is None:
            return "a result has no id, so `batch` did not write it"
        if name not in usable:
            return f"it has no usable row with id '{printable(name)}'"
        if isinstance(result, Verdict) != bool(usable[name].b):
            return f"row '{printable(name)}' has another number of dubs"
    return None


def _find_manifest(path: Path, results: _Results, remembered: Path | None) -> tuple[Path, Manifest]:
    def matching(candidate: Path) -> Manifest | None:
        # Every id must match: rows without ids are numbered, so any longer list would hold them.
        with suppress(InputError):
            rows = read_manifest(candidate)
            if {row.id for row in rows} == set(results) and not _mismatch(rows, results):
                return rows
        return None

    if remembered and (rows := matching(remembered)):
        return remembered, rows
    beside: list[Path] = []
    with suppress(OSError):
        beside = sorted(p for p in path.parent.iterdir() if p.suffix.lower() in _MANIFEST_SUFFIXES)
    tried = [each for each in beside if each != path] if len(beside) <= _MAX_FILES_TRIED else []
    found = [(each, rows) for each in tried if (rows := matching(each))]
    if len(found) == 1:
        return found[0]
    names = " and ".join(printable(each.name) for each, _ in found[:2])
    cause = f"{names} both have its ids" if found else "none with its ids was found beside it"
    raise InputError(
        f"{printable(path)} names no audio, so give its manifest with --manifest: {cause}."
    )
