"""Whether the words are clear and sound native. A correct transcript is no proof of either."""

import math
from collections.abc import Iterator

from dubjudge.core.kinds import KINDS
from dubjudge.core.languages import language_name
from dubjudge.evidence.heads import estimate_foreignness
from dubjudge.evidence.rivals import as_statement, misreadings
from dubjudge.judges.acoustic.opinion import Fault, Opinion, beyond, cannot_assess
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import quote, summary
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.models.whisper import scale as whisper

UNMEASURED_FOREIGNNESS = 0.25
# A gap this long in what was heard is missing words, and not slurred ones.
MIN_GAP_LETTERS = 7
# A word with this share of its letters heard was said well enough.
RECOGNISED_SHARE = 0.75
OTHER_WORDS = ("wrong_language", "meaning")
MAX_MASKING = 0.5


def assess_pronunciation(dub: Utterance, masked: float, content: tuple[Fault, ...]) -> Opinion:
    if not dub.heard.timed:
        return cannot_assess("No words could be made out.")
    probability = min(max(dub.evidence.languages[dub.language], 1e-4), 1 - 1e-4)
    speaking_s = dub.activity.speaking_s
    foreignness = estimate_foreignness(dub.evidence)
    language_doubt = beyond(whisper.NATIVE_LOGIT, math.log(probability / (1 - probability))) / 10
    guessing = math.sqrt(min(1.0, dub.heard.nll_per_letter))
    # Four noisy views of one thing, on like scales. Their mean carries over to new speakers
    # better than fitted weights do.
    views = [language_doubt, guessing, *_against_script(dub, _says_other_words(dub, content))]
    penalties = {"unrecognised": sum(views) / len(views)}
    if foreignness is not None:
        penalties["foreignness"] = beyond(foreignness, -0.2)
    is_foreign = any(KINDS[fault.kind].is_other_language for fault in content)
    if is_foreign and probability < 0.5:
        return Opinion(f"Does not sound like {language_name(dub.language)}.", penalties)
    # The reference's room, which a dub is right to copy, hides words as well as a defect does.
    hidden = max(masked, dub.roominess)
    faults = [*_accent(dub, probability, foreignness, hidden), *_unclear(dub, hidden)]
    if hidden <= MAX_MASKING and all(fault.severity != "critical" for fault in content):
        faults += [
            fault
            for fault in (*_misread(dub), *_unasked(dub))
            if not any(fault.span.overlap_s(other.span) > 0 for other in content)
        ]
    if not faults and not content and not hidden:
        faults += _mispronounced(dub)
    uncertainties = {"masked": masked, "room": hidden - masked, "brevity": 1 / max(speaking_s, 0.3)}
    observation = summary([fault.message for fault in faults]) or _no_fault(dub, probability)
    state = () if foreignness is None else dub.evidence.encoder_state
    position = tuple(value / whisper.SAME_SOUNDS_DISTANCE for value in state)
    return Opinion(observation, penalties, uncertainties, tuple(faults), position)


def _says_other_words(dub: Utterance, content: tuple[Fault, ...]) -> bool:
    """A mistranslation is also a fault of `meaning`, but there the script is what was said."""
    departs = dub.match is not None and dub.match.error_rate >= CUT_POINTS["other_words"].major
    return departs and any(f.kind in OTHER_WORDS and f.severity == "critical" for f in content)


def _against_script(dub: Utterance, says_other_words: bool) -> tuple[float, float]:
    """How ill the script's words fit the sound, and how many of their letters went unheard.

    Words that were never said are a fault of content, and do not count again here.
    """
    said = [(word, word.confidence) for word in dub.heard.timed]
    if dub.script and dub.match and not says_other_words:
        gaps = (run for run in dub.match.missing if dub.script.letters_in(run) >= MIN_GAP_LETTERS)
        # The word after a gap is as unexpected as the gap.
        unsaid = {index for run in gaps for index in range(run.start, run.stop + 1)}
        scripted = enumerate(zip(dub.script.timed, dub.match.matched, strict=True))
        said = [pair for index, pair in scripted if index not in unsaid] or said
    # A name or a misspelling in the script must not outweigh all its other words.
    most = whisper.ODD_WORD_NATS
    misfit = sum(min(most, -word.log_probability) for word, _ in said) / most
    return misfit / len(said), math.sqrt(sum(1 - heard for _, heard in said) / len(said))


def _accent(
    dub: Utterance, probability: float, foreignness: float | None, hidden: float
) -> Iterator[Fault]:
    cuts = CUT_POINTS["accent"]
    if dub.activity.speaking_s < cuts.min_speech_s:
        return
    # Without the head, a doubt about the language can make a minor finding at most.
    head = UNMEASURED_FOREIGNNESS if foreignness is None else foreignness
    strength = 0.5 * head + 0.5 * (1 - probability) - 0.3 * hidden
    if (severity := cuts.severity(strength)) is None:
        return
    likeliest = next(iter(dub.evidence.languages))
    message = f"Does not sound like native {language_name(dub.language)}"
    if likeliest != dub.language and dub.evidence.languages[likeliest] > 0.5:
        message += f": its sounds are nearer {language_name(likeliest)}"
    evidence = {"language_probability": probability}
    if foreignness is not None:
        evidence["foreignness"] = foreignness
    confidence = cuts.confidence(strength)
    yield Fault("accent", dub.activity.extent, severity, confidence, f"{message}.", evidence)


