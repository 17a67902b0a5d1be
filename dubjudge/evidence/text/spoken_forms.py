"""How digits, symbols and abbreviations are said. In other languages a symbol is unspoken."""

import unicodedata
from contextlib import suppress
from decimal import Decimal

import regex

from dubjudge.evidence.text.folding import fold
from dubjudge.evidence.text.locales import locale_of, names_in, spellings

# Longer runs are codes, which are read digit by digit.
MAX_CARDINAL_DIGITS = 15
LIKELY_YEARS = range(1100, 2100)
_COMMA = r"(?:[,٬]|(?<=[０-９])，)"
# Thousands come first, so that "1,000" is not read as a decimal.
NUMERAL_PATTERN = (
    rf"(?:(?!0)\d{{1,3}}(?:(?:,\d\d)*(?:{_COMMA}\d{{3}})+|(?:\.\d{{3}})+"
    r"|(?:[ \u00a0\u2009\u202f'’]\d{3})+)(?!\d)|\d+)(?:[.,٫．]\d+)?"
)
# A dash that joins two words or numbers is no sign: "F-35", "5-8", "5 -8".
SIGN_PATTERN = (
    r"(?:(?<![[\w%°)\-–]--[\p{Han}\p{Hiragana}\p{Katakana}]]|\d[\s\p{Han}])[-–－]|(?<!\d)−)"
)
_SENTENCE_START = regex.compile(r"(?<=(^|[.!?…。！？\n])\s*)")
_SHORT_UNIT = regex.compile("[kcsm]m|[km]g|ml|lb|ft|oz|[kmgt][wb]")
SYMBOLS = {
    **dict.fromkeys("%％٪", "concentr-percent"),
    "‰": "concentr-permille",
    "°": "temperature-generic",
    "℃": "temperature-celsius",
    "℉": "temperature-fahrenheit",
    "$": "money-dollar",
    "€": "money-euro",
    "£": "money-pound",
    "¥": "money-yen",
    "₹": "money-rupee",
    "₽": "money-ruble",
    "₩": "money-won",
    "₺": "money-lira",
}


def numeral_value(numeral: str, language: str | None) -> Decimal:
    """The value of a match of NUMERAL_PATTERN."""
    plain = "".join(
        str(unicodedata.digit(c)) if c.isdecimal() else c
        for c in numeral
        if c.isdecimal() or c in ".,٫．"
    )
    *groups, last = regex.split(r"\D", plain)
    marks = regex.findall(r"\D", plain)
    if not marks:
        return Decimal(plain)
    could_be_thousands = len(last) == 3 and len(groups[0]) <= 3 and groups[0][0] != "0"
    is_decimal_mark = marks[-1] in ("٫", "．", locale_of(language).decimal_mark)
    # Spanish groups thousands with either mark, depending on the country.
    groups_thousands = not is_decimal_mark or language == "es" or len(marks) > 1
    if could_be_thousands and groups_thousands and len(set(marks)) == 1:
        return Decimal("".join(groups) + last)
    return Decimal("".join(groups) + "." + last)


def spell(number: int, language: str | None, form: str = "cardinal") -> str | None:
    """The number in words, or None where that language or form is not covered."""
    from num2words import num2words

    code = {"hr": "sr", "bs": "sr", "nn": "no", "kk": "kz", "ms": "id"}.get(
        language or "", language
    )
    if code not in (None, "am", "zh"):  # the Amharic speller can loop for ever on large numbers
        # Each language's speller refuses what it lacks in a way of its own.
        with suppress(NotImplementedError, ArithmeticError, LookupError, TypeError, AttributeError):
            return str(num2words(number, lang=code, to=form))
    return next(spellings(number, language, form), None)


def say_digits(digits: str, language: str | None) -> str:
    names = {digit: spell(int(digit), language) or digit for digit in set(digits)}
    return " ".join(names[digit] for digit in digits)


