"""Length, pace, pauses and entry, against the reference's."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

from dubjudge.core.findings import SEVERITIES
from dubjudge.core.kinds import KINDS
from dubjudge.core.languages import language_name
from dubjudge.core.spans import Span, total_s
from dubjudge.evidence.clip_evidence import Activity
from dubjudge.evidence.pace import Pace, measure_pace, pair_pauses, share_before, time_at_share
from dubjudge.judges.acoustic.opinion import Fault, Opinion, beyond, cannot_assess
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import (
    WORD_TIME_ERROR_S,
    after_each,
    after_words,
    capitalised,
    is_punctuated_before,
    listing,
)
from dubjudge.judges.cut_points import CUT_POINTS

# A shorter gap is a breath between words, which a dub need not keep.
MIN_PAUSE_S = 0.3
CLOSE_S = 0.1
EDGE_DOUBT_S = 0.3
# The evidence by which a pace is known to be wrong in itself, whatever the slot.
UNNATURAL_PACE = "pace_over_natural"
# A word or two may be drawn out or barked at any pace.
MIN_NATURAL_SYLLABLES = 7
# From this penalty on, a pace that is no fault is still mentioned.
NOTABLE_PACE_PENALTY = 0.05
# A smaller change of pace is within the error of counting syllables.
MIN_PACE_RATIO = 1.15
# Of the speech under a background. With less of it sure, it is not timed.
MIN_SURE_SHARE = 0.4
# Two accounts of the speech put one pause within this of each other.
SAME_PAUSE_S = 0.3


class Slot(NamedTuple):
    """What the reference's timing asks of a dub."""

    synced: bool  # the two clips are on one clock
    to_picture: bool  # its length, pace and pauses are to be matched


@dataclass(frozen=True)
class _Timed:
    """An utterance with one account of where it speaks."""

    utterance: Utterance
    activity: Activity

    @cached_property
    def pace(self) -> Pace:
        return measure_pace(self.utterance.said, self.activity.speech)


class _Comparison(NamedTuple):
    faults: tuple[Fault, ...]
    penalties: dict[str, float]
    pairs: list[tuple[Span | None, Span | None]]
    late_s: float
    strain: float = 0.0


def assess_timing(
    reference: Utterance, dub: Utterance, masked: float, slot: Slot, others: tuple[Fault, ...]
) -> Opinion:
    """`others` are the dub's faults of content and artifacts.

    Where a background leaves the speech uncertain, a fault or a penalty counts only as far as it
    holds with the least speech on one side and the most on the other, either way round.
    """
    sides = {"the reference": reference, "the dub": dub}
    if hidden := [name for name, side in sides.items() if is_hidden(side.activity)]:
        return cannot_assess(f"The sound under {listing(hidden)} hides where the speech lies.")
    (wanted, wanted_least, wanted_most), (given, least, most) = map(_accounts, sides.values())
    changes = [fault for fault in others if KINDS[fault.kind].changes_what_is_said]
    is_countable = not any(map(_spoils_count, changes))
    compare = partial(_compare, slot=slot, is_whole=not changes, is_countable=is_countable)
    found = compare(wanted, given)
    uncertain = [name for name, side in sides.items() if side.activity.bounds]
    extremes = [compare(wanted_least, most), compare(wanted_most, least)] if uncertain else []
    cause = f"The sound under {listing(uncertain)}" if uncertain else ""
    faults = tuple(filter(None, (_allowed_for(fault, extremes, cause) for fault in found.faults)))
    penalties = {
        name: min(each.penalties[name] for each in (found, *extremes)) for name in found.penalties
    }
    observation = _observation(wanted, given, found._replace(faults=faults, penalties=penalties))
    if error_s := round(max(map(_error_s, (reference.activity, dub.activity))), 1):
        observation += f" {cause} leaves the speaking time uncertain by {error_s} s."
    return Opinion(observation, penalties, {"masked": masked}, faults)


