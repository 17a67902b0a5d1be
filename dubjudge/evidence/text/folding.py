"""Reduce spelling to a form in which two ways of writing the same speech are equal."""

import unicodedata
from functools import lru_cache

from anyascii import anyascii

# Languages that are written in more than one of these alphabets compare equal in Latin letters.
_ROMANISED_SCRIPTS = ("LATIN", "CYRILLIC", "GREEK")
# Vowel points here are optional, and transcripts leave them out.
_POINTED_SCRIPTS = ("ARABIC", "HEBREW", "COMBINING", "VARIATION")
_VARIANTS = str.maketrans("ىیکةۀ", "ييكهه", "ـ")
# The general romanisation writes these as digraphs, which South Slavic Latin does not.
_SOUTH_SLAVIC = str.maketrans("ђжјћхцчшѓќ", "dzjchccsgk") | {ord("џ"): "dz"}
_SOUTH_SLAVIC_LANGUAGES = ("sr", "bs", "hr", "mk")


def fold(text: str, language: str | None = None) -> str:
    """Keep only the letters, digits and vowel signs, without case or accents."""
    text = unicodedata.normalize("NFKC", text).casefold()
    if language in _SOUTH_SLAVIC_LANGUAGES:
        text = text.translate(_SOUTH_SLAVIC)
    return "".join(map(_fold_character, unicodedata.normalize("NFD", text.translate(_VARIANTS))))


@lru_cache(maxsize=8192)
def _fold_character(character: str) -> str:
    category = unicodedata.category(character)
    name = unicodedata.name(character, "")
    if category == "Nd":
        return str(unicodedata.digit(character))
    if category[0] == "M":
        return "" if name.startswith(_POINTED_SCRIPTS) or name.endswith("NUKTA") else character
    if category[0] not in "LN" or name.startswith("MODIFIER"):
        return ""
    if name.startswith(_ROMANISED_SCRIPTS):
        return "".join(filter(str.isalpha, anyascii(character).lower()))
    return character
