"""Japanese and Chinese by sound, in Latin letters."""

import re
import threading
import unicodedata
from typing import NamedTuple

from dubjudge.evidence.text.folding import fold
from dubjudge.models import japanese

# The dictionary's first choice for these is a formal reading that dialogue seldom uses.
_EVERYDAY_READINGS = {"私": "ワタシ", "明日": "アシタ", "日本": "ニホン", "何": "ナニ"}
# A node points into the tagger's one buffer, which the next text overwrites.
_TAGGING = threading.Lock()


class Morpheme(NamedTuple):
    start: int
    end: int
    kana: str
    is_numeral: bool
    is_ending: bool  # an inflection, which is quoted with the word before it


def japanese_morphemes(text: str) -> list[Morpheme]:
    """Split an unbroken run of Japanese letters."""
    morphemes = []
    end = 0
    with _TAGGING:
        nodes = [(node.surface, node.feature) for node in japanese.tagger()(text)]
    for surface, feature in nodes:
        start = text.index(surface, end)
        end = start + len(surface)
        morphemes.append(
            Morpheme(
                start,
                end,
                kana=_EVERYDAY_READINGS.get(surface) or feature.pron or surface,
                is_numeral=feature.pos2 == "数詞",
                is_ending=feature.pos1 == "助動詞"
                or feature.pos2 == "接続助詞"
                or surface[0] in "ーっッゃゅょャュョ",
            )
        )
    return morphemes


def romanise_kana(kana: str) -> str:
    """Hepburn, with every long vowel doubled however it was spelled."""
    import jaconv

    hiragana = jaconv.kata2hira(unicodedata.normalize("NFKC", kana))
    letters = jaconv.kana2alphabet(hiragana.translate(str.maketrans("をづぢ", "おずじ")))
    letters = re.sub(r"([aeiou])[ー-]+", r"\1\1", letters).replace("xtsu", "")
    return fold(letters.replace("ー", "")).replace("ou", "oo").replace("ei", "ee")


def japanese_reading(text: str) -> str:
    return romanise_kana("".join(morpheme.kana for morpheme in japanese_morphemes(text)))


def chinese_readings(text: str) -> list[str]:
    """Toneless pinyin, one item per character."""
    from pypinyin import lazy_pinyin

    # A character with no reading stands for itself. The stubs omit that a list may be returned.
    syllables = lazy_pinyin(text, errors=list)  # type: ignore[arg-type]
    return [fold(syllable) for syllable in syllables]
