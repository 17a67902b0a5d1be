"""What a ranking is made from and reports. docs/reference/rank.md defines the figures."""

from typing import Literal, NamedTuple

from pydantic import Field

from dubjudge.core.record import Record
from dubjudge.core.verdict import Status, Winner
from dubjudge.evaluation.figures import NO_DATA, Estimate

# `unjudged` is the judge's failure and not the system's, so it counts in no rate.
TakeStatus = Status | Literal["missing", "unreadable", "unjudged"]


class Match(NamedTuple):
    """Two systems on one source line, in a dimension of any name. `A` means that `a` won."""

    line: str
    a: str
    b: str
    dimension: str
    winner: Winner


class Submission(NamedTuple):
    """What became of one system's take of one source line."""

    line: str
    system: str
    status: TakeStatus


class Standing(Record):
    """A system on one board. Its rank lies from `rank` to `lowest_rank`; both null if unknown."""

    system: str
    rank: int | None = None
    lowest_rank: int | None = None
    win_rate: Estimate = NO_DATA
    strength: float | None = None
    ahead_of: tuple[str, ...] = ()


class Gap(Record):
    """`ahead`'s win rate less `behind`'s. `is_gap` if the interval excludes 0."""

    ahead: str
    behind: str
    difference: float
    interval: tuple[float, float]
    is_gap: bool


class Board(Record):
    """One dimension, strongest first. `best` and `worst` are apart from every other system."""

    lines: int
    comparisons: int
    unknown_comparisons: int
    best: str | None
    worst: str | None
    places: tuple[Standing, ...]
    gaps: tuple[Gap, ...]


class Rates(Record):
    """`failure` counts the takes that fail, are missing or cannot be read."""

    failure: Estimate
    review: Estimate
    missing: int
    unreadable: int
    unjudged: int


class Problem(Record):
    """A line or a take that was not judged."""

    line: str | None
    system: str | None
    error: str


class RankedTake(Record):
    """One system's take of a line. It has a reward only if it was judged."""

    system: str
    audio: str | None
    status: TakeStatus
    reward: float | None = None
    error: str | None = None


class LineChoice(Record):
    """A line's best take, as `--out` writes it. `best` is null if no take was judged."""

    id: str
    best: str | None = None
    audio: str | None = None
    status: TakeStatus | None = None
    reward: float | None = None
    tied_with: str | None = None
    takes: tuple[RankedTake, ...]


class Ranking(Record):
    """Which of several systems is best, and at what.

    Attributes:
        input: The path of the manifest or the run.
        answer: The result in a few sentences. It reports a lead only where there is a gap.
        systems: Their names, sorted.
        source_lines: How many different source lines there were.
        boards: A leaderboard for "overall", and one per dimension.
        rates: By system, how often its takes fail or need review.
        problems: The lines and takes that could not be judged.
        signatures: The versions and settings of the judge.
        resamples: How many resamples each 95% interval rests on.
        seed: What seeded the resampling.
        choices: Each line's best take. They are left out of the JSON.
    """

    schema_version: Literal[1] = 1
    input: str = ""
    answer: str
    systems: tuple[str, ...]
    source_lines: int
    boards: dict[str, Board]
    rates: dict[str, Rates]
    problems: tuple[Problem, ...] = ()
    signatures: tuple[str, ...] = ()
    resamples: int
    seed: int
    choices: tuple[LineChoice, ...] = Field(default=(), exclude=True, repr=False)

    def rates_in_order(self) -> dict[str, Rates]:
        """In the order of the first board."""
        order = (place.system for board in self.boards.values() for place in board.places)
        return {name: self.rates[name] for name in (*order, *self.rates) if name in self.rates}
