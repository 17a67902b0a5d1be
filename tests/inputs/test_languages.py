import pytest

from dubjudge.audio.stream import tagged_stream
from dubjudge.core.errors import InputError
from dubjudge.core.languages import (
    LANGUAGES,
    language_name,
    resolve_language,
    resolve_written_language,
)
from tests.inputs.media import syllables
from tests.inputs.programmes import movie

SPELLINGS = {
    "es": ["es-MX", "spa", "Spanish", "español", " ES ", "es_419", "es-LATAM", "Spanish (Mexico)"],
    "zh": [
        *("zh-Hant", "cmn", "Mandarin", "Simplified Chinese", "中文", "zh-TW", "zh-SG"),
        *("cmn-HK", "zh-cmn-Hant-HK", "Mandarin (Hong Kong)", "Chinese (Mandarin)", "普通话"),
    ],
    "yue": [
        *("yue-HK", "zh-yue", "Cantonese", "Chinese (Cantonese)", "Chinese, Yue"),
        *("zh-HK", "zh_MO", "zh-Hant-HK", "Chinese (Hong Kong)", "中文（香港）", "粵語", "廣東話"),
    ],
    "pt": ["pt-BR", "Brazilian Portuguese", "Portuguese - Brazil"],
    "no": ["nb", "nor", "nb-NO", "Norwegian Bokmål"],
    "nn": ["nno", "nn-NO", "Norwegian Nynorsk"],
    "id": ["in"],
    "yi": ["ji"],
    "ro": ["mo"],
    "en": ["en-HK"],
    "he": ["iw"],
    "tl": ["fil", "Filipino"],
    "jw": ["jv"],
    "de": ["ger", "deu", "Deutsch"],
    "ar": ["arz"],
}


@pytest.mark.parametrize("code", SPELLINGS)
def test_spellings(code):
    assert {resolve_language(text) for text in SPELLINGS[code]} == {code}


def test_hong_kong_writes_standard_chinese_unless_it_says_cantonese():
    assert [resolve_written_language(x) for x in ("zh-HK", "yue-HK", "es-MX")] == [
        "zh",
        "yue",
        "es",
    ]


@pytest.mark.parametrize(
    ("tags", "wanted", "number"),
    [(("eng", "chi"), "yue", "2"), (("yue", "chi"), "yue", "1"), (("yue", "chi"), "zh", "2")],
)
def test_a_cantonese_stream_may_be_tagged_as_chinese(tags, wanted, number, tmp_path):
    path = movie(tmp_path / "a.mkv", [({"language": tag}, syllables(0.2)) for tag in tags])
    assert tagged_stream(path, wanted) == number


def test_every_language_is_found_by_its_own_name_and_with_a_region():
    assert len(LANGUAGES) == 100
    assert language_name("jw") == "Javanese"
    for code in LANGUAGES:
        assert resolve_language(language_name(code)) == resolve_language(f"{code}-US") == code


@pytest.mark.parametrize(
    "text", ["", "xx", "und", "auto", "english muffin", "Germany", "e\ns", "\ud800", "x" * 9999]
)
def test_nonsense_is_not_a_language(text):
    with pytest.raises(InputError, match=r"^Unknown language .{,170}$"):
        resolve_language(text)


@pytest.mark.parametrize(
    ("text", "name"),
    [("zu", "Zulu"), ("zh-hakka", "Hakka Chinese"), ("Chinese (Hakka)", "Hakka Chinese")],
)
def test_a_real_language_that_cannot_be_transcribed(text, name):
    with pytest.raises(InputError, match=rf"\({name}\) is not one of the 100"):
        resolve_language(text)
