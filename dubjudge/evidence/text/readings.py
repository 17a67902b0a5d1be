"""Japanese and Chinese by sound, in Latin letters."""

import re
import threading
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from dubjudge.evidence.text.folding import fold
from dubjudge.models import japanese

# The dictionary's first choice for these is a formal reading that dialogue seldom uses.
_EVERYDAY_READINGS = {"私": "ワタシ", "明日": "アシタ", "日本": "ニホン", "何": "ナニ"}
# A node points into the tagger's one buffer, which the next text overwrites.
_TAGGING = threading.Lock()
# Nobody slips into a reading that a character has in a smaller share of the dictionary's words.
MIN_READING_SHARE = 0.05
HOMOPHONES_TRIED = 2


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


def chinese_polyphones(text: str) -> Iterator[tuple[int, str, str]]:
    """The place, the right pinyin and a wrong one, for each character that has two sounds.

    Only those inside a word of the dictionary count, since it merely guesses at one alone.
    """
    from pypinyin.constants import PHRASES_DICT
    from pypinyin.seg.mmseg import seg

    start = 0
    for word in seg.cut(text):
        for index, (right, *also_right) in enumerate(PHRASES_DICT.get(word, ())):
            uses = _readings_in_words()[word[index]]
            for wrong, count in uses.items():
                is_usual = count >= MIN_READING_SHARE * uses.total()
                if is_usual and fold(wrong) != fold(right) and not also_right:
                    yield start + index, right, wrong
        start += len(word)


@cache
def chinese_homophones(pinyin: str) -> list[str]:
    """The commonest characters that have this sound and no other."""
    uses = _readings_in_words()
    sure = (c for c, own in uses.items() if pinyin in own and len(set(map(fold, own))) == 1)
    return sorted(sure, key=lambda character: -uses[character][pinyin])[:HOMOPHONES_TRIED]


@cache
def _readings_in_words() -> dict[str, Counter[str]]:
    from pypinyin.constants import PHRASES_DICT

    uses: dict[str, Counter[str]] = defaultdict(Counter)
    for word, readings in PHRASES_DICT.items():
        for character, (reading, *_) in zip(word, readings, strict=False):
            uses[character][reading] += 1
    return dict(uses)
