"""The numbers in a line, in digits or in words, and those that its translation contradicts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from itertools import pairwise

import regex

from dubjudge.evidence.text.folding import fold
from dubjudge.evidence.text.readings import japanese_morphemes
from dubjudge.evidence.text.spoken_forms import (
    MAX_CARDINAL_DIGITS,
    NUMERAL_PATTERN,
    numeral_value,
    spell,
)

AND = -1  # stands for the "and" in "a hundred and five"
# Inflected and short forms that the speller does not produce, as value:form,form.
_OTHER_FORMS = {
    "en": "-1:and 100:hundred 1e3:thousand 1e6:million 1e9:billion",
    "es": "-1:y 1:un,una 21:veintiún,veintiuna 100:ciento 200:doscientas 300:trescientas "
    "400:cuatrocientas 500:quinientas 600:seiscientas 700:setecientas 800:ochocientas "
    "900:novecientas 1e6:millón,millones",
    "fr": "-1:et 1:une 70:septante 20:vingts 80:quatrevingt,huitante 90:nonante 100:cents "
    "1e6:million,millions 1e9:milliard,milliards",
    "de": "-1:und 1:ein,eine,einen,einem,einer 2:zwo 100:hundert 1e3:tausend "
    "1e6:million,millionen 1e9:milliarde,milliarden",
    "it": "-1:e 1:un,una 80:ttanta 1e3:mila 1e6:milione,milioni 1e9:miliardo,miliardi",
    "pt": "-1:e 1:uma 2:duas 14:quatorze 16:dezesseis 17:dezessete 19:dezenove 100:cento "
    "200:duzentas 300:trezentas 500:quinhentas 1e6:milhão,milhões 1e9:bilhão,bilhões",
    "nl": "-1:en 1e6:miljoen 1e9:miljard",
    "cs": "1:jeden,jedno,jednu,jednoho,jedné 2:dvě,dvou,dvěma 3:tří,třech,třemi 4:čtyř,čtyřech "
    "5:pěti 6:šesti 7:sedmi 8:osmi 9:devíti 10:deseti 20:dvaceti 30:třiceti 1e3:tisíce "
    "1e6:milion,miliony,milionů 1e9:miliarda,miliardy,miliard",
    "pl": "1:jedna,jedno,jednego,jednej 2:dwie,dwóch,dwaj,dwoma 3:trzech,trzej 4:czterech "
    "5:pięciu 6:sześciu 7:siedmiu 8:ośmiu 9:dziewięciu 10:dziesięciu 20:dwudziestu "
    "1e3:tysiące,tysięcy 1e6:milion,miliony,milionów 1e9:miliard,miliardy,miliardów",
    "ru": "1:одна,одно,одну,одного,одной 2:две,двух,двое 3:трёх,трое 4:четырёх 5:пяти 6:шести "
    "7:семи 8:восьми 9:девяти 10:десяти 20:двадцати 30:тридцати 1e3:тысяча,тысячи,тысяч,тысячу "
    "1e6:миллион,миллиона,миллионов 1e9:миллиард,миллиарда,миллиардов",
    "ko": "0:공 1:하나,한 2:둘,두 3:셋,세 4:넷,네 5:다섯 6:여섯 7:일곱 8:여덟 9:아홉 10:열 "
    "20:스물,스무 30:서른 40:마흔 50:쉰 1e4:만 1e8:억",
}
_IDEOGRAPHS = {character: value for value, character in enumerate("零一二三四五六七八九十")}
_IDEOGRAPHS |= {"〇": 0, "两": 2, "兩": 2, "百": 100, "千": 1000, "万": 10**4, "萬": 10**4}
_IDEOGRAPHS |= {"亿": 10**8, "億": 10**8}
# Longer than any number that is written as one word.
MAX_LETTERS = 100


def split_number_word(word: str, language: str | None) -> list[int] | None:
    """The values of a word's parts ("dreihundertzwei": 300, 2), or None if it is no number."""
    letters = fold(word, language)
    return _split(letters, _lexicon(language)) if len(letters) <= MAX_LETTERS else None


def combine(parts: Sequence[int]) -> int | None:
    """The number that the parts make together, or None if they are not one ("five six")."""
    if not parts or AND in (parts[0], parts[-1]):
        return None
    terms: list[int] = []
    for part in parts:
        if part == AND or (part == 0 and terms and terms[-1] >= 100):
            continue
        if part in (10, 100, 1000, 10**4, 10**6, 10**8, 10**9) and terms and terms[-1] < part:
            count = 0
            while terms and terms[-1] < part:
                count += terms.pop()
            part *= count
        # A term fits only in the zeros that end the one before it.
        if terms and not (part and terms[-1] and terms[-1] % 10 ** len(str(part)) == 0):
            return None
        terms.append(part)
    return sum(terms)


def _split(letters: str, lexicon: dict[str, int]) -> list[int] | None:
    if letters in lexicon:
        return [lexicon[letters]]
    for length in range(len(letters) - 1, 0, -1):
        if letters[:length] in lexicon:
            rest = _split(letters[length:], lexicon)
            return [lexicon[letters[:length]], *rest] if rest else None
    return None


@cache
def _lexicon(language: str | None) -> dict[str, int]:
    if language in ("ja", "zh", "yue"):
        return _IDEOGRAPHS
    # Elsewhere only digits count: number words that double as ordinary ones would mislead.
    if language not in _OTHER_FORMS:
        return {}
    values = [*range(100), *range(100, 1001, 100)]
    lexicon = {fold(spell(value, language) or "", language): value for value in values}
    for entry in _OTHER_FORMS[language].split():
        value, forms = entry.split(":")
        lexicon |= {fold(form, language): int(float(value)) for form in forms.split(",")}
    return lexicon


_TOKEN = regex.compile(
    rf"""(?P<digits>{NUMERAL_PATTERN})
    |\p{{Han}}
    |[일이삼사오육칠팔구십백천만억]{{2,}}(?=[번원분년층])  # Korean joins a counter to its number
    |[[\p{{L}}\p{{M}}'’]--\p{{Han}}]+""",
    regex.VERBOSE | regex.VERSION1,
)
# No number in words is longer, and the limit keeps a long list of numbers cheap.
MAX_NUMBER_TOKENS = 24


@dataclass(frozen=True)
class Number:
    value: Decimal
    text: str  # as written
    start: int  # character offsets into the text
    end: int


def possible_numbers(text: str, language: str | None) -> Iterator[Number]:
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
    elif language not in ("zh", "yue", "ja", "ko") and any(
        0 <= count < 10 and part == 10 for count, part in pairwise(parts)
    ):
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
