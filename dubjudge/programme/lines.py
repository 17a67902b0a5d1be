"""A line on its way through an audit: first cut, then judged. Every value is immutable."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Clip
from dubjudge.core.audit import Cue
from dubjudge.core.findings import Finding
from dubjudge.core.kinds import kind_of
from dubjudge.core.spans import Decibels, Seconds, Span, total_s
from dubjudge.core.verdict import Assessment, Verdict
from dubjudge.judges.acoustic.measurer import Facts

SAME_BACKGROUND_DB = 6.0


@dataclass(frozen=True)
class Cut:
    """One track's part of a line: its clip, where that lies in the file, and what lies under it."""

    clip: Clip | None = None  # let go once the line is judged, so that memory stays flat
    digest: str | None = None
    duration_s: Seconds = 0.0
    start_s: Seconds = 0.0
    stretch: float = 1.0
    # How far under the speech the music, effects or noise are; None if there are none.
    background_db: Decibels | None = None
    has_steady_background: bool = False  # such as hiss or hum
    is_shared: bool = False  # its speech is in both mixes, as their bed is
    overrun: Span | None = None  # where it runs on into the next line, on the clip's clock
    # Why there never was a clip.
    problem: str | None = None
    is_absent: bool = False  # it was not delivered, as against could not be read
    facts: Facts = field(default_factory=Facts)  # empty until it is measured

    @classmethod
    def of(cls, clip: Clip) -> Self:
        return cls(clip, clip.digest, clip.duration_s)

    def measured(self, facts: Facts | None) -> Self:
        return replace(self, clip=None, facts=facts or Facts())

    def in_file(self, span: Span) -> Span:
        return Span(*(self.start_s + self.stretch * edge_s for edge_s in span))

    @cached_property
    def voice(self) -> NDArray[np.float32]:
        return np.array(self.facts.voice, np.float32)

    @property
    def speaking_s(self) -> Seconds:
        return total_s(self.facts.speech)

    @property
    def extent(self) -> Span:
        """Of its speech, or else of all of it."""
        speech = self.facts.speech
        return Span(speech[0].start_s, speech[-1].end_s) if speech else Span(0.0, self.duration_s)


@dataclass(frozen=True)
class CutLine:
    """A line in every track. Its clips all start at the same moment."""

    cue: Cue
    reference: Cut
    dubs: tuple[Cut, ...]
    is_crowded: bool = False  # another cue is spoken at the same time
    # Set for speech that has no cue: the position of the dub that holds it.
    uncued_in: int | None = None


@dataclass(frozen=True)
class JudgedLine:
    """A line in one dub, without its audio. Its findings are on its clip's clock."""

    cue: Cue
    reference: Cut
    dub: Cut
    is_crowded: bool = False
    is_cued: bool = True
    assessment: Assessment | None = None
    error: str | None = None
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    # Against each later dub, by its position. This dub is A.
    verdicts: Mapping[int, Verdict] = field(default_factory=dict)

    def with_findings(self, findings: Iterable[Finding], *notes: str) -> Self:
        """A copy with these findings in place of its own, and these notes after its own."""
        return replace(self, findings=tuple(findings), notes=(*self.notes, *notes))

    @property
    def transcript(self) -> str:
        return self.assessment.transcript if self.assessment else ""

    @property
    def both_speak(self) -> bool:
        return bool(self.reference.facts.speech and self.dub.facts.speech)

    @property
    def has_own_noise(self) -> bool:
        """Whether a steady sound lies under the dub, and nothing like as loud under the source."""
        own_db, source_db = self.dub.background_db, self.reference.background_db
        if own_db is None or not self.dub.has_steady_background:
            return False
        return source_db is None or source_db - own_db > SAME_BACKGROUND_DB

    @property
    def is_typical(self) -> bool:
        """Whether it shows how this dub's actor sounds, and so can be set beside other lines."""
        is_replaced = any(kind_of(f.kind).is_other_language for f in self.findings)
        return self.both_speak and not self.is_crowded and not is_replaced

    @property
    def overlap(self) -> float | None:
        """The time in which both speak over the time in which either does."""
        if not self.both_speak:
            return None
        wanted, given = self.reference.facts.speech, self.dub.facts.speech
        both_s = sum(one.overlap_s(other) for one in wanted for other in given)
        return min(1.0, both_s / (total_s(wanted) + total_s(given) - both_s))


# A new finding on its line's clock, with the severity that was measured.
Found = tuple[JudgedLine, Finding]


@dataclass(frozen=True)
class Dub:
    """What is known of a dub as a whole before its lines are judged."""

    name: str
    duration_s: Seconds | None = None
    findings: tuple[Finding, ...] = ()
    measurements: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))


@dataclass(frozen=True)
class Material:
    """What an audit works on, whether it was cut from tracks or came as folders of files."""

    source_name: str
    dubs: tuple[Dub, ...]
    line_count: int
    lines: Iterator[CutLine]  # read as they are asked for
    settings: Mapping[str, Any]  # kept with the run


@dataclass(frozen=True)
class AuditProgress:
    """How far an audit has come. A later release may add stages.

    Attributes:
        stage: "surveying" is reported before each track is searched for speech; folders of lines
            need none. "judging" is reported before the first line, and after each.
            "escalating" is reported likewise, for the lines that the omni judge is then sent.
        done: How many tracks or lines are finished. A line counts once, however many dubs.
        total: How many the stage has.
        track: While surveying, the name of the track that is next.
    """

    stage: Literal["surveying", "judging", "escalating"]
    done: int
    total: int
    track: str | None = None


Report = Callable[[AuditProgress], None]
