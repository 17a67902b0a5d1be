"""The example lines that come with the package."""

from pathlib import Path

from dubjudge.api.rows import prepare_row
from dubjudge.core.errors import InputError
from dubjudge.core.verdict import RowError
from dubjudge.formats.manifest import read_manifest
from dubjudge.judges.base import Job
from dubjudge.judges.profiles import load_profile

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries a copy of the clips. An editable install finds them in the checkout.
_CLIP_FOLDERS = (_PACKAGE / "example_clips", _PACKAGE.parent / "examples" / "clips")


def example_jobs() -> list[Job]:
    jobs = []
    for row in read_manifest(example_manifest()):
        if isinstance(row, RowError):
            raise InputError(row.error)
        jobs.append(prepare_row(row, load_profile("dub")))
    return jobs


def example_manifest() -> Path:
    for folder in _CLIP_FOLDERS:
        if (manifest := folder / "manifest.jsonl").is_file():
            return manifest
    raise InputError(f"The example clips are missing from {_CLIP_FOLDERS[0]}; reinstall dubjudge.")
