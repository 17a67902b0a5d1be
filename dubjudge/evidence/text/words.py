"""Split a script or a transcript into words, each with the form in which it is compared."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import regex

from dubjudge.core.languages import UNSPACED_LANGUAGES
from dubjudge.evidence.text.folding import fold
from dubjudge.evidence.text.readings import (
    chinese_readings,
    japanese_morphemes,
    japanese_reading,
    romanise_kana,
)
from dubjudge.evidence.text.spoken_forms import (
    NUMERAL_PATTERN,
    SIGN_PATTERN,
    SYMBOLS,
    counted_forms,
    long_forms,
    may_open_a_turn,
    name_of,
    say_digits,
    say_numeral,
    spell,
)

_KANA = r"\p{Hiragana}\p{Katakana}ーｰﾞﾟ\u3099\u309a"
_UNSPACED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{Nl}}]--[\p{{Han}}{_KANA}{_UNSPACED}]]"
_ORDINAL_ENDING = rf"(?:st|nd|rd|th|ère|ème|er|re|ste|de|e|\.?[ºª]|-[йяе]|-го)(?!{_LETTER})"
_SYMBOL = f"[{''.join(SYMBOLS)}]"
_TOKEN = regex.compile(
    rf"""(?P<hour>[0-2]?\d)[:h](?P<minute>[0-5]\d)(?!\d)
    |(?P<rank>\d{{1,4}}){_ORDINAL_ENDING}
    |(?P<sign>{SIGN_PATTERN})?(?:(?P<unit>{_SYMBOL})\s?)?(?P<numeral>{NUMERAL_PATTERN})
        (?:\s?(?P<unit>°[CF]\b|{_SYMBOL})(?!\d))?
    |(?P<symbol>{_SYMBOL}|[&+])
    |(?P<ideographs>[\p{{Han}}{_KANA}]{{1,2000}})
    |[เ-ไເ-ໄ]?[[{_UNSPACED}]&&\p{{L}}](?:[្္]\p{{L}}|[\p{{M}}ะาำະາຳ])*
    |{_LETTER}+(?:['’\-\u200c\u200d]{_LETTER}+)*""",
    regex.VERBOSE | regex.VERSION1,
)
_JAPANESE_LEAD = regex.compile(rf"[\p{{Han}}{_KANA}]{{0,7}}\p{{Hiragana}}", regex.REVERSE)
_NUMBER = regex.compile(rf"\S?{NUMERAL_PATTERN}\s?")
_HAS_KANA = regex.compile(f"[{_KANA}]")


@dataclass(frozen=True)
class Word:
    text: str  # as written, without the punctuation around it
    start: int  # character offsets into the text that was split
    end: int
    spoken: str  # the form to compare; never empty
    # Other ways to say it: a number digit by digit or as a year, an abbreviation in full.
    also_spoken: tuple[str, ...] = field(default=(), repr=False)
    in_full: str = field(default="", repr=False)  # digits or an abbreviation, written out


def split_words(text: str, language: str | None) -> tuple[Word, ...]:
    """The words of `text`. `language` is a Whisper code; without one, digits stay digits."""
    if language is None and _HAS_KANA.search(text):
        language = "ja"
    words: list[Word] = []
    for token in _TOKEN.finditer(text):
        if token["ideographs"]:
            if language == "ja" or _HAS_KANA.search(token[0]):
                is_counted = words and words[-1].end == token.start() and _is_count(words[-1].text)
                words.extend(_japanese_words(token, words.pop() if is_counted else None))
            else:
                words.extend(_chinese_words(token))
            continue
        ways = _ways_to_say(token, language)
        if words and _NUMBER.fullmatch(text, words[-1].start, token.start()):
            ways = [*counted_forms(token[0], language), *ways]
            if words[-1].text[0] in "-–－−":
                ways += [f"{ways[0]} {name_of('below', language)}"]
        spoken, *others = dict.fromkeys(_spoken(way, language) for way in ways)
        in_full = "" if ways[0] == token[0] else ways[0]
        words.append(Word(token[0], token.start(), token.end(), spoken, tuple(others), in_full))
    return tuple(word for word in words if word.spoken)


def spoken_letters(text: str, language: str | None) -> str:
    return "".join(word.spoken for word in split_words(text, language))


def _ways_to_say(token: regex.Match[str], language: str | None) -> list[str]:
    def say(numeral: str) -> list[str]:
        return say_numeral(numeral, language)

    if token["hour"]:
        hour = int(token["hour"])
        minutes = say(token["minute"])[0] if int(token["minute"]) else ""
        return [
            f"{say(str(clock_hour))[0]} {link} {minutes}"
            for clock_hour in (hour, hour % 12 or 12)
            for link in ("", name_of("o'clock", language))
        ]
    if token["rank"]:
        return [spell(int(token["rank"]), language, "ordinal") or say(token["rank"])[0]]
    if token["symbol"]:
        return [name_of(token["symbol"], language)]
    if not token["numeral"]:
        return [token[0], *long_forms(token[0], language)]

    numeral = token["numeral"]
    ways = say(numeral)
    if token["unit"]:
        symbol = {"°C": "℃", "°F": "℉"}.get(token["unit"], token["unit"])
        unit = name_of(symbol, language)
        # The scale of a temperature mostly goes unsaid.
        names = [unit, name_of("°", language)] if symbol in "℃℉" else [unit]
        ways = [_around(way, name) for name in names for way in ways]
        if price := regex.fullmatch(r"(\d+)[.,](\d\d)", numeral):
            ways.append(f"{say(price[1])[0]} {unit} {say(price[2])[0]}")
    elif numeral.isdecimal() and len(numeral) <= 2:
        # Dates are read as ordinals, and many languages mark an ordinal with a bare full stop.
        ways.append(spell(int(numeral), language, "ordinal") or ways[0])
    if (
        language in ("zh", "yue")
        and len(numeral) == 4
        and token.string.startswith("年", token.end())
    ):
        ways.insert(0, say_digits(numeral, language) if numeral.isdecimal() else ways[0])
    if token["sign"]:
        frames = [f"{name_of('minus', language)} #", name_of("below", language)]
        # Whether a lost sign is a fault is for the check of numbers to say.
        frames.insert(0 if may_open_a_turn(token.string, token.start()) else 2, "#")
        ways = [_around(way, frame) for frame in frames for way in ways]
    return ways


def _around(number: str, name: str) -> str:
    return name.replace("#", f" {number} ") if "#" in name else f"{number} {name}"


def _spoken(text: str, language: str | None) -> str:
    if text.isascii() or language not in UNSPACED_LANGUAGES:
        return fold(text, language)
    if language == "ja":
        return "".join(japanese_reading(part) for part in text.split())
    return "".join(chinese_readings(text))


def _chinese_words(run: regex.Match[str]) -> Iterator[Word]:
    for index, reading in enumerate(chinese_readings(run[0]), start=run.start()):
        yield Word(run.string[index], index, index + 1, reading)


def _is_count(text: str) -> bool:
    return bool(regex.fullmatch(r"[1-9１-９][\d,]{0,10}", text))


def _japanese_words(run: regex.Match[str], count: Word | None) -> Iterator[Word]:
    """The words of a run, with the digits just before it: 1人 is "hitori", not "ichi hito"."""
    kanji = spell(int(count.text.replace(",", "")), "ja") or "" if count else ""
    # The dictionary needs what comes before, too: alone, it takes 三本 for a surname.
    lead = _JAPANESE_LEAD.match(run.string, 0, count.start) if count else None
    context = lead[0] if lead else ""
    offset = run.start() - len(context + kanji)
    pieces: list[tuple[int, int, str]] = []
    for morpheme in japanese_morphemes(context + kanji + run[0]):
        if morpheme.end <= len(context):
            continue
        start, kana = offset + morpheme.start, morpheme.kana
        if pieces and (morpheme.is_ending or start < run.start()):
            start, _, stem = pieces.pop()
            kana = stem + kana
        elif count and not pieces:
            start = count.start
        pieces.append((start, offset + morpheme.end, kana))
    for start, end, kana in pieces:
        others = count.also_spoken if count and end == count.end else ()
        yield Word(run.string[start:end], start, end, romanise_kana(kana), others)
