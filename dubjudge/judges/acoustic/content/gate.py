"""The faults that make a take useless: the original itself, another language, another line."""

import math

from dubjudge.core.languages import language_name
from dubjudge.evidence.text.efforts import is_effort
from dubjudge.evidence.text.matching import TextMatch, match_words
from dubjudge.judges.acoustic.opinion import Fault
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import quote
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.models.whisper import scale as whisper

# Of music or a bleep, Whisper guesses one word no longer than this.
WORDLESS_LETTERS = 4
# A word of the script was found if this share of its letters was heard.
FOUND_WORD_SHARE = 0.8
# A take in which more than this share of the words was found is still of this line.
SAME_LINE_SHARE = 0.5
# Under more masking, a language's probability cannot overrule a script that fits.
MAX_MASKING = 0.5


def find_gate_fault(reference: Utterance, dub: Utterance, masked: float) -> Fault | None:
    if not dub.is_language_known:
        return _copied(reference, dub) or _leaked(reference, dub)
    return (
        _copied(reference, dub)
        or _other_language(reference, dub, masked)
        or _other_line(dub, masked)
        or _wordless(dub)
        or _leaked(reference, dub)
    )


def find_unmatched_script(dub: Utterance, masked: float) -> list[Fault]:
    """Too poorly heard to fail as another line, and too far from its script to pass unheard."""
    if dub.script is None or dub.match is None:
        return []
    severity = CUT_POINTS["unmatched_script"].severity(dub.match.error_rate)
    excess = dub.script_excess - whisper.MASKED_NLL * masked
    if severity is None or CUT_POINTS["script_misfit"].severity(excess) is None:
        return []
    if excess * dub.script.letters < CUT_POINTS["other_line"].critical:
        return []
    message = f"Could not be matched to the script: it was heard as {quote(dub.heard.text)}."
    evidence = {"letter_error": dub.match.error_rate}
    return [Fault("meaning", dub.activity.extent, severity, 0.6, message, evidence)]


def likeness_of(reference: Utterance, dub: Utterance) -> float:
    return reference.evidence.fingerprint.likeness(dub.evidence.fingerprint)


def _copied(reference: Utterance, dub: Utterance) -> Fault | None:
    if not reference.evidence.has_speech:
        return None
    likeness = likeness_of(reference, dub)
    cuts = CUT_POINTS["source_copy"]
    if (severity := cuts.severity(likeness)) is None:
        return None
    if dub.script_text is None and is_effort(reference.said.text):
        return None
    message = "Is the reference's own recording, not a dub."
    confidence = cuts.confidence(likeness)
    evidence = {"likeness": likeness}
    return Fault("source_leak", dub.activity.extent, severity, confidence, message, evidence)


def ducked_db(dub: Utterance) -> float:
    """How far the original voice lies under the dub's own."""
    return dub.activity.level_dbfs - dub.leak.level_dbfs if dub.leak else math.inf


def _leaked(reference: Utterance, dub: Utterance) -> Fault | None:
    cuts, under_db = CUT_POINTS["source_leak"], ducked_db(dub)
    if dub.leak is None or (severity := cuts.severity(under_db)) is None:
        return None
    run = reference.said.run_within(dub.leak.in_reference.shifted(-reference.activity.offset_s))
    if not run or is_effort(words := reference.said.text_of(run)):
        return None
    span, own = dub.leak.in_dub.shifted(-dub.activity.offset_s), dub.activity.extent
    place = "under"
    if span.overlap_s(own) < span.duration_s / 2:
        place = "before" if span.middle_s < own.middle_s else "after"
    level = f"{under_db:.0f} dB below it" if under_db >= 3 else "at full level"
    quoted = f": {quote(words)}" if reference.is_sure_of(run) else ""
    message = f"The original voice is heard {place} the dub, {level}{quoted}."
    evidence = {"under_dub_db": under_db}
    return Fault("source_leak", span, severity, cuts.confidence(under_db), message, evidence)


