"""What impairs the speech itself: its pace, its pauses, its melody and its clearness."""

import math
from dataclasses import replace

import numpy as np

from dubjudge.evidence.pace import READ_SPEECH_RATES, measure_pace
from dubjudge.judges.acoustic.opinion import Fault, beyond, grade, sureness
from dubjudge.judges.acoustic.part import GUESSWORK_SURPRISE, Part
from dubjudge.judges.acoustic.timing import is_mid_phrase
from dubjudge.judges.acoustic.wording import after_words
from dubjudge.judges.rubrics.acoustic_impairment import Impairment
from dubjudge.judges.rubrics.acoustic_recording import (
    load_of_count,
    recording_impairments,
    share_unexplained,
)

# The log of how far a pace may lie from the usual one at no cost; more where that is a guess.
PACE_SLACK = 0.1
GUESSED_PACE_SLACK = 0.18
# A pause may last this long at no cost.
MID_PHRASE_PAUSE_S = 0.25
PUNCTUATED_PAUSE_S = 0.75
# The excess at which a pause is a minor finding, then a major one.
PAUSE_EXCESS_S = (0.15, 0.6)
# A plain reading spans 4 to 8 semitones, and a lively one more.
MELODY_SEMITONES = (0.0, 1.0, 2.0, 3.5, 5.0, 8.0, 12.0)
MELODY_LOADS = (1.8, 1.1, 0.65, 0.28, 0.14, 0.04, 0.0)
# Natural speech glides through its whole range in less than this.
RANGE_GLIDE_S = 0.7
PLAIN_MONOTONY_LOAD = 0.4
ROBOTIC_SHARE = 0.7
CLEAR_CONTRAST_DB = 6.6
# Whisper small is unsure of clear speech in other languages. In nats per letter.
WELL_HEARD_LANGUAGES = frozenset(("en", "es", "fr", "de", "it", "pt", "ru", "ja", "zh", "ko"))
CLEAR_SURPRISE = 0.08
CLEAR_SURPRISE_ELSEWHERE = 0.3
# One doubtful word is much of a short line.
STEADYING_LETTERS = 10
WORDLESS_LOAD = 1.2


def measure_impairments(part: Part) -> dict[str, Impairment]:
    """All that impairs a clip that holds speech. A cause that was not measurable is absent."""
    found = recording_impairments(part.evidence)
    delivery = {
        "pace": _pace(part, share_unexplained(found, "noise", "reverb", "processing")),
        "pauses": _pauses(part),
        "monotony": _monotony(part, share_unexplained(found, "reverb")),
        "blur": _blur(part, found),
        "unheard": _unheard(part),
    }
    found |= {cause: each for cause, each in delivery.items() if each}
    return found | _robotic(found)


def unnatural_pauses(part: Part) -> list[Fault]:
    faults = []
    for gap in part.activity.gaps:
        mid_phrase = is_mid_phrase(part, gap)
        excess_s = gap.duration_s - (MID_PHRASE_PAUSE_S if mid_phrase else PUNCTUATED_PAUSE_S)
        if severity := grade(excess_s, *PAUSE_EXCESS_S):
            place = after_words(part, gap.start_s + 0.05) + ", in mid-phrase" * mid_phrase
            message = f"Pauses {gap.duration_s:.1f} s {place}."
            confidence = sureness(excess_s, PAUSE_EXCESS_S[0], 1.2)
            evidence = {"pause_s": gap.duration_s, "excess_s": excess_s}
            faults.append(Fault("added_pause", gap, severity, confidence, message, evidence))
    return faults


def _robotic(found: dict[str, Impairment]) -> dict[str, Impairment]:
    """A processed voice on one note is heard as a robot, more than as a damaged recording."""
    if "processing" not in found or "monotony" not in found:
        return {}
    share = ROBOTIC_SHARE * (1 - math.exp(-beyond(found["monotony"].load, PLAIN_MONOTONY_LOAD)))
    moved = {cause: found[cause] for cause in ("processing", "coding")}
    load = share * sum(each.load for each in moved.values())
    left = {cause: replace(each, load=(1 - share) * each.load) for cause, each in moved.items()}
    sentence = "The voice is both processed and close to one note."
    return left | {"robotic": Impairment(load, "the robotic voice", sentence)}