def _unclear(dub: Utterance, hidden: float) -> Iterator[Fault]:
    heard, cuts = dub.heard, CUT_POINTS["unclear"]
    nll = min(heard.nll_per_letter, dub.said.nll_per_letter) - hidden
    if heard.letters >= cuts.min_letters and (severity := cuts.severity(nll)):
        message = f"Hard to make out: it was heard as {quote(heard.text)}."
        evidence = {"surprise_nats_per_letter": heard.nll_per_letter}
        confidence = cuts.confidence(nll)
        yield Fault("unclear", dub.activity.extent, severity, confidence, message, evidence)


def _mispronounced(dub: Utterance) -> Iterator[Fault]:
    if (
        dub.script is None
        or dub.match is None
        or dub.heard.nll_per_letter > whisper.EVENLY_CLEAR_NLL
    ):
        return
    cuts = CUT_POINTS["mispronounced_word"]
    for timed, share, index in zip(
        dub.script.timed, dub.match.matched, dub.match.heard_index, strict=True
    ):
        nats = -timed.log_probability
        is_misheard = len(timed.word.spoken) >= cuts.min_letters and share < RECOGNISED_SHARE
        if index is not None and is_misheard and (severity := cuts.severity(nats)):
            heard = dub.heard.timed[index].word.text
            message = f"{quote(timed.word.text)} sounds more like {quote(heard)}."
            confidence = cuts.confidence(nats)
            evidence = {"surprise_nats": nats}
            yield Fault("mispronounced_word", timed.span, severity, confidence, message, evidence)


def _misread(dub: Utterance) -> Iterator[Fault]:
    """The right characters with the wrong sound. One finding names the plainest of them."""
    if (script := dub.script) is None:
        return
    is_japanese, found = dub.language == "ja", []
    cuts = CUT_POINTS["mandarin_kanji" if is_japanese else "polyphone"]
    for each in misreadings(script):
        margins = dub.evidence.margins(script.text, dub.language, *each.right, *each.wrong)
        right, wrong = max(margins[: len(each.right)]), max(margins[len(each.right) :])
        # If neither fits, the dictionary is wrong about the word, as it often is about a name.
        if (severity := cuts.severity(wrong - right)) and wrong > -whisper.RESPELLING_NATS:
            found.append((wrong - right, severity, each))
    if found:
        nats, severity, each = max(found, key=lambda one: one[0])
        word, sound = quote(script.text_of(each.run)), quote(each.wrong_sound)
        message = f"{word} sounds more like {sound} than {quote(each.right_sound)}."
        if is_japanese:
            message = f"{word} sounds more like Mandarin {sound} than Japanese."
        evidence = {"surprise_nats": nats, "misread_words": len({one[2].run for one in found})}
        span, confidence = script.span_of(each.run), cuts.confidence(nats)
        yield Fault("mispronounced_word", span, severity, confidence, message, evidence)


def _unasked(dub: Utterance) -> Iterator[Fault]:
    """A question that its grammar marks may fall, but Whisper then still hears a question."""
    if (script := dub.script) is None or (edit := as_statement(script)) is None:
        return
    melody, cuts = dub.evidence.prosody.melody, CUT_POINTS["unasked_question"]
    if not melody or not CUT_POINTS["final_fall"].severity(fall := -melody.ending_semitones):
        return
    (nats,) = dub.evidence.margins(script.text, dub.language, edit)
    if script.letters >= cuts.min_letters and (severity := cuts.severity(nats)):
        message = (
            f"The question sounds like a statement: its pitch falls {fall:.0f} semitones "
            "at the end."
        )
        evidence = {"surprise_nats": nats, "ending_semitones": -fall}
        span, confidence = script.timed[-1].span, cuts.confidence(nats)
        yield Fault("mispronounced_word", span, severity, confidence, message, evidence)


def _no_fault(dub: Utterance, probability: float) -> str:
    confident = sum(timed.confidence >= whisper.SURE_WORD for timed in dub.heard.timed)
    words = f"{confident} of {len(dub.heard.timed)} words were recognised with confidence"
    if dub.activity.speaking_s < CUT_POINTS["accent"].min_speech_s:
        return f"{words}; too short to judge an accent by."
    name, score = language_name(dub.language), f"(language score {probability:.2f})"
    if probability >= 0.8:
        return f"{words}; no accent found in its {name} {score}."
    return f"{words}; no clear accent, though it was hard to recognise as {name} {score}."
