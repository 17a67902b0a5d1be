"""Open a run, or the results of `batch` as a run that is kept beside them."""

import hashlib
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dubjudge.api.batch_inputs import JudgedAudio
from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.core.verdict import RowError, Verdict
from dubjudge.evaluation.results import results_by_id
from dubjudge.formats.manifest import Manifest, ManifestRow, read_manifest
from dubjudge.runner.jobs import RowResult
from dubjudge.store.database import FILE_NAME
from dubjudge.store.run import Run

if TYPE_CHECKING:
    from dubjudge.programme.batch import JudgedRow

_Results = Mapping[str | None, RowResult]

RUN_SUFFIX = ".run"
_MANIFEST_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx")
_MAX_FILES_TRIED = 50


def is_reviewable(path: Path) -> bool:
    """Whether it is meant as a run: a folder, its store, or a batch's results that were opened."""
    # These answer for any name at all.
    is_folder = os.path.isdir(path) or os.path.isdir(f"{path}{RUN_SUFFIX}")  # noqa: PTH112
    return is_folder or path.name == FILE_NAME


def open_reviewable(path: Path, manifest: Path | None, announce: Callable[[str], None]) -> Run:
    """`path` is a run's folder, or a file that `batch` wrote. The caller closes the run."""
    if not os.path.isfile(path):  # noqa: PTH113 - it answers for any name at all
        if manifest and os.path.isdir(path):  # noqa: PTH112
            raise InputError(f"{printable(path)} is a run; --manifest is for results of `batch`.")
        return Run.open(path)
    if path.name == FILE_NAME:
        raise InputError(f"{printable(path)}: give the run's folder, not the file in it.")

    # Not before now: a run's folder opens without the measuring code.
    from dubjudge.programme.batch import IMPORTED, publish_batch, stamp

    folder, digest = path.with_name(path.name + RUN_SUFFIX), _digest(path)
    earlier = _earlier_import(folder, IMPORTED)
    is_fresh = (
        earlier.get("results") == digest
        and earlier["is_current"]
        and (manifest is None or earlier["manifest"] == _describe(manifest))
        and all(stamp(Path(name)) == was for name, was in earlier["unusable"].items())
    )
    if not is_fresh:
        remembered = Path(earlier["manifest"][0]) if earlier else None
        manifest, rows = _read_batch(path, manifest, remembered, announce)
        with Run.begin(folder) as run:
            announce(
                f"Importing {printable(path)} and the audio of {printable(manifest)} "
                f"into {printable(folder)}."
            )
            origin = {"results": digest, "manifest": _describe(manifest)}
            publish_batch(run, rows, (path, manifest), origin, announce)
    return Run.open(folder)


def _earlier_import(folder: Path, setting: str) -> dict[str, Any]:
    try:
        run = Run.open(folder)
    except InputError:  # what is wrong with the folder is said when it is claimed
        return {}
    with run:
        if not (imported := run.setting(setting)):
            raise InputError(f"{printable(folder)} holds an audit; move it, to review the batch.")
        return {**imported, "is_current": run.is_current}


def _describe(manifest: Path) -> list[str]:
    # Not resolved: its audio is found from the folder that it was named in.
    return [str(manifest.absolute()), _digest(manifest)]


def _digest(path: Path) -> str:
    with open_input(path) as file:
        return hashlib.blake2b(file.read(), digest_size=16).hexdigest()


def _read_batch(
    path: Path, manifest: Path | None, remembered: Path | None, announce: Callable[[str], None]
) -> tuple[Path, list["JudgedRow"]]:
    """The manifest, and its rows in order. A row that has no result of its own gets an error."""
    results = results_by_id(path)
    if all(isinstance(result, RowError) for result in results.values()):
        raise InputError(f"{printable(path)}: no row was judged, so there is nothing to review.")
    audio = JudgedAudio(path, results)
    if manifest:
        rows = read_manifest(manifest)
        if cause := _mismatch(rows, results) or audio.mismatch(rows):
            raise InputError(f"{printable(manifest)} is not behind {printable(path)}: {cause}.")
    else:
        manifest, rows = _find_manifest(path, results, audio, remembered)
    if others := audio.replaced(rows):
        announce(f"Rows whose audio is not what was judged: {len(others)}. Their lines say so.")
        cause = "Its audio is not what the batch judged; run the batch again."
        results |= {name: RowError(id=name, error=cause) for name in others}

    names = {row.id for row in rows if isinstance(row, ManifestRow)}
    judged: list[JudgedRow] = []
    for position, row in enumerate(rows, start=1):
        if isinstance(row, ManifestRow):
            absent = RowError(id=row.id, error="The batch has no result for this row.")
            judged.append((row, results.get(row.id, absent)))
            continue
        # A row that could not be read may have no id, or one that another row has.
        name = row.id or f"row {position}"
        while name in names:
            name += f" (row {position})"
        names.add(name)
        error = RowError(id=name, error=row.error)
        judged.append((error, error))
    return manifest, judged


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


def _find_manifest(
    path: Path, results: _Results, audio: JudgedAudio, remembered: Path | None
) -> tuple[Path, Manifest]:
    refusals = []

    def matching(candidate: Path) -> Manifest | None:
        # Every id must match: rows without ids are numbered, so any longer list would hold them.
        with suppress(InputError):
            rows = read_manifest(candidate)
            if {row.id for row in rows} == set(results) and not _mismatch(rows, results):
                if not (cause := audio.mismatch(rows)):
                    return rows
                refusals.append(f"{printable(candidate.name)} has its ids, but {cause}")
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
    none = refusals[0] if refusals else "none with its ids was found beside it"
    cause = f"{names} both have its ids" if found else none
    raise InputError(
        f"{printable(path)} names no audio, so give its manifest with --manifest: {cause}."
    )
