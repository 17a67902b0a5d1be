"""Find every stretch of text that could be a number, in digits or in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise

import regex

from dubjudge.evidence.text.number_words import AND, combine, split_number_word
from dubjudge.evidence.text.numerals import MAX_CARDINAL_DIGITS, NUMERAL_PATTERN, numeral_value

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
