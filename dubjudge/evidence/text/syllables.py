"""Estimate from spelling how many syllables a line has (morae, in Japanese)."""

import unicodedata
from collections.abc import Sequence

import regex
from anyascii import anyascii

from dubjudge.evidence.text.words import Word

_VOWEL_GROUP = "[aeiouy]+"
_SLAVIC_NUCLEUS = "ou|au|[aeiouy]|(?<=[^aeiouy])[rl](?![aeiouy])"
_ONE_PER_VOWEL = "[aeiou]|y(?![aeiou])"
_NUCLEUS = {
    # A mora is a vowel, a closing n, or the first half of a doubled consonant.
    "ja": r"[aeiou]|n(?![aeiouy])|([^aeioun])(?=\1)|t(?=ch)",
    **dict.fromkeys(("zh", "yue"), "[aeiouv]+"),
    **dict.fromkeys(("es", "it", "gl"), "[iu]*[aeo][iuy]?|[iu]+|y(?![aeiou])"),
    **dict.fromkeys(("cs", "sk"), _SLAVIC_NUCLEUS),
    **dict.fromkeys(("sr", "hr", "bs", "sl", "mk"), "[aeiou]|(?<![aeiou])r(?![aeiou])"),
    **dict.fromkeys(("tr", "az", "sw", "id", "ms", "tl", "hu"), "[aeiou]"),
    **dict.fromkeys(("ru", "uk", "be", "bg"), _ONE_PER_VOWEL),
}
_SILENT_ENDING = {
    "en": r"(?<![^aeiouy]l)e$|(?<![td])ed$|(?<![szxcgh]|[^aeiouy]l)es$",
    "fr": r"(?<=[^aeiouyéè]|[qg]u)es?$",
}
_ABJAD = regex.compile(r"[\p{Arabic}\p{Hebrew}]")
_SOUTHEAST_ASIAN = regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")
_INDIC = regex.compile("[\u0900-\u0dff]")
_INDIC_SYLLABLE = regex.compile(r"\p{L}(?!\p{ccc=9})")
_DROPS_FINAL_VOWEL = ("hi", "mr", "bn", "pa", "gu", "ne", "as")
# Rough ratios for scripts that leave vowels, or the ends of syllables, unwritten.
SYLLABLES_PER_ABJAD_LETTER = 0.55
SYLLABLES_PER_SOUTHEAST_ASIAN_CONSONANT = 0.55
SYLLABLES_PER_DIGIT = 2


def count_syllables(words: Sequence[Word], language: str | None) -> int:
    total = sum(_count(word, language) for word in words)
    return max(round(total), 1) if words else 0


def _count(word: Word, language: str | None) -> float:
    spoken = word.spoken
    if spoken.isdecimal():
        return SYLLABLES_PER_DIGIT * len(spoken)
    if hangul_vowels := regex.findall("[\u1161-\u1175]", spoken):
        return len(hangul_vowels)
    if _ABJAD.search(spoken):
        return max(SYLLABLES_PER_ABJAD_LETTER * len(spoken), 1)
    if _SOUTHEAST_ASIAN.search(spoken):
        consonants = regex.findall(r"(?![เ-ไເ-ໄะาำະາຳ])\p{L}", spoken)
        return SYLLABLES_PER_SOUTHEAST_ASIAN_CONSONANT * len(consonants)
    if _INDIC.search(spoken):
        silent = language in _DROPS_FINAL_VOWEL and bool(
            regex.search(r"\p{InSC=Consonant}$", spoken)
        )
        return max(len(_INDIC_SYLLABLE.findall(spoken)) - silent, 1)
    if language != "ja" and regex.fullmatch(r"\p{Han}", word.text):
        return 1
    if regex.search(r"[\p{Hiragana}\p{Katakana}]", word.text):
        language = "ja"
    return _count_alphabetic(word, language)


def _count_alphabetic(word: Word, language: str | None) -> int:
    written = unicodedata.normalize("NFC", word.text.lower())
    if language != "ja" and (vowels := regex.findall("[аеёиоуыэюяіїєәөүұ]", written)):
        return len(vowels)
    letters = word.spoken
    if language in _SILENT_ENDING and regex.fullmatch(r"[\p{L}'’-]+", written):
        # Accents decide this ("chante", "chanté"), and the spoken form has lost them.
        letters = regex.sub(_SILENT_ENDING[language], "", written)
    nuclei = regex.findall(_NUCLEUS.get(language or "", _VOWEL_GROUP), anyascii(letters).lower())
    hiatus = len(regex.findall("[aeo][íú]|[íú][aeo]", written)) if language in ("es", "pt") else 0
    return max(len(nuclei) + hiatus, 1)
