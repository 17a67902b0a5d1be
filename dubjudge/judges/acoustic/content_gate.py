"""The faults that make a take useless: the original itself, another language, another line."""

from dubjudge.core.findings import Severity
from dubjudge.core.languages import language_name
from dubjudge.evidence.text.matching import match_words
from dubjudge.judges.acoustic.opinion import Fault, sureness
from dubjudge.judges.acoustic.part import SURE_WORD, Part
from dubjudge.judges.acoustic.wording import quote

COPY_LIKENESS = 0.7
# Whisper names the language of a word or two almost at random.
MIN_LANGUAGE_LETTERS = 12
OTHER_LANGUAGE_PROBABILITY = 0.7
SURE_PROBABILITY = 0.9
# Real words of another language are transcribed in it with less surprise than this, in nats per
# letter. An accent moves the language's probability too, but its words stay the script's.
FLUENT_SURPRISE = 0.2
SAME_WORDS_ERROR = 0.3
OTHER_WORDS_ERROR = 0.62
UNMATCHED_ERROR = 0.7
# How much worse the script fits than Whisper's own words when a take is of another line: in nats
# per letter, for a clear transcript and for a poor one; and in all, to be probable and to be sure.
OTHER_LINE_SURPRISE = (0.75, 1.15)
OTHER_LINE_NATS = (15.0, 22.0)
# Of music or a bleep, Whisper guesses one word no longer than this.
WORDLESS_LETTERS = 4
MIN_WORDLESS_S = 1.0
MIN_WORDLESS_SCRIPT_LETTERS = 20


def find_gate_fault(reference: Part, dub: Part, masked: float) -> Fault | None:
    return (
        _copied(reference, dub)
        or _other_language(reference, dub, masked)
        or _other_line(dub, masked)
        or _wordless(dub)
    )


def find_unmatched_script(dub: Part, masked: float) -> list[Fault]:
    """Too poorly heard to fail as another line, and too far from its script to pass unheard."""
    if dub.script is None or dub.match is None or dub.match.error_rate < UNMATCHED_ERROR:
        return []
    excess = dub.script_excess - 0.5 * masked
    if excess < OTHER_LINE_SURPRISE[0] or excess * dub.script.letters < OTHER_LINE_NATS[1]:
        return []
    message = f"Could not be matched to the script: it was heard as {quote(dub.heard.text)}."
    evidence = {"letter_error": dub.match.error_rate}
    return [Fault("meaning", dub.activity.extent, "major", 0.6, message, evidence)]


def _copied(reference: Part, dub: Part) -> Fault | None:
    if not reference.evidence.has_speech:
        return None
    likeness = reference.evidence.fingerprint.likeness(dub.evidence.fingerprint)
    if likeness < COPY_LIKENESS:
        return None
    message = "Is the reference's own recording, not a dub."
    confidence = sureness(likeness, COPY_LIKENESS - 0.2, 0.85)
    evidence = {"likeness": likeness}
    return Fault("source_leak", dub.activity.extent, "critical", confidence, message, evidence)


def _other_language(reference: Part, dub: Part, masked: float) -> Fault | None:
    language, probability = next(iter(dub.evidence.languages.items()))
    if dub.named_language is None:
        return _untranslated(reference, dub, probability)
    if language == dub.language or probability < OTHER_LANGUAGE_PROBABILITY:
        return None
    own = dub.evidence.transcript(language)
    if own.letters < MIN_LANGUAGE_LETTERS or own.surprise_per_letter > FLUENT_SURPRISE:
        return None
    if dub.script and match_words(dub.script.words, own.words).error_rate < OTHER_WORDS_ERROR:
        return None
    is_sure = probability >= SURE_PROBABILITY and own.surprise_per_letter <= FLUENT_SURPRISE / 2
    severity: Severity = "critical" if is_sure else "major"
    if dub.script_excess < OTHER_LINE_SURPRISE[0]:
        # The script fits, or there is none. But Whisper translates: told the target language, it
        # does so with the source's words, and told the accent's, it does so with the dub's. The
        # language that is really spoken is the one in which it is surer of itself.
        if (
            not is_sure
            or masked > 0.5
            or own.surprise_per_letter > dub.heard.surprise_per_letter + 0.03
        ):
            return None
        severity = "critical" if probability >= 0.97 else "major"
    message = (
        f"Is in {language_name(language)}, not {language_name(dub.language)}: {quote(own.text)}."
    )
    confidence = sureness(probability, OTHER_LANGUAGE_PROBABILITY, 1.0)
    evidence = {"language_probability": probability}
    return Fault("wrong_language", dub.activity.extent, severity, confidence, message, evidence)


def _untranslated(reference: Part, dub: Part, probability: float) -> Fault | None:
    """With no target language named, a take may still be the source line, said again."""
    if dub.script_text or not reference.evidence.has_speech or dub.language != reference.language:
        return None
    if reference.said.letters < MIN_LANGUAGE_LETTERS or probability < OTHER_LANGUAGE_PROBABILITY:
        return None
    error = match_words(reference.said.words, dub.heard.words).error_rate
    if error > SAME_WORDS_ERROR:
        return None
    message = f"Says the source's own words, in {language_name(dub.language)}."
    evidence = {"source_letter_error": error}
    return Fault("source_leak", dub.activity.extent, "major", probability, message, evidence)


def _other_line(dub: Part, masked: float) -> Fault | None:
    if dub.script is None or dub.match is None or dub.match.error_rate < OTHER_WORDS_ERROR:
        return None
    excess = dub.script_excess
    clear, poor = OTHER_LINE_SURPRISE
    needed = min(poor, clear + 2 * dub.heard.surprise_per_letter) + 0.5 * masked
    excess_nats = excess * dub.script.letters
    if excess < needed or excess_nats < OTHER_LINE_NATS[0]:
        return None
    # A take that holds the script and more, or only a part of it, is still of this line.
    found_letters = sum(
        len(word.spoken)
        for word, share in zip(dub.script.words, dub.match.matched, strict=True)
        if share >= 0.8
    )
    if found_letters > 0.5 * min(dub.script.letters, dub.heard.letters):
        return None
    is_sure = excess_nats >= OTHER_LINE_NATS[1]
    heard = f"it was heard as {quote(dub.heard.text)}" if dub.heard.timed else "no word was heard"
    return Fault(
        "meaning",
        dub.activity.extent,
        "critical" if is_sure else "major",
        sureness(excess, clear, 1.5),
        f"Does not say the script: {heard}.",
        {"letter_error": dub.match.error_rate, "script_excess_nats": excess_nats},
    )


def _wordless(dub: Part) -> Fault | None:
    """A transcript of one guess fits so badly that the script cannot be weighed against it."""
    script, heard, sound_s = dub.script, dub.heard, dub.activity.speaking_s
    if script is None or script.letters < MIN_WORDLESS_SCRIPT_LETTERS or sound_s < MIN_WORDLESS_S:
        return None
    if heard.letters > WORDLESS_LETTERS or any(t.confidence >= SURE_WORD for t in heard.timed):
        return None
    if script.surprise_per_letter < OTHER_LINE_SURPRISE[0]:
        return None
    message = f"Does not say the script: no word could be made out in {sound_s:.1f} s of sound."
    confidence = sureness(script.surprise_per_letter, OTHER_LINE_SURPRISE[0], 1.5)
    evidence = {"script_surprise_nats_per_letter": script.surprise_per_letter}
    return Fault("meaning", dub.activity.extent, "critical", confidence, message, evidence)
