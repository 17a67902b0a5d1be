"""What every judge is given, and what it must do."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from dubjudge.audio.clip import Clip
from dubjudge.core.excerpts import SpeechTimeline
from dubjudge.core.findings import Finding
from dubjudge.core.verdict import Assessment, Verdict
from dubjudge.judges.profiles import Profile


@dataclass(frozen=True)
class Take:
    """A clip, and what it should say if that is known."""

    clip: Clip
    text: str | None = None
    subtitle: str | None = None  # in place of `text`: the gist, in words that were not recorded


@dataclass(frozen=True)
class Line:
    """A source line and how its dubs are to be judged. Languages are already resolved."""

    reference: Take
    profile: Profile
    source_language: str | None = None
    target_language: str | None = None
    synced: bool = False
    id: str | None = None
    # An audit applies a calibration's cut points itself, after its context, so `check` does not.
    is_in_audit: bool = False


@runtime_checkable
class Judge(Protocol):
    """Built once and reused, so that its models load once."""

    def compare(self, line: Line, a: Take, b: Take) -> Verdict: ...

    def check(self, line: Line, dub: Take) -> Assessment: ...

    def track(self, clip: Clip) -> SpeechTimeline:
        """Where the clip holds speech, for the report's timeline."""
        ...


@runtime_checkable
class SigningJudge(Judge, Protocol):
    """A judge that can say in advance how it would sign a result, so that one can be looked up."""

    def signature(self, line: Line) -> str: ...


@runtime_checkable
class CalibratedJudge(Judge, Protocol):
    """A judge whose calibration may hold cut points."""

    def quieten(self, findings: Iterable[Finding]) -> tuple[Finding, ...]: ...


@runtime_checkable
class ConcurrentJudge(Judge, Protocol):
    """A judge that waits on a model, and so gains from having several lines in hand."""

    @property
    def concurrency(self) -> int:
        """How many lines at once keep it busy."""
        ...

    def prepare(self, line: Line, dubs: Sequence[Take]) -> Callable[[], Verdict | Assessment]:
        """Do the work that needs this machine's cores. Any thread may call for the rest."""
        ...


@dataclass(frozen=True)
class Job:
    """A line, and one dub to check or two to compare."""

    line: Line
    dubs: tuple[Take, ...]

    @property
    def clips(self) -> list[Clip]:
        return [take.clip for take in (self.line.reference, *self.dubs)]

    def run(self, judge: Judge) -> Verdict | Assessment:
        if len(self.dubs) == 1:
            return judge.check(self.line, *self.dubs)
        return judge.compare(self.line, *self.dubs)
