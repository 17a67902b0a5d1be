"""Find the numbers in a line, and those that its translation contradicts."""

from collections.abc import Sequence
from decimal import Decimal

import regex

from dubjudge.evidence.text.number_spans import Number, possible_numbers
from dubjudge.evidence.text.numerals import spell
from dubjudge.evidence.text.readings import japanese_morphemes

__all__ = ["Number", "conflicting_numbers", "numbers_in"]

# Number words that are as often something else. They count only at the end of a clause.
_ARTICLES = regex.compile(
    r"one|un|une|uno|una|um|uma|een|ein(e[nmr]?)?|jed(en|n\w+)|од(ин|н\w+)|sei|neuf",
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
_PERCENT = regex.compile(r"\b(pour|por|per) ci?ento?$", regex.IGNORECASE)
_COUNTER = regex.compile(
    r"[个個点點号號岁歲年月天次块塊元人位张張本只条條楼樓秒名]|分[钟鐘]|小[时時]"
    r"|\s*(번|개|명|시|분|원|살|년|층|달러|유로)"
)
_CLOCK_TAIL = regex.compile(
    r"\s*(:\d\d|h\b|h\d\d|[ap]\.?m\b|o.clock|heures?\b|horas?\b|uhr\b|uur\b|hod|час|[時时点點시])",
    regex.IGNORECASE,
)
# Scale words and their abbreviations that were not read as part of the number: "5k", "5 miljoner".
_SCALE_TAIL = regex.compile(
    r"\s*([kmb]\b|bn|mio|ml[nd]|mrd|[mb]il|tril|grand|t[iyu]s|т[ыи]с|мл|м[иі]л|[만억])",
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


def numbers_in(text: str, language: str | None) -> tuple[Number, ...]:
    """Numbers in digits, and in words for en es fr de it pt nl cs pl ru ja zh ko.

    Words that may be something else, such as the article "un", are left out.
    """
    return tuple(n for n in possible_numbers(text, language) if _is_certain(n, text, language))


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
    others = list(possible_numbers(other_text, other_language))
    other_groups = _adjacent_groups(others, other_text)
    values = {value for number in others for value in (number.value, *_pieces(number))}
    if _CLOCK_TAIL.search(text) or _CLOCK_TAIL.search(other_text):
        values |= {(value + 12) % 24 for value in values if value <= 24}
    read_in_pieces = {_digits(group) for group in other_groups if len(group) > 1}
    read_in_any_way = {_digits(group) for group in other_groups}
    return [
        number
        for group in _adjacent_groups(list(possible_numbers(text, language)), text)
        if _digits(group) not in (read_in_any_way if len(group) > 1 else read_in_pieces)
        for number in group
        if number.value not in values and _is_certain(number, text, language)
    ]


def _pieces(number: Number) -> list[Decimal]:
    """The two halves of what may be a time or a date rather than a decimal: 15.30, 24.12."""
    halves = regex.fullmatch(r"(\d\d?)\.(\d\d?)", number.text)
    return [Decimal(half) for half in halves.groups()] if halves else []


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
    """The digits in order, without zeros, which between pieces are said as "oh" or not at all."""
    return regex.sub("[0.]", "", "".join(f"{number.value:f}" for number in group))


def _could_be_converted(a: Number, text_a: str, b: Number, text_b: str) -> bool:
    (low, low_text), (high, _) = sorted(((a, text_a), (b, text_b)), key=lambda n: n[0].value)
    if _SCALE_TAIL.match(low_text, low.end) and _digits([low]) == _digits([high]):
        return True
    for number, text in ((a, text_a), (b, text_b)):
        if _CONVERTED.search(text, max(number.start - 14, 0), number.end + 14):
            return True
    unit_a, unit_b = _TIME_UNIT.match(text_a, a.end), _TIME_UNIT.match(text_b, b.end)
    if unit_a and unit_b and unit_a.lastgroup != unit_b.lastgroup:
        return any(low.value * ratio == high.value for ratio in _TIME_RATIOS)
    return False


def _is_certain(number: Number, text: str, language: str | None) -> bool:
    if number.text[0].isdecimal():
        return True
    before = text[max(number.start - 30, 0) : number.start]
    if _PERCENT.search(before + number.text):
        return False
    if _starts_ordinal(number, text, language):
        return False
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


def _starts_ordinal(number: Number, text: str, language: str | None) -> bool:
    """The "twenty" of "twenty-eighth" is not the number meant."""
    after = text[number.end : number.end + 20].lstrip(" -").lower()
    ordinals = filter(None, (spell(unit, language, "ordinal") for unit in range(1, 10)))
    return number.value >= 20 and after.startswith(tuple(ordinals))


def _is_japanese_numeral(number: Number, text: str) -> bool:
    start = max(number.start - 8, 0)
    context = regex.sub(r"[^\p{L}]", "、", text[start : number.end + 8])
    return any(
        morpheme.is_numeral and morpheme.start == number.start - start
        for morpheme in japanese_morphemes(context)
    )
