"""Ask a judge about pairs of dubs, and never about the same pair twice."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from pydantic import ValidationError

from dubjudge.core.verdict import RowError, Verdict
from dubjudge.formats.manifest import ManifestRow
from dubjudge.judges.base import ConcurrentJudge, Judge, Line
from dubjudge.runner.jobs import Prepared, run_rows
from dubjudge.training.labelling.journal import Journal
from dubjudge.training.labelling.sources import Decode


@runtime_checkable
class Teacher(Judge, Protocol):
    def signature(self, line: Line) -> str: ...


@dataclass(frozen=True)
class Judged:
    """`swapped` is None from the omni judge, whose one verdict already holds both orders."""

    verdict: Verdict
    swapped: Verdict | None = None


def ask_teacher(
    rows: Sequence[ManifestRow], teacher: Teacher, decode: Decode, journal: Journal
) -> Iterator[Judged | RowError]:
    """One result a row, in order."""
    new_keys: dict[str, str] = {}

    def prepare(row: ManifestRow) -> Prepared[list[Verdict]]:
        job = decode(row)
        line, (a, b) = job.line, job.dubs
        key = journal.key(
            teacher.signature(line),
            repr(line.profile),
            [line.source_language, line.target_language],
            [(take.clip.digest, take.text) for take in (line.reference, a, b)],
        )
        with suppress(ValidationError, TypeError):
            if stored := [Verdict.model_validate(each) for each in journal.get(key)]:
                return Prepared(lambda: stored)
        new_keys[row.id] = key
        if not isinstance(teacher, ConcurrentJudge):
            return Prepared(lambda: [teacher.compare(line, a, b), teacher.compare(line, b, a)])
        finish = teacher.prepare(line, job.dubs)
        audio_s = sum(clip.duration_s for clip in job.clips)
        return Prepared(lambda: [Verdict.model_validate(finish())], audio_s)

    concurrency = teacher.concurrency if isinstance(teacher, ConcurrentJudge) else 0
    # Results first, so that the interruption which ends them is not lost after the last row.
    for result, row in zip(run_rows(rows, prepare, concurrency), rows, strict=True):
        if isinstance(result, RowError):
            yield result
            continue
        if row.id in new_keys:
            journal.put(new_keys[row.id], [each.model_dump(mode="json") for each in result])
        yield Judged(*result)
