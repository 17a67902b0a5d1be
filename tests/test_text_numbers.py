import json
from decimal import Decimal

import pytest

from dubjudge.evidence.text.numbers import conflicting_numbers, numbers_in
from dubjudge.evidence.text.spoken_forms import spell


@pytest.mark.parametrize(
    "language",
    [
        "en",
        "es",
        "fr",
        "de",
        "it",
        "pt",
        "nl",
        "cs",
        "pl",
        "ru",
        "ja",
        "zh",
        "ko",
        "hi",
        "tr",
        "sv",
        "el",
        "vi",
        "id",
        "uk",
    ],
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


# English, the other language, and the text in it.
SAME_AMOUNTS = """
It is -8 degrees|es|Hace ocho grados bajo cero
It is -8 degrees|es|Hace menos ocho grados
It is minus eight|de|Es sind −8 Grad
It is -8°C|ja|気温は氷点下8度です
It is -8°C|zh|气温零下八度
It is -8°C|ru|На улице восемь градусов мороза
It is -8°C|tr|Hava sıfırın altında sekiz derece
It is -8°C|sv|Det är åtta grader under noll
It is -8°C|sv|Det är åtta minusgrader
It is -8°C|ko|영하 8도입니다
It is eight below|fr|Il fait -8
at least 8 degrees|es|al menos 8 grados
all but three|es|todos menos tres
- How many? -8.|es|¿Cuántos? Ocho.
5-8 people|fr|de 5 à 8 personnes
ten minus three|de|10 - 3
the F-35|de|die F35
200,000 people|hi|2 लाख लोग
250,000 people|hi|ढाई लाख लोग
350,000 people|hi|साढ़े तीन लाख लोग
30 million|hi|३ करोड़
200,000 people|en|2 lakh people
200,000 people|hi|2,00,000 लोग
200,000 people|tr|200 bin kişi
200,000 people|tr|iki yüz bin kişi
200,000 people|ar|٢٠٠ ألف شخص
200,000 people|th|สองแสนคน
200,000 people|th|2 แสนคน
200,000 people|ko|20만 명
200,000 people|ko|이십만명
200,000 people|vi|hai trăm nghìn người
200,000 people|bn|২ লাখ মানুষ
200,000 people|ta|2 லட்சம் பேர்
200,000 people|ur|2 لاکھ لوگ
200,000 people|sw|watu elfu 200
200,000 people|ru|200 тыс. человек
200,000 people|id|200 ribu orang
200,000 people|fi|kaksisataatuhatta ihmistä
25,000|zh|两万五
120 million|ja|1億2000万
3 billion|es|3 mil millones
3 billion|es|3.000 millones
3 billion|de|3 Mrd.
3 billion|pt|3 bilhões
3 billion|pt|três mil milhões
3 billion|zh|30亿
3 trillion|es|tres billones
3 trillion|zh|3万亿
1.5 million|es|un millón y medio
1.5 million|es|millón y medio
half a million|de|500.000
half a million|de|eine halbe Million
2.5 million|de|zweieinhalb Millionen
two and a half hours|es|150 minutos
two and a half hours|es|dos horas y media
two and a half hours|zh|两个半小时
two and a half hours|sv|två och en halv timme
an hour and a half|de|90 Minuten
1 hour 30 minutes|de|90 Minuten
half an hour|de|30 Minuten
12.75 kilos|es|doce coma setenta y cinco kilos
$12.75|es|doce dólares con setenta y cinco
$12.75|en|twelve dollars and seventy-five cents
12.75|ar|١٢٫٧٥
12.75|zh|十二点七五
12.75|ru|двенадцать целых семьдесят пять сотых
5 miles|es|8 km
5 miles|ja|8キロ
100 yards|de|100 Meter
6 feet 2 inches|fr|1,88 m
60 miles an hour|de|100 km/h
70 degrees|de|21 Grad
98.6°F|de|37 °C
10 pounds|fr|4,5 kilos
10 pounds|fr|10 livres
$5|es|4,50 €
2 km|de|2000 Meter
50%|tr|yüzde elli
50%|tr|%50
50%|zh|百分之五十
30%|ja|3割
20% off|zh|打八折
ten percent|it|dieci per cento
at 3 pm|de|um 15:00 Uhr
at 3 pm|es|a las tres de la tarde
at 3 pm|es|a las 15
at 3 pm|zh|下午三点
at 3 pm|ja|15時に
at 3:30 pm|ja|午後3時半に
at 3:15|zh|三点十五分
at 4:50|es|a las cinco menos diez
at ten to five|fr|à 16h50
at quarter to three|de|um 2:45
at half past two|nl|om half drie
at half past two|sv|halv tre
at half past two|ru|в половине третьего
at half past two|cs|v půl třetí
at 8 o'clock|fr|à 20 heures
at eight|de|um 20 Uhr
in 1984|zh|一九八四年
in twenty twenty|de|2020
in twenty oh five|de|2005
the 14th century|fr|le XIVe siècle
Henry VIII|es|Enrique octavo
the third floor|de|im zweiten Stock
the third time|ru|в 3-й раз
two thirds|zh|三分之二
two thirds|de|2/3
three quarters|de|75 %
2½ cups|de|2,5 Tassen
1 1/2 cups|de|1,5 Tassen
two dozen eggs|de|24 Eier
five grand|de|5000
between one hundred and two hundred|de|zwischen 100 und 200
2 to 3 million|zh|200万到300万
thirty seconds|es|treinta segundos
a thirty-second ad|es|un anuncio de 30 segundos
three days|ru|три дня
I am 25 years old|ja|25歳です
24 hours|es|un día
48 hours|es|dos días
six months|de|ein halbes Jahr
15 minutes|fr|un quart d'heure
45 minutes|fr|trois quarts d'heure
45 minutes|es|tres cuartos de hora
the '80s|de|die 1980er
5 pounds|zh|5磅
10 pounds|zh|九斤
"""
OTHER_AMOUNTS = """
It is -8 degrees|es|Hace 8 grados
It is 8 degrees|es|Hace menos ocho grados
It is eight degrees below zero|de|Es sind acht Grad
It is -8°C|ja|気温は8度です
The balance is -$50|de|Der Saldo ist 50 $
3 billion|es|3 billones
3 billion|de|drei Billionen
3 billion|fr|3 billions
3 billion|zh|3亿
3 billion|nl|3 biljoen
3 billion|sv|3 biljoner
3 million|hi|3 लाख
200,000|ja|200万
200,000|ko|2만 명
200,000|tr|20 bin
200,000|th|สองหมื่นคน
12.75 kilos|es|1275 kilos
12.75 kilos|es|1.275 kilos
12.75 kilos|es|mil doscientos setenta y cinco kilos
1,500 metres|de|1,500 Meter
1.5 litres|fr|15 litres
2.5|de|zwei
5 miles|es|5 km
10 miles|de|zehn Kilometer
5 miles|es|80 km
5 km|de|5 Meter
5 kg|ru|5 граммов
5 kg|ja|5キロメートル
20°C|de|20 °F
$5|es|5 euros
500 dollars|ja|500円
5 million dollars|es|5 millones de euros
three days|de|drei Wochen
ten minutes|zh|十个小时
ten minutes|es|diez segundos
at 3 pm|de|um 17 Uhr
at 3 am|de|um 15:00 Uhr
at 3 pm|es|a las 3 de la mañana
at 3 pm|fr|à 3 heures du matin
at 3 pm|ja|午前3時
half past two|de|halb zwei
the third door|es|la quinta puerta
the third door|de|die vierte Tür
two thirds|de|zwei Fünftel
three tickets|tr|beş bilet
three tickets|hi|पाँच टिकट
three tickets|sv|fem biljetter
three tickets|ar|خمس تذاكر
three tickets|el|πέντε εισιτήρια
three tickets|ko|표 다섯 장
one ticket|es|dos billetes
50%|tr|yüzde on beş
in 1984|zh|一九八五年
in 1984|es|en 1948
Room 12|hi|कमरा २१
twenty apples|es|veintiuna manzanas
5 percent|de|5 Euro
"""


@pytest.mark.parametrize("rows", [SAME_AMOUNTS, OTHER_AMOUNTS], ids=["same", "other"])
def test_an_amount_is_a_value_a_sign_and_a_unit(rows):
    for english, language, text in (row.split("|") for row in rows.strip().splitlines()):
        forth = conflicting_numbers(english, "en", text, language)
        back = conflicting_numbers(text, language, english, "en")
        assert bool(forth) == bool(back) == (rows is OTHER_AMOUNTS), (english, text)


@pytest.mark.parametrize(
    ("english", "spanish", "pair"),
    [
        ("It is -8 degrees here", "Aquí hace 8 grados", ("-8 degrees", "8 grados")),
        ("Walk 5 miles north", "Camina 5 km al norte", ("5 miles", "5 km")),
        ("The 3 of us paid 1200", "Pagamos 1300", ("1200", "1300")),
    ],
)
def test_the_words_at_fault_are_quoted(english, spanish, pair):
    ((wanted, given),) = conflicting_numbers(english, "en", spanish, "es")
    assert (wanted.text, given.text) == pair
    assert spanish[given.start : given.end] == given.text


def test_a_month_is_not_set_against_the_number_in_a_name():
    assert conflicting_numbers("7月的疫情", "zh", "COVID-19 in July", "en") == ()
