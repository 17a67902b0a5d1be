"""Whether the words are clear and sound native. A correct transcript is no proof of either."""

import math
from collections.abc import Iterator

from dubjudge.core.kinds import KINDS
from dubjudge.core.languages import language_name
from dubjudge.evidence.heads import estimate_foreignness
from dubjudge.judges.acoustic.content_gate import OTHER_WORDS_ERROR
from dubjudge.judges.acoustic.opinion import Fault, Opinion, beyond, cannot_assess, grade, sureness
from dubjudge.judges.acoustic.part import Part
from dubjudge.judges.acoustic.wording import quote, summary

# Whisper names the language of less speech than this almost at random.
MIN_ACCENT_S = 1.2
# Native speech seldom gets better odds than this for its language, so more is not better.
NATIVE_LOGIT = 6.0
ACCENT = (0.5, 0.75)
UNMEASURED_FOREIGNNESS = 0.25
UNCLEAR_SURPRISE = (0.45, 0.9)
MISPRONOUNCED_NATS = 7.0
# One word stands out only in a line that is otherwise clear.
CLEAR_SURPRISE = 0.15
MIN_WORD_LETTERS = 4
# A name or a misspelling in the script must not outweigh all its other words.
MAX_WORD_NATS = 4.0
MIN_GAP_LETTERS = 7
# Between Whisper's mean states for two takes that pronounce one line alike.
SAME_SOUNDS_DISTANCE = 5.5
OTHER_WORDS = ("wrong_language", "meaning")


def assess_pronunciation(dub: Part, masked: float, content: tuple[Fault, ...]) -> Opinion:
    if not dub.heard.timed:
        return cannot_assess("No words could be made out.")
    probability = min(max(dub.evidence.languages[dub.language], 1e-4), 1 - 1e-4)
    speaking_s = dub.activity.speaking_s
    foreignness = estimate_foreignness(dub.evidence)
    language_doubt = beyond(NATIVE_LOGIT, math.log(probability / (1 - probability))) / 10
    guessing = math.sqrt(min(1.0, dub.heard.surprise_per_letter))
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
    if not faults and not content and not hidden:
        faults += _mispronounced(dub)
    doubts = {"masked": masked, "room": hidden - masked, "brevity": 1 / max(speaking_s, 0.3)}
    observation = summary([fault.message for fault in faults]) or _no_fault(dub, probability)
    state = () if foreignness is None else dub.evidence.encoder_state
    position = tuple(value / SAME_SOUNDS_DISTANCE for value in state)
    return Opinion(observation, penalties, doubts, tuple(faults), position)


def _says_other_words(dub: Part, content: tuple[Fault, ...]) -> bool:
    """A mistranslation is also a fault of `meaning`, but there the script is what was said."""
    departs = dub.match is not None and dub.match.error_rate >= OTHER_WORDS_ERROR
    return departs and any(f.kind in OTHER_WORDS and f.severity == "critical" for f in content)


def _against_script(dub: Part, says_other_words: bool) -> tuple[float, float]:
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
    misfit = sum(min(MAX_WORD_NATS, -word.log_probability) for word, _ in said) / MAX_WORD_NATS
    return misfit / len(said), math.sqrt(sum(1 - heard for _, heard in said) / len(said))


def _accent(
    dub: Part, probability: float, foreignness: float | None, hidden: float
) -> Iterator[Fault]:
    if dub.activity.speaking_s < MIN_ACCENT_S:
        return
    # Without the head, a doubt about the language can make a minor finding at most.
    head = UNMEASURED_FOREIGNNESS if foreignness is None else foreignness
    strength = 0.5 * head + 0.5 * (1 - probability) - 0.3 * hidden
    if (severity := grade(strength, *ACCENT)) is None:
        return
    likeliest = next(iter(dub.evidence.languages))
    message = f"Does not sound like native {language_name(dub.language)}"
    if likeliest != dub.language and dub.evidence.languages[likeliest] > 0.5:
        message += f": its sounds are nearer {language_name(likeliest)}"
    evidence = {"language_probability": probability}
    if foreignness is not None:
        evidence["foreignness"] = foreignness
    confidence = sureness(strength, ACCENT[0], 1.2)
    yield Fault("accent", dub.activity.extent, severity, confidence, f"{message}.", evidence)


def _unclear(dub: Part, hidden: float) -> Iterator[Fault]:
    heard = dub.heard
    surprise = min(heard.surprise_per_letter, dub.said.surprise_per_letter) - hidden
    if heard.letters >= 15 and (severity := grade(surprise, *UNCLEAR_SURPRISE)):
        message = f"Hard to make out: it was heard as {quote(heard.text)}."
        evidence = {"surprise_nats_per_letter": heard.surprise_per_letter}
        confidence = sureness(surprise, UNCLEAR_SURPRISE[0], 1.5)
        yield Fault("unclear", dub.activity.extent, severity, confidence, message, evidence)


def _mispronounced(dub: Part) -> Iterator[Fault]:
    if dub.script is None or dub.match is None or dub.heard.surprise_per_letter > CLEAR_SURPRISE:
        return
    for timed, share, index in zip(
        dub.script.timed, dub.match.matched, dub.match.heard_index, strict=True
    ):
        nats = -timed.log_probability
        is_long = len(timed.word.spoken) >= MIN_WORD_LETTERS
        if index is not None and is_long and share < 0.75 and nats >= MISPRONOUNCED_NATS:
            heard = dub.heard.timed[index].word.text
            message = f"{quote(timed.word.text)} sounds more like {quote(heard)}."
            confidence = sureness(nats, MISPRONOUNCED_NATS, 30)
            evidence = {"surprise_nats": nats}
            yield Fault("mispronounced_word", timed.span, "minor", confidence, message, evidence)


def _no_fault(dub: Part, probability: float) -> str:
    confident = sum(timed.confidence >= 0.5 for timed in dub.heard.timed)
    words = f"{confident} of {len(dub.heard.timed)} words were recognised with confidence"
    if dub.activity.speaking_s < MIN_ACCENT_S:
        return f"{words}; too short to judge an accent by."
    name, score = language_name(dub.language), f"(language score {probability:.2f})"
    if probability >= 0.8:
        return f"{words}; no accent found in its {name} {score}."
    return f"{words}; no clear accent, though it was hard to recognise as {name} {score}."
