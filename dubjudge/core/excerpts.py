"""Where a clip holds speech and words, and what a run keeps of a line for listening to it."""

from dataclasses import dataclass

from pydantic import Field

from dubjudge.core.record import Record
from dubjudge.core.spans import Seconds, Span
from dubjudge.core.verdict import Anchor, Observations, Scores


@dataclass(frozen=True)
class SpeechTimeline:
    """One clip's length and speech, in seconds into its file."""

    duration_s: Seconds
    speech: tuple[Span, ...]


class PlacedWord(Record):
    """A word and its times, in seconds into its excerpt."""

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


class Playback(Record):
    """The clips of one line of one dub, and what the judge said of them.

    A finding that belongs to no line has one too. Both clips start at the same moment.
    """

    reference: Excerpt | None
    dub: Excerpt | None
    anchor: Anchor | None = None
    observations: Observations | None = None
    scores: Scores | None = None
