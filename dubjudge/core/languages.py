"""From the ways people write a language to the code that Whisper uses for it."""

import re
import unicodedata
from functools import cache

from dubjudge.core.errors import InputError

_CODES = """
    af am ar as az ba be bg bn bo br bs ca cs cy da de el en es et eu fa fi fo fr gl gu ha haw he
    hi hr ht hu hy id is it ja jw ka kk km kn ko la lb ln lo lt lv mg mi mk ml mn mr ms mt my ne
    nl nn no oc pa pl ps pt ro ru sa sd si sk sl sn so sq sr su sv sw ta te tg th tk tl tr tt uk
    ur uz vi yi yo yue zh
"""
LANGUAGES = frozenset(_CODES.split())
# Written in Chinese characters or kana, with no space between words.
UNSPACED_LANGUAGES = ("ja", "zh", "yue")

# Standard codes that Whisper spells otherwise, or counts as a wider language.
_WHISPER_CODES = {"jv": "jw", "nb": "no", "fil": "tl", "cmn": "zh", "vls": "nl", "prs": "fa"}
# Names in common use that the name tables lack.
_OTHER_NAMES = {
    "castellano": "es",
    "espanol": "es",
    "farsi": "fa",
    "francais": "fr",
    "mandarin": "zh",
    "portugues": "pt",
    "putonghua": "zh",
    "普通话": "zh",
    "普通話": "zh",
    "国语": "zh",
    "國語": "zh",
    "广东话": "yue",
    "廣東話": "yue",
}
# Chinese is spoken there as Cantonese, though it is mostly written in the standard way.
_CANTONESE_PLACE = re.compile(r"\b(hk|mo|hong ?kong|maca[ou])\b|香港|澳[門门]")
_MANDARIN = re.compile(r"\b(cmn|mandarin|putonghua)\b|普通[话話]|国语|國語")
# What sets a variety or a place off from its language, as in "Portuguese - Brazil".
_QUALIFIER = re.compile(r"\s*(?:[(),]| - )\s*")
_NOT_LANGUAGES = (None, "mis", "mul", "und", "zxx")
_TAG = re.compile(r"[a-z]{2,3}([-_][a-z0-9]{1,8})*")
_MAX_CHARACTERS = 80


def resolve_language(text: str) -> str:
    """Whisper's code for a language tag ("es-MX"), ISO 639 code ("spa") or name ("español").

    It is the spoken language, which for "zh-HK" is Cantonese.
    """
    return possible_languages(text)[0]


def resolve_written_language(text: str) -> str:
    """As `resolve_language`, for text that nobody speaks. There "zh-HK" is standard Chinese."""
    return possible_languages(text)[-1]


def possible_languages(text: str) -> tuple[str, ...]:
    """The spoken language, and then the written one if that differs."""
    if not isinstance(text, str):
        raise InputError(f"A language must be text such as 'es', not {type(text).__name__}.")
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    if key in LANGUAGES:
        return (key,)
    codes = _standard_codes(key) if len(key) <= _MAX_CHARACTERS and key.isprintable() else ()
    for code in codes:
        if (whisper_code := _WHISPER_CODES.get(code, code)) in LANGUAGES:
            words = key.replace("_", "-")
            if whisper_code == "zh" and _CANTONESE_PLACE.search(words):
                return ("zh",) if _MANDARIN.search(words) else ("yue", "zh")
            return (whisper_code,)
    shown = repr(text[:_MAX_CHARACTERS])
    if codes:
        raise InputError(
            f"Language {shown} ({language_name(codes[0])}) is not one of the "
            f"{len(LANGUAGES)} that the speech recogniser knows."
        )
    raise InputError(
        f"Unknown language {shown}; give a code such as 'es' or 'es-MX', "
        "or a name such as 'Spanish'."
    )


def without_accents(text: str) -> str:
    """Those of Latin, Greek and Cyrillic letters. Other scripts' marks are spelling, and stay."""
    decomposed = unicodedata.normalize("NFD", text)
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", decomposed))


@cache
def language_name(code: str) -> str:
    """The English name for one of Whisper's codes."""
    import langcodes

    return langcodes.Language.get("jv" if code == "jw" else code, normalize=False).display_name()


@cache
def _standard_codes(key: str) -> tuple[str, ...]:
    """The languages that `key` may stand for, likeliest first."""
    if key in _OTHER_NAMES:
        return (_OTHER_NAMES[key],)
    if _TAG.fullmatch(key):
        return _from_tag(key)
    name, *qualifiers = _QUALIFIER.split(key)
    codes = _from_name(key) or _from_name(name)
    return (codes == ("zh",) and _chinese_variety(qualifiers)) or codes


def _chinese_variety(qualifiers: list[str]) -> tuple[str, ...]:
    """As in "Chinese (Cantonese)", which must not be taken for Mandarin."""
    from langcodes.data_dicts import MACROLANGUAGES

    for word in filter(None, qualifiers):
        for code in (*_from_name(word), *_from_name(f"{word} chinese")):
            if MACROLANGUAGES.get(code) == "zh":
                return (code,)
    return ()


def _from_tag(tag: str) -> tuple[str, ...]:
    import langcodes

    try:
        code = langcodes.Language.get(tag).language
    except ValueError:
        return ()
    # Only the language has to be real: studios make up regions, as in "es-LATAM".
    if code in _NOT_LANGUAGES or not langcodes.tag_is_valid(str(code)):
        return ()
    return _with_macrolanguage(str(code))


def _from_name(name: str) -> tuple[str, ...]:
    import langcodes
    from language_data import names

    # langcodes.find also takes any text that merely starts with a name, so look up exactly.
    for table in ("en", "und"):
        trie = names.load_trie(names.data_filename(f"trie/{table}/name_to_language.marisa"))
        if found := trie.get(names.normalize_name(name)):
            code = langcodes.Language.get(found[0].decode()).language
            return () if code in _NOT_LANGUAGES else _with_macrolanguage(str(code))
    return ()


def _with_macrolanguage(code: str) -> tuple[str, ...]:
    from langcodes.data_dicts import MACROLANGUAGES

    wider = MACROLANGUAGES.get(code)
    # Egyptian Arabic counts as Arabic, but Hakka heard as Mandarin would fail every line.
    return (code,) if wider in (None, "zh") else (code, wider)
