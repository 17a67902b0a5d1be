"""What every artifact detector returns, and the scale of strength that they share."""

from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.frames import spans_where
from dubjudge.core.kinds import KINDS
from dubjudge.core.spans import Seconds, Span, merge_spans
from dubjudge.evidence.sound import Sound

Array = NDArray[Any]

# One scale for every detector, so that the judge can set a dub's defect against the reference's.
NOTICEABLE = 0.5
PLAIN = 1.0
GROSS = 2.0
MAX_STRENGTH = 3.0
# Weaker than this, a defect is not worth returning even to excuse another clip's.
MIN_STRENGTH = 0.1
# A defect that fills this share of the sound is taken to be throughout.
THROUGHOUT_SHARE = 0.85


@dataclass(frozen=True)
class Defect:
    """A defect in one clip, which may yet be excused by the reference having it too."""

    kind: str
    span: Span  # on the `Sound`'s clock
    strength: float  # 0 to MAX_STRENGTH
    confidence: float  # 0 to 1
    description: str  # a capitalised phrase with its number and no full stop: "Hum at 50 Hz, ..."
    measurements: dict[str, float]  # each name ends in its unit
    # The part of the strength that holds however little is said. The rest needs a phrase of speech.
    proven: float = MAX_STRENGTH

    def __post_init__(self) -> None:
        # No check would ask for it, and the fault would pass unreported.
        if self.kind not in KINDS or KINDS[self.kind].dimension not in ("artifacts", "content"):
            raise ValueError(
                f"A detector found {self.kind!r}, which core/kinds.py does not declare as a kind "
                "of artifact or of content."
            )


def run_detectors(package: str, sound: Sound) -> dict[str, list[Defect]]:
    """What `detect` finds in each file of a package, by the file's name."""
    names = (module.name for module in iter_modules(import_module(package).__path__))
    return {name: import_module(f"{package}.{name}").detect(sound) for name in names}


def confidence_at(strength: float) -> float:
    """A rising function of strength: 0.5 for a noticeable defect, 0.75 for a plain one."""
    return float(1 - 0.25**strength)


def strong_stretches(
    strengths: Array, step_s: Seconds, duration_s: Seconds, max_gap_s: Seconds = 0.0
) -> list[tuple[Span, float]]:
    """The stretches above half the greatest strength, each with its median strength."""
    strong = strengths >= max(MIN_STRENGTH, strengths.max() / 2)
    if strong.mean() >= THROUGHOUT_SHARE:
        return [(Span(0.0, duration_s), float(np.median(strengths[strong])))]
    found = []
    for span in merge_spans(spans_where(strong, step_s), max_gap_s):
        inside = slice(round(span.start_s / step_s), round(span.end_s / step_s))
        strength = float(np.median(strengths[inside][strong[inside]]))
        found.append((Span(min(span.start_s, duration_s), min(span.end_s, duration_s)), strength))
    return found


def beside_speech(level_db: float) -> str:
    """Such as "6 dB under the level of the speech"."""
    if not round(level_db):
        return "at the level of the speech"
    return f"{abs(level_db):.0f} dB {'above' if level_db > 0 else 'under'} the level of the speech"
