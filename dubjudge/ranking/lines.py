"""Each system's take of each line, and which of each pair won: what a ranking is made from.

They come from a judge's verdicts, from its ratings under a rubric, or from an audit's stored run.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from pathlib import Path, PurePath
from statistics import fmean
from typing import NamedTuple, TypeVar

from dubjudge.audio.clip import Clip
from dubjudge.audio.decode import load_clip
from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.errors import InputError, describe_error, visible
from dubjudge.core.excerpts import Playback
from dubjudge.core.files import printable
from dubjudge.core.kinds import DIMENSIONS
from dubjudge.core.languages import resolve_language
from dubjudge.core.ratings import OVERALL, Marks, Preference, Rating
from dubjudge.core.verdict import RowError, Verdict, Winner
from dubjudge.evaluation.results import Rate, mirrored
from dubjudge.exports.tables import Cell, ExportTable
from dubjudge.formats.manifest import ManifestRow
from dubjudge.formats.rating_rows import RatingRow
from dubjudge.formats.systems import RatedLine, SystemsManifest, SystemsRow
from dubjudge.judges.base import Job, Judge, Line, Take
from dubjudge.judges.profiles import Profile
from dubjudge.judges.rubrics.rubric import Rubric
from dubjudge.ranking.figures import (
    LineChoice,
    Match,
    Problem,
    RankedTake,
    Ranking,
    Submission,
    TakeStatus,
)
from dubjudge.ranking.leaderboard import rank_systems
from dubjudge.ranking.reward import choose, reward_of
from dubjudge.report.facts import standing, waived_ids
from dubjudge.runner.jobs import run_jobs
from dubjudge.store.run import Run

_Row = TypeVar("_Row")
_Work = TypeVar("_Work")
_Result = TypeVar("_Result")
_Systems = tuple[str, ...]  # the one whose take is assessed, or the two that are compared

# Scores closer than this share of the scale tie, or a slight, steady bias would become a gap.
TIE_SHARE_OF_SCALE = 0.025


@dataclass(eq=False)
class RankedLine:
    """One line's takes by system, and each pair's winners by dimension."""

    id: str
    group: str  # lines of one group are resampled together
    takes: dict[str, RankedTake]
    winners: dict[tuple[str, str], dict[str, Winner]] = field(default_factory=dict)

    def update_take(self, system: str, **changes: object) -> None:
        self.takes[system] = self.takes[system].model_copy(update=changes)

    def decode_takes(self, paths: Mapping[str, Path]) -> dict[str, Clip]:
        """Those that can be read, in the systems' order. A bad file is its system's failure."""
        clips = {}
        for system in (each for each in self.takes if each in paths):
            self.update_take(system, audio=visible(str(paths[system])), status="unjudged")
            try:
                clips[system] = load_clip(paths[system])
            except InputError as error:
                self.update_take(system, status="unreadable", error=describe_error(error))
        return clips

    def add_verdict(self, a: str, b: str, verdict: Verdict) -> None:
        dimensions = {str(name): each.winner for name, each in verdict.dimensions.items()}
        self.winners[a, b] = {OVERALL: verdict.overall.winner, **dimensions}

    def choice(self) -> LineChoice:
        takes = tuple(self.takes.values())
        if not (judged := [each for each in takes if each.reward is not None]):
            return LineChoice(id=self.id, takes=takes)
        first, second = choose(
            [each.reward or 0.0 for each in judged],
            lambda a, b: self._overall(judged[a].system, judged[b].system),
        )
        return LineChoice(
            id=self.id,
            best=judged[first].system,
            audio=judged[first].audio,
            status=judged[first].status,
            reward=judged[first].reward,
            tied_with=None if second is None else judged[second].system,
            takes=takes,
        )

    def _overall(self, a: str, b: str) -> Winner:
        if (a, b) in self.winners:
            return self.winners[a, b][OVERALL]
        winner = self.winners.get((b, a), {}).get(OVERALL, "unknown")
        return mirrored(winner)


@dataclass
class RankedLines:
    """All the lines of one ranking. Each of `dimensions` gets a board, even with no comparison."""

    systems: Sequence[str]
    dimensions: Sequence[str] = (OVERALL, *DIMENSIONS)
    lines: list[RankedLine] = field(default_factory=list)
    signatures: set[str] = field(default_factory=set)
    _problems: list[Problem] = field(default_factory=list)

    def add_line(self, line_id: str, group: str) -> RankedLine:
        """Each system's take is missing until it is updated."""
        takes = {
            name: RankedTake(system=name, audio=None, status="missing") for name in self.systems
        }
        self.lines.append(RankedLine(line_id, group, takes))
        return self.lines[-1]

    def add_problem(self, line_id: str | None, error: str, systems: _Systems = ()) -> None:
        self._problems.append(
            Problem(line=line_id, system=" against ".join(systems) or None, error=error)
        )

    def problems(self) -> list[Problem]:
        """Those that were added, and then the errors of single takes."""
        return self._problems + [
            Problem(line=line.id, system=take.system, error=take.error)
            for line in self.lines
            for take in line.takes.values()
            if take.error
        ]

    def ranking(self, input_name: str, seed: int) -> Ranking:
        matches = (
            Match(line.group, *pair, dimension, winner)
            for line in self.lines
            for pair, winners in line.winners.items()
            for dimension, winner in winners.items()
        )
        submissions = [
            Submission(line.group, take.system, take.status)
            for line in self.lines
            for take in line.takes.values()
        ]
        return rank_systems(matches, submissions, self.dimensions, seed).model_copy(
            update={
                "input": input_name,
                "problems": tuple(self.problems()),
                "signatures": tuple(sorted(self.signatures)),
                "choices": tuple(line.choice() for line in self.lines),
            }
        )


