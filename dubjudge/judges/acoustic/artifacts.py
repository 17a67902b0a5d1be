"""Technical defects that the dub has and the reference lacks."""

from dataclasses import replace

from dubjudge.core.kinds import ARTIFACT_KINDS, KINDS
from dubjudge.evidence.artifacts.defect import GROSS, NOTICEABLE, PLAIN, Defect
from dubjudge.judges.acoustic.opinion import Fault, Opinion, beyond
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import listing, on_words, summary
from dubjudge.judges.cut_points import CUT_POINTS, CutPoints

# A weaker defect costs nothing and hides nothing.
TRACE = NOTICEABLE / 2
SAME_PLACE_SHARE = 0.3
# The quality model's scores for two clean voices differ by about this much.
MOS_SLACK = 0.3
UNDAMAGED_MOS = 3.5
MAX_FINDINGS_PER_KIND = 20
# Ratings of a room, a band or a vocoder count for nothing up to the first of these lengths of
# speech, and in full from the second, the shortest that the network was fitted on.
RATED_SPEECH_S = (0.7, 1.4)
TIGHT_EDIT_STRENGTH = (NOTICEABLE + PLAIN) / 2
# A smaller shortfall of quality decides nothing, and is not mentioned.
NOTABLE_SHORTFALL = 0.1
# Taking a bed out of a mix colours the voice, and adds up to this to a lasting defect.
SEPARATION_STRENGTH = 0.7


def own_defects(reference: Utterance, dub: Utterance, *, is_effort: bool = False) -> list[Defect]:
    """The dub's defects, each weakened by as much of it as the reference has."""
    found = dub.evidence.defects
    if is_effort:
        found = tuple(defect for defect in found if not KINDS[defect.kind].mimicked_by_efforts)
    else:
        found += dub.evidence.vocalizations(dub.language)
    own, trust = [], 0.0 if is_effort else _trust(dub)
    for defect in (each for each in found if each.kind in ARTIFACT_KINDS and each.strength > TRACE):
        sure = defect.strength - (1 - trust) * beyond(defect.strength, defect.proven)
        strength = sure - _excused(defect, reference, dub) - _doubted(defect, dub)
        if not is_effort and _is_tight_edit(defect, dub):
            strength = min(strength, TIGHT_EDIT_STRENGTH)
        own.append(replace(defect, strength=strength))
    return [defect for defect in own if defect.strength > TRACE]


def masking(reference: Utterance, dub: Utterance, *, counts_breaks: bool = True) -> float:
    """How far the dub's own defects hide its voice and words from the models: 0 to 1."""
    strengths = [
        defect.strength
        for defect in own_defects(reference, dub)
        if KINDS[defect.kind].treatment or (counts_breaks and KINDS[defect.kind].breaks_speech)
    ]
    return min(1.0, beyond(max(strengths, default=0.0), TRACE) / PLAIN)


def assess_artifacts(
    reference: Utterance, dub: Utterance, *, is_effort: bool = False, is_screening: bool = False
) -> Opinion:
    """The quality model is dear and raises no finding, so screening asks it only about a take
    that has a defect of its own."""
    defects = sorted(own_defects(reference, dub, is_effort=is_effort), key=lambda d: -d.strength)
    faults: list[Fault] = []
    for defect in defects:
        has_room = sum(fault.kind == defect.kind for fault in faults) < MAX_FINDINGS_PER_KIND
        cuts = CUT_POINTS[defect.kind]
        if has_room and (fault := fault_from(defect, dub, cuts)):
            faults.append(fault)
    loads = (min(GROSS, defect.strength - TRACE) for defect in defects)
    penalties = {"defects": sum(load / 2**rank for rank, load in enumerate(loads))}
    sentences = [summary([fault.message for fault in faults]) or _clean(reference, dub, defects)]
    if is_effort or dub.activity.speaking_s <= RATED_SPEECH_S[0]:
        sentences.append("It has too little speech to judge its room or its tone by.")
    if not is_effort and (faults or not is_screening):
        wanted_mos = reference.evidence.quality_mos if reference.evidence.has_speech else 5.0
        shortfall = beyond(wanted_mos - dub.evidence.quality_mos, MOS_SLACK)
        penalties["quality_shortfall"] = shortfall
        if shortfall >= NOTABLE_SHORTFALL and reference.evidence.has_speech:
            how = "much" if shortfall >= 1 else "somewhat" if shortfall >= 0.5 else "a little"
            sentences.append(f"The recording sounds {how} poorer than the reference's.")
    return Opinion(" ".join(sentences), penalties, faults=tuple(faults))


