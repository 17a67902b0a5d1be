"""What Unicode's locale data (CLDR) says of each language's numbers and units."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from unicode_rbnf.engine import RbnfEngine, RbnfError

TABLE = Path(__file__).with_name("locales.json")  # written by scripts/write_locales.py
# The size of each unit, by CLDR's name for it.
_SIZES = {
    "length": "kilometer:1e3 meter:1 centimeter:.01 millimeter:.001 mile:1609.344 yard:.9144 "
    "foot:.3048 inch:.0254 nautical-mile:1852 mile-scandinavian:10000.1",
    "speed": "kilometer-per-hour:1e3 mile-per-hour:1609.344 knot:1852",
    "area": "square-kilometer:1e6 hectare:1e4 square-meter:1 square-mile:2589988 acre:4046.86 "
    "square-foot:.0929",
    "mass": "tonne:1e3 kilogram:1 gram:.001 milligram:1e-6 ton:907.18 stone:6.35 pound:.4536 "
    "ounce:.02835",
    "volume": "liter:1 milliliter:.001 gallon:3.785 pint:.52",  # between the US and British pints
    "duration": "century:36525 decade:3652.5 year:365.25 month:30.4375 week:7 day:1 hour:.0416667 "
    "minute:.000694444 second:.0000115741",
    "digital": "terabyte:1e12 gigabyte:1e9 megabyte:1e6 kilobyte:1e3",
    "power": "gigawatt:1e9 megawatt:1e6 kilowatt:1e3 watt:1 horsepower:745.7",
    "concentr": "tenth:.1 percent:.01 permille:.001",
    "temperature": "generic:1 celsius:1 fahrenheit:1",
}
SIZES = {
    f"{dimension}-{name}": float(size)
    for dimension, entries in _SIZES.items()
    for name, size in (entry.split(":") for entry in entries.split())
}
# Other regions and scripts add words. The first has the last say.
_CODES = {
    "en": "en en_GB en_IN",
    "fr": "fr fr_BE fr_CH",
    "de": "de de_CH",
    "pt": "pt pt_PT",
    "sr": "sr sr_Latn",
    "zh": "zh zh_Hant",
    "tl": "fil",
    "jw": "jv",
}

# What people say and CLDR lacks, as meaning:form,form. A meaning is a unit, a value, a symbol or:
#   <.5, >.5    a fraction said before or after the number to which it is added
#   /3          a denominator
#   x12         a multiplier that may also be something else
#   less        a minus that also compares or subtracts; `bound` lists where it surely does
#   below       words after a number, or around its "#", that make it negative
_EVERYDAY = {
    "en": "and:and &:and +:plus o'clock:o'clock minus:minus,negative below:below_zero 0:nought "
    "1e5:lakhs 1e7:crores 1e9:bn <.5:half,half_a,half_an,half_past <.25:quarter_past,quarter_of_a "
    "<-.25:quarter_to >.5:and_a_half >.25:and_a_quarter /4:quarter,quarters x12:dozen x20:score "
    "x1000:grand money-dollar:dollars,bucks money-pound:pounds,quid mass-pound:pounds,lbs "
    "mass-kilogram:kilograms,kilo,kilos temperature-generic:degrees clock-am:am clock-pm:pm",
    "es": "and:y &:y +:más o'clock:y point:coma,punto,con less:menos below:bajo_cero "
    "bound:al_menos,lo_menos,o_menos 1:un,una 21:veintiún 100:ciento 1e9:millardo,millardos "
    "<.5:medio,media >.5:y_medio,y_media >.25:y_cuarto >-.25:menos_cuarto /3:tercio,tercios "
    "x12:docena,docenas mass-kilogram:kilos,kilo clock-am:de_la_mañana,de_la_madrugada "
    "clock-pm:de_la_tarde",
    "fr": "and:et &:et +:plus o'clock:heures,heure,h less:moins below:sous_zéro,dessous_de_zéro "
    "bound:au_moins,du_moins,ou_moins 80:quatre_vingt 100:cents <.5:demi,demie >.25:et_quart "
    ">.5:et_demi,et_demie >-.25:moins_le_quart /3:tiers /4:quart,quarts x12:douzaine,douzaines "
    "mass-kilogram:kilos,kilo",
    "de": "and:und &:und +:plus o'clock:Uhr below:unter_null 2:zwo 1.5:anderthalb <-.5:halb "
    "<.5:halbe,halben <.25:viertel_nach <-.25:viertel_vor <-.75:viertel >.5:einhalb,undeinhalb "
    "x12:dutzend mass-kilogram:Kilo",
    "it": "and:e &:e +:più o'clock:e less:meno below:sotto_zero,sottozero,sotto_lo_zero "
    "bound:o_meno 1:un 80:ttanta 8:tto <.5:mezzo,mezza >.5:e_mezzo,e_mezza >.25:e_un_quarto "
    ">-.25:meno_un_quarto x12:dozzina,dozzine concentr-percent:per_cento mass-kilogram:chili,chilo",
    "pt": "and:e &:e +:mais o'clock:e less:menos below:abaixo_de_zero,negativos 14:quatorze "
    "bound:pelo_menos,ao_menos,ou_menos 100:cento <.5:meio,meia >.5:e_meio,e_meia /3:terço,terços "
    "x12:dúzia,dúzias mass-kilogram:quilos,quilo",
    "nl": "and:en &:en +:plus o'clock:uur minus:min,minus below:onder_nul 1:één 1.5:anderhalf "
    "<-.5:half <.25:kwart_over <-.25:kwart_voor >.5:en_een_half /4:kwart x12:dozijn "
    "mass-kilogram:kilo temperature-generic:graden,graad",
    "cs": "&:a +:plus point:celých,celá,celé below:pod_nulou,mrazu 1:jednu,jednoho,jedné "
    "2:dvou,dvěma 3:tří,třech,třemi 4:čtyř,čtyřech 5:pěti 6:šesti 7:sedmi 8:osmi 9:devíti "
    "10:deseti 20:dvaceti 30:třiceti <.5:půl >.5:a_půl",
    "pl": "&:i +:plus point:przecinek below:poniżej_zera,mrozu 1.5:półtora,półtorej <.5:pół "
    "<-.5:wpół_do >.5:i_pół",
    "ru": "&:и +:плюс point:целых,целая,запятая below:ниже_нуля,мороза 2:двое 3:трое 4:четверо "
    "1.5:полтора,полторы <.5:пол <-.5:пол,половина,половине >.5:с_половиной /3:треть,трети "
    "/4:четверть,четверти",
    "hi": "minus:माइनस below:शून्य_से_#_नीचे 5:पांच 6:छः 1.5:डेढ़ 2.5:ढाई <.5:साढ़े,आधा,आधे "
    "<.25:सवा <-.25:पौने 1e6:मिलियन 1e9:बिलियन 1e12:ट्रिलियन concentr-percent:प्रतिशत,फ़ीसदी "
    "o'clock:बजे",
    "ar": "and:و below:تحت_الصفر 2:اثنين,اثنتين 3:ثلاث 4:أربع 5:خمس 6:ست 7:سبع 8:ثماني 9:تسع "
    "10:عشر 20:عشرين 30:ثلاثين 40:أربعين 50:خمسين 100:مئة "
    "200:مئتان,مئتين 1e3:ألفا",
    "hu": "2:két",
    "ro": "and:și 1:o,un 100:sută",
    "th": "1:เอ็ด",
    "he": "and:ו below:מתחת_לאפס 1e3:אלפים",
    "tr": "below:sıfırın_altında_# <.5:yarım >.5:buçuk money-dollar:dolar money-lira:lira "
    "money-yen:yen",
    "ja": "&:アンド +:プラス o'clock:時 point:点 below:氷点下#,零下# 0:零 <.5:半 >.5:半 "
    "money-yuan:元 clock-am:午前#,朝# clock-pm:午後# length-kilometer:キロメートル,キロ "
    "mass-kilogram:キログラム,キロ concentr-tenth:割 duration-year:年,周年",
    "zh": "&:和 +:加 o'clock:点,點,时,時 below:零下# <.5:半 >.5:半,个半,個半 money-yuan:元,块,塊 "
    "concentr-percent:百分之# concentr-tenth:成 clock-am:上午#,早上#,凌晨# clock-pm:下午#,晚上# "
    "length-kilometer:公里,千米 duration-year:年,周年,週年",
    "ko": "&:앤 +:플러스 o'clock:시 below:영하_# 0:공 concentr-percent:퍼센트 money-yen:엔 "
    "clock-am:오전_# clock-pm:오후_#",
}


@dataclass(frozen=True)
class Locale:
    decimal_mark: str = "."
    scales: dict[str, int] = field(default_factory=dict)  # "Millionen"
    short_scales: dict[str, int] = field(default_factory=dict)  # "Mio"
    units: dict[str, str] = field(default_factory=dict)  # names joined by "|", the usual one first
    short_units: dict[str, str] = field(default_factory=dict)


def cldr_codes(language: str) -> list[str]:
    return _CODES.get(language, language).split()


@cache
def locale_of(language: str | None) -> Locale:
    return Locale(**json.loads(TABLE.read_bytes()).get("zh" if language == "yue" else language, {}))


@cache
def names_in(language: str | None) -> dict[str, list[str]]:
    """The words for each unit, sign and other meaning, the usual one first."""
    entries = _EVERYDAY.get("zh" if language == "yue" else language or "", "").split()
    names = {
        meaning: forms.replace("_", " ").split(",")
        for meaning, forms in (entry.split(":") for entry in entries)
    }
    for unit, forms in locale_of(language).units.items():
        names.setdefault(unit, []).extend(forms.split("|"))
    two, five = ("|".join(map(re.escape, spellings(n, language))) for n in (2, 5))
    for meaning, number, frame in (
        ("minus", "-5", rf"(.+?)\s*(?:{five})"),
        ("point", "2.5", rf"(?:{two})\s*(\S+?)\s*(?:{five})"),
    ):
        if found := re.fullmatch(frame, next(spellings(number, language), "")):
            names.setdefault(meaning, []).append(found[1])
    return names


def spellings(number: int | str, language: str | None, form: str = "cardinal") -> Iterator[str]:
    """The number in each gender and case, the plainest first. `form` may also be "ordinal"."""
    for engine, rules in _rule_sets(language, form):
        with suppress(RbnfError):
            words = "".join(engine.iter_format_number(number, rules))
            if words and not any(map(str.isdecimal, words)):
                yield words.replace("\xad", "").replace("\u200b", "")


@cache
def _rule_sets(language: str | None, form: str) -> list[tuple[RbnfEngine, str]]:
    known = RbnfEngine.get_supported_languages()
    starts = (f"spellout-{form}", *["spellout-numbering"] * (form == "cardinal"))
    return [
        (engine, name)
        for engine in (RbnfEngine.for_language(x) for x in cldr_codes(language or "") if x in known)
        for name in sorted(engine.rulesets, key=lambda name: name != "spellout-numbering")
        if name.startswith(starts)
        and not engine.rulesets[name].is_private
        # The numerals for cheques are also everyday words, and the others mix in digits or nouns.
        and not any(kind in name for kind in ("financial", "year", "days", "verbose"))
    ]
