"""What shows, or is excused, only when a line is set beside the rest of its programme.

Each pass is a pure function of a dub's lines. It gives either revised lines, or new findings with
the line that each is on. No result is stored, since it is cheap.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from dubjudge.core.findings import Finding
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.formats.glossary import Term
from dubjudge.judges.profiles import Profile
from dubjudge.programme.context import cast, outliers, overlaps, rules
from dubjudge.programme.context.glossary import find_glossary_faults
from dubjudge.programme.findings import span_of, under_profile
from dubjudge.programme.lines import Dub, Found, JudgedLine


class JudgedDub(NamedTuple):
    dub: Dub
    lines: Sequence[JudgedLine]
    # For each of the dub's own findings, the line or the uncued speech in which it can be heard.
    heard_in: Sequence[JudgedLine | None]


def in_context(
    dub: Dub,
    judged: Sequence[JudgedLine],
    profile: Profile,
    terms: Sequence[Term],
    cache: EvidenceCache,
) -> JudgedDub:
    lines = [line for line in judged if line.is_cued]
    if dub.duration_s is not None:  # a folder's files all start at 0
        lines.sort(key=lambda line: line.cue.span)
        lines = rules.excuse_moved_words(lines, cache)

    lines = [rules.account_for_gaps(line, profile) for line in lines]
    lines = overlaps.account_for_overruns(lines, profile)
    lines = rules.excuse_background(lines, profile)
    lines, timing_notes = outliers.excuse_usual_timing(lines, profile)
    lines = rules.raise_suspicions(lines, profile)

    reasons = chain(
        rules.find_missing(lines),
        rules.find_unheard(lines, profile),
        outliers.find_voice_changes(lines),
        outliers.find_level_jumps(lines, profile.programme),
    )
    lines = _with_found(lines, profile, reasons, always=find_glossary_faults(lines, terms))

    # After the outliers, whose peers and wording must not rest on a name that was only guessed.
    lines, cast_notes = cast.name_by_voice(lines)
    lines, habits = rules.gather_habits(lines)
    shared = cast.find_shared_voices(lines, is_named_by_voice=bool(cast_notes))
    uncued = rules.find_uncued(line for line in judged if not line.is_cued)
    on_track = [(_line_at(finding, lines), finding) for finding in dub.findings]
    on_track += [(line, in_file(finding, line)) for line, finding in (*habits, *shared, *uncued)]
    graded = [(line, kept) for line, f in on_track if (kept := under_profile(f, profile))]

    if (overlap := outliers.mean_overlap(lines)) is not None:
        dub = replace(dub, measurements={**dub.measurements, "overlap": round(overlap, 3)})
    dub = dub.noting(*rules.describe_background(lines), *timing_notes, *cast_notes)
    dub = replace(dub, findings=tuple(finding for _, finding in graded))
    return JudgedDub(dub, lines, [line for line, _ in graded])


def in_file(finding: Finding, line: JudgedLine) -> Finding:
    """From its clip's clock to its file's."""
    start_s, end_s = (max(0.0, round(s, 3)) for s in line.dub.in_file(span_of(finding)))
    return finding.model_copy(update={"start_s": start_s, "end_s": end_s})


def _with_found(
    lines: Sequence[JudgedLine], profile: Profile, reasons: Iterable[Found], always: Iterable[Found]
) -> list[JudgedLine]:
    """Apply the profile to the new findings. The judge has applied it to its own."""
    findings = {line.cue.id: list(line.findings) for line in lines}
    for is_always, found in ((False, reasons), (True, always)):
        for line, finding in found:
            own = findings[line.cue.id]
            # A take that must be replaced needs no further reason, but its retake needs the terms.
            is_wanted = is_always or profile.status(own) != "fail"
            if is_wanted and (graded := under_profile(finding, profile)):
                own.append(graded)
    return [line.with_findings(findings[line.cue.id]) for line in lines]


def _line_at(finding: Finding, lines: Sequence[JudgedLine]) -> JudgedLine | None:
    at_s = span_of(finding).middle_s
    spans = ((line, line.dub.in_file(line.dub.extent)) for line in lines if line.dub.digest)
    return next((line for line, span in spans if span.start_s <= at_s <= span.end_s), None)