def judge_systems(
    manifest: SystemsManifest[SystemsRow],
    judge: Judge,
    profile: Profile,
    advance: Callable[[], None],
) -> RankedLines:
    """Assess each take, and compare each pair. A bad row or take costs no other."""
    ranked = RankedLines(manifest.systems)

    def plan(row: SystemsRow) -> Iterator[tuple[RankedLine, _Systems, _LineJob]]:
        try:
            source = _line(row.line, profile)
        except InputError as error:
            ranked.add_problem(row.line.id, describe_error(error))
            return
        line = ranked.add_line(row.line.id, source.reference.clip.digest)
        clips = line.decode_takes({system: take.path for system, take in row.takes.items()})
        for systems in (*combinations(clips, 1), *combinations(clips, 2)):
            dubs = tuple(Take(clips[name], row.takes[name].text) for name in systems)
            yield line, systems, _LineJob(line.id, Job(source, dubs))

    run = partial(run_jobs, judge=judge, decode=lambda each: each.job)
    for line, systems, result in _results(ranked, manifest.rows, plan, run, advance):
        if isinstance(result, RowError):
            if len(systems) == 1:
                line.update_take(systems[0], error=result.error)
            elif not any(line.takes[name].error for name in systems):  # or it is said already
                ranked.add_problem(line.id, result.error, systems)
            continue
        ranked.signatures.add(result.signature)
        if isinstance(result, Verdict):
            line.add_verdict(systems[0], systems[1], result)
        else:
            reward = reward_of(result.status, result.scores, result.findings, profile)
            line.update_take(systems[0], status=result.status, reward=reward)
    return ranked


def rate_systems(
    manifest: SystemsManifest[RatedLine],
    rubric: Rubric,
    rate: Rate,
    in_pairs: bool,
    advance: Callable[[], None],
) -> RankedLines:
    """Rate each take once or, `in_pairs`, beside each other take of its line."""
    ranked = RankedLines(manifest.systems, dimensions=(OVERALL,))

    def plan(row: RatedLine) -> Iterator[tuple[RankedLine, _Systems, RatingRow]]:
        line = ranked.add_line(row.id, row.group)
        usable = list(
            line.decode_takes({name: take.audio_paths[-1] for name, take in row.takes.items()})
        )
        for systems in combinations(usable, 2 if in_pairs and usable[1:] else 1):
            sides = tuple(row.takes[name].sides[0] for name in systems)
            yield line, systems, replace(row.takes[systems[0]], sides=sides)

    margin = TIE_SHARE_OF_SCALE * (rubric.scale[1] - rubric.scale[0])
    marks: dict[RankedLine, dict[str, list[Marks]]] = defaultdict(lambda: defaultdict(list))
    for line, systems, result in _results(ranked, manifest.rows, plan, rate, advance):
        if isinstance(result, RowError):
            ranked.add_problem(line.id, result.error, systems)
            continue
        ranked.signatures.add(result.signature)
        sides = (result,) if isinstance(result, Rating) else (result.a, result.b)
        for system, side in zip(systems, sides, strict=True):
            marks[line][system].append(side)
        if isinstance(result, Preference):
            winners = _winners(result.a, result.b, margin)
            line.winners[systems[0], systems[1]] = winners | {OVERALL: result.winner}

    for line, by_system in marks.items():
        for system, own in by_system.items():
            scores = [each.overall for each in own if each.overall is not None]
            line.update_take(
                system, status=_status(own), reward=round(fmean(scores), 4) if scores else None
            )
        for a, b in () if in_pairs else combinations(by_system, 2):
            line.winners[a, b] = _winners(by_system[a][0], by_system[b][0], margin)
    return ranked


