"""Judge the rows of a manifest."""

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from dubjudge.api.job import prepare_job
from dubjudge.api.judges import resolve_judge
from dubjudge.core.errors import InputError
from dubjudge.core.verdict import Assessment, RowError, Verdict
from dubjudge.formats.manifest import ManifestRow, read_manifest
from dubjudge.judges.base import Job, Judge
from dubjudge.judges.profiles import Profile, load_profile
from dubjudge.runner.crew import Errand
from dubjudge.runner.jobs import RowResult, run_jobs
from dubjudge.runner.placement import Placement, choose_placement


def batch(
    manifest: str | os.PathLike[str],
    *,
    judge: str | Judge = "acoustic",
    profile: str | os.PathLike[str] = "dub",
    workers: int | None = None,
    ray: str | None = None,
) -> Iterator[RowResult]:
    """Judge a manifest's rows in order, yielding each result as it is ready.

    A row with two dubs gives a `Verdict`, a row with one an `Assessment`, and a row that cannot
    be judged a `RowError`. The omni judge works on several rows at once.

    Args:
        manifest: The path of a manifest. Its audio paths are relative to it.
        judge: A judge's name, or a judge object.
        profile: "dub", "voice-clone", "voice-over", or the path of a TOML file.
        workers: How many processes share the work. By default one, or on Ray as many as fit.
        ray: The address of a Ray cluster to work on: "auto" or "HOST:PORT".

    Raises:
        DubjudgeError: At once, if an argument cannot be used. While iterating, if a model
            cannot be fetched or run, since every later row would fail too.
    """
    if not isinstance(manifest, str | os.PathLike):
        raise InputError(f"manifest must be a path, not {type(manifest).__name__}.")
    chosen, rules = resolve_judge(judge), load_profile(profile)
    placement = choose_placement(chosen, workers, ray)
    return judge_manifest(read_manifest(manifest), chosen, rules, placement)


def judge_manifest(
    rows: Sequence[ManifestRow | RowError],
    judge: Judge,
    profile: Profile,
    placement: Placement | None,
) -> Generator[RowResult, None, None]:
    """Closing it stops the workers."""
    if placement is None:
        yield from judge_rows(rows, judge, profile)
        return
    with placement.crew(judge, len(rows)) as crew:
        yield from crew.map(
            row if isinstance(row, RowError) else _errand(row, profile) for row in rows
        )


def _errand(row: ManifestRow, profile: Profile) -> Errand[Judge, Verdict | Assessment]:
    return Errand(row.id, partial(_judge_row, replace(row, extra={}), profile))


def _judge_row(row: ManifestRow, profile: Profile, judge: Judge) -> Verdict | Assessment:
    return prepare_row(row, profile).run(judge)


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
