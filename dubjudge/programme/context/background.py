"""Music or effects under the dialogue: said once, and not blamed on the lines."""

from collections.abc import Sequence
from statistics import median

from dubjudge.core.findings import Finding
from dubjudge.judges.profiles import Profile
from dubjudge.programme.finding import eased
from dubjudge.programme.judged import Draft

# Music and effects are these, to a detector that expects a voice alone.
MIMICKED = frozenset(
    {"noise", "hum", "reverb", "synthetic", "band_limited", "vocalization", "cut_off", "click"}
)
# And they blur what these rest on.
BLURRED = frozenset({"unclear", "accent", "mispronounced_word", "missing_pause", "stutter"})


def excuse_background(drafts: Sequence[Draft], profile: Profile) -> list[str]:
    """Returns the notes for the programme."""
    for draft in drafts:
        if draft.dub.place.background_db is not None:
            draft.findings = [
                _doubted(finding, profile)
                for finding in draft.findings
                if finding.kind not in MIMICKED
            ]
            draft.notes.append("Under its music or effects, faint defects were not assessed.")
    sides = {"dub": [d.dub for d in drafts], "source": [d.reference for d in drafts]}
    notes = []
    for name, clips in sides.items():
        levels_db = [db for clip in clips if (db := clip.place.background_db) is not None]
        if levels_db:
            notes.append(
                f"Music, effects or noise lie under {len(levels_db)} of the {name}'s "
                f"{len(drafts)} lines, about {median(levels_db):.0f} dB below the speech."
            )
    return notes


def _doubted(finding: Finding, profile: Profile) -> Finding:
    if finding.kind in BLURRED:
        return eased(finding, "The music or effects may be the cause.", profile)
    return finding