def assess_effort_timing(reference: Utterance, dub: Utterance, slot: Slot) -> Opinion:
    """Entry and length alone. Little of an effort sounds like speech, so all that may be counts."""
    wanted, given = (_accounts(side)[-1] for side in (reference, dub))
    late_s = _late_s(wanted.activity, given.activity) if slot.synced else 0.0
    faults = tuple(filter(None, (_start_fault(given, late_s), _length_fault(wanted, given))))
    lengths_s = [side.activity.extent.duration_s for side in (given, wanted)]
    penalties = {"length": abs(_log_ratio(*lengths_s)), "start": beyond(abs(late_s), CLOSE_S)}
    found = _Comparison(faults, _asked_for(slot, penalties), [], late_s)
    return Opinion(_observation(wanted, given, found), found.penalties, faults=faults)


def _spoils_count(fault: Fault) -> bool:
    """A loop or a laugh takes time and has no syllables. Other words have their own."""
    is_of_sound = KINDS[fault.kind].dimension == "artifacts" or fault.kind == "repeated_words"
    return fault.severity == "critical" or (fault.severity == "major" and is_of_sound)


def is_hidden(activity: Activity) -> bool:
    """Whether a background leaves too little of the speech sure for it to be timed."""
    bounds = activity.bounds
    return bounds is not None and total_s(bounds.least) < MIN_SURE_SHARE * activity.speaking_s


def _error_s(activity: Activity) -> float:
    errors_s = (abs(total_s(each) - activity.speaking_s) for each in activity.bounds or ())
    return max(errors_s, default=0.0)


def _accounts(utterance: Utterance) -> list[_Timed]:
    """The likeliest speech, the least and the most."""
    activity = utterance.activity
    speeches = (activity.speech, *(activity.bounds or (activity.speech, activity.speech)))
    return [_Timed(utterance, replace(activity, speech=speech)) for speech in speeches]


def _allowed_for(fault: Fault, extremes: list[_Comparison], cause: str) -> Fault | None:
    """At the lowest grade that any account gives it. One that may not be there at all is minor."""
    is_local = fault.kind in ("added_pause", "missing_pause")
    near = fault.span.padded(SAME_PAUSE_S, SAME_PAUSE_S)
    grades = [fault]
    for extreme in extremes:
        alike = [f for f in extreme.faults if f.kind == fault.kind]
        alike = [f for f in alike if not is_local or f.span.overlap_s(near)]
        if not alike:
            message = f"{fault.message} {cause} may be the cause."
            doubted = replace(fault, severity="minor", confidence=0.5, message=message)
            return None if fault.severity == "minor" else doubted
        grades.append(max(alike, key=_gravity))
    lowest = min(grades, key=_gravity)
    return replace(fault, severity=lowest.severity, confidence=lowest.confidence)


def _gravity(fault: Fault) -> tuple[int, float]:
    return SEVERITIES.index(fault.severity), fault.confidence