def say_numeral(numeral: str, language: str | None) -> list[str]:
    """The ways to read a match of NUMERAL_PATTERN aloud, the most usual first."""
    digits = "".join(filter(str.isdecimal, numeral))
    one_by_one = say_digits(digits, language)
    if len(digits) > MAX_CARDINAL_DIGITS:
        return [one_by_one]

    def cardinal(part: str) -> str:
        return spell(int(part), language) or part

    whole, _, fraction = f"{numeral_value(numeral, language):f}".partition(".")
    if fraction:
        tails = [say_digits(fraction, language), cardinal(fraction)]
        if locale_of(language).decimal_mark == "," and not fraction.startswith("0"):
            tails.reverse()
        marks = (*names_in(language).get("point", ()), "")
        return [f"{cardinal(whole)} {mark} {tail}" for mark in marks for tail in tails]

    ways = [cardinal(whole), one_by_one]
    if digits.startswith("0") and len(digits) > 2:
        ways.reverse()
    if len(digits) in (3, 4):
        ways.append(f"{cardinal(digits[:-2])} {cardinal(digits[-2:])}")
    if len(digits) == 4 and language != "ja":  # the Japanese year form is the imperial era
        is_year = numeral == digits and int(whole) in LIKELY_YEARS
        ways.insert(0 if is_year else 2, spell(int(whole), language, "year") or ways[0])
    if " " in numeral:
        ways.append(" ".join(map(cardinal, numeral.split())))
    if language in ("zh", "yue") and whole.startswith("2"):
        ways.append(ways[0].replace("二", "两", 1))
    return ways


_ABBREVIATIONS = {
    "en": "mr:mister mrs:missus ms:miz dr:doctor st:saint st:street ok:okay vs:versus etc:etcetera",
    "es": "sr:señor sra:señora srta:señorita dr:doctor dra:doctora ud:usted uds:ustedes "
    "etc:etcétera h:horas",
    "fr": "m:monsieur mme:madame mlle:mademoiselle dr:docteur st:saint etc:etcétéra h:heures",
    "de": "hr:Herr fr:Frau dr:Doktor nr:Nummer usw:undsoweiter",
    "it": "sig:signor dott:dottor ecc:eccetera",
    "pt": "sr:senhor sra:senhora dr:doutor dra:doutora",
    "nl": "dhr:meneer mevr:mevrouw dr:dokter enz:enzovoort ok:oké",
}


def long_forms(word: str, language: str | None) -> list[str]:
    """What `word` stands for, if it is a common abbreviation."""
    entries = (entry.split(":") for entry in _ABBREVIATIONS.get(language or "", "").split())
    return [full for short, full in entries if short == word.lower()]


def name_of(meaning: str, language: str | None) -> str:
    """The usual words for a symbol or a meaning. "#" marks a number that does not come first."""
    return names_in(language).get(SYMBOLS.get(meaning, meaning), [""])[0]


def counted_forms(word: str, language: str | None) -> list[str]:
    """What `word` stands for after a number, if it is a short unit or scale: "km", "Mio"."""
    locale = locale_of(language)
    units = [
        name_of(unit, language)
        for table in (locale.short_units, locale_of("en").short_units)
        for unit, forms in table.items()
        if word in forms.split("|") and is_plain_symbol(word, unit)
    ]
    size = locale.short_scales.get(word) if word not in locale.scales else None
    scales = [name for name, value in locale.scales.items() if value == size]
    return [name.replace("#", "") for name in (*units, *scales) if name]


def is_plain_symbol(short: str, unit: str) -> bool:
    """Whether a short unit is unlike any word, as "in", "st" and "с" are not."""
    if len(short) == 1 and regex.match(r"\p{Cased}", short):
        return short in "mgLlм" and unit.endswith(("meter", "gram", "liter"))
    return not regex.fullmatch(r"\p{Cased}{2}", short) or bool(_SHORT_UNIT.fullmatch(fold(short)))


def may_open_a_turn(text: str, dash: int) -> bool:
    """Whether the dash at that offset may be the one that marks a new speaker: "-8, I think"."""
    return text[dash] != "−" and bool(_SENTENCE_START.match(text, dash))
