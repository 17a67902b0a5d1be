"""A fault that most lines share is the whole track's, and is reported once."""

from collections.abc import Sequence

from dubjudge.core.findings import SEVERITIES, Finding
from dubjudge.core.kinds import KINDS, kind_of
from dubjudge.programme.finding import span_of
from dubjudge.programme.judged import Draft

MIN_LINES = 6
MIN_SHARE = 0.5
THROUGHOUT_SHARE = 0.8


def gather_habits(drafts: Sequence[Draft]) -> list[tuple[Draft, Finding]]:
    """Takes them off the lines, but for those worse than usual. Each lies on a typical line."""
    spoken = sum(bool(draft.dub.facts.speech) for draft in drafts)
    gathered = []
    for kind in (name for name, each in KINDS.items() if each.is_of_recording_chain):
        found = [
            (draft, max(own, key=_gravity))
            for draft in drafts
            if (own := [finding for finding in draft.findings if finding.kind == kind])
        ]
        if len(found) < max(MIN_LINES, MIN_SHARE * spoken):
            continue
        example, usual = sorted(found, key=lambda pair: _gravity(pair[1]))[len(found) // 2]
        for draft, _ in found:
            draft.findings = [
                f for f in draft.findings if f.kind != kind or _is_worse(f, usual, draft)
            ]
        message = f"On {len(found)} of {spoken} lines. On line {example.cue.id}: {usual.message}"
        gathered.append((example, usual.model_copy(update={"message": message})))
    return gathered


def excuse_casting(drafts: Sequence[Draft]) -> None:
    """Where the profile lets another actor pass, saying so on each line would bury the faults."""
    for draft in drafts:
        draft.findings = [
            f for f in draft.findings if (f.kind, f.severity) != ("voice_mismatch", "minor")
        ]


def _is_worse(finding: Finding, usual: Finding, draft: Draft) -> bool:
    """The track's one steady noise rates worse under a softer line, and is still that noise."""
    speech = draft.dub.extent
    is_throughout = span_of(finding).overlap_s(speech) >= THROUGHOUT_SHARE * speech.duration_s
    if draft.has_own_noise and kind_of(finding.kind).is_steady_background and is_throughout:
        return False
    return _gravity(finding)[0] > _gravity(usual)[0]


def _gravity(finding: Finding) -> tuple[int, float]:
    return SEVERITIES.index(finding.severity), finding.confidence
