"""Whether the words are clear and sound native. A correct transcript is no proof of either."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dubjudge.core.kinds import KINDS, kind_of
from dubjudge.core.languages import language_name
from dubjudge.evidence.accent import estimate_foreignness
from dubjudge.evidence.artifacts.defect import GROSS, NOTICEABLE, PLAIN
from dubjudge.evidence.reading import Reading
from dubjudge.evidence.rivals import as_statement, misreadings
from dubjudge.judges.acoustic.opinion import Fault, Opinion, beyond, cannot_assess
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import capitalised, listing, quote, summary
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.models.whisper import scale as whisper

UNMEASURED_FOREIGNNESS = 0.25
# A gap this long in what was heard is missing words, and not slurred ones.
MIN_GAP_LETTERS = 7
# A word with this share of its letters heard was said well enough.
RECOGNISED_SHARE = 0.75
OTHER_WORDS = ("wrong_language", "meaning")
MAX_MASKING = 0.5
# Whisper hears through these up to about this strength, though a listener has long noticed them.
# Clipping, processing and breaks cost it words as soon as they are found.
HEARD_THROUGH = {"hum": GROSS, "noise": PLAIN, "reverb": PLAIN, "band_limited": PLAIN}
# Whisper small is unsure of clear speech in other languages.
WELL_HEARD_LANGUAGES = frozenset(("en", "es", "fr", "de", "it", "pt", "ru", "ja", "zh", "ko"))
# Each grade holds up to this much `unrecognised`. The experts of speechocean762 give the learners
# in them a mean of 8.6, 7.1, 6.3, 5.0 and 4.1 of 10.
CLEAR, MOSTLY_CLEAR = 0.17, 0.3
CLARITY_GRADES = (
    (CLEAR, "clear and easy to follow"),
    (MOSTLY_CLEAR, "mostly clear"),
    (0.45, "not always clear"),
    (0.6, "takes some effort to follow"),
    (math.inf, "hard to follow"),
)
# The same for an accent that makes no finding. A good learner can pass for native, so none says so.
ACCENT_GRADES = (
    (0.15, "no accent was heard in its {}"),
    (0.35, "its {} has no strong accent"),
    (math.inf, "its {} may have an accent"),
)
MAX_NAMED_WORDS = 3
MIN_NAMED_LETTERS = 3
# A fault of content over this share of a line is about the line, and not about certain words.
WHOLE_LINE_SHARE = 0.8


class Attempt(NamedTuple):
    """The words that the actor set out to say."""

    reading: Reading
    heard: dict[int, float]  # by a word's index, how much of it came through: 0 to 1


def assess_pronunciation(dub: Utterance, masked: float, content: tuple[Fault, ...]) -> Opinion:
    if not dub.is_language_known:
        return cannot_assess(f"Its {language_name(dub.language)} was not checked.")
    if not dub.heard.timed:
        return cannot_assess("No words could be made out.")
    probability = min(max(dub.languages[dub.language], 1e-4), 1 - 1e-4)
    speaking_s = dub.activity.speaking_s
    foreignness = estimate_foreignness(dub.evidence)
    language_doubt = beyond(whisper.NATIVE_LOGIT, math.log(probability / (1 - probability))) / 10
    guessing = math.sqrt(min(1.0, dub.heard.nll_per_letter))
    # Four noisy views of one thing, on like scales. Their mean carries over to new speakers
    # better than fitted weights do.
    attempt = _attempt(dub, content)
    views = [language_doubt, guessing, *_misfit(attempt)]
    penalties = {"unrecognised": sum(views) / len(views)}
    if foreignness is not None:
        penalties["foreignness"] = beyond(foreignness, -0.2)
    is_foreign = any(KINDS[fault.kind].is_other_language for fault in content)
    if is_foreign and probability < 0.5:
        return Opinion(f"Does not sound like {language_name(dub.language)}.", penalties)
    # The reference's room, which a dub is right to copy, hides words as well as a defect does.
    hidden = max(masked, dub.roominess)
    # Without the head, a doubt about the language can make a minor finding at most.
    head = UNMEASURED_FOREIGNNESS if foreignness is None else foreignness
    accent = 0.5 * head + 0.5 * (1 - probability)
    faults = [
        *_accent(dub, accent - 0.3 * hidden, probability, foreignness),
        *_unclear(dub, hidden),
    ]
    if hidden <= MAX_MASKING and all(fault.severity != "critical" for fault in content):
        faults += [
            fault
            for fault in (*_misread(dub), *_unasked(dub))
            if not any(fault.span.overlap_s(other.span) > 0 for other in content)
        ]
    if not faults and not content and not hidden:
        faults += _mispronounced(dub)
    uncertainties = {
        "masked": _words_masked(dub),
        "room": hidden - masked,
        "brevity": 1 / max(speaking_s, 0.3),
    }
    observation = _observation(dub, attempt, penalties["unrecognised"], accent, faults, content)
    state = () if foreignness is None else dub.evidence.encoder_state
    position = tuple(value / whisper.SAME_SOUNDS_DISTANCE for value in state)
    return Opinion(observation, penalties, uncertainties, tuple(faults), position)


def _words_masked(dub: Utterance) -> float:
    """How far defects may keep Whisper from well-said words: 0 to 1.

    A defect does so whether or not the reference has it too.
    """
    excesses = (
        beyond(defect.strength, HEARD_THROUGH.get(defect.kind, NOTICEABLE / 2))
        for defect in dub.evidence.defects
        if (kind := kind_of(defect.kind)).treatment or kind.breaks_speech
    )
    return min(1.0, max(excesses, default=0.0) / PLAIN)


def _says_other_words(dub: Utterance, content: tuple[Fault, ...]) -> bool:
    """A mistranslation is also a fault of `meaning`, but there the script is what was said."""
    departs = dub.match is not None and dub.match.error_rate >= CUT_POINTS["other_words"].major
    return departs and any(f.kind in OTHER_WORDS and f.severity == "critical" for f in content)


def _attempt(dub: Utterance, content: tuple[Fault, ...]) -> Attempt:
    """Words that were never said are a fault of content, and do not count again here."""
    if dub.script and dub.match and not _says_other_words(dub, content):
        gaps = (run for run in dub.match.missing if dub.script.letters_in(run) >= MIN_GAP_LETTERS)
        # The word after a gap is as unexpected as the gap.
        unsaid = {index for run in gaps for index in range(run.start, run.stop + 1)}
        if heard := {i: share for i, share in enumerate(dub.match.matched) if i not in unsaid}:
            return Attempt(dub.script, heard)
    return Attempt(dub.heard, {i: word.confidence for i, word in enumerate(dub.heard.timed)})


def _misfit(attempt: Attempt) -> tuple[float, float]:
    """How ill the words fit the sound, and how many of their letters went unheard."""
    timed, heard = attempt.reading.timed, attempt.heard
    # A name or a misspelling in the script must not outweigh all its other words.
    most = whisper.ODD_WORD_NATS
    misfit = sum(min(most, -timed[index].log_probability) for index in heard) / most
    return misfit / len(heard), math.sqrt(sum(1 - share for share in heard.values()) / len(heard))


def _accent(
    dub: Utterance, strength: float, probability: float, foreignness: float | None
) -> Iterator[Fault]:
    cuts = CUT_POINTS["accent"]
    if dub.activity.speaking_s < cuts.min_speech_s:
        return
    if (severity := cuts.severity(strength)) is None:
        return
    likeliest = next(iter(dub.languages))
    message = f"Does not sound like native {language_name(dub.language)}"
    if likeliest != dub.language and dub.languages[likeliest] > 0.5:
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


def _observation(
    dub: Utterance,
    attempt: Attempt,
    unrecognised: float,
    accent: float,
    faults: list[Fault],
    content: tuple[Fault, ...],
) -> str:
    """The findings, then how clear and how native it is, as far as they have not said."""
    kinds = {fault.kind for fault in faults}
    is_masked = _words_masked(dub) > MAX_MASKING
    clauses, least_clear = [], ""
    if "mispronounced_word" in kinds and unrecognised <= MOSTLY_CLEAR:
        clauses.append("the rest can be followed")
    elif "unclear" not in kinds:
        clauses.append(_clarity(dub, unrecognised, is_masked))
        # Whisper's doubt about a word means less with no script, or in a language it hears ill.
        is_trusted = attempt.reading is dub.script and dub.language in WELL_HEARD_LANGUAGES
        if unrecognised > (CLEAR if is_trusted else MOSTLY_CLEAR) and not is_masked:
            least_clear = _least_clear(dub, attempt, content)
    if "accent" not in kinds:
        clauses.append(_slight_accent(dub, accent, is_masked))
    degree = capitalised("; ".join(clauses)) + "." if clauses else ""
    return " ".join(filter(None, (summary([f.message for f in faults]), degree, least_clear)))


def _grade(grades: Sequence[tuple[float, str]], value: float) -> str:
    return next(words for most, words in grades if value <= most)


def _clarity(dub: Utterance, unrecognised: float, is_masked: bool) -> str:
    """The actor is not blamed for what the recording or the recogniser may have lost."""
    if unrecognised > MOSTLY_CLEAR and is_masked:
        return "some words are hard to catch, perhaps only because of the recording"
    if unrecognised > MOSTLY_CLEAR and dub.language not in WELL_HEARD_LANGUAGES:
        return "some words could not be made out for certain"
    return _grade(CLARITY_GRADES, unrecognised)


def _slight_accent(dub: Utterance, accent: float, is_masked: bool) -> str:
    if dub.activity.speaking_s < CUT_POINTS["accent"].min_speech_s:
        return "it is too short to judge an accent by"
    if is_masked and accent > ACCENT_GRADES[1][0]:
        return "the recording is too poor to judge an accent by"
    # Without the head, only a strong accent would show.
    grades = ACCENT_GRADES if dub.evidence.recogniser.hears_accent else ACCENT_GRADES[1:]
    return _grade(grades, accent).format(language_name(dub.language))


def _least_clear(dub: Utterance, attempt: Attempt, content: tuple[Fault, ...]) -> str:
    """Words that both fit the sound badly and were heard as something else. A script's odd
    spelling does only the first."""
    reading, is_script = attempt.reading, attempt.reading is not dub.heard
    most_heard = RECOGNISED_SHARE if is_script else whisper.QUOTABLE_WORD
    least_nats = whisper.ILL_FITTING_WORD_NATS if is_script else 0.0
    longest_s = WHOLE_LINE_SHARE * dub.activity.extent.duration_s
    reported = [fault.span for fault in content if fault.span.duration_s < longest_s]
    weak = [
        index
        for index, share in attempt.heard.items()
        if share < most_heard
        and -reading.timed[index].log_probability >= least_nats
        and not any(span.overlap_s(reading.timed[index].span) > 0 for span in reported)
    ]
    runs: list[range] = []
    for index in weak:
        start = runs.pop().start if runs and runs[-1].stop == index else index
        runs.append(range(start, index + 1))
    # Whisper doubts a lone "a" or "de" however well it is said.
    runs = [run for run in runs if reading.letters_in(run) >= MIN_NAMED_LETTERS]
    worst = sorted(runs, key=reading.nats_in, reverse=True)[:MAX_NAMED_WORDS]
    if not worst:
        return ""
    words = listing([quote(reading.text_of(run)) for run in runs if run in worst])
    return f"It is least clear on {'' if is_script else 'what sounds like '}{words}."
