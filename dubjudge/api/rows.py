"""Judge the rows of a manifest."""

import logging
import os
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from dubjudge.api.batch_inputs import BatchRecord
from dubjudge.api.calls import current_caller, reads_text
from dubjudge.api.escalation import escalated
from dubjudge.api.job import prepare_job
from dubjudge.api.judges import measuring_judge, resolve_judge
from dubjudge.core.errors import InputError
from dubjudge.core.verdict import Assessment, RowError, Verdict
from dubjudge.formats.manifest import ManifestRow, read_manifest
from dubjudge.judges.base import Job, Judge
from dubjudge.judges.profiles import Profile, load_profile
from dubjudge.runner.jobs import Prepared, RowResult, Task, run_jobs, start_job
from dubjudge.runner.placement import choose_placement


class Batch(NamedTuple):
    """A manifest that has been read. Its rows are judged as `results` is read."""

    inputs: Iterable[Path]
    results: Generator[RowResult, None, None]  # closing it stops the workers


@reads_text
def batch(
    manifest: str | os.PathLike[str],
    *,
    judge: str | Judge = "acoustic",
    profile: str | os.PathLike[str] = "dub",
    workers: int | None = None,
    ray: str | None = None,
    escalate: float | None = None,
    encoding: str | None = None,
) -> Iterator[RowResult]:
    """Judge a manifest's rows in order, yielding each result as it is ready.

    A row with two dubs gives a `Verdict`, a row with one an `Assessment`, and a row that cannot
    be judged a `RowError`. The omni judge works on several rows at once.

    Args:
        manifest: The path of a manifest. Its audio paths are relative to it.
        judge: A judge's name, or a judge object.
        profile: "dub", "voice-clone", "voice-over", "game", or the path of a TOML file.
        workers: How many processes share the work. By default one, or on Ray as many as fit.
        ray: The address of a Ray cluster to work on: "auto" or "HOST:PORT".
        escalate: With the omni judge, the greatest share of the rows that its model is asked
            about, such as 0.2. Every row is measured before the first result is yielded.
        encoding: That of any text file that is not Unicode, such as "cp1250". By default it is
            detected.

    Raises:
        DubjudgeError: At once, if an argument cannot be used. While iterating, if a model
            cannot be fetched or run, since every later row would fail too.
    """
    return open_batch(manifest, resolve_judge(judge), profile, workers, ray, escalate).results


def open_batch(
    manifest: str | os.PathLike[str],
    judge: Judge,
    profile: str | os.PathLike[str],
    workers: int | None,
    ray: str | None,
    escalate: float | None,
    *,
    uses_spare_cores: bool = False,
    out: Path | None = None,
) -> Batch:
    """With `uses_spare_cores`, workers are started unasked where they would help.

    `out` is where the caller will write the results. Those in it that are current are kept.
    """
    if not isinstance(manifest, str | os.PathLike):
        raise InputError(f"manifest must be a path, not {type(manifest).__name__}.")
    rules, rows = load_profile(profile), read_manifest(manifest)
    caller, first_judge = current_caller(), measuring_judge(judge, escalate)
    record = BatchRecord(out, rules)
    usable = [row for row in rows if isinstance(row, ManifestRow)]
    kept = {row.id for row in usable if record.finished(row, first_judge)}
    waiting = [row for row in rows if isinstance(row, RowError) or row.id not in kept]
    placement = choose_placement(first_judge, workers, ray)
    if uses_spare_cores:
        placement = placement.unasked(len(waiting)) or placement

    def task(row: ManifestRow) -> Task[Judge, Verdict | Assessment]:
        record.begin(row)
        return Task(row.id, partial(_start_row, replace(row, extra={}), rules))

    def escalated_task(row: ManifestRow) -> Task[Judge, Verdict | Assessment]:
        earlier = record.finished(row, judge)
        return Task(row.id, lambda _: earlier) if earlier else task(row)

    def first_pass() -> Generator[RowResult, None, None]:
        if kept:
            caller.say(f"Keeping {len(kept)} of {len(rows)} rows, already judged.", logging.INFO)
        with (
            caller.working(len(waiting)) as advance,
            placement.runner(first_judge, len(waiting)) as runner,
        ):
            fresh = runner.map(r if isinstance(r, RowError) else task(r) for r in waiting)
            for row in rows:
                if isinstance(row, ManifestRow) and (earlier := record.finished(row, first_judge)):
                    yield earlier
                else:
                    yield next(fresh)
                    advance()
            yield from fresh  # nothing, but it raises an interrupt that it had held back

    results = first_pass()
    if escalate is not None:
        results = escalated(results, rows, escalated_task, judge, rules, escalate, caller)
    results = record.noting(results)
    audio = (path for row in rows if isinstance(row, ManifestRow) for path in audio_paths(row))
    return Batch(chain([Path(manifest), Path(profile)], audio), results)


def _start_row(row: ManifestRow, profile: Profile, judge: Judge) -> Prepared[Verdict | Assessment]:
    return start_job(prepare_row(row, profile), judge)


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
