"""How a number written in digits is said."""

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
