"""A translation against its source, as text. A mistranslation can be read perfectly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dubjudge.core.findings import Severity
from dubjudge.core.languages import language_name
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.mistranslation import Place, Sort, Suspicion, suspect
from dubjudge.evidence.reading import Reading
from dubjudge.evidence.text.leftovers import find_leftovers
from dubjudge.evidence.text.numbers import conflicting_numbers
from dubjudge.evidence.text.words import split_words, spoken_letters
from dubjudge.judges.acoustic.wording import quote
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.models.meaning import LANGUAGES, embed_meaning
from dubjudge.models.whisper import scale as whisper

# The evidence by which a finding of the entailment model is known.
LOG_ODDS = "mistranslation_log_odds"
# Under this, the sort of fault is not named.
SURE_SORT = 0.6

_CHANGED = "has {given} where the source has {wanted}."
_MESSAGES: dict[Sort | None, str] = {
    "negation": f"A negation seems to be added or lost: it {_CHANGED}",
    "opposite": f"Seems to say the opposite: it {_CHANGED}",
    "name": f"A name seems to be changed: it {_CHANGED}",
    "dropped": "A clause seems to be dropped: nothing in {target} answers the source's {wanted}.",
    "invented": "A clause seems to be invented: {given} answers nothing in the source's {source}.",
    None: "Seems to depart from the source: it has {target} for {source}.",
}

# The source and the translation of each line beside this one.
Neighbours = Sequence[tuple[str, str]]


class Text(NamedTuple):
    words: str  # as spoken, with no labels, tags or markup
    language: str
    transcript: Reading | None = None  # if the words were heard, and not written

    @property
    def is_guess(self) -> bool:
        return self.transcript is not None and self.transcript.nll_per_letter > whisper.FLUENT_NLL

    def is_sure_of(self, place: Place) -> bool:
        heard = self.transcript
        return heard is None or all(
            heard.timed[index].confidence >= whisper.SURE_WORD for index in heard.run_at(*place)
        )


@dataclass(frozen=True)
class Departure:
    kind: str
    severity: Severity
    confidence: float
    message: str
    place: range  # of the translation's characters; empty for the whole line
    evidence: dict[str, float]


class Comparison(NamedTuple):
    departures: tuple[Departure, ...]
    why_unchecked: str | None = None  # if its clauses could not be compared


def similarity_of(first: str, second: str, cache: EvidenceCache) -> float:
    """The cosine between what two texts are about."""

    def measure() -> float:
        return round(float(np.dot(embed_meaning(first), embed_meaning(second))), 4)

    return cache.through(("similarity", first, second), float, measure)


def check_translation(
    source: Text,
    target: Text,
    cache: EvidenceCache,
    neighbours: Neighbours = (),
    *,
    similarity: float | None = None,
    is_recorded: bool = False,
) -> Comparison:
    """`similarity` is measured here unless it is given."""
    small = (*_wrong_numbers(source, target), *_leftovers(source, target))
    if not {source.language, target.language} <= LANGUAGES:
        pair = " to ".join(language_name(text.language) for text in (source, target))
        return Comparison(small, f"{pair} is not covered")
    if similarity is None:
        similarity = similarity_of(source.words, target.words, cache)
    is_guess = source.is_guess or target.is_guess
    suspicion = None if is_guess else _suspicion(source.words, target.words, cache)
    unrelated = _unrelated(source, target, similarity, suspicion)
    if unrelated and unrelated.severity != "minor":
        return Comparison((unrelated,))
    if suspicion is None:
        why = "the words were not heard clearly enough" if is_guess else "the line is too long"
        return Comparison((*small, *filter(None, [unrelated])), why)
    changed = _mistranslation(source, target, suspicion, is_recorded)
    if changed and (
        any(_is_cause(each, suspicion) for each in small)
        or is_moved(source.words, target.words, neighbours, cache)
    ):
        changed = None
    return Comparison((*small, *filter(None, [changed or unrelated])))


def is_moved(source: str, target: str, neighbours: Neighbours, cache: EvidenceCache) -> bool:
    """Whether it is right together with a line beside it, to which an adapter moved some words.

    Any fault is fainter in a longer text, so the neighbour must seem wrong by itself, too.
    """
    for other_source, other_target in neighbours:
        alone = _suspicion(other_source, other_target, cache)  # None if one of them is empty
        if alone and not CUT_POINTS["moved_words"].severity(alone.log_odds):
            continue
        joined = _suspicion(f"{source} {other_source}", f"{target} {other_target}", cache)
        if joined and not CUT_POINTS["mistranslation"].severity(joined.log_odds):
            return True
    return False


def _suspicion(source: str, target: str, cache: EvidenceCache) -> Suspicion | None:
    key = ("suspicion", source, target)
    return cache.through(key, Suspicion | None, lambda: suspect(source, target))


def _unrelated(
    source: Text, target: Text, similarity: float, suspicion: Suspicion | None
) -> Departure | None:
    letters = min(len(spoken_letters(text.words, text.language)) for text in (source, target))
    cuts = CUT_POINTS["meaning"]
    if source.is_guess or target.is_guess:
        cuts = CUT_POINTS["meaning_of_poor_transcript"]
    elif letters >= CUT_POINTS["meaning_of_long_line"].min_letters:
        cuts = CUT_POINTS["meaning_of_long_line"]
    if letters < cuts.min_letters or not (severity := cuts.severity(similarity)):
        return None
    if suspicion and CUT_POINTS["idiom"].severity(suspicion.entailment):
        return None
    message = f"{quote(target.words)} does not seem to mean {quote(source.words)}."
    evidence = {"meaning_similarity": similarity}
    return Departure("meaning", severity, cuts.confidence(similarity), message, range(0), evidence)


def _mistranslation(
    source: Text, target: Text, suspicion: Suspicion, is_recorded: bool
) -> Departure | None:
    is_heard = bool(source.transcript or target.transcript)
    # A lone word, such as Polish "Tak", gives the model too little to tell its language by.
    needs_more = is_recorded or len(split_words(target.words, target.language)) == 1
    cuts, sort = CUT_POINTS["mistranslation"], suspicion.sort
    if is_heard or needs_more:
        cuts = CUT_POINTS["mistranslation_as_heard" if is_heard else "mistranslation_as_recorded"]
    if not (severity := cuts.severity(suspicion.log_odds)):
        return None
    is_sure = (sort == "invented" or source.is_sure_of(suspicion.in_source)) and (
        sort == "dropped" or target.is_sure_of(suspicion.in_target)
    )
    is_named = suspicion.sort_probability >= SURE_SORT
    message = _MESSAGES[sort if is_named else None].format(
        source=quote(source.words),
        target=quote(target.words),
        wanted=quote(source.words[slice(*suspicion.in_source)]),
        given=quote(target.words[slice(*suspicion.in_target)]),
    )
    if is_heard:
        message += " That rests on a transcript." if is_sure else " A word may have been misheard."
    return Departure(
        "meaning",
        severity if is_sure else "minor",
        cuts.confidence(suspicion.log_odds) if is_sure else 0.5,
        message,
        range(*suspicion.in_target) if is_named and sort != "dropped" else range(0),
        {LOG_ODDS: suspicion.log_odds},
    )


def _is_cause(departure: Departure, suspicion: Suspicion) -> bool:
    """The model takes a wrong number or a foreign word for one of its own sorts of fault."""
    start, end = suspicion.in_target
    is_there = start < departure.place.stop and departure.place.start < end
    return departure.severity != "minor" and (is_there or suspicion.sort in ("opposite", "name"))


def _wrong_numbers(source: Text, target: Text) -> Iterator[Departure]:
    is_guess = source.is_guess or target.is_guess
    pairs = conflicting_numbers(source.words, source.language, target.words, target.language)
    for wanted, given in pairs:
        yield Departure(
            "wrong_number",
            "minor" if is_guess else "major",
            0.55 if is_guess else 0.8,
            f"Has {quote(given.text)} where the source has {quote(wanted.text)}.",
            range(given.start, given.end),
            {},
        )


def _leftovers(source: Text, target: Text) -> Iterator[Departure]:
    cuts = CUT_POINTS["untranslated_as_heard" if target.transcript else "untranslated"]
    runs = find_leftovers(source.words, source.language, target.words, target.language)
    for place, foreignness in runs:
        if (severity := cuts.severity(foreignness)) and target.is_sure_of(
            (place.start, place.stop)
        ):
            message = (
                f"{quote(target.words[place.start : place.stop])} seems to be left untranslated, "
                f"as in the {language_name(source.language)} {quote(source.words)}."
            )
            evidence = {"foreignness": foreignness}
            confidence = cuts.confidence(foreignness)
            yield Departure("meaning", severity, confidence, message, place, evidence)
