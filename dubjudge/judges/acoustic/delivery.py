"""A line's delivery in a director's words: its feeling, its stress, its swell and its ending."""

from collections.abc import Iterator
from typing import NamedTuple

from dubjudge.core.spans import Span
from dubjudge.evidence.performance import Performance
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import quote


class FeelingWords(NamedTuple):
    adjective: str
    noun: str


FEELING_WORDS = {
    "angry": FeelingWords("angry", "anger"),
    "happy": FeelingWords("happy", "cheer"),
    "fear": FeelingWords("fearful", "fear"),
    "neutral": FeelingWords("neutral", "neutral tone"),
    "sad": FeelingWords("sad", "sadness"),
}
# Listeners' sad clips mostly lie under the first limit, and their angry ones over the last.
ENERGIES = ((-0.3, "subdued"), (0.15, "low-key"), (0.6, "animated"))
# A line's level usually falls by a few decibels from its first third to its last.
BUILD_DB, FADE_DB = 3.0, -10.0
MIN_ARC_SPEECH_S = 1.0
MIN_ENDING_SEMITONES = 2.0
# The peak of level and pitch is about this wide.
STRESS_REACH_S = 0.05
# Word times are too rough to single out a briefer word, so its neighbours are quoted with it.
MIN_STRESSED_WORD_S = 0.25
NEIGHBOURS_REACH_S = 0.3


def name_by(value: float, bands: tuple[tuple[float, str], ...], highest: str) -> str:
    return next((name for limit, name in bands if value < limit), highest)


def describe_feeling(performance: Performance) -> str:
    """The feeling where one is clear, and how strongly it is played."""
    energy = name_by(performance.arousal, ENERGIES, "forceful")
    if performance.feeling is None:
        return f"{energy}, with no one feeling clear"
    adjective = FEELING_WORDS[performance.feeling].adjective
    return f"{adjective} and {energy}"


def swell(utterance: Utterance) -> str | None:
    """None for a line that holds its level."""
    build_db = utterance.evidence.prosody.build_db
    if utterance.activity.speaking_s < MIN_ARC_SPEECH_S or FADE_DB < build_db < BUILD_DB:
        return None
    return "builds" if build_db > 0 else "fades"


def ending(utterance: Utterance) -> str | None:
    """None where there is no pitch to follow."""
    if (melody := utterance.evidence.prosody.melody) is None:
        return None
    rise = melody.ending_semitones
    return "level" if abs(rise) < MIN_ENDING_SEMITONES else "rising" if rise > 0 else "falling"


def stressed_words(utterance: Utterance) -> str | None:
    """Such as 'on "promised"', or 'around "a lot of"'. None where no word is there."""
    said, stress_s = utterance.said, utterance.evidence.prosody.accent_s
    run = said.run_within(Span(stress_s - STRESS_REACH_S, stress_s + STRESS_REACH_S))
    if not run:
        return None
    # A Chinese character is often half of a word.
    if said.span_of(run).duration_s < MIN_STRESSED_WORD_S or len(said.text_of(run)) == 1:
        near = said.run_within(Span(stress_s - NEIGHBOURS_REACH_S, stress_s + NEIGHBOURS_REACH_S))
        run = range(min(run.start, near.start), max(run.stop, near.stop)) if near else run
    guess = "what sounds like " * (not utterance.is_sure_of(run))
    return f"{'on' if len(run) == 1 else 'around'} {guess}{quote(said.text_of(run))}"


def departures(reference: Utterance, dub: Utterance) -> Iterator[str]:
    """Where the dub's stress falls, and what it does against the run of the reference."""
    if len(dub.said.timed) > 1 and (words := stressed_words(dub)):
        yield f"The stress falls {words}."
    theirs, own = swell(reference), swell(dub)
    if theirs and own and theirs != own:
        yield f"It {own} towards the end, where the reference {theirs}."
    elif theirs == "builds" and dub.evidence.prosody.build_db < 0:
        yield "It does not build as the reference does."
    if {ending(reference), ending(dub)} == {"rising", "falling"}:
        yield f"It ends {ending(dub)}, where the reference ends {ending(reference)}."
