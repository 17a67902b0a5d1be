"""Find the numbers in a line, each with every amount that it may stand for."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from itertools import pairwise, product, takewhile
from typing import Literal, TypeVar

import regex
from rapidfuzz.distance import Levenshtein

from dubjudge.evidence.text.locales import SIZES, locale_of, names_in
from dubjudge.evidence.text.numbers.homonyms import COUNTER, is_surely_a_number
from dubjudge.evidence.text.numbers.words import (
    CJK,
    MIN_STEM_LETTERS,
    UNSPACED,
    Amount,
    Part,
    combine,
    keys_of,
    may_follow,
    nearby_words,
    normalise_letter,
    number_words,
)
from dubjudge.evidence.text.spoken_forms import (
    MAX_CARDINAL_DIGITS,
    NUMERAL_PATTERN,
    SIGN_PATTERN,
    may_open_a_turn,
    numeral_value,
    spell,
)

Value = TypeVar("Value")

# No number has more parts and no name more letters. The limits keep a long list of numbers cheap.
MAX_PARTS = 24
MAX_LETTERS = 40
# A unit or a scale this near may belong to the number too: "2 to 3 million", "ten more miles".
NEAR_LETTERS = 16
_NUMERAL = regex.compile(NUMERAL_PATTERN)
_SIGN = regex.compile(rf"{SIGN_PATTERN}\p{{Sc}}?", regex.VERSION1 | regex.REVERSE)
_ROMAN = regex.compile(r"(?<!\p{Latin})(?=[IVX]{2})(X{0,3})(IX|IV|V?I{0,3})(?=e?(?!\p{Latin}))")
_SCALES_OF_HEAT = {"temperature-celsius", "temperature-fahrenheit"}
_INSIDE_WORD = regex.compile(r"[\p{L}\p{M}]{2}|\d\d")
_AFTER_NAME = regex.compile(r"(?<=(?<![\d.])\p{Cased}-?)\d")  # "F-35", "MP3"
_DATE_OR_TIME = regex.compile(r"(?|([0-2]?\d)\.([0-5]\d)\D?|([0-3]?\d)\.(1?\d)\.)")
_OF = regex.compile(r" (de|di|of an?|of|d')(?= |(?<='))|[个個]")
_PIECE_GAP = regex.compile(r"\W*(o?h\W*)?")
_MINUTES = regex.compile(r"(?:[:.]| ?h ?)([0-5]\d)(?!\d)")


@dataclass
class Number:
    value: Decimal
    text: str  # as written
    start: int  # character offsets into the text
    end: int
    phrase: range = field(repr=False)  # with its unit and the words of its sign
    amounts: set[Amount]  # all that it may stand for
    is_certain: bool  # that it is a number at all
    # The other text may have a word for a month or a name, so each is compared with its own sort.
    sort: Literal["count", "month", "name"] = "count"


def possible_numbers(text: str, language: str | None) -> list[Number]:
    line = _Line(text, language)
    found = list(line.numbers())
    groups: list[list[_Found]] = []
    for index, one in enumerate(found):
        if index and _PIECE_GAP.fullmatch(line.letters, found[index - 1].stop, one.start):
            groups[-1].append(one)
        else:
            groups.append([one])
    for group in groups:
        _read_as_pieces(line, group)
    for first, second in reversed(list(pairwise(found))):
        if second.start - first.stop <= NEAR_LETTERS:
            _read_together(line, first, second)
    return sorted([*map(line.settle, found), *_roman_numerals(text)], key=lambda n: n.start)


@dataclass
class _Found:
    parts: tuple[Part, ...]
    value: Decimal
    start: int  # offsets into the line's letters
    stop: int
    phrase: list[int]
    names: set[str]  # of its units and signs
    others: set[Amount] = field(default_factory=set)
    share: Decimal | None = None  # of the fraction that it opens

    @property
    def units(self) -> set[str]:
        units = {name for name in self.names if "-" in name}
        if "temperature-generic" in units and not units & _SCALES_OF_HEAT:
            units |= _SCALES_OF_HEAT
        if units & {"clock-am", "clock-pm"}:
            units.discard("duration-hour")
        return units - {"temperature-generic"}


class _Line:
    def __init__(self, text: str, language: str | None) -> None:
        self.text, self.language = text, language
        clusters = [
            (letter, cluster.span())
            for cluster in regex.finditer(r"\s+|\X", text)
            for letter in normalise_letter(cluster[0])
        ]
        self.spans = [span for _, span in clusters]
        self.letters = "".join(letter for letter, _ in clusters)
        self._spaced = self.letters.replace("-", " ")
        self._words = number_words(language)
        self._before, self._after, self._maybe = nearby_words(language)

    def numbers(self) -> Iterator[_Found]:
        at, last = 0, None
        while at < len(self.letters):
            ways = list(self._parse(at, ())) if self._is_edge(at) else []
            if not ways:
                at += 1
                continue
            # "One hundred and two hundred" is not 102 and a scale word.
            stop, parts, value = max(
                ways, key=lambda way: (not self._goes_on(way[0]), way[0], -len(way[1]), way[1])
            )
            if any(end > stop for end, _ in self._matches(self._before, at)):  # the 零 of 零下
                at = stop
                continue
            found = _Found(parts, value, at, stop, [at, stop], set())
            self._read_before(found, last)
            self._read_after(found)
            yield found
            at, last = found.phrase[1], found

    def _parse(
        self, at: int, parts: tuple[Part, ...]
    ) -> Iterator[tuple[int, tuple[Part, ...], Decimal]]:
        for stop, part in self._parts_at(at):
            if not (may_follow(parts[-1], part) if parts else part.kind not in ("and", "point")):
                continue
            if part.kind == "scale" and self._names_after(at)[0] > stop:  # the 千 of 千瓦
                continue
            if self.language in CJK and Part("point") in parts and 10 <= part.value < 100:
                continue  # 三点十五 is a time
            longer = (*parts, part)
            if part.kind not in ("and", "point"):
                if len(str(part.value)) > MAX_CARDINAL_DIGITS + 1:  # a code
                    yield from [(stop, longer, part.value)] * (not parts)
                    continue
                if (value := combine(longer)) is None:
                    continue
                if self._is_edge(stop) or self._is_counted_korean(longer, stop):
                    yield stop, longer, value
            if len(longer) < MAX_PARTS:
                yield from self._parse(self._skip(stop), longer)

    def _parts_at(self, at: int) -> Iterator[tuple[int, Part]]:
        if numeral := _NUMERAL.match(self.letters, at):
            written = numeral[0]
            is_time = any("clock" in name for name in self._names_after(numeral.end())[1])
            if is_time and regex.fullmatch(r"[0-2]?\d\.[0-5]\d", written):  # "15.30 Uhr"
                written = written[:-3]
            yield at + len(written), Part("digits", numeral_value(written, self.language))
        elif unicodedata.name(self.letters[at : at + 1] or " ", "").startswith("VULGAR"):
            share = Decimal(unicodedata.numeric(self.letters[at]))
            yield from ((at + 1, Part(kind, round(share, 4))) for kind in ("digits", "tail"))
        else:
            for stop, parts in self._matches(self._words, at):
                yield from ((stop, part) for part in parts)

    def _matches(self, table: Mapping[str, Value], at: int) -> Iterator[tuple[int, Value]]:
        """The longest first."""
        for stop in range(min(at + MAX_LETTERS, len(self.letters)), at, -1):
            if (key := self._spaced[at:stop]) in table:
                yield stop, table[key]

    def _skip(self, at: int) -> int:
        return at + self._spaced.startswith(" ", at)

    def _is_edge(self, at: int) -> bool:
        pair = self.letters[max(at - 1, 0) : at + 1]
        return not _INSIDE_WORD.fullmatch(pair) or bool(UNSPACED.search(pair))

    def _goes_on(self, at: int) -> bool:
        joined = bool(UNSPACED.match(self.letters, at))
        return any(
            (part.kind == "scale" or (joined and part.value >= 10))
            and self._is_edge(stop)
            and self._names_after(at)[0] <= stop
            for stop, part in self._parts_at(self._skip(at))
        )

    def _is_counted_korean(self, parts: Sequence[Part], stop: int) -> bool:
        """Korean joins a counter or a particle to its number."""
        is_long = sum(part.value for part in parts) > 10
        is_counted = is_long and bool(COUNTER.match(self.letters, stop))
        return self.language == "ko" and (parts[0].kind == "digits" or is_counted)

    def _names_after(self, at: int) -> tuple[int, set[str]]:
        start = self._skip(at)
        for stop, names in self._matches(self._after, start):
            # A long name may be inflected, and Korean adds particles to any.
            ending = len(list(takewhile(str.isalpha, self.letters[stop : stop + MAX_LETTERS])))
            if self._is_edge(stop):
                return stop, names
            if (stop - start >= MIN_STEM_LETTERS and ending <= 3) or self.language == "ko":
                return stop + ending, names
        return at, set()

    def _read_before(self, found: _Found, last: _Found | None) -> None:
        for _ in range(3):  # "-$5", "minus $5"
            end = found.phrase[0] - self.letters.endswith(" ", 0, found.phrase[0])
            for start in range(max(end - MAX_LETTERS, last.phrase[1] if last else 0), end):
                names = self._before.get(self._spaced[start:end])
                # A minus between two numbers subtracts: "ten minus three".
                is_between = (
                    last and start <= last.stop + 1 and {"minus", "less"} & (names or set())
                )
                if names and self._is_edge(start) and not is_between:
                    found.phrase[0] = start
                    found.names |= names
                    break

    def _read_after(self, found: _Found) -> None:
        minutes = _MINUTES.match(self.letters, found.stop) if found.value <= 24 else None
        at = minutes.end() if minutes else found.stop
        found.names |= {"o'clock"} if minutes else set()
        at += found.parts[-1].kind == "scale" and self.letters.startswith(". ", at)
        if link := _OF.match(self.letters, at):
            at = link.end() if self._names_after(link.end())[1] else at
        for step in range(3):  # "3 heures du matin", "8 degrees below zero"
            stop, names = self._names_after(at)
            if step:
                names = {name for name in names if name.startswith(("clock", "below"))}
            for end, part in self._parts_at(self._skip(at)) if step else ():
                if part.kind == "tail" and self._is_edge(end):  # "dos horas y media"
                    found.value, stop, names = found.value + part.value, end, {"half"}
                    break
            if names:
                at = stop
                found.names |= names
                found.phrase[1] = found.stop if minutes else stop

    def _guesses(self, found: _Found) -> Iterator[Amount]:
        """What it would be if a doubtful word nearby were its unit or its scale."""
        value, after = found.value, self._skip(found.stop)
        for stop, sizes in self._matches(self._maybe, after):
            if self._is_edge(stop) or stop - after >= MIN_STEM_LETTERS:
                yield from (Amount(value * size, unit) for size, unit in sizes)
        if not found.names & SIZES.keys():
            for at in range(after, min(after + NEAR_LETTERS, len(self.letters))):
                names = self._names_after(at)[1] if self._is_edge(at) else set()
                yield from (Amount(value, unit) for unit in names & SIZES.keys())
        for name in found.names:
            if name[0] == "x":  # a scale that comes first
                yield Amount(value * Decimal(name[1:]))
        written = self.letters[found.start : found.stop + 1]
        if not found.names and (date := _DATE_OR_TIME.fullmatch(written)):
            yield from (Amount(Decimal(half)) for half in date.groups())
        if regex.fullmatch(r"\d+[.,]000\D?", written):  # nobody writes three noughts as decimals
            yield Amount(Decimal(regex.sub(r"\D", "", written)))
        if regex.fullmatch(r"(19|20)\d\d\D?", written):  # "the '80s"
            yield Amount(value % 100)
        if regex.fullmatch(r"[12]\d00s", written):
            yield Amount(value / 100 + 1, "duration-century")
        *_, scale, last = (Part("and"), *found.parts)
        if last.kind != "scale" and not found.names:  # a transcript may misspell the scale
            word = self.letters[after : after + MAX_LETTERS].partition(" ")[0]
            for name, size in locale_of(self.language).scales.items():
                if len(name) > 2 and Levenshtein.distance(word, name.lower()) <= 1:
                    yield Amount(value * size)
        if last.kind in ("word", "ordinal") and ">.5" not in names_in(self.language):
            # Halves may be said in words that are not listed: "halv tre", "två och en halv".
            yield from (Amount(value + Decimal(half)) for half in ("-.5", ".5"))
        if self.language in CJK and scale.kind == "scale" and last.value < 10:
            yield Amount(value + last.value * (scale.value / 10 - 1))  # "两万五" is 25,000

    def settle(self, found: _Found) -> Number:
        amounts = {Amount(found.value, unit) for unit in found.units or {""}}
        amounts |= {*found.others, *self._guesses(found)}
        amounts |= set(_on_the_clock(amounts, found.names))
        dash = (
            _SIGN.match(self.letters, 0, found.start) if found.parts[0].kind == "digits" else None
        )
        start = dash.start() if dash else found.start
        first, last = self.spans[start][0], self.spans[found.stop - 1][1]
        is_doubtful_dash = dash is not None and may_open_a_turn(self.text, first)
        signs = (-1, 1) if is_doubtful_dash else (-1,) if dash else self._signs_in_words(found)
        is_name = not found.units and bool(_AFTER_NAME.match(self.letters, start))
        return Number(
            found.value * max(signs),
            self.text[first:last],
            first,
            last,
            range(self.spans[min(start, found.phrase[0])][0], self.spans[found.phrase[1] - 1][1]),
            {Amount(value * sign, unit) for value, unit in amounts for sign in signs},
            (found.parts[0].kind == "digits" or _is_read_reliably(self.language))
            and is_surely_a_number(
                self.text,
                range(first, last),
                self.language,
                found.parts,
                found.value,
                bool(found.names),
            ),
            "name" if is_name else "month" if self.text.startswith(("月", "월"), last) else "count",
        )

    def _signs_in_words(self, found: _Found) -> tuple[int, ...]:
        is_heat = bool(found.units & _SCALES_OF_HEAT)
        if found.names & {"minus", "below"} or (is_heat and "less" in found.names):
            return (-1,)
        # Wordings that are not listed: "åtta minusgrader", "åtta grader under noll".
        near = self.letters[max(found.start - 20, 0) : found.phrase[1] + 24]
        zeros = keys_of(spell(0, self.language) or "", self.language) if is_heat else ()
        minus = ("below", "minus", *names_in(self.language).get("minus", ()))
        may_be_negative = (
            "less" in found.names
            or self.letters.startswith(minus, self._skip(found.phrase[1]))
            or any(zero[: max(len(zero) - 1, 3)] in near for zero in zeros)
        )
        return (-1, 1) if may_be_negative else (1,)


@cache
def _is_read_reliably(language: str | None) -> bool:
    """Whether the grammar fits the language. In Swahili, "mia tatu" is 300 and not 103."""
    return all(
        [
            found.value
            for found in _Line((spell(n, language) or "").replace(",", ""), language).numbers()
        ]
        == [n]
        for n in (17, 42, 123, 345, 6000, 25_300)
    )


def _read_as_pieces(line: _Line, group: Sequence[_Found]) -> None:
    """Numbers that may be one read in pieces: "3 23", "nineteen eighty-four", "one oh five"."""
    digits = ""
    for one in group:
        written = line.letters[one.start : one.stop]
        digits += "0" * line.letters.endswith(("oh ", "oh-"), 0, one.start)
        digits += written if written.isdecimal() else f"{one.value:f}".replace(".", "")
    for one in group if 1 < len(group) <= MAX_PARTS else ():
        one.others.add(Amount(Decimal(digits)))


def _read_together(line: _Line, first: _Found, second: _Found) -> None:
    """Two numbers that may be one amount: a fraction, a price, a height or a time."""
    a, b = first.value, second.value
    if max(a, b) >= 10**MAX_CARDINAL_DIGITS:
        return
    gap = line.letters[first.phrase[1] : second.phrase[0]].strip(" -")
    if second.parts[-1].kind == "scale" and first.parts[-1].kind != "scale":  # "2 to 3 million"
        first.others.add(Amount(a * second.parts[-1].value))
    joint = {
        Amount(total)
        for total in [combine([Part("word", a), Part("word", b)])]
        if total and gap == ","
    }
    if (
        a
        and b
        and (gap in ("/", "⁄", "之", "の") or (not gap and second.parts[-1].kind == "ordinal"))
    ):
        first.share = round(min(a, b) / max(a, b), 4)
        joint |= {Amount(first.share, unit) for unit in ("", *second.names & SIZES.keys())}
        joint.add(Amount(round(100 * first.share, 0), "concentr-percent"))
    elif len(gap) <= 3 and second.share:  # "1 1/2"
        joint.add(Amount(a + second.share))
    elif (
        gap != ":" and len(gap) <= 3 and b < 100 and (b >= 10 or first.names)
    ):  # "12 euros 75", "doce setenta"
        joint |= {Amount(a + b / 100, unit) for unit in first.units or {""}}
    for large, small in product(first.names & SIZES.keys(), second.names & SIZES.keys()):
        if len(gap) <= 3 and SIZES[small] < SIZES[large]:  # "6 feet 2 inches"
            joint.add(Amount(b + round(a * Decimal(SIZES[large] / SIZES[small]), 1), small))
    # In words, the minutes may come first, and count down to the hour: "ten to five".
    times = [(a, b)] if gap in ("", ":", ".", "h") else [(a, b), (a, -b), (b, a), (b, -a)]
    joint |= {
        Amount(round(hour + minute / 60, 4))
        for hour, minute in times
        if hour <= 24 and 0 < abs(minute) < 60 and minute % 5 == 0 and not first.share
    }
    joint |= set(_on_the_clock(joint, first.names | second.names))
    first.others |= joint
    second.others |= joint


def _on_the_clock(amounts: set[Amount], names: set[str]) -> Iterator[Amount]:
    """The same times on a clock of 12 or of 24 hours."""
    for value, _ in amounts:
        if "clock-pm" in names and value < 12:
            yield Amount(value + 12)
        elif "clock-am" in names and 12 <= value < 13:
            yield Amount(value - 12)
        elif "o'clock" in names and 13 <= value <= 24:
            yield Amount(value - 12, "clock-pm" if value < 24 else "clock-am")


def _roman_numerals(text: str) -> Iterator[Number]:
    units = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]
    for match in _ROMAN.finditer(text):
        value = Decimal(10 * len(match[1]) + units.index(match[2]))
        start, end = match.span()
        yield Number(
            value, match[0], start, end, range(start, end), {Amount(value)}, not text.isupper()
        )
