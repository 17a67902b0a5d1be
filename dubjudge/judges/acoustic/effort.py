"""Lines that are a laugh, a grunt, a hush or a scream.

The models of words, voice, feeling and accent know only speech, and say nothing here. What is left
to check is that the effort is there, that nothing is said in its place, its timing and its sound.
"""

from dubjudge.core.kinds import DIMENSIONS, Dimension
from dubjudge.evidence.text.efforts import is_effort, names_effort
from dubjudge.judges.acoustic.artifacts import assess_artifacts
from dubjudge.judges.acoustic.content.gate import likeness_of
from dubjudge.judges.acoustic.opinion import Fault, Opinion, cannot_assess, fault_load
from dubjudge.judges.acoustic.timing import Slot, assess_effort_timing
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import quote
from dubjudge.judges.cut_points import CUT_POINTS


def is_effort_line(reference: Utterance, dub: Utterance) -> bool:
    """By the dub's script; or, with none, by what both takes sound like."""
    if not (reference.evidence.has_speech and dub.evidence.has_speech):
        return False
    written = dub.script_text or dub.subtitle
    # A source that speaks must be dubbed, whatever the dub's sheet says.
    if reference.script_text and not is_effort(reference.script_text):
        return False
    if written and not is_effort(written):
        return False
    if written or any(map(names_effort, (*dub.tags, *reference.tags))):
        return not _speaks(reference)
    return _sounds_like_effort(reference) and (_sounds_like_effort(dub) or _is_kept(reference, dub))


def assess_effort(reference: Utterance, dub: Utterance, slot: Slot) -> dict[Dimension, Opinion]:
    is_kept = _is_kept(reference, dub)
    opinions = dict.fromkeys(DIMENSIONS, cannot_assess("An effort has no speech to judge it by."))
    return opinions | {
        "content": _assess_presence(reference, dub, is_kept),
        "timing": assess_effort_timing(reference, dub, slot),
        "artifacts": assess_artifacts(reference, dub, is_effort=True),
    }


def _sounds_like_effort(take: Utterance) -> bool:
    return bool(take.heard.timed) and is_effort(take.heard.text) and take.evidence.has_voice


def _is_kept(reference: Utterance, dub: Utterance) -> bool:
    return CUT_POINTS["source_copy"].severity(likeness_of(reference, dub)) is not None


def _speaks(take: Utterance) -> bool:
    """Whisper writes words for most efforts, but is seldom sure of them."""
    heard, cuts = take.heard, CUT_POINTS["words_for_effort"]
    return (
        cuts.min_letters <= heard.letters <= take.most_letters
        and cuts.severity(heard.nll_per_letter) is not None
        and not is_effort(heard.text)
        and take.evidence.has_voice
    )


def _assess_presence(reference: Utterance, dub: Utterance, is_kept: bool) -> Opinion:
    if is_kept:
        return Opinion("Keeps the original's effort, as a dub may.", {"faults": 0.0})
    if _speaks(dub):
        nll = dub.heard.nll_per_letter
        message = f"Says {quote(dub.heard.text)} where the line is an effort with no words."
        confidence = CUT_POINTS["words_for_effort"].confidence(nll)
        evidence = {"surprise_nats_per_letter": nll}
        fault = Fault("added_words", dub.activity.extent, "major", confidence, message, evidence)
        return Opinion(message, {"faults": fault_load([fault])}, faults=(fault,))
    if reference.evidence.prosody.melody and not (
        dub.evidence.prosody.melody or dub.evidence.has_voice
    ):
        message = "No voice could be heard in the dub, so it may not be the effort at all."
        fault = Fault("unassessed", dub.activity.extent, "major", 1.0, message, {})
        return Opinion(message, None, faults=(fault,))
    return Opinion(
        "A sound with no words, as the line asks. Which sound it is was not checked.",
        {"faults": 0.0},
    )
