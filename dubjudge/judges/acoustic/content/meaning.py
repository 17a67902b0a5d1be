"""The translation against the source. A mistranslation can be read perfectly."""

from collections.abc import Iterator

import numpy as np

from dubjudge.evidence.reading import Reading
from dubjudge.evidence.text.numbers import conflicting_numbers
from dubjudge.judges.acoustic.opinion import Fault
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import quote
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.models import meaning
from dubjudge.models.whisper import scale as whisper


def meaning_similarity(reference: Utterance, dub: Utterance) -> float | None:
    """The cosine between what the two say; None where that cannot be known."""
    if not reference.evidence.has_speech:
        return None
    if not {reference.language, dub.language} <= meaning.LANGUAGES:
        return None
    source, target = words_of(reference), words_of(dub)
    if not source.timed or not target.timed:
        return None
    return float(
        np.dot(reference.evidence.meaning_of(source.text), dub.evidence.meaning_of(target.text))
    )


def find_meaning_faults(
    reference: Utterance, dub: Utterance, similarity: float | None
) -> Iterator[Fault]:
    if not reference.evidence.has_speech:
        return
    source, target = words_of(reference), words_of(dub)
    is_guess = any(
        utterance.script is None and utterance.heard.nll_per_letter > whisper.FLUENT_NLL
        for utterance in (reference, dub)
    )
    letters, cuts = min(source.letters, target.letters), CUT_POINTS["meaning"]
    if is_guess:
        cuts = CUT_POINTS["meaning_of_poor_transcript"]
    elif letters >= CUT_POINTS["meaning_of_long_line"].min_letters:
        cuts = CUT_POINTS["meaning_of_long_line"]
    if (
        similarity is not None
        and letters >= cuts.min_letters
        and (severity := cuts.severity(similarity))
    ):
        message = f"{quote(target.text)} does not seem to mean {quote(source.text)}."
        confidence = cuts.confidence(similarity)
        evidence = {"meaning_similarity": similarity}
        yield Fault("meaning", dub.activity.extent, severity, confidence, message, evidence)
        return
    pairs = conflicting_numbers(source.text, source.language, target.text, target.language)
    for wanted, given in pairs:
        run = target.run_at(given.start, given.end)
        span = target.span_of(run) if run else dub.activity.extent
        message = f"Has {quote(given.text)} where the source has {quote(wanted.text)}."
        severity = "minor" if is_guess else "major"
        yield Fault("wrong_number", span, severity, 0.55 if is_guess else 0.8, message, {})


def words_of(utterance: Utterance) -> Reading:
    return utterance.script or utterance.heard
