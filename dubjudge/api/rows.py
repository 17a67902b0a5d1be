"""Judge the rows of a manifest."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from dubjudge.api.job import prepare_job
from dubjudge.api.judges import resolve_judge
from dubjudge.core.errors import InputError
from dubjudge.core.verdict import RowError
from dubjudge.formats.manifest import ManifestRow, read_manifest
from dubjudge.judges.base import Job, Judge
from dubjudge.judges.profiles import Profile, load_profile
from dubjudge.programme.jobs import RowResult, run_jobs


def batch(
    manifest: str | os.PathLike[str],
    *,
    judge: str | Judge = "acoustic",
    profile: str | os.PathLike[str] = "dub",
) -> Iterator[RowResult]:
    """Judge a manifest's rows in order, yielding each result as it is ready.

    A row with two dubs gives a `Verdict`, a row with one an `Assessment`, and a row that cannot
    be judged a `RowError`. The omni judge works on several rows at once.

    Args:
        manifest: The path of a manifest. Its audio paths are relative to it.
        judge: A judge's name, or a judge object.
        profile: "dub", "voice-clone", "voice-over", or the path of a TOML file.

    Raises:
        DubjudgeError: At once, if an argument cannot be used. While iterating, if a model
            cannot be fetched or run, since every later row would fail too.
    """
    if not isinstance(manifest, str | os.PathLike):
        raise InputError(f"manifest must be a path, not {type(manifest).__name__}.")
    chosen, rules = resolve_judge(judge), load_profile(profile)
    return judge_rows(read_manifest(manifest), chosen, rules)


def judge_rows(
    rows: Iterable[ManifestRow | RowError], judge: Judge, profile: Profile
) -> Iterator[RowResult]:
    return run_jobs(rows, judge, partial(prepare_row, profile=profile))


def audio_paths(row: ManifestRow) -> list[Path]:
    return [path for path in (row.reference, row.a, row.b) if path is not None]


def prepare_row(row: ManifestRow, profile: Profile) -> Job:
    return prepare_job(
        audio_paths(row),
        source_language=row.source_language,
        target_language=row.target_language,
        source_text=row.source_text,
        target_text=row.target_text,
        profile=profile,
        synced=bool(row.synced),
        line_id=row.id,
    )