def _pauses(part: Part) -> Impairment:
    faults = sorted(unnatural_pauses(part), key=lambda fault: -fault.evidence["excess_s"])
    excess_s = sum(fault.evidence["excess_s"] for fault in faults)
    load = 0.55 * load_of_count(excess_s, part.activity.speaking_s)
    if not faults:
        return Impairment(load, "pauses", "No pause is out of place.")
    more = f" Unnatural pauses found: {len(faults)}." if len(faults) > 1 else ""
    return Impairment(load, "unnatural pauses", faults[0].message + more)


def _pace(part: Part, audible: float) -> Impairment | None:
    is_unsure = part.heard.surprise_per_letter > GUESSWORK_SURPRISE
    said = part.script if part.script and is_unsure else part.said
    pace = measure_pace(said, part.activity.speech)
    if not pace.is_measurable or said.letters > part.most_letters:
        return None
    is_known = said.language in READ_SPEECH_RATES
    excess = beyond(abs(math.log(pace.relative)), PACE_SLACK if is_known else GUESSED_PACE_SLACK)
    # Syllables that were guessed through noise say little about the pace.
    trust = math.sqrt(audible) if said is not part.script else 1.0
    word = "fast" if pace.relative > 1 else "slow"
    usual = "the language's usual pace" if is_known else "a middling pace among languages"
    sentence = f"Speaks at {pace.in_words}, {pace.relative:.0%} of {usual}."
    return Impairment(3.0 * trust * math.pow(excess, 1.6), f"the {word} pace", sentence)


def _monotony(part: Part, audible: float) -> Impairment | None:
    melody, glide = part.evidence.prosody.melody, part.evidence.clarity.glide_semitones_per_s
    if melody is None:
        return None
    semitones = melody.range_semitones
    sentence = f"The pitch ranges over {semitones:.1f} semitones."
    if glide is not None and glide * RANGE_GLIDE_S < semitones:
        semitones = glide * RANGE_GLIDE_S
        sentence = f"The pitch is held, moving by only {glide:.1f} semitones a second."
    load = float(np.interp(semitones, MELODY_SEMITONES, MELODY_LOADS))
    return Impairment(load * audible, "the flat melody", sentence)


def _blur(part: Part, found: dict[str, Impairment]) -> Impairment:
    contrast_db = part.evidence.clarity.contrast_db
    # Some clear voices have little contrast, and the quality model tells them from mumbling.
    borne_out = min(2.0, 0.3 + 1.2 * found["estimate"].load)
    own = share_unexplained(found, "noise", "clipping", "processing")
    sentence = (
        f"Its sounds differ from one another by {contrast_db:.1f} dB, where clear speech has "
        f"{CLEAR_CONTRAST_DB} or more."
    )
    load = 0.25 * beyond(CLEAR_CONTRAST_DB, contrast_db) * borne_out * own
    return Impairment(load, "indistinct sounds", sentence)


def _unheard(part: Part) -> Impairment:
    heard, name = part.heard, "words that are hard to make out"
    if not heard.timed:
        return Impairment(WORDLESS_LOAD, name, "No words could be made out.")
    if heard.letters > part.most_letters:
        return Impairment(WORDLESS_LOAD, name, "The recogniser could not follow the words.")
    slack = CLEAR_SURPRISE if heard.language in WELL_HEARD_LANGUAGES else CLEAR_SURPRISE_ELSEWHERE
    surprise = heard.surprise_per_letter * heard.letters / (heard.letters + STEADYING_LETTERS)
    sure = sum(timed.confidence >= 0.5 for timed in heard.timed)
    sentence = f"{sure} of {len(heard.timed)} words were recognised with confidence."
    return Impairment(
        min(WORDLESS_LOAD, 0.7 * math.log1p(2 * beyond(surprise, slack))), name, sentence
    )
