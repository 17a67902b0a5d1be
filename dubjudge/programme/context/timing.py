"""Timing against the programme's own habit.

Professional dubs share only about two thirds of their speaking time with the source, so a line
needs attention only if it strays further than its programme's lines usually do.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import mean, median
from typing import NamedTuple

from dubjudge.core.findings import Finding
from dubjudge.core.kinds import kind_of
from dubjudge.judges.profiles import Profile
from dubjudge.programme.alignment import robust_spread
from dubjudge.programme.finding import eased
from dubjudge.programme.judged import Draft

MIN_LINES = 6
# In robust standard deviations. Lengths scatter widely even in a tight dub, and starts do not.
USUAL_SPREADS = 2.2
USUAL_START_SPREADS = 3.5
# A whole dub may lean this far one way, in seconds or log ratio. Further is a fault of every line.
MAX_LEANING = 0.15


def _late_s(draft: Draft) -> float:
    return draft.dub.extent.start_s - draft.reference.extent.start_s


def _longer(draft: Draft) -> float:
    return math.log(draft.dub.extent.duration_s / draft.reference.extent.duration_s)


def _longer_s(draft: Draft) -> float:
    return draft.dub.extent.duration_s - draft.reference.extent.duration_s


def _speaks_longer(draft: Draft) -> float:
    return math.log(draft.dub.speaking_s / draft.reference.speaking_s)


Measure = Callable[[Draft], float]
# A finding is usual only if the line is usual by each of its kind's measures.
_MEASURES: dict[str, tuple[Measure, ...]] = {
    "start": (_late_s,),
    "length": (_longer,),
    "pace": (_longer, _speaks_longer),
    "pause": (_longer_s,),
}


class _Habit(NamedTuple):
    middle: float
    reach: float

    @classmethod
    def of(cls, measure: Measure, drafts: Sequence[Draft]) -> "_Habit":
        values = [measure(draft) for draft in drafts]
        middle = min(MAX_LEANING, max(-MAX_LEANING, median(values)))
        spreads = USUAL_START_SPREADS if measure is _late_s else USUAL_SPREADS
        return cls(middle, spreads * robust_spread(values))


def mean_overlap(drafts: Sequence[Draft]) -> float | None:
    overlaps = [overlap for draft in drafts if (overlap := draft.overlap) is not None]
    return mean(overlaps) if overlaps else None


def excuse_usual_timing(drafts: Sequence[Draft], profile: Profile) -> list[str]:
    """Returns the notes for the programme."""
    typical = [draft for draft in drafts if draft.is_typical]
    if len(typical) < MIN_LINES or (overlap := mean_overlap(typical)) is None:
        return []
    if overlap < profile.programme.min_overlap:
        return [
            f"The dub's speech overlaps the source's by {overlap:.2f}, under the profile's "
            f"{profile.programme.min_overlap:.2f}, so no line's timing was excused as usual."
        ]
    measures = {measure for own in _MEASURES.values() for measure in own}
    habits = {measure: _Habit.of(measure, typical) for measure in measures}
    for draft in typical:
        draft.findings = [
            eased(finding, "That is usual in this programme.", profile)
            if _is_usual(finding, draft, habits)
            else finding
            for finding in draft.findings
        ]
    return []


def _is_usual(finding: Finding, draft: Draft, habits: Mapping[Measure, _Habit]) -> bool:
    evidence, usual_by = finding.evidence, kind_of(finding.kind).usual_by
    # No habit excuses a phrase that is broken in two.
    if usual_by is None or evidence.get("mid_phrase"):
        return False
    if "pause_s" in evidence:
        return abs(evidence["pause_s"] - evidence["reference_pause_s"]) <= habits[_longer_s].reach
    return all(
        abs(measure(draft) - habits[measure].middle) <= habits[measure].reach
        for measure in _MEASURES[usual_by]
    )
