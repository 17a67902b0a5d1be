"""The translation against the source. A mistranslation can be read perfectly."""

from collections.abc import Iterator

import numpy as np

from dubjudge.core.findings import Severity
from dubjudge.evidence.reading import Reading
from dubjudge.evidence.text.numbers import conflicting_numbers
from dubjudge.judges.acoustic.opinion import Fault, sureness
from dubjudge.judges.acoustic.part import Part
from dubjudge.judges.acoustic.wording import quote
from dubjudge.models import meaning

# A free adaptation stays above the first of these. Under the last, the two share no subject.
UNRELATED_SIMILARITY = {"minor": 0.3, "major": 0.22, "critical": 0.08}
# Short lines are idioms as often as not, and a good translation of one can share nothing with it.
MIN_LETTERS = 14
# The longer the lines, the less a good translation can stray: with this many, major is sure.
SURE_LETTERS = 32
# Over this, in nats per letter, a transcript holds too many guesses to carry its meaning.
MAX_TRANSCRIPT_SURPRISE = 0.2


def meaning_similarity(reference: Part, dub: Part) -> float | None:
    """The cosine between what the two say; None where that cannot be known."""
    if not reference.evidence.has_speech:
        return None
    if not {reference.language, dub.language} <= meaning.LANGUAGES:
        return None
    source, target = _text(reference), _text(dub)
    if not source.timed or not target.timed:
        return None
    return float(
        np.dot(reference.evidence.meaning_of(source.text), dub.evidence.meaning_of(target.text))
    )


def find_meaning_faults(reference: Part, dub: Part, similarity: float | None) -> Iterator[Fault]:
    if not reference.evidence.has_speech:
        return
    source, target = _text(reference), _text(dub)
    is_guess = any(
        part.script is None and part.heard.surprise_per_letter > MAX_TRANSCRIPT_SURPRISE
        for part in (reference, dub)
    )
    if similarity is not None and (severity := _severity(similarity, source, target, is_guess)):
        message = f"{quote(target.text)} does not seem to mean {quote(source.text)}."
        confidence = sureness(-similarity, -UNRELATED_SIMILARITY["minor"], 0.1 + is_guess)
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


def _text(part: Part) -> Reading:
    return part.script or part.heard


def _severity(
    similarity: float, source: Reading, target: Reading, is_guess: bool
) -> Severity | None:
    letters = min(source.letters, target.letters)
    if letters < MIN_LETTERS or similarity >= UNRELATED_SIMILARITY["minor"]:
        return None
    if is_guess:
        return "minor" if similarity < UNRELATED_SIMILARITY["major"] else None
    if similarity < UNRELATED_SIMILARITY["major" if letters >= SURE_LETTERS else "critical"]:
        return "critical"
    return "major" if similarity < UNRELATED_SIMILARITY["major"] else "minor"
