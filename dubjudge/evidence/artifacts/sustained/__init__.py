"""Defects that last, such as hum. Each file here is a detector, with a function `detect`."""

from dataclasses import replace

from dubjudge.core.kinds import KINDS
from dubjudge.evidence.artifacts.defect import MIN_STRENGTH, Defect, confidence_at, run_detectors
from dubjudge.evidence.sound import Sound

# A defect loses this share of the margin by which one that can pass for it is stronger.
DISCOUNT = 0.5
# A vocoder's fixed pitch is a set of steady tones, so damage beyond this comes straight off hum.
BUZZING_VOCODER = 0.7
# But a vocoder stops when the voice does. Hum that never stops, beyond this, comes off the damage.
DROWNING_HUM = 1.2


def find_sustained_defects(sound: Sound) -> list[Defect]:
    """Every lasting defect in order of time, with one kind for one fault."""
    if len(sound.samples) == 0:
        return []
    found = [defect for each in run_detectors(__name__, sound).values() for defect in each]
    found.sort(key=lambda defect: list(KINDS).index(defect.kind))  # settles ties in time
    kept = [_discounted(defect, found, sound.duration_s) for defect in found]
    return sorted((each for each in kept if each.strength >= MIN_STRENGTH), key=lambda d: d.span)


def _discounted(defect: Defect, found: list[Defect], duration_s: float) -> Defect:
    covering = [d for d in found if d.span.overlap_s(defect.span) >= defect.span.duration_s / 2]

    def strongest(kinds: set[str]) -> float:
        return max((other.strength for other in covering if other.kind in kinds), default=0.0)

    margin = strongest(set(KINDS[defect.kind].mimicked_by)) - defect.strength
    strength = defect.strength - DISCOUNT * max(0.0, margin)
    unbroken = [d for d in found if d.kind == "hum" and d.span.duration_s >= duration_s]
    unbroken = [hum for hum in unbroken if hum.strength > strongest({"synthetic"}) - DISCOUNT]
    if defect.kind == "hum" and defect not in unbroken:
        strength -= max(0.0, strongest({"synthetic"}) - BUZZING_VOCODER)
    if defect.kind == "synthetic" and unbroken:
        strength -= max(0.0, unbroken[0].strength - DROWNING_HUM)
    return replace(defect, strength=strength, confidence=confidence_at(max(0.0, strength)))
