"""Lines that are missing or could not be judged, and speech that is no line."""

from collections.abc import Sequence

from dubjudge.core.findings import Finding, Severity
from dubjudge.core.kinds import kind_of
from dubjudge.judges.acoustic.wording import quote
from dubjudge.judges.profiles import Profile
from dubjudge.programme.finding import eased, new_finding, under_profile
from dubjudge.programme.judged import Draft

SURE_TRANSCRIPT = 0.3


def account_for_gaps(drafts: Sequence[Draft], profile: Profile) -> None:
    for draft in drafts:
        if draft.assessment is None:
            draft.findings = _not_judged(draft, profile)
        elif not draft.reference.facts.speech:
            _doubt_the_cue(draft, profile)
        if draft.is_crowded and draft.assessment:
            draft.findings = [f for f in draft.findings if kind_of(f.kind).holds_under_overlap]
            draft.notes.append(
                "It overlaps another cue, so its words, voice and timing were not assessed."
            )


def _not_judged(draft: Draft, profile: Profile) -> list[Finding]:
    dub, reference = draft.dub.unusable, draft.reference.unusable
    span = draft.dub.extent if draft.dub.digest else draft.cue.span
    if dub and dub.is_absent:
        # A cue past the end of both tracks is more likely the sheet's fault than the dub's.
        severity: Severity = "major" if reference and reference.is_absent else "critical"
        return under_profile([new_finding("silent", span, severity, 1.0, dub.reason, {})], profile)
    reason = unusable.reason if (unusable := dub or reference) else draft.error
    return [new_finding("unassessed", span, "major", 1.0, f"Not judged: {reason}", {})]


def _doubt_the_cue(draft: Draft, profile: Profile) -> None:
    if not draft.dub.facts.speech:
        why = "The source has none here either, so this may be a caption."
        draft.findings = [eased(finding, why, profile, "major") for finding in draft.findings]
        return
    message = "The source has no speech here, so its meaning, voice and timing were not assessed."
    draft.findings.append(new_finding("unassessed", draft.dub.extent, "major", 1.0, message, {}))


def uncued_finding(draft: Draft) -> Finding | None:
    """On its clip's clock. None if, heard alone, it is no speech after all."""
    facts = draft.dub.facts
    if draft.cue.id:
        message = f"The file for {draft.cue.id} has no source file of that name."
    elif facts.speech or draft.error:
        source = "speaks too" if draft.reference.facts.speech else "is silent"
        message = f"Speech outside every cue, where the source {source}."
    else:
        return None
    if facts.text:
        verb = "It says" if facts.surprise <= SURE_TRANSCRIPT else "It sounds like"
        message += f" {verb} {quote(facts.text)}."
    evidence = {"speech_s": draft.dub.speaking_s}
    return new_finding("uncued_speech", draft.dub.extent, "major", 0.9, message, evidence)
