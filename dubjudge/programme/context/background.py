"""Music or effects under the dialogue: said once, and not blamed on the lines."""

from collections import Counter
from collections.abc import Collection, Sequence
from statistics import median

from dubjudge.core.findings import Finding
from dubjudge.core.kinds import kind_of
from dubjudge.judges.profiles import Profile
from dubjudge.programme.finding import eased
from dubjudge.programme.judged import Draft

# Some music passes for a fault, and then it does so on more of the lines than this.
RARE_SHARE = 0.04
# No note of the usual tuning is this near the mains' frequency.
MAINS_HZ = (50, 60, 100, 120)
MAINS_TOLERANCE_HZ = 0.5
# The survey gives the level of the loud vowels; a mixer speaks of the mean.
PEAK_OVER_MEAN_DB = 4.0


def excuse_background(drafts: Sequence[Draft], profile: Profile) -> list[str]:
    """Returns the notes for the programme."""
    mixed = [draft for draft in drafts if draft.dub.place.background_db is not None]
    counts = Counter(kind for draft in mixed for kind in {f.kind for f in draft.findings})
    common = {kind for kind, count in counts.items() if count > max(1, RARE_SHARE * len(mixed))}
    for draft in drafts:
        if draft.dub.place.background_db is not None:
            is_fault = draft.has_own_noise
            draft.findings = [
                f
                for f in draft.findings
                if (is_fault and kind_of(f.kind).is_steady_background)
                or not _is_the_background(f, common)
            ]
            under = "noise" if is_fault else "music or effects"
            draft.notes.append(f"Under its {under}, faint defects were not assessed.")
        if {draft.dub.place.background_db, draft.reference.place.background_db} != {None}:
            draft.findings = [_doubted(finding, draft, profile) for finding in draft.findings]
    sides = {"dub": [d.dub for d in drafts], "source": [d.reference for d in drafts]}
    notes = []
    for name, clips in sides.items():
        levels_db = [db for clip in clips if (db := clip.place.background_db) is not None]
        if levels_db:
            under_db = max(0.0, median(levels_db) - PEAK_OVER_MEAN_DB)
            notes.append(
                f"Music, effects or noise lie under {len(levels_db)} of the {name}'s "
                f"{len(drafts)} lines, about {under_db:.0f} dB below the speech."
            )
    return notes


def _is_the_background(finding: Finding, common: Collection[str]) -> bool:
    hertz = finding.evidence.get("frequency_hz", 0.0)
    if finding.kind == "hum" and any(abs(hertz - hz) <= MAINS_TOLERANCE_HZ for hz in MAINS_HZ):
        return False
    if kind_of(finding.kind).under_music == "sometimes_mimicked":
        return finding.kind in common or finding.severity == "minor"
    return kind_of(finding.kind).under_music == "mimicked"


def _doubted(finding: Finding, draft: Draft, profile: Profile) -> Finding:
    # Music hides soft sounds, so that its side seems to speak for less time, and faster.
    is_only_source = finding.kind == "dragged" and draft.dub.place.background_db is None
    is_only_dub = finding.kind == "rushed" and draft.reference.place.background_db is None
    if kind_of(finding.kind).under_music == "blurred" or is_only_source or is_only_dub:
        return eased(finding, "The sound under the speech may be the cause.", profile)
    return finding
