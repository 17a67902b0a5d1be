"""`dubjudge demo`."""

from pathlib import Path

from dubjudge.api.judges import resolve_judge
from dubjudge.api.rows import prepare_row
from dubjudge.cli.exits import Exit
from dubjudge.cli.line import judge_and_print
from dubjudge.cli.output import warn
from dubjudge.core.errors import InputError
from dubjudge.core.verdict import RowError
from dubjudge.formats.manifest import read_manifest
from dubjudge.judges.base import Job
from dubjudge.judges.profiles import load_profile

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries a copy of the clips. An editable install finds them in the checkout.
CLIP_FOLDERS = (_PACKAGE / "example_clips", _PACKAGE.parent / "examples" / "clips")


def demo() -> Exit:
    """Judge the example dubs, in Spanish and Japanese."""
    jobs = example_jobs()
    warn(f"Judging {len(jobs)} example lines from {_example_manifest().parent}")
    for job in jobs:
        print(flush=True)
        judge_and_print(job, resolve_judge("acoustic"))
    return Exit.DONE


def example_jobs() -> list[Job]:
    jobs = []
    for row in read_manifest(_example_manifest()):
        if isinstance(row, RowError):
            raise InputError(row.error)
        jobs.append(prepare_row(row, load_profile("dub")))
    return jobs


def _example_manifest() -> Path:
    for folder in CLIP_FOLDERS:
        if (manifest := folder / "manifest.jsonl").is_file():
            return manifest
    raise InputError(f"The example clips are missing from {CLIP_FOLDERS[0]}; reinstall dubjudge.")
