"""What one dimension makes of one dub, set against the reference alone."""

import math
from dataclasses import dataclass, field

from dubjudge.core.findings import Severity
from dubjudge.core.spans import Span
from dubjudge.evidence.reading import Reading

SHARED_MASKING_SHARE = 0.1


@dataclass(frozen=True)
class Fault:
    """A finding before a profile is applied. The span is on the dub's sound's clock."""

    kind: str
    span: Span
    severity: Severity
    confidence: float
    message: str
    evidence: dict[str, float]


@dataclass(frozen=True)
class Opinion:
    observation: str
    # Each is 0 for a perfect dub and grows as it gets worse. None if it could not be assessed.
    penalties: dict[str, float] | None
    # What makes the penalties less sure. Each widens the band in which two dubs tie.
    uncertainties: dict[str, float] = field(default_factory=dict)
    faults: tuple[Fault, ...] = ()
    # Where the dub lies, scaled so that two takes 1 apart are barely told apart.
    position: tuple[float, ...] = ()
    # For content: the take's script, or else its transcript.
    words: Reading | None = None
    has_script: bool = False


def joint_uncertainties(a: Opinion, b: Opinion) -> dict[str, float]:
    """Both dubs' uncertainties. Like dubs also tend to tie, wherever the reference lies."""
    uncertainties = {
        name: a.uncertainties.get(name, 0.0) + b.uncertainties.get(name, 0.0)
        for name in a.uncertainties | b.uncertainties
    }
    if "masked" in uncertainties:
        # A faint defect hides next to nothing, and what hides both dubs alike favours neither.
        less, more = sorted(each.uncertainties.get("masked", 0.0) ** 2 for each in (a, b))
        uncertainties["masked"] = more - (1 - SHARED_MASKING_SHARE) * less
    if a.position and b.position:
        uncertainties["alike"] = math.exp(-(math.dist(a.position, b.position) ** 2))
    return uncertainties


def cannot_assess(reason: str) -> Opinion:
    return Opinion(reason, None)


def beyond(value: float, slack: float) -> float:
    """How far a value goes past what is normal."""
    return max(0.0, value - slack)


def fault_load(faults: tuple[Fault, ...] | list[Fault]) -> float:
    """The faults as one penalty. Each counts half as much as the one before it."""
    weights = {"minor": 0.3, "major": 1.0, "critical": 3.0}
    loads = sorted((weights[fault.severity] * fault.confidence for fault in faults), reverse=True)
    return sum(load / 2**rank for rank, load in enumerate(loads))