def _other_language(reference: Utterance, dub: Utterance, masked: float) -> Fault | None:
    language, probability = next(iter(dub.languages.items()))
    if dub.named_language is None:
        return _untranslated(reference, dub, probability)
    cuts = CUT_POINTS["other_language"]
    if language == dub.language or (severity := cuts.severity(probability)) is None:
        return None
    # An accent moves the language's probability too, but its words stay the script's.
    own = dub.evidence.transcript(language)
    if own.letters < cuts.min_letters or own.nll_per_letter > whisper.FLUENT_NLL:
        return None
    if dub.script and not _are_other_words(match_words(dub.script.words, own.words)):
        return None
    is_clear = own.nll_per_letter <= whisper.CLEAR_NLL
    if CUT_POINTS["script_misfit"].severity(dub.script_excess) is None:
        # The script fits, or there is none. But Whisper translates: told the target language, it
        # does so with the source's words, and told the accent's, it does so with the dub's. The
        # language that is really spoken is the one in which it is surer of itself.
        is_surer = own.nll_per_letter <= dub.heard.nll_per_letter + whisper.EQUAL_NLL
        severity = CUT_POINTS["other_language_despite_script"].severity(probability)
        if severity is None or not (is_clear and is_surer) or masked > MAX_MASKING:
            return None
    elif not is_clear:
        severity = "major"
    message = (
        f"Is in {language_name(language)}, not {language_name(dub.language)}: {quote(own.text)}."
    )
    confidence = cuts.confidence(probability)
    evidence = {"language_probability": probability}
    return Fault("wrong_language", dub.activity.extent, severity, confidence, message, evidence)


def _untranslated(reference: Utterance, dub: Utterance, probability: float) -> Fault | None:
    """With no target language named, a take may still be the source line, said again."""
    if dub.script_text or not reference.evidence.has_speech or dub.language != reference.language:
        return None
    cuts = CUT_POINTS["source_words"]
    if reference.said.letters < cuts.min_letters or probability < whisper.PROBABLE_LANGUAGE:
        return None
    error = match_words(reference.said.words, dub.heard.words).error_rate
    if (severity := cuts.severity(error)) is None:
        return None
    message = f"Says the source's own words, in {language_name(dub.language)}."
    evidence = {"source_letter_error": error}
    return Fault("source_leak", dub.activity.extent, severity, probability, message, evidence)


def _are_other_words(match: TextMatch) -> bool:
    return CUT_POINTS["other_words"].severity(match.error_rate) is not None


def _other_line(dub: Utterance, masked: float) -> Fault | None:
    if dub.script is None or dub.match is None or not _are_other_words(dub.match):
        return None
    excess = dub.script_excess
    clear, poor = CUT_POINTS["script_misfit"].major, whisper.OTHER_LINE_NLL[1]
    needed = min(poor, clear + 2 * dub.heard.nll_per_letter) + whisper.MASKED_NLL * masked
    excess_nats = excess * dub.script.letters
    if excess < needed or (severity := CUT_POINTS["other_line"].severity(excess_nats)) is None:
        return None
    # The take may hold the script and more, or only a part of it.
    found_letters = sum(
        len(word.spoken)
        for word, share in zip(dub.script.words, dub.match.matched, strict=True)
        if share >= FOUND_WORD_SHARE
    )
    if found_letters > SAME_LINE_SHARE * min(dub.script.letters, dub.heard.letters):
        return None
    heard = f"it was heard as {quote(dub.heard.text)}" if dub.heard.timed else "no word was heard"
    return Fault(
        "meaning",
        dub.activity.extent,
        severity,
        CUT_POINTS["script_misfit"].confidence(excess),
        f"Does not say the script: {heard}.",
        {"letter_error": dub.match.error_rate, "script_excess_nats": excess_nats},
    )


def _wordless(dub: Utterance) -> Fault | None:
    """A transcript of one guess fits so badly that the script cannot be weighed against it."""
    script, heard, sound_s = dub.script, dub.heard, dub.activity.speaking_s
    cuts = CUT_POINTS["wordless"]
    if script is None or script.letters < cuts.min_letters or sound_s < cuts.min_speech_s:
        return None
    if heard.letters > WORDLESS_LETTERS or any(
        t.confidence >= whisper.QUOTABLE_WORD for t in heard.timed
    ):
        return None
    if (severity := cuts.severity(script.nll_per_letter)) is None:
        return None
    message = f"Does not say the script: no word could be made out in {sound_s:.1f} s of sound."
    confidence = cuts.confidence(script.nll_per_letter)
    evidence = {"script_surprise_nats_per_letter": script.nll_per_letter}
    return Fault("meaning", dub.activity.extent, severity, confidence, message, evidence)
