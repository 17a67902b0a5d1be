"""Ruby: a reading that is written beside a word, and is said once, in its place."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

_KANA = r"\p{Hiragana}\p{Katakana}ー"
_TONED = "āáǎàēéěèīíǐìōóǒòūúǔùǖǘǚǜ"
# With no bar before the word, only sounds are a reading: Chinese puts titles in these brackets.
SOUNDS = (
    rf"[{_KANA}\p{{Bopomofo}}・･﹅ ˊˇˋ˙]{{1,60}}|[a-zü ]{{0,9}}[{_TONED}][a-zü {_TONED}]{{0,50}}"
)
_RUBY = regex.compile(
    r"[|｜](?P<word>[^|｜《》\n]{1,60})《(?P<reading>[^《》]{0,200})》"
    rf"|(?P<word>[\p{{Han}}〆ヶ\d]{{1,30}}|\p{{Latin}}{{1,30}})《(?P<reading>{SOUNDS})》"
    rf"|[{{\[](?P<word>[\p{{Han}}{_KANA}]{{1,60}})\|(?P<reading>{SOUNDS})[}}\]]"
)
_ELEMENT = regex.compile(
    r"(?is)<ruby(?:=(?P<reading>[^<>]{1,200})|[.\s][^<>]{0,200})?>(?P<inside>.{0,999}?)</ruby>"
)
_LAYOUT = regex.compile(r"(?i)<rp\b[^<>]*>[^<]*|<(?!rt\b|/rt>)[^<>]*>")
_READING = r"<rt\b[^<>]{0,200}>(?P<reading>[^<]*)(?:</rt>)?"
_PAIR = regex.compile(rf"(?i)(?P<word>[^<>]{{0,60}})(?:{_READING}\s*)+")


class Ruby(NamedTuple):
    word: str
    reading: str

    def __str__(self) -> str:
        return f"｜{self.word}《{self.reading}》" if self.word and self.reading else self.word


def from_html(text: str) -> str:
    """HTML's and WebVTT's ruby, and Unity's, in the plain notation."""

    def pair(match: regex.Match[str]) -> str:
        return str(Ruby(match["word"].strip(), "".join(match.captures("reading")).strip()))

    def element(match: regex.Match[str]) -> str:
        inside = _LAYOUT.sub("", match["inside"])
        if match["reading"]:
            return str(Ruby(inside, match["reading"].strip("\"'")))
        return _PAIR.sub(pair, inside)

    # An element that was never closed loses its reading.
    return regex.sub(_READING, "", _ELEMENT.sub(element, text))


def split_ruby(text: str) -> tuple[str, tuple[Ruby, ...]]:
    """The text without its readings, and those of them that are more than dots for emphasis."""
    text = from_html(text)
    found = dict.fromkeys(Ruby(match["word"], match["reading"]) for match in _RUBY.finditer(text))
    return _RUBY.sub(r"\g<word>", text), tuple(r for r in found if any(map(str.isalpha, r.reading)))


def join_ruby(text: str, rubies: Sequence[Ruby]) -> str:
    """Put the readings back, on every use of their words."""
    marked = {ruby.word: str(ruby) for ruby in rubies}
    if not marked:
        return text
    return regex.sub(r"\L<words>", lambda word: marked[word[0]], text, words=list(marked))
