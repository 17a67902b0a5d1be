"""From a dub's judged lines to its audit."""

from collections.abc import Iterable, Sequence

from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.excerpts import Playback
from dubjudge.core.findings import Finding
from dubjudge.core.verdict import Status
from dubjudge.formats.glossary import Term
from dubjudge.judges.profiles import Profile
from dubjudge.programme.context.background import excuse_background
from dubjudge.programme.context.gaps import account_for_gaps, uncued_finding
from dubjudge.programme.context.glossary import find_glossary_faults
from dubjudge.programme.context.habits import excuse_casting, gather_habits
from dubjudge.programme.context.levels import find_level_jumps
from dubjudge.programme.context.suspicions import raise_suspicions
from dubjudge.programme.context.timing import excuse_usual_timing, mean_overlap
from dubjudge.programme.context.voices import find_voice_changes
from dubjudge.programme.finding import PROGRAMME_ID, settled, span_of, under_profile
from dubjudge.programme.judged import Draft, Judged
from dubjudge.programme.material import Material
from dubjudge.store.run import DubResult

STATUS_ORDER: tuple[Status, ...] = ("pass", "review", "fail")


def result_of(
    index: int,
    material: Material,
    judged: Judged,
    profile: Profile,
    terms: Sequence[Term],
    signature: str,
) -> DubResult:
    dub = material.dubs[index]
    drafts = judged.lines[index]
    if dub.duration_s is not None:
        drafts = sorted(drafts, key=lambda draft: draft.cue.span)
    notes = _set_in_context(drafts, profile, terms)
    heard = gather_habits(drafts)
    heard += [(d, found) for d in judged.uncued[index] if (found := uncued_finding(d))]
    placed = [(_in_file(finding, draft), draft) for draft, finding in heard]
    own = under_profile([*dub.findings, *(f for f, _ in placed)], profile)
    namesakes = (f for draft in drafts if draft.cue.id == PROGRAMME_ID for f in draft.findings)
    findings = settled(own, PROGRAMME_ID, after=namesakes)

    hearings = {draft.cue.id: _hearing(draft) for draft in drafts}
    behind = {(f.kind, span_of(f), f.message): draft for f, draft in placed}
    for finding in findings:
        draft = behind.get((finding.kind, span_of(finding), finding.message))
        if draft := draft or _line_at(finding, drafts):
            hearings[finding.id] = Playback(
                reference=draft.reference.excerpt(), dub=draft.dub.excerpt()
            )

    lines = tuple(_line(d, profile, _preferred(d.cue.id, material, judged)) for d in drafts)
    overlap = mean_overlap(drafts)
    audit = Audit(
        dub=_as_text(dub.name),
        source=_as_text(material.source_name),
        status=_worst([profile.status(findings), *(line.status for line in lines)]),
        findings=findings,
        lines=lines,
        duration_s=dub.duration_s,
        measurements=dub.measurements | ({} if overlap is None else {"overlap": round(overlap, 3)}),
        notes=(*dub.notes, *notes),
        signature=signature,
    )
    return DubResult(audit, hearings)


def _set_in_context(drafts: Sequence[Draft], profile: Profile, terms: Sequence[Term]) -> list[str]:
    """Alters the drafts' findings, and returns the notes for the programme."""
    account_for_gaps(drafts, profile)
    excuse_casting(drafts)
    notes = [*excuse_background(drafts, profile), *excuse_usual_timing(drafts, profile)]
    raise_suspicions(drafts, profile)
    added = [
        *find_voice_changes(drafts),
        *find_level_jumps(drafts, profile.programme),
        *find_glossary_faults(drafts, terms),
    ]
    for draft, finding in added:
        # A take that must be replaced needs no further reason.
        if profile.status(draft.findings) != "fail" or finding.kind == "glossary":
            draft.findings += under_profile([finding], profile)
    return notes


def _in_file(finding: Finding, draft: Draft) -> Finding:
    start_s, end_s = (max(0.0, round(s, 3)) for s in draft.dub.place.in_file(span_of(finding)))
    return finding.model_copy(update={"start_s": start_s, "end_s": end_s})


def _line(draft: Draft, profile: Profile, preferred: str | None) -> AuditLine:
    cue, overlap = draft.cue, draft.overlap
    return AuditLine(
        id=cue.id,
        start_s=round(max(0.0, cue.span.start_s), 3),
        end_s=round(max(0.0, cue.span.end_s), 3),
        character=cue.character,
        status=profile.status(draft.findings),
        findings=settled((_in_file(finding, draft) for finding in draft.findings), cue.id),
        text=cue.text,
        source_text=cue.source_text,
        transcript=draft.assessment.transcript if draft.assessment else "",
        overlap=None if overlap is None else round(overlap, 2),
        preferred=preferred,
        notes=tuple(draft.notes),
    )


def _hearing(draft: Draft) -> Playback:
    assessment = draft.assessment
    return Playback(
        reference=draft.reference.excerpt(),
        dub=draft.dub.excerpt(),
        anchor=assessment.anchor if assessment else None,
        observations=assessment.observations if assessment else None,
        scores=assessment.scores if assessment else None,
    )


def _line_at(finding: Finding, drafts: Sequence[Draft]) -> Draft | None:
    """The line in which a whole track's finding can be heard, if there is one."""
    at_s = span_of(finding).middle_s
    spans = ((draft, draft.dub.place.in_file(draft.dub.extent)) for draft in drafts)
    return next(
        (d for d, span in spans if d.dub.digest and span.start_s <= at_s <= span.end_s), None
    )


def _preferred(line_id: str, material: Material, judged: Judged) -> str | None:
    def beats(one: int, other: int) -> bool:
        verdict = judged.verdicts.get((line_id, min(one, other), max(one, other)))
        return verdict is not None and verdict.overall.winner == ("A" if one < other else "B")

    dubs = range(len(material.dubs))
    winners = (one for one in dubs if all(beats(one, other) for other in dubs if other != one))
    names = (_as_text(material.dubs[one].name) for one in winners)
    return next(names, None) if len(dubs) > 1 else None


def _as_text(path: str) -> str:
    """A file's name need not be valid Unicode, and JSON must be."""
    return path.encode(errors="backslashreplace").decode()


def _worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=STATUS_ORDER.index)
