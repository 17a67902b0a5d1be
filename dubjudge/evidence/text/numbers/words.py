"""Each language's number words, the grammar that joins them, and the words around them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache, lru_cache
from typing import Literal, NamedTuple, TypeVar

import regex

from dubjudge.core.languages import without_accents
from dubjudge.evidence.text.folding import fold
from dubjudge.evidence.text.locales import locale_of, names_in, spellings
from dubjudge.evidence.text.spoken_forms import SYMBOLS, is_plain_symbol, spell

Value = TypeVar("Value")

CJK = ("zh", "yue", "ja", "ko")
# A word that starts with so long a name is taken for an inflection of it.
MIN_STEM_LETTERS = 5
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_OPTIONAL_MARKS = regex.compile(r"[\p{Arabic}\p{Hebrew}\u0900-\u0dff]")
# An accent that is left off makes another common word here, so it must be written.
_NEEDS_ACCENTS = ("vi", "tr", "sv", "hu", "fi", "pl", "cs")


class Amount(NamedTuple):
    value: Decimal
    unit: str = ""  # CLDR's name, such as "length-mile"


class Part(NamedTuple):
    kind: Literal["digits", "word", "scale", "ordinal", "lead", "tail", "and", "point"]
    value: Decimal = Decimal(0)


@lru_cache(maxsize=8192)
def normalise_letter(cluster: str) -> str:
    """A letter with its marks, without case. Unlike `fold` it keeps accents and punctuation."""
    if cluster.isspace():
        return " "
    if not cluster[0].isalpha():
        return cluster.replace("’", "'").replace("\u200b", "")
    if _OPTIONAL_MARKS.match(cluster):
        return fold(cluster)
    return unicodedata.normalize("NFKC", cluster.replace("İ", "i")).casefold().replace("ʼ", "'")


def keys_of(form: str, language: str | None) -> set[str]:
    """How the form is looked up: also run together, and without accents."""
    key = "".join(map(normalise_letter, regex.findall(r"\X", form))).replace("-", " ").strip()
    keys = {key, key.replace(" ", "")}
    if language not in _NEEDS_ACCENTS:
        keys |= set(map(without_accents, keys))
    return keys - {""}


@cache
def number_words(language: str | None) -> dict[str, set[Part]]:
    words: dict[str, set[Part]] = defaultdict(set)
    # Where a word could be two numbers, as "billion" has been, the first source decides.
    for form, part in _forms(language):
        for key in keys_of(form, language):
            if part.kind in ("lead", "tail", "and", "point") or not any(
                known.kind in ("word", "scale", "ordinal") for known in words[key]
            ):
                words[key].add(part)
    return dict(words)


def _forms(language: str | None) -> Iterator[tuple[str, Part]]:
    locale, names = locale_of(language), names_in(language)
    for form, size in locale.scales.items():
        yield form, Part("scale", Decimal(size))
    for meaning, forms in names.items():
        if part := _part_meaning(meaning):
            yield from ((form, part) for form in forms)

    def said(number: int, form: str = "cardinal") -> list[str]:
        return [
            *dict.fromkeys(spellings(number, language, form)),
            spell(number, language, form) or "",
        ]

    for number in (*range(100), *range(200, 1000, 100)):
        yield from ((form, Part("word", Decimal(number))) for form in said(number))
    for size in (100, 1000, 10**4, 10**5, 10**6, 10**7, 10**8, 10**9, 10**12):
        for count in (1, 2, 5)[: 1 if size == 100 else 3]:
            counts = sorted(said(count), key=len, reverse=True)
            for form in said(count * size):
                # What is left of "two thousand" names the scale, and of "twenty thousand" nothing.
                lead = next((word for word in counts if word and form.startswith(word)), "")
                name = form.removeprefix(lead).strip()
                is_split_off = lead and (" " in form or len(name) == 1)
                if " " not in name and (is_split_off or count * size in (100, 1000)):
                    yield name, Part("scale", Decimal(size))
                elif size == 1000 and not lead and " " not in name:
                    yield name, Part("word", Decimal(count * size))  # a dual, such as ألفين
    for form, size in locale.short_scales.items():
        # "mil" is also miles, and single letters are many things.
        if len(form) > 2 and form.lower() not in ("mil", "bil"):
            yield form, Part("scale", Decimal(size))
    for number in range(1, 100):
        for form in said(number, "ordinal"):
            yield form, Part("ordinal", Decimal(number))
            if ending := {"en": "s", "de": "l"}.get(language or "", "") * (2 < number <= 10):
                yield form + ending, Part("ordinal", Decimal(number))  # "fifths", "Fünftel"
    hundred, _, rest = said(125)[0].partition(" ")
    if rest in said(25):  # it may have another form before the tens: "εκατόν"
        yield hundred, Part("scale", Decimal(100))
    # The word that joins the parts of a number, in languages that have no everyday words listed.
    for word in f"{spell(125, language) or ''} {spell(1005, language) or ''}".split():
        if len(word) <= 3 and word not in (*said(1), *said(5), *said(20), *said(100), *said(1000)):
            yield word, Part("and")


def _part_meaning(meaning: str) -> Part | None:
    if meaning in ("and", "point"):
        return Part("and" if meaning == "and" else "point")
    if meaning[0] in "<>/":
        kind = meaning[0]
        return Part(
            "lead" if kind == "<" else "tail" if kind == ">" else "ordinal", Decimal(meaning[1:])
        )
    if meaning[0].isdecimal():
        value = Decimal(meaning) + 0
        return Part("scale" if value >= 100 else "word", Decimal(f"{value:f}"))
    return None


def may_follow(last: Part, part: Part) -> bool:
    if last.kind == "ordinal":
        return False
    if part.kind == "digits":
        return last.kind == "scale"
    if part.kind == "ordinal":  # "treinta segundos" is no rank
        return last.kind == "lead" or (last.kind in ("scale", "and") and part.value != 2)
    if last.kind in ("digits", "tail"):
        return part.kind == "scale" or (last.kind, part.kind) == ("digits", "tail")
    return part.kind != "lead" and not {last.kind, part.kind} <= {"and", "point"}


def combine(parts: Sequence[Part]) -> Decimal | None:
    """The number that the parts make together, or None if they are not one ("five six")."""
    terms: list[Decimal] = []
    lead = Decimal(0)
    decimals: list[Part] | None = None
    for part in (*parts, None):
        if decimals is not None:
            if part and part.kind == "word":
                decimals.append(part)
                continue
            digits = "".join(str(word.value) for word in decimals)
            if not digits.isdecimal():
                return None
            terms[-1] += Decimal(f".{digits}")
            decimals = None
        if part is None or part.kind == "and":
            continue
        value = part.value
        if part.kind in ("point", "tail") and not terms:
            return None
        if part.kind == "point":
            decimals = []
        elif part.kind == "lead":
            lead = value
        elif part.kind == "tail":  # "un millón y medio"
            scale = parts[parts.index(part) - 1]
            terms[-1] += value * (scale.value if scale.kind == "scale" else 1)
        elif value or not terms or terms[-1] < 100:  # a zero after the hundreds only marks a gap
            if part.kind == "scale":
                count = abs(lead)
                while terms and terms[-1] < value:
                    count += terms.pop()
                value *= count or 1
            else:
                value += lead
            # A term fits only in the zeros that end the one before it.
            if terms and not (
                value and terms[-1] and terms[-1] % 10 ** (value.adjusted() + 1) == 0
            ):
                return None
            terms.append(value)
            lead = Decimal(0)
    return sum(terms, abs(lead))


@cache
def nearby_words(
    language: str | None,
) -> tuple[dict[str, set[str]], dict[str, set[str]], dict[str, set[Amount]]]:
    """The words before and after a number that say what it is, and those that only may."""
    before: dict[str, set[str]] = defaultdict(set)
    after: dict[str, set[str]] = defaultdict(set)
    maybe: dict[str, set[Amount]] = defaultdict(set)

    def add(table: dict[str, set[Value]], form: str, meaning: Value) -> None:
        for key in keys_of(form, language):
            table[key].add(meaning)

    locale, names = locale_of(language), names_in(language)
    for meaning, forms in names.items():
        for form in forms:
            if meaning[0] == "x":
                add(maybe, form, Amount(Decimal(meaning[1:])))
            elif meaning in ("minus", "less", "bound"):
                add(before, form, "less" if form in names.get("less", ()) else meaning)
            elif "#" in form:
                add(before, form.partition("#")[0], meaning)
            elif regex.match(r"[a-z]+-|below|o'clock", meaning) and form not in names.get(
                "and", ()
            ):
                add(after, form, meaning)
    for unit, shorts in (*locale.short_units.items(), *locale_of("en").short_units.items()):
        for form in shorts.split("|"):
            if is_plain_symbol(form, unit):
                add(after, form, unit)
            else:
                add(maybe, form, Amount(Decimal(1), unit))
    for symbol, unit in SYMBOLS.items():
        add(before, symbol, unit)
        add(after, symbol, unit)
    add(before, "¥", "money-yuan")
    for form, size in locale.scales.items():
        if "#" in form:
            add(before, form.partition("#")[0], f"x{size}")
    for form in ("a.m", "a. m", "p.m", "p. m", "pm"):
        add(after, form, f"clock-{form[0]}m")
    short = {"k": 10**3, "m": 10**6, "mn": 10**6, "mil": 10**6, "b": 10**9, "bn": 10**9}
    stems = {
        form[:-1]: size for form, size in locale.scales.items() if len(form) > MIN_STEM_LETTERS
    }
    for form, size in (
        *short.items(),
        *locale.short_scales.items(),
        *locale.scales.items(),
        *stems.items(),
    ):
        add(maybe, form, Amount(Decimal(size)))
    return dict(before), dict(after), dict(maybe)
