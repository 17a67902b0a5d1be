"""The judged takes of each line, and the best of them as `--out` writes it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dubjudge.core.errors import visible
from dubjudge.core.kinds import (
    DIMENSIONS,
)
from dubjudge.core.record import Record
from dubjudge.core.verdict import Verdict, Winner
from dubjudge.exports.tables import Cell
from dubjudge.exports.tables import ExportTable as Table
from dubjudge.ranking.figures import OVERALL, Match, Problem, Ranking, Submission, TakeStatus
from dubjudge.ranking.leaderboard import rank_systems
from dubjudge.ranking.reward import choose

_MIRRORED: dict[Winner, Winner] = {"A": "B", "B": "A"}


class Entrant(Record):
    """One system's take of a line. It has a reward only if it was judged."""

    system: str
    audio: str | None
    status: TakeStatus
    reward: float | None = None
    error: str | None = None


class LineChoice(Record):
    """`best` is null if no take was judged."""

    id: str
    best: str | None
    audio: str | None
    status: TakeStatus | None
    reward: float | None
    tied_with: str | None
    takes: tuple[Entrant, ...]


@dataclass
class Heat:
    """One line. Lines with the same `source` are resampled together."""

    id: str
    source: str
    entrants: dict[str, Entrant] = field(default_factory=dict)
    winners: dict[tuple[str, str], dict[str, Winner]] = field(default_factory=dict)

    def note(self, a: str, b: str, verdict: Verdict) -> None:
        dimensions = {str(name): each.winner for name, each in verdict.dimensions.items()}
        self.winners[a, b] = {OVERALL: verdict.overall.winner, **dimensions}

    def choice(self) -> LineChoice:
        judged = [each for each in self.entrants.values() if each.reward is not None]
        best = tied = None
        if judged:
            first, second = choose(
                [each.reward or 0.0 for each in judged],
                lambda a, b: self._overall(judged[a].system, judged[b].system),
            )
            best, tied = judged[first], None if second is None else judged[second].system
        return LineChoice(
            id=self.id,
            best=best.system if best else None,
            audio=best.audio if best else None,
            status=best.status if best else None,
            reward=best.reward if best else None,
            tied_with=tied,
            takes=tuple(self.entrants.values()),
        )

    def _overall(self, a: str, b: str) -> Winner:
        if (a, b) in self.winners:
            return self.winners[a, b][OVERALL]
        winner = self.winners.get((b, a), {}).get(OVERALL, "unknown")
        return _MIRRORED.get(winner, winner)


@dataclass
class Contest:
    """`problems` are those that belong to no one take."""

    systems: Sequence[str]
    heats: list[Heat] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    signatures: set[str] = field(default_factory=set)

    def ranking(self, input_name: str, seed: int) -> Ranking:
        takes = [(heat, each) for heat in self.heats for each in heat.entrants.values()]
        errors = [
            Problem(line=heat.id, system=each.system, error=each.error)
            for heat, each in takes
            if each.error
        ]
        return rank_systems(
            self._matches(),
            [Submission(heat.source, each.system, each.status) for heat, each in takes],
            dimensions=(OVERALL, *DIMENSIONS),
            input_name=input_name,
            problems=[*self.problems, *errors],
            signatures=self.signatures,
            seed=seed,
        )

    def _matches(self) -> Iterator[Match]:
        for heat in self.heats:
            for pair, winners in heat.winners.items():
                yield from (Match(heat.source, *pair, *outcome) for outcome in winners.items())


def choices_table(choices: Sequence[LineChoice], systems: Sequence[str]) -> Table:
    """A row per line. Each header starts with our own word, so no name makes it a formula."""
    own = ["id", "best", "audio", "status", "reward", "tied_with"]
    columns = [f"{key}.{visible(system)}" for system in systems for key in ("reward", "status")]
    rows: list[list[Cell]] = [
        [getattr(choice, key) for key in own]
        + [cell for take in choice.takes for cell in (take.reward, take.status)]
        for choice in choices
    ]
    return Table([*own, *columns], rows)
