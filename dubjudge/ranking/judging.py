"""Judge each system's take of each line, and each pair of them."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

from dubjudge.audio.decode import load_clip
from dubjudge.core.errors import InputError, describe_error, visible
from dubjudge.core.languages import resolve_language
from dubjudge.core.verdict import Assessment, RowError, Verdict
from dubjudge.formats.manifest import ManifestRow
from dubjudge.formats.systems import SystemsManifest, SystemsRow
from dubjudge.judges.base import Job, Judge, Line, Take
from dubjudge.judges.profiles import Profile
from dubjudge.ranking.contest import Contest, Entrant, Heat
from dubjudge.ranking.figures import Problem
from dubjudge.ranking.reward import reward_of
from dubjudge.runner.jobs import RowResult, run_jobs


@dataclass(frozen=True)
class _Task:
    id: str
    heat: Heat
    systems: tuple[str, ...]
    job: Job


def judge_systems(
    manifest: SystemsManifest, judge: Judge, profile: Profile, advance: Callable[[], None]
) -> Contest:
    """`advance` is called after each row. A bad row or take costs no other."""
    contest = Contest(manifest.systems)
    started: deque[tuple[Heat, tuple[str, ...]]] = deque()

    def tasks() -> Iterator[_Task]:
        for row in manifest.rows:
            for task in _tasks(row, profile, contest):
                started.append((task.heat, task.systems))
                yield task
            advance()

    for result in run_jobs(tasks(), judge, lambda task: task.job):
        _note(result, *started.popleft(), profile, contest)
    return contest


def _tasks(row: SystemsRow | RowError, profile: Profile, contest: Contest) -> Iterator[_Task]:
    if isinstance(row, RowError):
        contest.problems.append(Problem(line=row.id, system=None, error=row.error))
        return
    try:
        line = _line(row.line, profile)
    except InputError as error:
        contest.problems.append(Problem(line=row.line.id, system=None, error=describe_error(error)))
        return
    heat, takes = Heat(row.line.id, line.reference.clip.digest), {}
    contest.heats.append(heat)
    for system in contest.systems:
        if (take := row.takes.get(system)) is None:
            heat.entrants[system] = Entrant(system=system, audio=None, status="missing")
            continue
        audio = visible(str(take.path))
        try:
            takes[system] = Take(load_clip(take.path), take.text)
            heat.entrants[system] = Entrant(system=system, audio=audio, status="unjudged")
        except InputError as error:
            heat.entrants[system] = Entrant(
                system=system, audio=audio, status="unreadable", error=describe_error(error)
            )
    for systems in (*combinations(takes, 1), *combinations(takes, 2)):
        yield _Task(heat.id, heat, systems, Job(line, tuple(takes[name] for name in systems)))


def _line(row: ManifestRow, profile: Profile) -> Line:
    source, target = (
        resolve_language(name) if name else None
        for name in (row.source_language, row.target_language)
    )
    reference = Take(load_clip(row.reference), row.source_text)
    return Line(reference, profile, source, target, bool(row.synced), row.id)


def _note(
    result: RowResult, heat: Heat, systems: tuple[str, ...], profile: Profile, contest: Contest
) -> None:
    if not isinstance(result, RowError):
        contest.signatures.add(result.signature)
    entrant = heat.entrants[systems[0]]
    if isinstance(result, Verdict):
        heat.note(systems[0], systems[1], result)
    elif isinstance(result, Assessment):
        reward = reward_of(result.status, result.scores, result.findings, profile)
        update = {"status": result.status, "reward": reward}
        heat.entrants[entrant.system] = entrant.model_copy(update=update)
    elif len(systems) == 1:
        heat.entrants[entrant.system] = entrant.model_copy(update={"error": result.error})
    elif not any(heat.entrants[system].error for system in systems):  # or it is said already
        pair = " against ".join(systems)
        contest.problems.append(Problem(line=heat.id, system=pair, error=result.error))