def _compare(
    reference: _Timed, dub: _Timed, slot: Slot, *, is_whole: bool, is_countable: bool
) -> _Comparison:
    """`is_whole` says that the dub holds its line and no more, so that it can be set against the
    reference's. `is_countable` says only that its sound is the syllables that were heard."""
    wanted, given = reference.activity, dub.activity
    late_s = _late_s(wanted, given) if slot.synced else 0.0
    pairs = pair_pauses(wanted.speech, given.speech)
    pauses = [f for pair in pairs if (f := _pause_fault(reference, dub, *pair))]
    pauses = [fault for fault in pauses if is_whole or fault.kind == "added_pause"]
    if not slot.to_picture:
        pauses = [fault for fault in pauses if fault.evidence.get("mid_phrase")]
    strain = _strain(reference, dub) if is_whole and slot.to_picture else 0.0
    unnatural = _unnatural(reference, dub) if is_countable else 0.0
    paces = (_unnatural_pace_fault(dub, unnatural), _pace_fault(reference, dub, strain))
    pace = max(filter(None, paces), key=lambda f: SEVERITIES.index(f.severity), default=None)
    misfit = _log_ratio(given.extent.duration_s, wanted.extent.duration_s)
    if paces[0]:
        strain = max(strain, unnatural, key=abs)
        # A take that was stretched or crammed into the slot gets no credit for fitting it.
        misfit = max(misfit, misfit + unnatural, key=abs)
    faults = (
        *filter(None, (_start_fault(dub, late_s), _length_fault(reference, dub), pace)),
        *pauses,
    )
    misfits_s = [abs(_length_s(theirs) - _length_s(ours)) for theirs, ours in pairs]
    penalties = {
        "length": abs(misfit),
        "pace": beyond(abs(strain), 0.1),
        "pauses": sum(beyond(misfit_s, 0.2) for misfit_s in misfits_s)
        / math.sqrt(max(1.0, wanted.extent.duration_s / 4)),
        "broken_phrases": min(2, sum(f.evidence.get("mid_phrase", 0.0) for f in pauses)),
        "start": beyond(abs(late_s), CLOSE_S),
    }
    return _Comparison(faults, _asked_for(slot, penalties), pairs, late_s, strain)


def _asked_for(slot: Slot, penalties: dict[str, float]) -> dict[str, float]:
    return penalties if slot.to_picture else penalties | {"length": 0.0, "pauses": 0.0}


def _late_s(wanted: Activity, given: Activity) -> float:
    return (given.offset_s + given.extent.start_s) - (wanted.offset_s + wanted.extent.start_s)


def _length_s(gap: Span | None) -> float:
    return gap.duration_s if gap else 0.0


def _strain(reference: _Timed, dub: _Timed) -> float:
    """Above 0, the log of how far the dub is hurried; below 0, how far it is drawn out.

    A longer translation is spoken faster, and a shorter one ends sooner, without either being
    wrong. So pace and speaking time are pooled; time counts more, since syllables are estimated.
    """
    if not _have_paces(reference, dub):
        return 0.0
    faster = math.log(dub.pace.relative / reference.pace.relative)
    squeezed = _log_ratio(reference.activity.speaking_s, dub.activity.speaking_s)
    pooled = 0.25 * faster + 0.75 * squeezed
    return pooled if pooled * faster > 0 else 0.0


def _unnatural(reference: _Timed, dub: _Timed) -> float:
    """The log of how far the dub is faster (or, below 0, slower) than both its language's usual
    pace and the reference's. Too many words for the slot, or too few, can fit its length so."""
    if not _have_paces(reference, dub) or dub.pace.syllables < MIN_NATURAL_SYLLABLES:
        return 0.0
    slowest, fastest = sorted((1.0, reference.pace.relative))
    return math.log(dub.pace.relative / min(max(dub.pace.relative, slowest), fastest))


def _have_paces(*sides: _Timed) -> bool:
    return all(side.pace.is_measurable and not side.utterance.is_guesswork for side in sides)


def _log_ratio(one_s: float, other_s: float) -> float:
    """Steadied, since the edges of speech are a large part of a short line."""
    return math.log((one_s + EDGE_DOUBT_S) / (other_s + EDGE_DOUBT_S))


def _unnatural_pace_fault(dub: _Timed, unnatural: float) -> Fault | None:
    cuts = CUT_POINTS["crammed" if unnatural > 0 else "stretched"]
    if (severity := cuts.severity(ratio := math.exp(abs(unnatural)))) is None:
        return None
    kind, how, word = ("rushed", "Crammed in", "faster")
    if unnatural < 0:
        kind, how, word = ("dragged", "Drawn out", "slower")
    message = (
        f"{how}: {abs(math.expm1(unnatural)):.0%} {word} than both the reference and "
        f"ordinary {language_name(dub.utterance.language)}."
    )
    evidence = {"syllables_per_s": dub.pace.syllables_per_s, UNNATURAL_PACE: math.exp(unnatural)}
    return Fault(kind, dub.activity.extent, severity, cuts.confidence(ratio), message, evidence)


