"""The value of numbers that are written out in words."""

from collections.abc import Sequence
from functools import cache

from dubjudge.evidence.text.folding import fold
from dubjudge.evidence.text.numerals import spell

AND = -1  # stands for the "and" in "a hundred and five"
# Inflected and short forms that the speller does not produce, as value:form,form.
_OTHER_FORMS = {
    "en": "-1:and 100:hundred 1e3:thousand 1e6:million 1e9:billion",
    "es": "-1:y 1:un,una 21:veintiún,veintiuna 100:ciento 200:doscientas 300:trescientas "
    "400:cuatrocientas 500:quinientas 600:seiscientas 700:setecientas 800:ochocientas "
    "900:novecientas 1e6:millón,millones",
    "fr": "-1:et 1:une 70:septante 20:vingts 80:quatrevingt,huitante 90:nonante 100:cents "
    "1e6:million,millions 1e9:milliard,milliards",
    "de": "-1:und 1:ein,eine,einen,einem,einer 2:zwo 100:hundert 1e3:tausend "
    "1e6:million,millionen 1e9:milliarde,milliarden",
    "it": "-1:e 1:un,una 80:ttanta 1e3:mila 1e6:milione,milioni 1e9:miliardo,miliardi",
    "pt": "-1:e 1:uma 2:duas 14:quatorze 16:dezesseis 17:dezessete 19:dezenove 100:cento "
    "200:duzentas 300:trezentas 500:quinhentas 1e6:milhão,milhões 1e9:bilhão,bilhões",
    "nl": "-1:en 1e6:miljoen 1e9:miljard",
    "cs": "1:jeden,jedno,jednu,jednoho,jedné 2:dvě,dvou,dvěma 3:tří,třech,třemi 4:čtyř,čtyřech "
    "5:pěti 6:šesti 7:sedmi 8:osmi 9:devíti 10:deseti 20:dvaceti 30:třiceti 1e3:tisíce "
    "1e6:milion,miliony,milionů 1e9:miliarda,miliardy,miliard",
    "pl": "1:jedna,jedno,jednego,jednej 2:dwie,dwóch,dwaj,dwoma 3:trzech,trzej 4:czterech "
    "5:pięciu 6:sześciu 7:siedmiu 8:ośmiu 9:dziewięciu 10:dziesięciu 20:dwudziestu "
    "1e3:tysiące,tysięcy 1e6:milion,miliony,milionów 1e9:miliard,miliardy,miliardów",
    "ru": "1:одна,одно,одну,одного,одной 2:две,двух,двое 3:трёх,трое 4:четырёх 5:пяти 6:шести "
    "7:семи 8:восьми 9:девяти 10:десяти 20:двадцати 30:тридцати 1e3:тысяча,тысячи,тысяч,тысячу "
    "1e6:миллион,миллиона,миллионов 1e9:миллиард,миллиарда,миллиардов",
    "ko": "0:공 1:하나,한 2:둘,두 3:셋,세 4:넷,네 5:다섯 6:여섯 7:일곱 8:여덟 9:아홉 10:열 "
    "20:스물,스무 30:서른 40:마흔 50:쉰 1e4:만 1e8:억",
}
_IDEOGRAPHS = {character: value for value, character in enumerate("零一二三四五六七八九十")}
_IDEOGRAPHS |= {"〇": 0, "两": 2, "兩": 2, "百": 100, "千": 1000, "万": 10**4, "萬": 10**4}
_IDEOGRAPHS |= {"亿": 10**8, "億": 10**8}
# Longer than any number that is written as one word.
MAX_LETTERS = 100


def split_number_word(word: str, language: str | None) -> list[int] | None:
    """The values of a word's parts ("dreihundertzwei": 300, 2), or None if it is no number."""
    letters = fold(word, language)
    return _split(letters, _lexicon(language)) if len(letters) <= MAX_LETTERS else None


def combine(parts: Sequence[int]) -> int | None:
    """The number that the parts make together, or None if they are not one ("five six")."""
    if not parts or AND in (parts[0], parts[-1]):
        return None
    terms: list[int] = []
    for part in parts:
        if part == AND or (part == 0 and terms and terms[-1] >= 100):
            continue
        if part in (10, 100, 1000, 10**4, 10**6, 10**8, 10**9) and terms and terms[-1] < part:
            count = 0
            while terms and terms[-1] < part:
                count += terms.pop()
            part *= count
        # A term fits only in the zeros that end the one before it.
        if terms and not (part and terms[-1] and terms[-1] % 10 ** len(str(part)) == 0):
            return None
        terms.append(part)
    return sum(terms)


def _split(letters: str, lexicon: dict[str, int]) -> list[int] | None:
    if letters in lexicon:
        return [lexicon[letters]]
    for length in range(len(letters) - 1, 0, -1):
        if letters[:length] in lexicon:
            rest = _split(letters[length:], lexicon)
            return [lexicon[letters[:length]], *rest] if rest else None
    return None


@cache
def _lexicon(language: str | None) -> dict[str, int]:
    if language in ("ja", "zh", "yue"):
        return _IDEOGRAPHS
    # Elsewhere only digits count: number words that double as ordinary ones would mislead.
    if language not in _OTHER_FORMS:
        return {}
    values = [*range(100), *range(100, 1001, 100)]
    lexicon = {fold(spell(value, language) or "", language): value for value in values}
    for entry in _OTHER_FORMS[language].split():
        value, forms = entry.split(":")
        lexicon |= {fold(form, language): int(float(value)) for form in forms.split(",")}
    return lexicon
