"""Technical defects that the dub has and the reference lacks."""

from dataclasses import replace

from dubjudge.core.kinds import ARTIFACT_KINDS, KINDS
from dubjudge.evidence.artifacts.defect import GROSS, NOTICEABLE, PLAIN, Defect
from dubjudge.judges.acoustic.opinion import Fault, Opinion, beyond
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import listing, on_words, summary
from dubjudge.judges.cut_points import CUT_POINTS

SAME_PLACE_SHARE = 0.3
# The quality model's scores for two clean voices differ by about this much.
MOS_SLACK = 0.3
UNDAMAGED_MOS = 3.5
MAX_FINDINGS_PER_KIND = 20
MIN_FULL_BAND_S = 1.5
# Taking a bed out of a mix colours the voice, and adds up to this to a lasting defect.
SEPARATION_STRENGTH = 0.7


def own_defects(reference: Utterance, dub: Utterance) -> list[Defect]:
    """The dub's defects, each weakened by as much of it as the reference has."""
    found = [*dub.evidence.defects, *dub.evidence.vocalizations(dub.language)]
    own = (
        replace(
            defect,
            strength=defect.strength - _excused(defect, reference, dub) - _doubted(defect, dub),
        )
        for defect in found
        if defect.kind in ARTIFACT_KINDS
    )
    return [defect for defect in own if defect.strength > 0]


def masking(reference: Utterance, dub: Utterance, *, counts_breaks: bool = True) -> float:
    """How far the dub's own defects hide its voice and words from the models: 0 to 1."""
    strengths = [
        defect.strength
        for defect in own_defects(reference, dub)
        if KINDS[defect.kind].treatment or (counts_breaks and KINDS[defect.kind].breaks_speech)
    ]
    return min(1.0, beyond(max(strengths, default=0.0), NOTICEABLE / 2) / PLAIN)


def assess_artifacts(reference: Utterance, dub: Utterance) -> Opinion:
    defects = sorted(own_defects(reference, dub), key=lambda defect: -defect.strength)
    faults: list[Fault] = []
    for defect in defects:
        has_room = sum(fault.kind == defect.kind for fault in faults) < MAX_FINDINGS_PER_KIND
        if has_room and (fault := fault_from(defect, dub)):
            faults.append(fault)
    mos = dub.evidence.quality_mos
    wanted_mos = reference.evidence.quality_mos if reference.evidence.has_speech else 5.0
    loads = (min(GROSS, beyond(defect.strength, NOTICEABLE / 2)) for defect in defects)
    penalties = {
        "defects": sum(load / 2**rank for rank, load in enumerate(loads)),
        "quality_shortfall": beyond(wanted_mos - mos, MOS_SLACK),
    }
    found = summary([fault.message for fault in faults]) or _clean_sentence(reference, dub)
    return Opinion(f"{found} Estimated quality {mos:.1f} of 5.", penalties, faults=tuple(faults))


def _doubted(defect: Defect, dub: Utterance) -> float:
    """How much of its strength may have another cause."""
    is_separated = dub.evidence.clip.mix is not None and KINDS[defect.kind].is_of_recording_chain
    # An unusual voice can pass for vocoder damage, which the quality model would hear too.
    unusual = beyond(dub.evidence.quality_mos, UNDAMAGED_MOS) if defect.kind == "synthetic" else 0.0
    # A few words may hold no sound that has a top to lose.
    is_brief = defect.kind == "band_limited" and dub.activity.speaking_s < MIN_FULL_BAND_S
    return unusual + NOTICEABLE * is_brief + SEPARATION_STRENGTH * is_separated


def _excused(defect: Defect, reference: Utterance, dub: Utterance) -> float:
    if not reference.evidence.has_speech:
        return 0.0
    if KINDS[defect.kind].treatment:
        same = reference.strongest(defect.kind)
        return same.strength if same else 0.0
    if not KINDS[defect.kind].excused_at_same_place:
        return 0.0
    theirs = reference.evidence.defects
    if defect.kind == "vocalization":
        theirs = reference.evidence.vocalizations(reference.language)
    place = dub.share_at(defect.span)
    shared = any(
        other.kind == defect.kind
        and other.strength >= NOTICEABLE
        and abs(reference.share_at(other.span) - place) <= SAME_PLACE_SHARE
        for other in theirs
    )
    return defect.strength if shared else 0.0


def fault_from(defect: Defect, dub: Utterance) -> Fault | None:
    severity = CUT_POINTS["defect"].severity(defect.strength)
    if severity is None:
        return None
    is_local = defect.span.duration_s < dub.activity.extent.duration_s / 2
    where = on_words(dub, defect.span) if is_local and defect.kind != "vocalization" else ""
    message = f"{defect.description}{',' if where else ''}{where}."
    return Fault(
        defect.kind, defect.span, severity, defect.confidence, message, defect.measurements
    )


def _clean_sentence(reference: Utterance, dub: Utterance) -> str:
    treatments = sorted(
        (k.treatment.order, k.treatment.noun, name) for name, k in KINDS.items() if k.treatment
    )
    shared = [
        noun
        for _, noun, kind in treatments
        if reference.evidence.has_speech
        and all(
            (d := utterance.strongest(kind)) and d.strength >= PLAIN
            for utterance in (reference, dub)
        )
    ]
    return (
        f"No defect found; it shares the reference's {listing(shared)}."
        if shared
        else "No defect found."
    )