def _pace_fault(reference: _Timed, dub: _Timed, strain: float) -> Fault | None:
    ratio = math.exp(abs(strain))
    against_reference = dub.pace.relative / max(reference.pace.relative, 1e-9)
    severity = CUT_POINTS["pace"].severity(ratio)
    if severity is None or abs(math.log(against_reference)) < math.log(MIN_PACE_RATIO):
        return None
    kind, word = ("rushed", "faster") if strain > 0 else ("dragged", "slower")
    message = (
        f"Speaks {abs(against_reference - 1):.0%} {word} than the reference, allowing for the "
        "language."
    )
    evidence = {"syllables_per_s": dub.pace.syllables_per_s, "pace_ratio": against_reference}
    confidence = CUT_POINTS["pace"].confidence(ratio)
    return Fault(kind, dub.activity.extent, severity, confidence, message, evidence)


def _length_fault(reference: _Timed, dub: _Timed) -> Fault | None:
    wanted_s, extent = reference.activity.extent.duration_s, dub.activity.extent
    over_s = extent.duration_s - wanted_s
    ratio = max(extent.duration_s / wanted_s, wanted_s / extent.duration_s)
    # A room's ring hides where a line ends.
    doubt_s = EDGE_DOUBT_S * max(reference.utterance.roominess, dub.utterance.roominess)
    by_ratio, by_gap = CUT_POINTS["length_ratio"], CUT_POINTS["length_gap"]
    grades = (by_ratio.severity(ratio), by_gap.severity(abs(over_s) - doubt_s))
    if None in grades:
        return None
    kind, word = ("too_long", "longer") if over_s > 0 else ("too_short", "shorter")
    return Fault(
        kind,
        Span(extent.start_s + wanted_s, extent.end_s) if over_s > 0 else extent,
        "minor" if "minor" in grades else "major",
        by_ratio.confidence(ratio),
        f"Runs {abs(over_s):.1f} s {word} than the reference, which lasts {wanted_s:.1f} s.",
        {"length_s": extent.duration_s, "reference_length_s": wanted_s},
    )


def _start_fault(dub: _Timed, late_s: float) -> Fault | None:
    severity = CUT_POINTS["start"].severity(abs(late_s))
    if severity is None:
        return None
    kind, word = ("late_start", "after") if late_s > 0 else ("early_start", "before")
    start_s = dub.activity.extent.start_s
    span = Span(*sorted((start_s, start_s - late_s)))
    message = f"Starts {abs(late_s):.1f} s {word} the reference."
    confidence = CUT_POINTS["start"].confidence(abs(late_s))
    return Fault(kind, span, severity, confidence, message, {"offset_s": late_s})


def _pause_fault(
    reference: _Timed, dub: _Timed, theirs: Span | None, ours: Span | None
) -> Fault | None:
    extra_s = _length_s(ours) - _length_s(theirs)
    evidence = {"pause_s": _length_s(ours), "reference_pause_s": _length_s(theirs)}
    if ours and extra_s > 0:
        mid_phrase = is_mid_phrase(dub.utterance, ours)
        cuts = CUT_POINTS["broken_phrase" if mid_phrase else "added_pause"]
        # A phrase broken in two is wrong even if the reference pauses nearby.
        measure_s = max(extra_s, ours.duration_s - MIN_PAUSE_S) if mid_phrase else extra_s
        if (severity := cuts.severity(measure_s)) is None or extra_s < MIN_PAUSE_S / 2:
            return None
        there = f"takes only {theirs.duration_s:.1f} s" if theirs else "runs straight on"
        message = (
            f"Pauses for {ours.duration_s:.1f} s "
            f"{after_words(dub.utterance, ours.start_s + 0.05)}, where the reference {there}."
        )
        evidence["mid_phrase"] = float(mid_phrase)
        return Fault("added_pause", ours, severity, cuts.confidence(measure_s), message, evidence)
    cuts = CUT_POINTS["missing_pause"]
    severity = cuts.severity(-extra_s)
    if theirs is None or severity is None or _length_s(ours) >= MIN_PAUSE_S:
        return None
    span = ours or _where_it_belongs(reference, dub, theirs)
    # Where it belongs among the dub's words is an estimate, so the reference's are quoted.
    evidence["reference_at_s"] = theirs.start_s
    place = after_words(reference.utterance, theirs.start_s + 0.05)
    message = f"Runs straight on where the reference pauses for {theirs.duration_s:.1f} s {place}."
    return Fault("missing_pause", span, severity, cuts.confidence(-extra_s), message, evidence)


