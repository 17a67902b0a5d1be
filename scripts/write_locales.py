"""Copy what the number checks need from CLDR, by way of Babel, which is too large to install.

Run `python -m scripts.write_locales` after upgrading Babel.
"""

import json
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher

import regex
from anyascii import anyascii
from babel import Locale, localedata

from dubjudge.core.languages import LANGUAGES
from dubjudge.evidence.text import locales

# People say the noun alone. It is the word that the first of a row shares with the others.
CURRENCIES = {
    "dollar": "USD CAD AUD NZD",
    "euro": "EUR",
    "pound": "GBP EGP",
    "yen": "JPY",
    "yuan": "CNY",
    "rupee": "INR PKR",
    "ruble": "RUB BYN",
    "won": "KRW",
    "peso": "MXN ARS",
    "franc": "CHF RWF",
    "krona": "SEK NOK DKK CZK",
    "zloty": "PLN",
    "lira": "TRY",
}
DAY_PERIODS = {"am": "morning1 morning2", "pm": "afternoon1 afternoon2 evening1 evening2"}


def bare(patterns: Iterable[object]) -> list[str]:
    """The words of each pattern. "#" marks the number, unless it comes first."""
    words = (regex.sub(r"^\p{Cf}*\{0\}|\p{Cf}", "", str(pattern)) for pattern in patterns)
    return [" ".join(word.replace("{0}", "#").split()).strip(" .-") for word in words]


def usual_first(locale: Locale, by_count: Mapping[str, str]) -> list[str]:
    counts = (locale.plural_form(15), "other", *sorted(by_count))
    return [by_count[count] for count in counts if count in by_count and count != "per"]


def scales(locale: Locale, width: str) -> dict[str, int]:
    found: dict[str, int] = {}
    for patterns in locale.compact_decimal_formats.get(width, {}).values():
        for size, pattern in patterns.items():
            positive = pattern.pattern.partition(";")[0].replace("'.'", "")
            (word,) = bare([regex.sub("0+", "{0}", positive)])
            if word and "0" in positive:
                found.setdefault(word, int(size) // 10 ** (positive.count("0") - 1))
    return found


def unit_names(locale: Locale, unit: str, width: str) -> list[str]:
    forms = locale._data["unit_patterns"].get(unit, {}).get(width, {})
    return bare(usual_first(locale, forms))


def currency_names(locale: Locale, noun: str) -> list[str]:
    def names(code: str) -> list[str]:
        plurals = locale._data["currency_names_plural"].get(code, {})
        return [
            name for name in (*usual_first(locale, plurals), locale.currencies.get(code)) if name
        ]

    def likeness(word: str) -> float:
        return max(SequenceMatcher(None, anyascii(word).lower(), x).ratio() for x in (*kin, noun))

    first, *others = CURRENCIES[noun].split()
    kin = [anyascii(word).lower() for code in others for n in names(code) for word in n.split()]
    nouns = []
    for name in names(first):
        if len(words := regex.split(r"[\s-]", name)) > 1:
            nouns.append(max(words, key=likeness))
        elif others and names(others[0]):  # written without spaces
            shared = SequenceMatcher(None, name, names(others[0])[0]).find_longest_match()
            nouns += [name[shared.a : shared.a + shared.size]] * (shared.size > 1)
    return [*nouns, *(name for name in names(first) if not nouns or " " not in name)]


def describe(language: str) -> dict[str, object]:
    found = [Locale.parse(code) for code in locales.cldr_codes(language) if localedata.exists(code)]
    if not found:
        return {}
    names: dict[str, list[str]] = {}
    symbols: dict[str, list[str]] = {}
    for locale in found:
        for unit in locales.SIZES:
            names.setdefault(unit, []).extend(unit_names(locale, unit, "long"))
            # Every language may use the English symbols, so they are not repeated.
            usual = [] if language == "en" else unit_names(Locale("en"), unit, "short")
            short = unit_names(locale, unit, "short")
            symbols.setdefault(unit, []).extend(name for name in short if name not in usual)
        names["temperature-generic"] += unit_names(locale, "angle-degree", "long")
        for noun in CURRENCIES:
            names.setdefault(f"money-{noun}", []).extend(currency_names(locale, noun))
        for half, periods in DAY_PERIODS.items():
            for width in ("wide", "abbreviated"):
                known = locale.day_periods["format"][width]
                said = bare(known[period] for period in periods.split() if period in known)
                names.setdefault(f"clock-{half}", []).extend(said)

    def joined(table: dict[str, list[str]]) -> dict[str, str]:
        kept = {key: [x for x in row if x not in ("", "%", "°", "‰")] for key, row in table.items()}
        return {key: "|".join(dict.fromkeys(row)) for key, row in kept.items() if row}

    return {
        "decimal_mark": found[0].number_symbols["latn"]["decimal"],
        "scales": {w: n for x in reversed(found) for w, n in scales(x, "long").items()},
        "short_scales": {w: n for x in reversed(found) for w, n in scales(x, "short").items()},
        "units": joined(names),
        "short_units": joined(symbols),
    }


def main() -> None:
    rows = [
        f'"{language}": {json.dumps(row, ensure_ascii=False)}'
        for language in sorted(LANGUAGES)
        if (row := describe(language))
    ]
    locales.TABLE.write_text("{\n" + ",\n".join(rows) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
