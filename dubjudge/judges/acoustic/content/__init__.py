"""Whether the dub says the line. A critical fault here loses, however good the dub sounds."""

from dubjudge.core.languages import language_name
from dubjudge.core.spans import Span
from dubjudge.judges.acoustic.content.gate import find_gate_fault, find_unmatched_script
from dubjudge.judges.acoustic.content.gist import find_gist_fault, similarity_by_subtitle
from dubjudge.judges.acoustic.content.meaning import find_meaning_faults, meaning_similarity
from dubjudge.judges.acoustic.content.words import find_word_faults
from dubjudge.judges.acoustic.opinion import Fault, Opinion, beyond, cannot_assess, fault_load
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import quote, summary
from dubjudge.judges.translation import LOG_ODDS
from dubjudge.models.meaning import FAITHFUL_SIMILARITY, FREE_SIMILARITY
from dubjudge.models.whisper import scale as whisper

WORD_FOR_WORD_ERROR = 0.03
# A take with none of the line in it is worse than one that lacks some of it.
GATE_LOAD = 2.0


def assess_content(reference: Utterance, dub: Utterance, masked: float) -> Opinion:
    if not dub.evidence.has_speech:
        return _assess_silence(reference, dub)
    if gate := find_gate_fault(reference, dub, masked):
        return Opinion(gate.message, _gate_penalties(gate), faults=(gate,))
    if not dub.is_language_known:
        message = (
            "Its words were not checked, as its language is Cantonese, which needs "
            "--quality best. If it is Mandarin, give the language as zh."
        )
        unchecked = Fault("unassessed", dub.activity.extent, "major", 1.0, message, {})
        return Opinion(message, None, faults=(unchecked,))
    similarity = meaning_similarity(reference, dub)
    misread = find_word_faults(dub, masked)
    if gist := find_gist_fault(reference, dub, similarity):
        misread.append(gist)
    elif similarity is not None:
        similarity = similarity_by_subtitle(reference, dub, similarity)
    if all(fault.severity == "minor" for fault in misread):
        misread += find_unmatched_script(dub, masked)
    departures, why_unchecked = find_meaning_faults(reference, dub, similarity)
    mistranslated = [x for x in departures if not any(_covers(f, x) for f in misread)]
    faults = (*misread, *mistranslated)
    if dub.match is None and dub.subtitle is None and not faults:
        if dub.is_guessed:
            return cannot_assess("Its words could not be made out, and there is no script.")
        if similarity is None:
            return cannot_assess(
                f"Heard as {quote(dub.heard.text)}. With no script, and no way to compare its "
                "meaning with the source's, its words were not checked."
            )
    penalties = {"faults": fault_load(faults)}
    if dub.script:
        penalties["script_misfit"] = min(
            whisper.WORST_NLL, beyond(dub.script_excess, whisper.SPELLING_NLL)
        )
    elif similarity is not None:
        penalties["meaning_gap"] = beyond(FAITHFUL_SIMILARITY, similarity)
    observation = summary([fault.message for fault in faults])
    observation = observation or _no_fault(dub, similarity, why_unchecked)
    uncertainties = {"masked": masked, "guessing": min(1.0, dub.heard.nll_per_letter)}
    words = dub.script or (dub.heard if dub.heard.timed else None)
    return Opinion(
        observation, penalties, uncertainties, faults, words=words, has_script=bool(dub.script)
    )


def _covers(misread: Fault, departure: Fault) -> bool:
    """A number that was not read as written has its finding already, and words that were added
    may be the clause that the script lacks."""
    is_added = misread.kind == "added_words" and misread.severity != "minor"
    is_same = misread.kind == departure.kind or (is_added and LOG_ODDS in departure.evidence)
    return is_same and misread.span.overlap_s(departure.span) > 0


def _gate_penalties(fault: Fault) -> dict[str, float]:
    return {"faults": GATE_LOAD * fault_load([fault]), "script_misfit": whisper.WORST_NLL}


def _assess_silence(reference: Utterance, dub: Utterance) -> Opinion:
    if dub.evidence.clip.stream_count > 1:
        return cannot_assess("The audio stream that was read holds no speech.")
    if dub.script_text:
        wanted = f"the script has {quote(dub.script_text)}"
    elif reference.evidence.has_speech:
        wanted = "the reference speaks"
    else:
        return cannot_assess("It holds no speech, and neither does the reference.")
    whole = Span(0.0, dub.evidence.clip.duration_s).shifted(-dub.activity.offset_s)
    message = f"No speech was found, where {wanted}."
    fault = Fault(
        "silent", whole, "critical", 0.98, message, {"level_dbfs": dub.activity.level_dbfs}
    )
    return Opinion(message, _gate_penalties(fault), faults=(fault,))


def _no_fault(dub: Utterance, similarity: float | None, why_unchecked: str | None) -> str:
    if dub.match is None:
        words = f"Heard in {language_name(dub.language)} as {quote(dub.heard.text)}"
        words += ", with no clear departure from the subtitle's gist" if dub.subtitle else ""
    elif dub.match.error_rate <= WORD_FOR_WORD_ERROR:
        words = "Says the script"
    else:
        is_clear = dub.script_excess <= whisper.SPELLING_NLL
        words = "No clear departure from the script"
        words += "" if is_clear else ", though some of it was hard to make out"
    if similarity is None:
        return f"{words}; the translation was not checked."
    meaning = "could not be confirmed against"
    if similarity >= FREE_SIMILARITY:
        meaning = "is close to" if similarity >= FAITHFUL_SIMILARITY else "loosely follows"
    limit = f" Its clauses were not compared, as {why_unchecked}." if why_unchecked else ""
    return f"{words}; its meaning {meaning} the source's.{limit}"