def _trust(dub: Utterance) -> float:
    """How far the ratings of a take of this length hold, from 0 to 1."""
    shortest_s, full_s = RATED_SPEECH_S
    return min(1.0, beyond(dub.activity.speaking_s, shortest_s) / (full_s - shortest_s))


def _is_tight_edit(defect: Defect, dub: Utterance) -> bool:
    """An abrupt start that costs no sound. Whisper has no context to guess a first word from."""
    is_start = defect.kind == "cut_off" and dub.share_at(defect.span) < 0.5
    return is_start and dub.match is not None and dub.match.matched[:1] == (1.0,)


def _both_have(kind: str, *takes: Utterance) -> bool:
    return all(
        take.evidence.has_speech
        and any(each.kind == kind and each.strength >= PLAIN for each in take.evidence.defects)
        for take in takes
    )


def _doubted(defect: Defect, dub: Utterance) -> float:
    """How much of its strength may have another cause."""
    is_separated = dub.evidence.clip.mix is not None and KINDS[defect.kind].is_of_recording_chain
    # An unusual voice can pass for vocoder damage, which the quality model would hear too.
    unusual = beyond(dub.evidence.quality_mos, UNDAMAGED_MOS) if defect.kind == "synthetic" else 0.0
    return unusual + SEPARATION_STRENGTH * is_separated


def _excused(defect: Defect, reference: Utterance, dub: Utterance) -> float:
    if not (evidence := reference.evidence).has_speech:
        return 0.0
    # An old game's narrow, coarse sound passes for a vocoder, in either take at random.
    if defect.kind == "synthetic" and _both_have("band_limited", dub, reference):
        return defect.strength
    if KINDS[defect.kind].treatment:
        is_sustained = defect in dub.evidence.sustained_defects
        theirs = evidence.sustained_defects if is_sustained else evidence.local_defects
        return max((other.strength for other in theirs if other.kind == defect.kind), default=0.0)
    if not KINDS[defect.kind].excused_at_same_place:
        return 0.0
    is_voiced = defect.kind == "vocalization"
    theirs = evidence.vocalizations(reference.language) if is_voiced else evidence.local_defects
    place = dub.share_at(defect.span)
    shared = any(
        other.kind == defect.kind
        and other.strength >= NOTICEABLE
        and abs(reference.share_at(other.span) - place) <= SAME_PLACE_SHARE
        for other in theirs
    )
    return defect.strength if shared else 0.0


def fault_from(
    defect: Defect, dub: Utterance, cuts: CutPoints = CUT_POINTS["defect"]
) -> Fault | None:
    severity = cuts.severity(defect.strength)
    if severity is None:
        return None
    is_local = defect.span.duration_s < dub.activity.extent.duration_s / 2
    where = on_words(dub, defect.span) if is_local and defect.kind != "vocalization" else ""
    message = f"{defect.description}{',' if where else ''}{where}."
    return Fault(
        defect.kind, defect.span, severity, defect.confidence, message, defect.measurements
    )


def _clean(reference: Utterance, dub: Utterance, defects: list[Defect]) -> str:
    treatments = sorted((k.treatment.order, name) for name, k in KINDS.items() if k.treatment)
    # A word or two can seem narrow or processed when they are not.
    is_rated = dub.activity.speaking_s >= RATED_SPEECH_S[1]
    shared = [kind for _, kind in treatments if is_rated and _both_have(kind, dub, reference)]
    faint = [d.kind for d in defects if d.strength >= NOTICEABLE and d.kind not in shared]
    clauses = ["No clear defect" if faint else "No defect found"]
    if faint:
        clauses.append(f"there may be a trace of {_nouns(faint)}")
    if shared:
        clauses.append(f"it shares the reference's {_nouns(shared)}")
    return f"{'; '.join(clauses)}."


def _nouns(kinds: list[str]) -> str:
    each = (KINDS[name] for name in dict.fromkeys(kinds))
    return listing([k.treatment.noun if k.treatment else k.name.replace("_", "-") for k in each])
