"""What a run keeps of a line so that a person can listen to it."""

from pydantic import Field

from dubjudge.core.record import Record
from dubjudge.core.verdict import Anchor, Observations, Scores


class PlacedWord(Record):
    """In seconds into its excerpt."""

    text: str
    start_s: float
    end_s: float


class Excerpt(Record):
    """A stored clip. Its time `t` is `start_s + t * stretch` in the file that it was cut from."""

    digest: str
    start_s: float
    duration_s: float
    stretch: float = 1.0
    words: tuple[PlacedWord, ...] = ()
    speech_level_dbfs: float | None = Field(default=None, description="Null if it has no speech.")


class Hearing(Record):
    """One line of one dub, or one finding that belongs to no line. Both clips start together."""

    reference: Excerpt | None
    dub: Excerpt | None
    anchor: Anchor | None = None
    observations: Observations | None = None
    scores: Scores | None = None
