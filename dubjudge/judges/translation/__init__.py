"""A translation against its source, as text. A mistranslation can be read perfectly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dubjudge.core.findings import Severity
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.text.numbers import conflicting_numbers
from dubjudge.judges.acoustic.wording import quote
from dubjudge.models import meaning


class Text(NamedTuple):
    words: str  # as spoken, with no labels, tags or markup
    language: str


@dataclass(frozen=True)
class Departure:
    kind: str
    severity: Severity
    confidence: float
    message: str
    place: range  # of the translation's characters
    evidence: dict[str, float]


class Comparison(NamedTuple):
    departures: tuple[Departure, ...]
    is_meaning_checked: bool


def check_translation(
    source: Text, target: Text, cache: EvidenceCache, neighbours: Sequence[tuple[str, str]] = ()
) -> Comparison:
    """`neighbours` holds the source and the translation of the lines before and after."""
    numbers = tuple(
        Departure(
            "wrong_number",
            "major",
            0.8,
            f"Has {quote(given.text)} where the source has {quote(wanted.text)}.",
            range(given.start, given.end),
            {},
        )
        for wanted, given in conflicting_numbers(*source, *target)
    )
    return Comparison(numbers, {source.language, target.language} <= meaning.LANGUAGES)
