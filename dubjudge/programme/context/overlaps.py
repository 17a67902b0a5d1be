"""Lines with no gap between them, which the audit had to cut apart in the middle of a sound."""

from collections.abc import Sequence
from itertools import pairwise

from dubjudge.core.findings import Finding
from dubjudge.core.kinds import kind_of
from dubjudge.core.spans import Seconds, Span
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.judges.profiles import Profile
from dubjudge.programme.findings import new_finding, span_of, under_profile
from dubjudge.programme.lines import JudgedLine

# How far a pause between two lines may lie from where their cues meet.
AT_THE_CUES_S = 0.2
# How far from the cut either clip may hold the other line's words, or lack its own.
BLURRED_S = 0.7


def account_for_overruns(lines: Sequence[JudgedLine], profile: Profile) -> list[JudgedLine]:
    """Report a line that runs into the next, in place of what the cut between them caused."""
    revised = list(lines)
    alone = [n for n, line in enumerate(lines) if not line.is_crowded]
    for first, second in pairwise(alone):
        line, following = revised[first], revised[second]
        if line.dub.overrun is None or not (line.assessment and following.assessment):
            continue
        overlap = _overlap(line, following, line.dub.overrun)
        reported = overlap and under_profile(overlap, profile)
        joint = line.dub.in_file(line.dub.overrun)
        for n, other in ((first, following), (second, line)):
            revised[n] = _without_the_cut(revised[n], joint, other if overlap else None)
        if reported:
            revised[first] = revised[first].with_findings([*revised[first].findings, reported])
    return revised


def _overlap(line: JudgedLine, following: JudgedLine, overrun: Span) -> Finding | None:
    if line.reference.overrun or not (line.both_speak and following.both_speak):
        return None
    pause_s = _source_pause_s(line, following)
    cuts = (
        CUT_POINTS["overlap"]
        if line.dub.background_db is None
        else CUT_POINTS["overlap_under_music"]
    )
    if (severity := cuts.severity(pause_s)) is None:
        return None
    message = (
        f"Runs into line {following.cue.id} with no gap, where the source pauses {pause_s:.1f} s."
    )
    evidence = {"reference_pause_s": pause_s}
    confidence = cuts.confidence(pause_s)
    return new_finding("overlapping_lines", overrun, severity, confidence, message, evidence)


def _source_pause_s(line: JudgedLine, following: JudgedLine) -> Seconds:
    """None of it counts if it lies within a cue, and not where the two meet."""
    one, other = (each.reference.in_file(each.reference.extent) for each in (line, following))
    pause = Span(one.end_s, other.start_s)
    between = Span(*sorted((line.cue.span.end_s, following.cue.span.start_s)))
    return (
        pause.duration_s if pause.overlap_s(between.padded(AT_THE_CUES_S, AT_THE_CUES_S)) else 0.0
    )


def _without_the_cut(line: JudgedLine, joint: Span, overlaps: JudgedLine | None) -> JudgedLine:
    """`joint` is on the dub's clock. With no overlap, the cut explains only an abrupt edge."""
    blurred = joint.padded(BLURRED_S, BLURRED_S)

    def is_explained(finding: Finding) -> bool:
        kind, span = kind_of(finding.kind), line.dub.in_file(span_of(finding))
        if kind.name == "cut_off":
            return joint.start_s <= span.end_s and span.start_s <= joint.end_s
        if overlaps is None or kind.holds_under_overlap or finding.severity == "critical":
            return False
        is_near = blurred.start_s <= span.start_s and span.end_s <= blurred.end_s
        return is_near or kind.usual_by in ("length", "pace")

    kept = [finding for finding in line.findings if not is_explained(finding)]
    if overlaps is None:
        return line.with_findings(kept)
    note = (
        f"No gap parts it from line {overlaps.cue.id}, so its length, its pace and the words "
        "where they meet were not assessed."
    )
    return line.with_findings(kept, note)
