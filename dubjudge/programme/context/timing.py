"""Timing against the programme's own habit.

Professional dubs share only about two thirds of their speaking time with the source, so a line
needs attention only if it strays further than its programme's lines usually do.
"""

import math
from collections.abc import Callable, Sequence
from statistics import mean

from dubjudge.core.findings import Finding
from dubjudge.judges.profiles import Profile
from dubjudge.programme.alignment import robust_spread
from dubjudge.programme.finding import eased
from dubjudge.programme.judged import Draft

MIN_LINES = 6
USUAL_SPREADS = 2.5


def _late_s(draft: Draft) -> float:
    return draft.dub.extent.start_s - draft.reference.extent.start_s


def _longer(draft: Draft) -> float:
    return math.log(draft.dub.extent.duration_s / draft.reference.extent.duration_s)


def _longer_s(draft: Draft) -> float:
    return draft.dub.extent.duration_s - draft.reference.extent.duration_s


def _speaks_longer(draft: Draft) -> float:
    return math.log(draft.dub.speaking_s / draft.reference.speaking_s)


_MEASURES: dict[str, Callable[[Draft], float]] = {
    **dict.fromkeys(("early_start", "late_start"), _late_s),
    **dict.fromkeys(("too_long", "too_short"), _longer),
    **dict.fromkeys(("rushed", "dragged"), _speaks_longer),
    **dict.fromkeys(("added_pause", "missing_pause"), _longer_s),
}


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
    usual = {
        measure: USUAL_SPREADS * robust_spread([measure(draft) for draft in typical])
        for measure in set(_MEASURES.values())
    }
    for draft in typical:
        draft.findings = [
            eased(finding, "That is usual in this programme.", profile)
            if (measure := _MEASURES.get(finding.kind))
            and _size(finding, draft, measure) <= usual[measure]
            else finding
            for finding in draft.findings
        ]
    return []


def _size(finding: Finding, draft: Draft, measure: Callable[[Draft], float]) -> float:
    evidence = finding.evidence
    if evidence.get("mid_phrase"):
        return math.inf  # no habit excuses a phrase that is broken in two
    if "pause_s" in evidence:
        return abs(evidence["pause_s"] - evidence["reference_pause_s"])
    return abs(measure(draft))
