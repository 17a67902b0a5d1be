from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dubjudge.evidence.pace import count_syllables
from dubjudge.evidence.text.directions import parse_script, strip_directions
from dubjudge.evidence.text.matching import match_words
from dubjudge.evidence.text.numbers import conflicting_numbers
from dubjudge.evidence.text.words import split_words

WHISPER_LANGUAGES = """en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro
da hu ta no th ur hr bg lt la mi ml cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq
sw gl mr pa si km sn yo so af oc ka be tg sd gu am yi lo uz fo ht ps tk nn mt sa lb my bo tl mg as
tt haw ln ha ba jw su yue""".split()  # noqa: SIM905


def spoken(text, language):
    return "".join(word.spoken for word in split_words(text, language))


@pytest.mark.parametrize(
    ("language", "one", "other"),
    [
        ("es", "¡Código, ABIERTO!", "codigo abierto"),
        ("es", "Son 21 €", "Son 21 euros"),
        ("es", "2,5 %", "dos coma cinco por ciento"),
        ("en", "1,500.25", "one thousand five hundred point two five"),
        ("en", "the 21st", "the twenty-first"),
        ("de", "1.500 Straßen", "eintausendfünfhundert Strassen"),
        ("de", "bei -8°", "bei minus acht Grad"),
        ("tr", "%50", "yüzde elli"),
        ("hi", "२००००० लोग", "दो लाख लोग"),
        ("fr", "1 500", "mille cinq cents"),
        ("ja", "私は電車に乗った。", "わたしはでんしゃにのった"),
        ("ja", "21時に1人で3本", "二十一時に一人で三本"),
        ("ja", "ｹｰｷ", "ケーキ"),
        ("zh", "我们有25%", "我們有百分之二十五"),
        ("zh", "105个", "一百零五个"),
        ("sr", "Ђорђе, љубав и џеп", "Đorđe ljubav i džep"),
        ("ar", "مَرْحَبًا", "مرحبا"),
        ("el", "Καλημέρα σας", "ΚΑΛΗΜΕΡΑ ΣΑΣ"),
    ],
)
def test_two_spellings_of_the_same_speech_are_equal(language, one, other):
    assert spoken(one, language) == spoken(other, language) != ""


@pytest.mark.parametrize(("language", "one", "other"), [("hi", "कल", "काल"), ("th", "ดี", "ดู")])
def test_vowel_signs_count(language, one, other):
    assert spoken(one, language) != spoken(other, language)


def test_words_are_quoted_as_written():
    def quoted(text, language):
        return [word.text for word in split_words(text, language)]

    assert quoted("« Qu'est-ce, Noël ? »", "fr") == ["Qu'est-ce", "Noël"]
    assert quoted("21時の電車に乗った。", "ja") == ["21", "時", "の", "電車", "に", "乗った"]


@pytest.mark.parametrize("language", [*WHISPER_LANGUAGES, None])
def test_every_language_takes_every_kind_of_number(language):
    text = f"0 7 2nd 1984 10:05 3,5% $1,000.50 007 999999999999999 {'9' * 5000}"
    words = split_words(text, language)
    assert len(words) >= 9
    assert count_syllables(words, language) > 2000


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.text("0159１٣.,:% €$h()aé一十万人のーっ이십ด\u0301\0", max_size=30),
    st.sampled_from(["en", "es", "fr", "ja", "zh", "ko", "th", "hi", None]),
)
def test_any_text_splits_into_ordered_words_that_match_themselves(text, language):
    words = split_words(text, language)
    assert all(word.spoken and text[word.start : word.end] == word.text != "" for word in words)
    assert all(one.end <= other.start for one, other in pairwise(words))
    assert match_words(words, words).error_rate == 0
    assert (count_syllables(words, language) > 0) == bool(words)
    assert conflicting_numbers(text, language, text, language) == ()


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("(laughs) You did? [sighs] Fine.", "You did? Fine."),
        ("{\\an8}<i>♪ Run away ♪</i>", "Run away"),
        ("（笑）そうだね", "そうだね"),
        ("[door slams, sobbing]", ""),
        ("(He knows. He must know.)", "(He knows. He must know.)"),
        ("(Stop laughing!)", "(Stop laughing!)"),
        ("[/bold]", "[/bold]"),
        ("[suena un teléfono]", ""),
        ("# Run away #", "Run away"),
        ("- ANA: Hola. - DR. PÉREZ : ¿Qué?", "- Hola. - ¿Qué?"),
        ("Escucha: son las 10:30 en la ONU: ven.", "Escucha: son las 10:30 en la ONU: ven."),
        ("ALTO: NO PASAR", "ALTO: NO PASAR"),
        ("3 < 4 and 5 > 2", "3 < 4 and 5 > 2"),
        ("明 日 、 3 人 で　行 く 。", "明日、3人で行く。"),
        ("我 喜欢 New York 的 《红楼梦》", "我喜欢 New York 的《红楼梦》"),
        ("내일 다시 와", "내일 다시 와"),
        (
            "《もしもし》と彼は《《ほんとう》》に言った",
            "《もしもし》と彼は《《ほんとう》》に言った",
        ),
    ],
)
def test_directions_are_not_spoken(script, expected):
    assert strip_directions(script) == expected


@pytest.mark.parametrize(
    "marked",
    [
        "<ruby>宇宙<rt>そら</rt></ruby>",
        "<RUBY lang=ja><rb>宇宙</rb><rp>(</rp><rt class=a>そら</rt><rp>)</rp></RUBY>",
        "<ruby><rb>宇<rb>宙<rp>（<rt>そ<rt>ら<rp>）</ruby>",
        "<ruby=そら>宇宙</ruby>",
        "宇宙《そら》",
        "｜宇宙《そら》",
        "|宇宙《そら》",
        "宇宙（そら）",
        "{宇宙|そら}",
    ],
)
def test_ruby_is_set_apart_in_every_notation(marked):
    script = parse_script(f"あの{marked}へ｜行け《・・》")
    assert (script.spoken, script.ruby, script.tags) == ("あの宇宙へ行け", (("宇宙", "そら"),), ())


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "You promised to leave the little table", 10),
        ("es", "El día que quiero leer", 8),
        ("fr", "Elle chante une chanson", 5),
        ("cs", "Strč prst skrz krk", 4),
        ("ru", "Я тебя люблю", 5),
        ("el", "Καλημέρα", 4),
        ("ko", "안녕하세요", 5),
        ("hi", "नमस्ते किताब", 5),
        ("ar", "مرحبا", 3),
        ("ja", "東京でちょっと新聞", 12),
        ("zh", "我们有21个", 7),
        ("zh", "12个", 3),
        ("en", "5 km in 1984", 12),
        ("es", "hará -8", 6),
        ("hi", "200000", 2),
        ("ru", "5% 2 км", 9),
    ],
)
def test_syllables(language, text, expected):
    assert count_syllables(split_words(text, language), language) == expected
