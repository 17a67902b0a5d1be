"""A line once it has been judged: all that is kept of it, without its audio."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dubjudge.core.audit import Cue
from dubjudge.core.excerpts import Excerpt
from dubjudge.core.findings import Finding
from dubjudge.core.kinds import kind_of
from dubjudge.core.spans import Seconds, Span, total_s
from dubjudge.core.verdict import Assessment, Verdict
from dubjudge.judges.acoustic.measurer import Facts
from dubjudge.programme.material import Cut, Place, Unusable

SAME_BACKGROUND_DB = 6.0


@dataclass
class Measured:
    """One clip of a line. Its facts are empty until they are measured."""

    place: Place = field(default_factory=Place)
    digest: str | None = None
    duration_s: Seconds = 0.0
    facts: Facts = field(default_factory=Facts)
    unusable: Unusable | None = None

    @classmethod
    def of(cls, cut: Cut | Unusable) -> "Measured":
        if isinstance(cut, Unusable):
            return cls(unusable=cut)
        return cls(cut.place, cut.clip.digest, cut.clip.duration_s)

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

    def excerpt(self) -> Excerpt | None:
        if self.digest is None:
            return None
        return Excerpt(
            digest=self.digest,
            start_s=round(self.place.start_s, 4),
            duration_s=round(self.duration_s, 4),
            stretch=self.place.stretch,
            words=self.facts.words,
            speech_level_dbfs=self.facts.level_dbfs,
        )


@dataclass
class Draft:
    """One dub's line. Its findings are on its clip's clock, and its context may alter them."""

    cue: Cue
    reference: Measured
    dub: Measured
    is_crowded: bool = False
    assessment: Assessment | None = None
    error: str | None = None
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def both_speak(self) -> bool:
        return bool(self.reference.facts.speech and self.dub.facts.speech)

    @property
    def has_own_noise(self) -> bool:
        """Whether a steady sound lies under the dub, and nothing like as loud under the source."""
        own_db, source_db = self.dub.place.background_db, self.reference.place.background_db
        if own_db is None or not self.dub.place.is_steady:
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


@dataclass
class Judged:
    """Everything that the judge made of a programme. The lists hold one list per dub."""

    lines: list[list[Draft]]
    uncued: list[list[Draft]]
    # By the line's id and the positions of the two dubs.
    verdicts: dict[tuple[str, int, int], Verdict] = field(default_factory=dict)
