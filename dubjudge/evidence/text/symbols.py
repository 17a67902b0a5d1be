"""What symbols and abbreviations are called aloud. In other languages a symbol is unspoken."""

SPOKEN_SYMBOLS = "%€$£¥&+°"
_COLUMNS = SPOKEN_SYMBOLS + "."
_NAMES = {
    "en": "percent|euros|dollars|pounds|yen|and|plus|degrees|point",
    "es": "por ciento|euros|dólares|libras|yenes|y|más|grados|coma",
    "fr": "pour cent|euros|dollars|livres|yens|et|plus|degrés|virgule",
    "de": "Prozent|Euro|Dollar|Pfund|Yen|und|plus|Grad|Komma",
    "it": "per cento|euro|dollari|sterline|yen|e|più|gradi|virgola",
    "pt": "por cento|euros|dólares|libras|ienes|e|mais|graus|vírgula",
    "nl": "procent|euro|dollar|pond|yen|en|plus|graden|komma",
    "cs": "procent|eur|dolarů|liber|jenů|a|plus|stupňů|celých",
    "pl": "procent|euro|dolarów|funtów|jenów|i|plus|stopni|przecinek",
    "ru": "процентов|евро|долларов|фунтов|иен|и|плюс|градусов|целых",
    "ja": "パーセント|ユーロ|ドル|ポンド|円|アンド|プラス|度|点",
    "zh": "百分之|欧元|美元|英镑|元|和|加|度|点",
    "ko": "퍼센트|유로|달러|파운드|엔|앤|플러스|도|점",
}
_HOUR_WORDS = {"en": "o'clock", "es": "y", "fr": "heures", "de": "Uhr", "it": "e", "pt": "e"}
_HOUR_WORDS |= {"nl": "uur", "ja": "時", "zh": "点", "ko": "시"}
_ABBREVIATIONS = {
    "en": "mr:mister mrs:missus ms:miz dr:doctor st:saint st:street ok:okay vs:versus "
    "etc:etcetera km:kilometers kg:kilograms",
    "es": "sr:señor sra:señora srta:señorita dr:doctor dra:doctora ud:usted uds:ustedes "
    "etc:etcétera km:kilómetros kg:kilos h:horas",
    "fr": "m:monsieur mme:madame mlle:mademoiselle dr:docteur st:saint etc:etcétéra "
    "km:kilomètres kg:kilos h:heures",
    "de": "hr:Herr fr:Frau dr:Doktor nr:Nummer usw:undsoweiter km:Kilometer kg:Kilo",
    "it": "sig:signor dott:dottor ecc:eccetera km:chilometri kg:chili",
    "pt": "sr:senhor sra:senhora dr:doutor dra:doutora km:quilômetros kg:quilos",
    "nl": "dhr:meneer mevr:mevrouw dr:dokter enz:enzovoort ok:oké km:kilometer kg:kilo",
}


def long_forms(word: str, language: str | None) -> list[str]:
    """What `word` stands for, if it is a common abbreviation."""
    entries = (entry.split(":") for entry in _ABBREVIATIONS.get(language or "", "").split())
    return [full for short, full in entries if short == word.lower()]


def symbol_name(symbol: str, language: str | None) -> str:
    """The name of one of SPOKEN_SYMBOLS, of the decimal mark "." or of the ":" in a time."""
    if symbol == ":":
        return _HOUR_WORDS.get(language or "", "")
    if language not in _NAMES:
        return ""
    return _NAMES[language].split("|")[_COLUMNS.index(symbol)]
