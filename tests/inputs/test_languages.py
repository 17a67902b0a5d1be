import pytest

from dubjudge.core.errors import InputError
from dubjudge.core.languages import LANGUAGES, language_name, resolve_language

SPELLINGS = {
    "es": ["es-MX", "spa", "Spanish", "español", " ES ", "es_419", "es-LATAM", "Spanish (Mexico)"],
    "zh": ["zh-Hant", "cmn", "Mandarin", "Simplified Chinese", "中文"],
    "pt": ["pt-BR", "Brazilian Portuguese", "Portuguese - Brazil"],
    "no": ["nb", "nor"],
    "he": ["iw"],
    "tl": ["fil", "Filipino"],
    "jw": ["jv"],
    "de": ["ger", "deu", "Deutsch"],
    "ar": ["arz"],
}


@pytest.mark.parametrize("code", SPELLINGS)
def test_spellings(code):
    assert {resolve_language(text) for text in SPELLINGS[code]} == {code}


def test_every_language_is_found_by_its_own_name_and_with_a_region():
    assert len(LANGUAGES) == 99
    assert language_name("jw") == "Javanese"
    for code in LANGUAGES:
        assert resolve_language(language_name(code)) == resolve_language(f"{code}-US") == code


@pytest.mark.parametrize(
    "text", ["", "xx", "und", "auto", "english muffin", "Germany", "e\ns", "\ud800", "x" * 9999]
)
def test_nonsense_is_not_a_language(text):
    with pytest.raises(InputError, match=r"^Unknown language .{,170}$"):
        resolve_language(text)


@pytest.mark.parametrize(("text", "name"), [("zu", "Zulu"), ("zh-yue", "Cantonese")])
def test_a_real_language_that_cannot_be_transcribed(text, name):
    with pytest.raises(InputError, match=rf"\({name}\) is not one of the 99"):
        resolve_language(text)