def _punctuated_breaks_s(dub: Utterance) -> list[float]:
    said = dub.said
    return [
        (said.timed[index - 1].span.end_s + said.timed[index].span.start_s) / 2
        for index in range(1, len(said.timed))
        if is_punctuated_before(said, index)
    ]


def is_mid_phrase(dub: Utterance, gap: Span) -> bool:
    """Word times are rough, so punctuation anywhere near the gap counts for it."""
    inside = 0 < dub.said.count_before(gap.middle_s) < len(dub.said.timed)
    near = gap.padded(WORD_TIME_ERROR_S, WORD_TIME_ERROR_S)
    return inside and not any(near.start_s <= s <= near.end_s for s in _punctuated_breaks_s(dub))


def _where_it_belongs(reference: _Timed, dub: _Timed, theirs: Span) -> Span:
    share = share_before(reference.activity.speech, theirs.start_s)
    at_s = time_at_share(dub.activity.speech, share)
    reach_s = min(0.7, 0.12 * dub.activity.speaking_s)
    breaks_s = [s for s in _punctuated_breaks_s(dub.utterance) if abs(s - at_s) < reach_s]
    at_s = min(breaks_s, key=lambda s: abs(s - at_s), default=at_s)
    return Span(at_s - 0.1, at_s + 0.1)


def _observation(reference: _Timed, dub: _Timed, found: _Comparison) -> str:
    faults, pairs, late_s = found.faults, found.pairs, found.late_s
    added_s = [f.span.start_s + 0.05 for f in faults if f.kind == "added_pause"]
    missed_s = [f.evidence["reference_at_s"] + 0.05 for f in faults if f.kind == "missing_pause"]
    clauses = []
    if abs(late_s) > CLOSE_S:
        clauses.append(f"starts {abs(late_s):.1f} s {'late' if late_s > 0 else 'early'}")
    answers = [ours for theirs, ours in pairs if _length_s(theirs) >= MIN_PAUSE_S]
    kept = sum(ours is not None for ours in answers)
    if missed_s:
        noun, places = (
            "pause" + "s" * (len(missed_s) > 1),
            after_each(reference.utterance, missed_s),
        )
        clauses.append(f"runs through the reference's {noun} {places}")
    elif answers and kept == len(answers):
        clauses.append(
            {1: "keeps the pause", 2: "keeps both pauses"}.get(kept, "keeps every pause")
        )
    elif kept:
        clauses.append(f"keeps {kept} of {len(answers)} pauses")
    elif answers:
        clauses.append("does not pause where the reference does")
    if added_s:
        clauses.append(f"pauses too long {after_each(dub.utterance, added_s)}")
    pace = [fault.message for fault in faults if fault.kind in ("rushed", "dragged")]
    if not pace and found.penalties.get("pace", 0.0) >= NOTABLE_PACE_PENALTY:
        clauses.append("is a little hurried" if found.strain > 0 else "is a little drawn out")
    over_s = late_s + dub.activity.extent.duration_s - reference.activity.extent.duration_s
    if abs(over_s) <= CLOSE_S:
        clauses.append(f"ends within {CLOSE_S} s of the reference")
    else:
        clauses.append(f"ends {abs(over_s):.1f} s {'late' if over_s > 0 else 'early'}")
    return " ".join([f"{capitalised('; '.join(clauses))}.", *pace])
