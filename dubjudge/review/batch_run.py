"""Open a run, or the results of `batch` as a run that is kept beside them."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.store.database import FILE_NAME
from dubjudge.store.run import Run

RUN_SUFFIX = ".run"
# What was imported: the digests of the results and the manifest, and the files that were unusable.
_BATCH = "batch"


def open_reviewable(path: Path, manifest: Path | None, announce: Callable[[str], None]) -> Run:
    """`path` is a run's folder, or a file that `batch` wrote. The caller closes the run."""
    if not os.path.isfile(path):  # noqa: PTH113 - it answers for any name at all
        if manifest and os.path.isdir(path):  # noqa: PTH112
            raise InputError(f"{printable(path)} is a run; --manifest is for results of `batch`.")
        return Run.open(path)
    if path.name == FILE_NAME:
        raise InputError(f"{printable(path)}: give the run's folder, not the file in it.")

    folder, digest = path.with_name(path.name + RUN_SUFFIX), _digest(path)
    earlier = _earlier_import(folder)
    if not _is_fresh(earlier, digest, manifest):
        _import(path, digest, manifest, earlier, announce)
    return Run.open(folder)


def _earlier_import(folder: Path) -> dict[str, Any]:
    run = None
    with suppress(InputError):  # what is wrong with the folder is said when it is claimed
        run = Run.open(folder)
    if run is None:
        return {}
    with run:
        if not (imported := run.setting(_BATCH)):
            raise InputError(f"{printable(folder)} holds an audit; move it, to review the batch.")
        return {**imported, "is_current": run.is_current}


def _is_fresh(earlier: dict[str, Any], digest: str, manifest: Path | None) -> bool:
    from dubjudge.review.batch_audio import stamp

    if earlier.get("results") != digest or not earlier["is_current"]:
        return False
    if manifest and earlier["manifest"] != _describe(manifest):
        return False
    return all(stamp(Path(name)) == was for name, was in earlier["unusable"].items())


def _import(
    path: Path,
    digest: str,
    manifest: Path | None,
    earlier: dict[str, Any],
    announce: Callable[[str], None],
) -> None:
    from dubjudge.review.batch_audio import stamp, store_audio
    from dubjudge.review.batch_results import as_results
    from dubjudge.review.batch_rows import read_batch

    remembered = Path(earlier["manifest"][0]) if earlier else None
    manifest, rows = read_batch(path, manifest, remembered)
    folder = path.with_name(path.name + RUN_SUFFIX)
    with Run.begin(folder) as run:
        announce(f"Importing {printable(path)} and its audio into {printable(folder)}.")
        audio = store_audio([row for row, _ in rows], run, announce)
        if audio.unusable and not audio.excerpts:
            cause = next(iter(audio.unusable.values()))
            raise InputError(f"{printable(manifest)}: none of its audio can be read. {cause}")
        if audio.unusable:
            announce(f"Audio files that cannot be read: {len(audio.unusable)}. Their lines say so.")
        results, comparisons, settings = as_results(rows, audio, str(manifest))
        settings["inputs"] = [str(each.resolve()) for each in (path, manifest)]
        settings[_BATCH] = {
            "results": digest,
            "manifest": _describe(manifest),
            "unusable": {str(file.absolute()): stamp(file) for file in audio.unusable},
        }
        try:
            run.publish(results, comparisons, keep_work=audio.keys, settings=settings)
        except ValueError as error:
            raise InputError(f"{printable(path)}: {printable(error)}.") from error


def _describe(manifest: Path) -> list[str]:
    digest = _digest(manifest)
    # Not resolved: its audio is found from the folder that it was named in.
    return [str(manifest.absolute()), digest]


def _digest(path: Path) -> str:
    with open_input(path) as file:
        return hashlib.blake2b(file.read(), digest_size=16).hexdigest()
