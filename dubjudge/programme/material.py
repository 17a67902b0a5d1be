"""What an audit works on, whether it was cut from tracks or came as folders of files."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from dubjudge.audio.clip import Clip
from dubjudge.core.audit import Cue
from dubjudge.core.findings import Finding
from dubjudge.core.spans import Decibels, Seconds, Span


@dataclass(frozen=True)
class Place:
    """Where a clip lies in its file, and what lies under it."""

    start_s: Seconds = 0.0
    stretch: float = 1.0
    # How far under the speech the music, effects or noise are; None if there are none.
    background_db: Decibels | None = None
    is_steady: bool = False  # that background, as hiss and hum are

    def in_file(self, span: Span) -> Span:
        return Span(*(self.start_s + self.stretch * edge_s for edge_s in span))


@dataclass(frozen=True)
class Cut:
    clip: Clip
    place: Place = field(default_factory=Place)


@dataclass(frozen=True)
class Unusable:
    """In place of a cut: why there is none."""

    reason: str
    is_absent: bool = False  # it was not delivered, as against could not be read


@dataclass(frozen=True)
class CutLine:
    """A line's clips, which all start at the same moment."""

    cue: Cue
    reference: Cut | Unusable
    dubs: tuple[Cut | Unusable, ...]
    is_crowded: bool = False
    # Set for speech that has no cue: which dub holds it.
    uncued_in: int | None = None


@dataclass
class DubMaterial:
    """What is known of a dub as a whole before its lines are judged."""

    name: str
    duration_s: Seconds | None = None
    findings: list[Finding] = field(default_factory=list)
    measurements: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Material:
    source_name: str
    dubs: list[DubMaterial]
    line_count: int
    lines: Iterator[CutLine]  # read as they are asked for
    settings: dict[str, Any] = field(default_factory=dict)  # kept with the run
