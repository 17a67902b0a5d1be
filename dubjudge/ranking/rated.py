"""Rate each system's take of each line under a rubric, for the leaderboard."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from statistics import fmean

from dubjudge.audio.decode import load_clip
from dubjudge.core.errors import InputError, describe_error, visible
from dubjudge.core.ratings import OVERALL, Marks, Preference, Rating, RatingResult
from dubjudge.core.verdict import RowError, Winner
from dubjudge.evaluation.rubrics.outcome import Rate
from dubjudge.formats.rated_systems import RatedLine, RatedSystems
from dubjudge.formats.rating_rows import RatingRow
from dubjudge.judges.rubrics.rubric import Rubric
from dubjudge.ranking.contest import Contest, Entrant, Heat
from dubjudge.ranking.figures import Problem, Ranking, Submission, TakeStatus
from dubjudge.ranking.leaderboard import rank_systems

# Scores closer than this share of the scale tie, or a slight, steady bias would become a gap.
TIE_SHARE_OF_SCALE = 0.025


@dataclass
class RubricContest(Contest):
    """Its boards are the rubric's, and none of a dub's."""

    def ranking(self, input_name: str, seed: int) -> Ranking:
        submissions, problems = [], list(self.problems)
        for heat in self.heats:
            for system, take in heat.entrants.items():
                submissions.append(Submission(heat.source, system, take.status))
                if take.error:
                    problems.append(Problem(line=heat.id, system=system, error=take.error))
        return rank_systems(
            self._matches(),
            submissions,
            dimensions=(OVERALL,),
            input_name=input_name,
            problems=problems,
            signatures=self.signatures,
            seed=seed,
        )


@dataclass
class _Sheet:
    """A line while its takes are being rated."""

    heat: Heat
    marks: dict[str, list[Marks]] = field(default_factory=dict)

    def amend(self, system: str, **changes: object) -> None:
        self.heat.entrants[system] = self.heat.entrants[system].model_copy(update=changes)


def rate_systems(
    manifest: RatedSystems, rubric: Rubric, rate: Rate, in_pairs: bool, advance: Callable[[], None]
) -> Contest:
    """Each take is rated once or, `in_pairs`, beside each other. `advance` follows each line."""
    contest, sheets = RubricContest(manifest.systems), []
    started: deque[tuple[_Sheet, tuple[str, ...]]] = deque()

    def rows() -> Iterator[RatingRow]:
        for line in manifest.lines:
            if isinstance(line, RowError):
                contest.problems.append(Problem(line=line.id, system=None, error=line.error))
            else:
                sheets.append(sheet := _open_sheet(line, manifest.systems))
                usable = [n for n, take in sheet.heat.entrants.items() if take.status == "unjudged"]
                for names in combinations(usable, 2 if in_pairs and usable[1:] else 1):
                    started.append((sheet, names))
                    sides = tuple(line.takes[name].sides[0] for name in names)
                    yield replace(line.takes[names[0]], sides=sides)
            advance()

    margin = TIE_SHARE_OF_SCALE * (rubric.scale[1] - rubric.scale[0])
    for result in rate(rows()):
        _note(result, *started.popleft(), margin, contest)
    for sheet in sheets:
        for system, marks in sheet.marks.items():
            scores = [each.overall for each in marks if each.overall is not None]
            sheet.amend(
                system, status=_status(marks), reward=round(fmean(scores), 4) if scores else None
            )
        for a, b in () if in_pairs else combinations(sheet.marks, 2):
            sheet.heat.winners[a, b] = _winners(sheet.marks[a][0], sheet.marks[b][0], margin)
        contest.heats.append(sheet.heat)
    return contest


def _open_sheet(line: RatedLine, systems: Sequence[str]) -> _Sheet:
    sheet = _Sheet(Heat(line.id, line.group))
    for system in systems:
        sheet.heat.entrants[system] = Entrant(system=system, audio=None, status="missing")
        if take := line.takes.get(system):
            path = take.audio_paths[-1]
            sheet.amend(system, audio=visible(str(path)), status="unjudged")
            try:
                load_clip(path)  # a bad file is the system's failure, and any other the judge's
            except InputError as error:
                sheet.amend(system, status="unreadable", error=describe_error(error))
    return sheet


def _note(
    result: RatingResult, sheet: _Sheet, names: tuple[str, ...], margin: float, contest: Contest
) -> None:
    if isinstance(result, RowError):
        whose = " against ".join(names)
        contest.problems.append(Problem(line=sheet.heat.id, system=whose, error=result.error))
        return
    contest.signatures.add(result.signature)
    sides = (result,) if isinstance(result, Rating) else (result.a, result.b)
    for name, marks in zip(names, sides, strict=True):
        sheet.marks.setdefault(name, []).append(marks)
    if isinstance(result, Preference):
        winners = _winners(result.a, result.b, margin)
        sheet.heat.winners[names[0], names[1]] = winners | {OVERALL: result.winner}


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
