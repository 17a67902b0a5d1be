"""Find the numbers in a line, and those that its translation contradicts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

import regex

from dubjudge.evidence.text.number_words import AND, combine, split_number_word
from dubjudge.evidence.text.numerals import MAX_CARDINAL_DIGITS, NUMERAL_PATTERN, numeral_value
from dubjudge.evidence.text.readings import japanese_morphemes

_TOKEN = regex.compile(
    rf"(?P<digits>{NUMERAL_PATTERN})|\p{{Han}}|[[\p{{L}}\p{{M}}'’]--\p{{Han}}]+", regex.VERSION1
)
# No number in words is longer, and the limit keeps a long list of numbers cheap.
MAX_NUMBER_TOKENS = 24
# Number words that are as often something else. They count only at the end of a clause.
_ARTICLES = regex.compile(
    r"one|un|une|uno|una|um|uma|een|ein(e[nmr]?)?|jed(en|n\w+)|од(ин|н\w+)|sei|neuf|set|sette?s",
    regex.IGNORECASE,
)
_CLAUSE_END = regex.compile(r"\s*([.,;:!?。，、！？]|$)")
_PRONOUN_LEAD = regex.compile(
    r"\b(no|any|some|every|each|the|this|that|which|a|an|another|cada|lo|non|tout)\s+(\w+\s+)?$",
    regex.IGNORECASE,
)
_NUMBER_LEAD = regex.compile(
    r"\b(press|dial|number|marque|presione|pulse|oprima|número|numero|numéro)\s+$|[按第]$",
    regex.IGNORECASE,
)
_COUNTER = regex.compile(
    r"[个個点點号號岁歲年月天次块塊元人位张張本只条條楼樓秒名]|分[钟鐘]|小[时時]"
    r"|\s*(번|개|명|시|분|원|살|년|층|달러|유로)"
)
_CLOCK_TAIL = regex.compile(
    r"\s*(:\d\d|h\b|h\d\d|[ap]\.?m\b|o.clock|heures?\b|horas?\b|uhr\b|uur\b|hod|час|[時时点點시])",
    regex.IGNORECASE,
)
# A translator converts these, so the numbers that go with them are expected to differ.
_CONVERTED = regex.compile(
    r"\b(miles?|mph|feet|foot|ft|inch(es)?|yards?|pounds?|lbs?|ounces?|oz|gallons?|pints?|acres?"
    r"|stone|fahrenheit|degrees|floor|grade|dozens?|fortnight|half|quarter|halb|viertel|kwart"
    r"|půl|čtvrt|wpół|millas|pies|pulgadas|libras|pieds|pouces|meilen|miglia|milhas|mijl)\b"
    r"|°|マイル|フィート|英里|英尺|마일",
    regex.IGNORECASE,
)
# Weeks as days (also "quinze jours" for two), days as hours, hours as minutes, years as months.
_TIME_RATIOS = (7, Decimal("7.5"), 12, 24, 60)
_TIME_UNIT = regex.compile(
    r"\s*(?:(?P<week>week|seman|semain|woche|settiman|týd|tygod|недел|週|周)"
    r"|(?P<day>day|día|dia|jour|tag|giorn|dag|dn|дн|日|天)"
    r"|(?P<hour>hour|hora|heure|stund|or[ae]|uur|hodin|godzin|час|時間|小时)"
    r"|(?P<minute>minu|минут|分)"
    r"|(?P<month>month|mes|mois|monat|maand|měsíc|miesi|месяц)"
    r"|(?P<year>year|año|an[nos]|jahr|jaar|rok|let|lat|год|лет|年))",
    regex.IGNORECASE,
)


@dataclass(frozen=True)
class Number:
    value: Decimal
    text: str  # as written
    start: int  # character offsets into the text
    end: int


def numbers_in(text: str, language: str | None) -> tuple[Number, ...]:
    """Numbers in digits, and in words for en es fr de it pt nl cs pl ru ja zh ko.

    Words that may be something else, such as the article "un", are left out.
    """
    return tuple(n for n in _possible_numbers(text, language) if _is_certain(n, text, language))


def conflicting_numbers(
    text_a: str, language_a: str | None, text_b: str, language_b: str | None
) -> tuple[tuple[Number, Number], ...]:
    """Pairs of numbers, one from each text, that the other text has in no form.

    A number that is only dropped or added is no conflict, since adaptation does that.
    """
    only_a = _unanswered(text_a, language_a, text_b, language_b)
    only_b = _unanswered(text_b, language_b, text_a, language_a)
    return tuple(
        (a, b)
        for a, b in zip(only_a, only_b, strict=False)
        if not _could_be_converted(a, text_a, b, text_b)
    )


def _unanswered(
    text: str, language: str | None, other_text: str, other_language: str | None
) -> list[Number]:
    others = list(_possible_numbers(other_text, other_language))
    values = {number.value for number in others}
    other_digits = {_digits(group) for group in _adjacent_groups(others, other_text)}
    has_clock = bool(_CLOCK_TAIL.search(text) or _CLOCK_TAIL.search(other_text))
    if has_clock:
        values |= {(value + 12) % 24 for value in values if value <= 24}
    return [
        number
        for group in _adjacent_groups(list(_possible_numbers(text, language)), text)
        if _digits(group) not in other_digits
        for number in group
        if number.value not in values and _is_certain(number, text, language)
    ]


def _adjacent_groups(numbers: Sequence[Number], text: str) -> list[list[Number]]:
    """Numbers that may be one read in pieces: "3 23", "nineteen eighty-four", "two point five"."""
    groups: list[list[Number]] = []
    for number in numbers:
        gap = text[groups[-1][-1].end : number.start] if groups else "none"
        if regex.fullmatch(
            r"\W*(oh|point|coma|punto|con|virgule|[Kk]omma|v[ií]rg[ou]la|点)?\W*", gap
        ):
            groups[-1].append(number)
        else:
            groups.append([number])
    return groups


def _digits(group: Sequence[Number]) -> str:
    """The digits in order. Zeros between pieces are dropped: they are said as "oh" or not at all."""
    pieces = [f"{number.value:f}".replace(".", "") for number in group]
    joined = "".join(pieces)
    significant = joined.rstrip("0")
    if len(group) == 1 and group[0].value < 10 and "." in str(group[0].value):
        return significant.replace("0", "") + "."
    return significant.replace("0", "") + joined[len(significant) :]


def _could_be_converted(a: Number, text_a: str, b: Number, text_b: str) -> bool:
    for number, text in ((a, text_a), (b, text_b)):
        if _CONVERTED.search(text, max(number.start - 14, 0), number.end + 14):
            return True
    unit_a, unit_b = _TIME_UNIT.match(text_a, a.end), _TIME_UNIT.match(text_b, b.end)
    if unit_a and unit_b and unit_a.lastgroup != unit_b.lastgroup:
        low, high = sorted((a.value, b.value))
        return any(low * ratio == high for ratio in _TIME_RATIOS)
    return False


def _is_certain(number: Number, text: str, language: str | None) -> bool:
    if number.text[0].isdecimal():
        return True
    before = text[max(number.start - 30, 0) : number.start]
    if _NUMBER_LEAD.search(before):
        return True
    if language == "ja":
        return number.text != "一" and _is_japanese_numeral(number, text)
    if language in ("zh", "yue", "ko"):
        # Single syllables, and pairs such as 千万 and 만일, are mostly parts of other words.
        counted = bool(_COUNTER.match(text, number.end))
        return number.value != 1 and (counted or len(number.text) > 2)
    if _ARTICLES.fullmatch(number.text):
        return bool(_CLAUSE_END.match(text, number.end)) and not _PRONOUN_LEAD.search(before)
    return True


def _is_japanese_numeral(number: Number, text: str) -> bool:
    start = max(number.start - 8, 0)
    context = regex.sub(r"[^\p{L}]", "、", text[start : number.end + 8])
    return any(
        morpheme.is_numeral and morpheme.start == number.start - start
        for morpheme in japanese_morphemes(context)
    )


def _possible_numbers(text: str, language: str | None) -> Iterator[Number]:
    tokens = list(_TOKEN.finditer(text))
    parts = [None if t["digits"] else split_number_word(t[0], language) for t in tokens]
    index = 0
    while index < len(tokens):
        first = tokens[index]
        value: Decimal | None = None
        last = index
        following = _joined_run(tokens, parts, index, text)
        if first["digits"]:
            value = numeral_value(first[0], language)
            scale = parts[index + 1] if following else None
            if scale and len(scale) == 1 and _is_scale(scale[0]) and _is_short(first[0]):
                value, last = value * scale[0], index + 1
        elif parts[index]:
            for end in (index, *following):
                pieces = [
                    part for token_parts in parts[index : end + 1] for part in token_parts or ()
                ]
                if (total := _combine(pieces, language)) is not None:
                    value, last = Decimal(total), end
        if value is not None:
            start, end = first.start(), tokens[last].end()
            yield Number(value, text[start:end], start, end)
        index = last + 1


def _combine(parts: list[int], language: str | None) -> int | None:
    if language == "fr":
        # "quatre-vingt-dix-sept" and "soixante et onze" count in twenties.
        merged: list[int] = []
        for part in parts:
            if part == 20 and merged[-1:] == [4]:
                merged[-1] = 80
            elif part == 11 and merged[-2:] == [60, AND]:
                merged[-2:] = [71]
            elif 10 <= part < 17 and merged[-1:] in ([60], [80]):
                merged[-1] += part
            else:
                merged.append(part)
        parts = merged
    # Only Chinese, Japanese and Korean multiply by ten: "two ten" is a time.
    elif language not in ("zh", "yue", "ja", "ko") and 10 in parts[1:]:
        if 0 <= parts[parts.index(10, 1) - 1] < 10:
            return None
    return combine(parts)


def _joined_run(
    tokens: Sequence[regex.Match[str]], parts: Sequence[list[int] | None], index: int, text: str
) -> list[int]:
    """The number words that follow a token with no punctuation between."""
    run = []
    for i in range(index + 1, min(index + MAX_NUMBER_TOKENS, len(tokens))):
        if not parts[i] or text[tokens[i - 1].end() : tokens[i].start()].strip() not in ("", "-"):
            break
        run.append(i)
    return run


def _is_scale(value: int) -> bool:
    return value >= 100 and str(value).rstrip("0") == "1"


def _is_short(numeral: str) -> bool:
    return len(numeral) <= MAX_CARDINAL_DIGITS