def read_run(run: Run, profile: Profile) -> RankedLines:
    """Statuses and rewards follow reviewers' decisions. Comparisons are as they were measured."""
    audits = run.audits()
    if len(audits) < 2:
        raise InputError(
            f"{printable(run.folder)}: a ranking needs two dubs, and this run has one; "
            "give them all to one audit."
        )
    systems = _dub_names(audits)
    ranked = RankedLines(systems, signatures={audit.signature for audit in audits})
    line_ids = dict.fromkeys(line.id for audit in audits for line in audit.lines)
    lines = {line_id: ranked.add_line(line_id, line_id) for line_id in line_ids}
    for dub, (system, audit) in enumerate(zip(systems, audits, strict=True)):
        waived = waived_ids(audit)
        for line in audit.lines:
            playback = run.playback(dub, line.id)
            if playback is None or playback.scores is None:
                lines[line.id].takes[system] = _not_judged(system, line, playback)
                continue
            reward = reward_of(
                line.status, playback.scores, standing(line.findings, waived), profile
            )
            lines[line.id].takes[system] = RankedTake(
                system=system, audio=visible(audit.dub), status=line.status, reward=reward
            )
    for line_id, a, b, verdict in run.comparisons():
        lines[line_id].add_verdict(systems[a], systems[b], verdict)
    return ranked


def choices_table(choices: Sequence[LineChoice], systems: Sequence[str]) -> ExportTable:
    """A row per line. Each header starts with our own word, so no name makes it a formula."""
    own = ["id", "best", "audio", "status", "reward", "tied_with"]
    columns = [f"{key}.{visible(system)}" for system in systems for key in ("reward", "status")]
    rows: list[list[Cell]] = [
        [getattr(choice, key) for key in own]
        + [cell for take in choice.takes for cell in (take.reward, take.status)]
        for choice in choices
    ]
    return ExportTable([*own, *columns], rows)


class _LineJob(NamedTuple):
    id: str
    job: Job


def _results(
    ranked: RankedLines,
    rows: Iterable[_Row | RowError],
    plan: Callable[[_Row], Iterable[tuple[RankedLine, _Systems, _Work]]],
    run: Callable[[Iterable[_Work]], Iterable[_Result]],
    advance: Callable[[], None],
) -> Iterator[tuple[RankedLine, _Systems, _Result]]:
    """Run what `plan` asks for each row, and give each result with the line and systems it is of.

    A row is planned only when `run` asks for more, so few lines' audio is in memory at once.
    """
    started: deque[tuple[RankedLine, _Systems]] = deque()

    def pending() -> Iterator[_Work]:
        for row in rows:
            if isinstance(row, RowError):
                ranked.add_problem(row.id, row.error)
            else:
                for line, systems, work in plan(row):
                    started.append((line, systems))
                    yield work
            advance()

    for result in run(pending()):
        yield *started.popleft(), result


def _line(row: ManifestRow, profile: Profile) -> Line:
    source, target = (
        resolve_language(name) if name else None
        for name in (row.source_language, row.target_language)
    )
    reference = Take(load_clip(row.reference), row.source_text)
    return Line(reference, profile, source, target, bool(row.synced), row.id)


def _winners(a: Marks, b: Marks, margin: float) -> dict[str, Winner]:
    def winner(first: float | None, second: float | None) -> Winner:
        if first is None or second is None:
            return "unknown"
        return "tie" if round(abs(first - second), 9) < margin else "A" if first > second else "B"

    return {name: winner(a.scores.get(name), b.scores.get(name)) for name in a.scores | b.scores}


def _status(marks: Sequence[Marks]) -> TakeStatus:
    gates = [passed for each in marks for passed in each.gates.values()]
    severities = {finding.severity for each in marks for finding in each.findings}
    if False in gates or "critical" in severities:
        return "fail"
    is_unsure = None in gates or any(each.overall is None for each in marks)
    return "review" if is_unsure or "major" in severities else "pass"


def _not_judged(system: str, line: AuditLine, playback: Playback | None) -> RankedTake:
    # Where the source has no clip either, the fault is not the dub's.
    is_dubs_fault = playback is not None and playback.reference is not None and playback.dub is None
    if is_dubs_fault and any(finding.kind == "silent" for finding in line.findings):
        return RankedTake(system=system, audio=None, status="missing")
    status: TakeStatus = "unreadable" if is_dubs_fault else "unjudged"
    reasons = (f.message for f in line.findings if f.kind in ("unassessed", "silent"))
    return RankedTake(system=system, audio=None, status=status, error=next(reasons, "Not judged."))


def _dub_names(audits: Sequence[Audit]) -> list[str]:
    """As much of the end of each path as tells the dubs apart, or else their positions too."""
    paths = [PurePath(visible(audit.dub)) for audit in audits]
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        names = [str(PurePath(*path.parts[-depth:])) for path in paths]
        if len(set(names)) == len(names):
            return names
    return [f"{path.name} ({position})" for position, path in enumerate(paths, start=1)]
