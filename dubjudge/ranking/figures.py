"""What a ranking is made from, and what it reports. docs/rank.md defines each figure."""

from typing import Literal, NamedTuple

from dubjudge.core.record import Record
from dubjudge.core.verdict import Status, Winner
from dubjudge.evaluation.figures import Estimate

OVERALL = "overall"
# `unjudged` is the judge's failure and not the system's, so it counts in no rate.
TakeStatus = Status | Literal["missing", "unreadable", "unjudged"]


class Match(NamedTuple):
    """Two systems on one source line, in a dimension of any name. `A` means that `a` won."""

    line: str
    a: str
    b: str
    dimension: str
    outcome: Winner


class Submission(NamedTuple):
    """What became of one system's take of one source line."""

    line: str
    system: str
    status: TakeStatus


class Place(Record):
    """The ranks that the gaps leave open run from `rank` to `lowest_rank`; null if unknown."""

    system: str
    rank: int | None
    lowest_rank: int | None
    win_rate: Estimate
    strength: float | None
    ahead_of: tuple[str, ...]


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
    places: tuple[Place, ...]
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


class Ranking(Record):
    schema_version: Literal[1] = 1
    input: str
    answer: str
    systems: tuple[str, ...]
    source_lines: int
    boards: dict[str, Board]
    rates: dict[str, Rates]
    problems: tuple[Problem, ...]
    signatures: tuple[str, ...]
    resamples: int
    seed: int

    def rates_in_order(self) -> dict[str, Rates]:
        """In the order of the first board."""
        order = (place.system for board in self.boards.values() for place in board.places)
        return {name: self.rates[name] for name in (*order, *self.rates) if name in self.rates}
