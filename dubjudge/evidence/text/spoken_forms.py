"""How digits, symbols and abbreviations are said. In other languages a symbol is unspoken."""

import re
import unicodedata
from decimal import Decimal

# Longer runs are codes, which are read digit by digit.
MAX_CARDINAL_DIGITS = 15
# Thousands come first, so that "1,000" is not read as a decimal.
NUMERAL_PATTERN = (
    r"(?:(?!0)\d{1,3}(?:(?:,\d{2})*(?:,\d{3})+|(?:\.\d{3})+|(?:[ \u00a0\u202f'’]\d{3})+)(?!\d)|\d+)"
    r"(?:[.,]\d+)?"
)
_DECIMAL_POINT_LANGUAGES = {"en", "ja", "zh", "yue", "ko", "th", "he", "hi", "bn", "ta", "te", "ms"}
_CHINESE_DIGITS = "零一二三四五六七八九"


def numeral_value(numeral: str, language: str | None) -> Decimal:
    """The value of a match of NUMERAL_PATTERN."""
    plain = "".join(
        str(unicodedata.digit(c)) if c.isdecimal() else c
        for c in numeral
        if c.isdecimal() or c in ".,"
    )
    *groups, last = re.split("[.,]", plain)
    marks = re.findall("[.,]", plain)
    if not marks:
        return Decimal(plain)
    decimal_mark = "." if language is None or language in _DECIMAL_POINT_LANGUAGES else ","
    could_be_thousands = len(last) == 3 and len(groups[0]) <= 3 and groups[0][0] != "0"
    # Spanish groups thousands with either mark, depending on the country.
    groups_thousands = marks[-1] != decimal_mark or language == "es" or len(marks) > 1
    if could_be_thousands and groups_thousands and len(set(marks)) == 1:
        return Decimal("".join(groups) + last)
    return Decimal("".join(groups) + "." + last)


def spell(number: int, language: str | None, form: str = "cardinal") -> str | None:
    """The number in words, or None where that language or form is not covered."""
    if language in ("zh", "yue"):
        return _spell_chinese(number) if form == "cardinal" else None
    if language is None:
        return None
    from num2words import num2words

    code = {"hr": "sr", "bs": "sr", "nn": "no", "kk": "kz", "ms": "id"}.get(language, language)
    if code == "am":  # its speller can loop for ever on large numbers
        return None
    try:
        return str(num2words(number, lang=code, to=form))
    except (NotImplementedError, ArithmeticError, LookupError, TypeError, AttributeError):
        # Each language's speller refuses what it lacks in a way of its own.
        return None


def say_digits(digits: str, language: str | None) -> str:
    names = {digit: spell(int(digit), language) or digit for digit in set(digits)}
    return " ".join(names[digit] for digit in digits)


def say_numeral(numeral: str, language: str | None, decimal_word: str) -> list[str]:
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
        if language not in _DECIMAL_POINT_LANGUAGES and not fraction.startswith("0"):
            tails.reverse()
        return [f"{cardinal(whole)} {mark} {tail}" for mark in (decimal_word, "") for tail in tails]

    ways = [cardinal(whole), one_by_one]
    if digits.startswith("0") and len(digits) > 2:
        ways.reverse()
    if len(digits) in (3, 4):
        ways.append(f"{cardinal(digits[:-2])} {cardinal(digits[-2:])}")
    if len(digits) == 4 and language != "ja":  # the Japanese year form is the imperial era
        ways.append(spell(int(whole), language, "year") or ways[0])
    if " " in numeral:
        ways.append(" ".join(map(cardinal, numeral.split())))
    if language in ("zh", "yue") and whole.startswith("2"):
        ways.append(ways[0].replace("二", "两", 1))
    return ways


def _spell_chinese(number: int) -> str:
    return re.sub("^一十", "十", _chinese_places(number))


def _chinese_places(number: int) -> str:
    for size, name in ((10**8, "亿"), (10**4, "万"), (1000, "千"), (100, "百"), (10, "十")):
        if number >= size:
            count, rest = divmod(number, size)
            gap = "零" if 0 < rest < size // 10 else ""
            return _chinese_places(count) + name + gap + (_chinese_places(rest) if rest else "")
    return _CHINESE_DIGITS[number]


SPOKEN_SYMBOLS = "%€$£¥&+°"
_COLUMNS = SPOKEN_SYMBOLS + "."
_NAMES = {
    "en": "percent|euros|dollars|pounds|yen|and|plus|degrees|point",
    "es": "por ciento|euros|dólares|libras|yenes|y|más|grados|coma",
    "fr": "pour cent|euros|dollars|livres|yens|et|plus|degrés|virgule",
    "de": "Prozent|Euro|Dollar|Pfund|Yen|und|plus|Grad|Komma",
    "it": "per cento|euro|dollari|sterline|yen|e|più|gradi|virgola",
    "pt": "por cento|euros|dólares|libras|ienes|e|mais|graus|vírgula",
    "nl": "procent|euro|dollar|pond|yen|en|plus|graden|komma",
    "cs": "procent|eur|dolarů|liber|jenů|a|plus|stupňů|celých",
    "pl": "procent|euro|dolarów|funtów|jenów|i|plus|stopni|przecinek",
    "ru": "процентов|евро|долларов|фунтов|иен|и|плюс|градусов|целых",
    "ja": "パーセント|ユーロ|ドル|ポンド|円|アンド|プラス|度|点",
    "zh": "百分之|欧元|美元|英镑|元|和|加|度|点",
    "ko": "퍼센트|유로|달러|파운드|엔|앤|플러스|도|점",
}
_HOUR_WORDS = {"en": "o'clock", "es": "y", "fr": "heures", "de": "Uhr", "it": "e", "pt": "e"}
_HOUR_WORDS |= {"nl": "uur", "ja": "時", "zh": "点", "ko": "시"}
_ABBREVIATIONS = {
    "en": "mr:mister mrs:missus ms:miz dr:doctor st:saint st:street ok:okay vs:versus "
    "etc:etcetera km:kilometers kg:kilograms",
    "es": "sr:señor sra:señora srta:señorita dr:doctor dra:doctora ud:usted uds:ustedes "
    "etc:etcétera km:kilómetros kg:kilos h:horas",
    "fr": "m:monsieur mme:madame mlle:mademoiselle dr:docteur st:saint etc:etcétéra "
    "km:kilomètres kg:kilos h:heures",
    "de": "hr:Herr fr:Frau dr:Doktor nr:Nummer usw:undsoweiter km:Kilometer kg:Kilo",
    "it": "sig:signor dott:dottor ecc:eccetera km:chilometri kg:chili",
    "pt": "sr:senhor sra:senhora dr:doutor dra:doutora km:quilômetros kg:quilos",
    "nl": "dhr:meneer mevr:mevrouw dr:dokter enz:enzovoort ok:oké km:kilometer kg:kilo",
}


def long_forms(word: str, language: str | None) -> list[str]:
    """What `word` stands for, if it is a common abbreviation."""
    entries = (entry.split(":") for entry in _ABBREVIATIONS.get(language or "", "").split())
    return [full for short, full in entries if short == word.lower()]


def symbol_name(symbol: str, language: str | None) -> str:
    """The name of one of SPOKEN_SYMBOLS, of the decimal mark "." or of the ":" in a time."""
    if symbol == ":":
        return _HOUR_WORDS.get(language or "", "")
    if language not in _NAMES:
        return ""
    return _NAMES[language].split("|")[_COLUMNS.index(symbol)]
