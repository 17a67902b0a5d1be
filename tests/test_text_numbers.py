import json
from decimal import Decimal

import pytest

from dubjudge.evidence.text.numbers import conflicting_numbers, numbers_in
from dubjudge.evidence.text.spoken_forms import spell


@pytest.mark.parametrize(
    "language", ["en", "es", "fr", "de", "it", "pt", "nl", "cs", "pl", "ru", "ja", "zh", "ko"]
)
def test_spelled_numbers_are_read_back(language):
    for value in (21, 71, 77, 85, 99, 123, 380, 1984, 25_300, 2_500_000):
        text = spell(value, language).replace(",", "")
        assert [number.value for number in numbers_in(text, language)] == [value], text


@pytest.mark.parametrize(
    ("language", "text", "values"),
    [
        ("en", "1,500.25 or 2.5 million", ["1500.25", "2500000"]),
        ("de", "1.500,25 oder 1,500", ["1500.25", "1.5"]),
        ("en", "five six, twenty-one days", ["5", "6", "21"]),
        ("en", "Once there was no one.", []),
        ("es", "Un día llegaron once", ["11"]),
        ("fr", "dix pour cent", ["10"]),
        ("ja", "一緒に三人で九州へ", ["3"]),
        ("zh", "千万不要一起买三个", ["3"]),
        ("ko", "이 사람은 삼십분", ["30"]),
    ],
)
def test_numbers_are_told_from_ordinary_words(language, text, values):
    numbers = numbers_in(text, language)
    assert [number.value for number in numbers] == [Decimal(value) for value in values]
    assert all(text[number.start : number.end] == number.text for number in numbers)


@pytest.mark.parametrize(
    ("english", "language", "translation", "pair"),
    [
        ("press 1", "es", "marque 7", ("1", "7")),
        ("Press one for help", "es", "Marque siete para ayuda", ("one", "siete")),
        ("Press 4 or 6", "fr", "Appuyez sur six ou sur huit", ("4", "huit")),
        ("Press 4", "fr", "Appuyez sur un.", ("4", "un")),
        ("twenty-one euros", "es", "treinta y un euros", ("twenty-one", "treinta y un")),
        ("Room 105", "de", "Zimmer 15", ("105", "15")),
        ("It costs 50 euros", "es", "Cuesta 500 euros", ("50", "500")),
        ("three tickets", "ja", "切符を五枚", ("three", "五")),
    ],
)
def test_a_changed_number_conflicts(english, language, translation, pair):
    ((a, b),) = conflicting_numbers(english, "en", translation, language)
    assert (a.text, b.text) == pair


@pytest.mark.parametrize(
    ("english", "language", "translation"),
    [
        ("Wait 2 seconds", "es", "Espera un momento"),
        ("Wait 2 seconds", "zh", "等一下"),
        ("I did it once", "es", "Lo hice dos veces"),
        ("at 3 pm", "fr", "à 15 h"),
        ("at 3:30 pm", "de", "um 15.30 Uhr"),
        ("on 12/24", "de", "am 24.12."),
        ("H.323", "fr", "H 3 23"),
        ("room one oh five", "es", "habitación 105"),
        ("in nineteen eighty-four", "nl", "in 1984"),
        ("two point five", "de", "2,5"),
        ("ten miles away", "es", "a 16 kilómetros"),
        ("in two weeks", "fr", "dans quinze jours"),
        ("half past two", "de", "halb drei"),
        ("$5M", "es", "cinco millones"),
        ("5 million", "sv", "5 miljoner"),
        ("35,000 yen", "ja", "3万5000円"),
        ("Press 1 or 2", "es", "Marque 1"),
    ],
)
def test_a_faithful_translation_does_not_conflict(english, language, translation):
    assert conflicting_numbers(english, "en", translation, language) == ()
    assert conflicting_numbers(translation, language, english, "en") == ()


def test_real_translations_do_not_conflict(shared_data):
    lines = (shared_data / "lines" / "manifest.jsonl").read_text(encoding="utf-8").splitlines()
    keys = ("source_text", "source_language", "target_text", "target_language")
    rows = [[row[key] for key in keys] for row in map(json.loads, lines)]
    assert [row for row in rows if conflicting_numbers(*row)] == []


def test_the_tens_of_a_spelled_ordinal_are_no_conflict():
    assert conflicting_numbers("in the twenty eighth year", "en", "第28年", "zh") == ()
