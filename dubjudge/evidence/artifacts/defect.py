"""What every artifact detector returns."""

from dataclasses import dataclass

from dubjudge.core.spans import Span

# One scale for every detector, so that the judge can set a dub's defect against the reference's.
NOTICEABLE = 0.5
PLAIN = 1.0
GROSS = 2.0
MAX_STRENGTH = 3.0


@dataclass(frozen=True)
class Defect:
    """A defect in one clip, which may yet be excused by the reference having it too."""

    kind: str
    span: Span  # on the `Sound`'s clock
    strength: float  # 0 to MAX_STRENGTH
    confidence: float  # 0 to 1
    description: str  # a capitalised phrase with its number and no full stop: "Hum at 50 Hz, ..."
    measurements: dict[str, float]  # each name ends in its unit
