"""The numbers in a line, and those that its translation or its transcript contradicts."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import product
from math import isclose, log10

from dubjudge.evidence.text.locales import SIZES
from dubjudge.evidence.text.numbers.finding import Number, possible_numbers
from dubjudge.evidence.text.numbers.words import Amount

# A translator rounds what is converted: 10 miles to 15 km, two weeks to "quinze jours".
CONVERSION_TOLERANCE = 0.13
TEMPERATURE_TOLERANCE_C = 2.5
# Each is weighed against each, and nobody reads a longer list of faults.
MAX_PAIRS = 50
# A speed is often said as a distance: "60 miles an hour".
_DIMENSIONS = {"speed": "length", "clock": "duration"}


def numbers_in(text: str, language: str | None) -> tuple[Number, ...]:
    """Numbers in digits and in words, without words that may be something else, such as "un"."""
    return tuple(number for number in possible_numbers(text, language) if number.is_certain)


def conflicting_numbers(
    text_a: str, language_a: str | None, text_b: str, language_b: str | None
) -> tuple[tuple[Number, Number], ...]:
    """Pairs of numbers, one from each text, that the other text has in no form.

    A number that is only dropped or added is no conflict, since adaptation does that.
    """
    in_a, in_b = possible_numbers(text_a, language_a), possible_numbers(text_b, language_b)
    candidates = product(_unanswered(in_a, in_b)[:MAX_PAIRS], _unanswered(in_b, in_a)[:MAX_PAIRS])
    pairs: list[tuple[Number, Number]] = []
    paired: set[int] = set()
    for a, b in sorted(candidates, key=_likeness, reverse=True):
        if a.sort == b.sort and paired.isdisjoint((id(a), id(b))):
            paired |= {id(a), id(b)}
            pairs.append((a, b))
    return tuple(
        # Where the figures are the same, the fault is in the words around them.
        (_whole_phrase(a, text_a), _whole_phrase(b, text_b))
        if abs(a.value) == abs(b.value)
        else (a, b)
        for a, b in sorted(pairs, key=lambda pair: pair[0].start)
    )


def _likeness(pair: tuple[Number, Number]) -> tuple[bool, int]:
    """The same figures, or else the same size, mark the number that took the other's place."""
    a, b = (number.value.normalize() for number in pair)
    return a.as_tuple().digits == b.as_tuple().digits, -abs(a.adjusted() - b.adjusted())


def _whole_phrase(number: Number, text: str) -> Number:
    start, end = number.phrase.start, number.phrase.stop
    return replace(number, text=text[start:end], start=start, end=end)


def _unanswered(numbers: Sequence[Number], others: Sequence[Number]) -> list[Number]:
    given = {amount for other in others for amount in other.amounts}
    return [
        number
        for number in numbers
        if number.is_certain
        and not number.amounts & given
        and not any(_agree(*pair) for pair in product(number.amounts, given))
    ]


def _agree(a: Amount, b: Amount) -> bool:
    if not a.unit or not b.unit or a.unit == b.unit:
        return a.value == b.value
    dimension, other = (_DIMENSIONS.get(x := unit.split("-")[0], x) for unit in (a.unit, b.unit))
    if dimension != other:
        # Words for time are also words for much else: 分 is a minute, a point and a cent.
        return a.value == b.value and "duration" in (dimension, other)
    if dimension == "money":  # no rate of exchange is known, but none is one to one
        return a.value != b.value
    if dimension == "temperature":
        return abs(_celsius(a) - _celsius(b)) <= TEMPERATURE_TOLERANCE_C
    if a.unit not in SIZES or b.unit not in SIZES:  # a time of day
        return a.value == b.value and (a.unit in SIZES or b.unit in SIZES)
    ratio = SIZES[a.unit] / SIZES[b.unit]
    converted, given = float(a.value) * ratio, float(b.value)
    if isclose(log10(ratio), round(log10(ratio)), abs_tol=1e-9):  # metric, so nothing is rounded
        return isclose(converted, given, rel_tol=1e-6)
    is_rounded = a.value != b.value and (
        abs(converted - given) <= _last_place(b.value) / 2
        or abs(converted - given) / ratio <= _last_place(a.value) / 2
    )
    return is_rounded or isclose(converted, given, rel_tol=CONVERSION_TOLERANCE)


def _celsius(amount: Amount) -> float:
    degrees = float(amount.value)
    return (degrees - 32) / 1.8 if amount.unit.endswith("fahrenheit") else degrees


def _last_place(value: Decimal) -> float:
    """Of the last figure that is not a zero: 100 for 2,500. A lone 1 says too little."""
    _, digits, exponent = value.normalize().as_tuple()
    return 0.0 if digits == (1,) else float(Decimal(1).scaleb(int(exponent)))
