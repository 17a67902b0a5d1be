"""What choosing among several takes of one line returns."""

from typing import Literal

from pydantic import Field

from dubjudge.core.record import Record
from dubjudge.core.verdict import Assessment, Share

MAX_TAKES = 64


class RatedTake(Record):
    """One take on its own merits."""

    name: str = Field(description="Its key, or else its path, or else its position from 0.")
    reward: Share = Field(
        description="From 0 (not the line at all) to 1. No other take has a part in it."
    )
    assessment: Assessment = Field(description="What `check` says of it.")


class TakeChoice(Record):
    """The best of several takes. It can still fail."""

    schema_version: Literal[1] = Field(default=1, description="The version of this format.")
    index: int = Field(ge=0, description="The position of the first take with the highest reward.")
    name: str = Field(description="That take's name.")
    tied_with: str | None = Field(
        description="The runner-up's name, if the two cannot be told apart; otherwise null."
    )
    takes: tuple[RatedTake, ...] = Field(description="Every take, in the order given.")

    @property
    def best(self) -> RatedTake:
        return self.takes[self.index]

    @property
    def rewards(self) -> tuple[float, ...]:
        return tuple(take.reward for take in self.takes)
