"""Signs that are too weak alone, but worth a listen in a programme that has few of them."""

from collections import Counter
from collections.abc import Sequence

from dubjudge.core.findings import Finding
from dubjudge.core.kinds import KINDS, kind_of
from dubjudge.evidence.text.matching import match_words
from dubjudge.evidence.text.words import split_words, strip_directions
from dubjudge.judges.acoustic.wording import quote
from dubjudge.judges.profiles import Profile
from dubjudge.programme.finding import new_finding, under_profile
from dubjudge.programme.judged import Draft

MIN_LINES = 10
RARE_SHARE = 0.05
# Of a script's letters. Whisper gets a short line this wrong too often for it to mean much.
UNHEARD_SHARE = 0.75
MIN_LETTERS = 15


def raise_suspicions(drafts: Sequence[Draft], profile: Profile) -> None:
    rare = RARE_SHARE * len(drafts) if len(drafts) >= MIN_LINES else -1
    counts = Counter(kind for draft in drafts for kind in {f.kind for f in draft.findings})
    contrasting = [
        name
        for name, kind in KINDS.items()
        if kind.is_steady_background and counts[name] <= rare + 1
    ]
    for draft in drafts:
        kinds = {finding.kind for finding in draft.findings}
        draft.findings = [_raised(f, kinds, contrasting, profile) for f in draft.findings]
    unheard = [d for d in drafts if profile.status(d.findings) == "pass" and _is_unheard(d)]
    for draft in unheard if len(unheard) <= rare + 1 else ():
        heard = quote(draft.assessment.transcript) if draft.assessment else ""
        message = (
            f"Too little of the script could be made out to check it: it was heard as {heard}."
        )
        found = new_finding("unassessed", draft.dub.extent, "major", 0.5, message, {})
        draft.findings += under_profile([found], profile)


def _raised(
    finding: Finding, kinds: set[str], contrasting: Sequence[str], profile: Profile
) -> Finding:
    if finding.severity != "minor" or profile.severity(finding.kind, "major") != "major":
        return finding
    if kind_of(finding.kind).borne_out_by in kinds:
        why = "The line's length bears that out."
    elif finding.kind in contrasting:
        why = "Few other lines have any."
    else:
        return finding
    return finding.model_copy(update={"severity": "major", "message": f"{finding.message} {why}"})


def _is_unheard(draft: Draft) -> bool:
    # Under music, Whisper mishears too many good lines.
    if not (draft.assessment and draft.is_typical) or draft.dub.place.background_db is not None:
        return False
    language = draft.dub.facts.language
    script = split_words(strip_directions(draft.cue.text or ""), language)
    if sum(len(word.spoken) for word in script) < MIN_LETTERS:
        return False
    heard = split_words(draft.assessment.transcript, language)
    return match_words(script, heard).error_rate >= UNHEARD_SHARE
