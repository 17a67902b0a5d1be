"""What a take says against what the source says, placed in time."""

from dubjudge.judges.acoustic.opinion import Fault
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.translation import Text, check_translation, similarity_of
from dubjudge.models import meaning


def meaning_similarity(reference: Utterance, dub: Utterance) -> float | None:
    """The cosine between what the two say; None where that cannot be known."""
    if not reference.evidence.has_speech:
        return None
    if not {reference.language, dub.language} <= meaning.LANGUAGES:
        return None
    source, target = text_of(reference), text_of(dub)
    if not source.words or not target.words:
        return None
    return similarity_of(source.words, target.words, dub.evidence.cache)


def find_meaning_faults(
    reference: Utterance, dub: Utterance, similarity: float | None
) -> tuple[list[Fault], str | None]:
    """Also why the two could not be compared clause by clause, if they could not."""
    if not reference.evidence.has_speech:
        return [], None
    source, target = text_of(reference), text_of(dub)
    if not source.words or not target.words:
        return [], None
    comparison = check_translation(
        source, target, dub.evidence.cache, similarity=similarity, is_recorded=True
    )
    reading, faults = dub.script or dub.heard, []
    for each in comparison.departures:
        run = reading.run_at(each.place.start, each.place.stop)
        span = reading.span_of(run) if run else dub.activity.extent
        faults.append(
            Fault(each.kind, span, each.severity, each.confidence, each.message, each.evidence)
        )
    return faults, comparison.why_unchecked


def text_of(take: Utterance) -> Text:
    reading = take.script or take.heard
    words = reading.text if reading.timed else ""
    return Text(words, take.language, None if take.script else reading)
