"""How fast a line is spoken, from the syllables in its spelling, and where it pauses."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import regex
from anyascii import anyascii

from dubjudge.core.spans import Seconds, Span, gaps_between
from dubjudge.evidence.reading import Reading
from dubjudge.evidence.text.words import Word, split_words

_VOWEL_GROUP = "[aeiouy]+"
_SLAVIC_NUCLEUS = "ou|au|[aeiouy]|(?<=[^aeiouy])[rl](?![aeiouy])"
_ONE_PER_VOWEL = "[aeiou]|y(?![aeiou])"
_NUCLEUS = {
    # A mora is a vowel, a closing n, or the first half of a doubled consonant.
    "ja": r"[aeiou]|n(?![aeiouy])|([^aeioun])(?=\1)|t(?=ch)",
    **dict.fromkeys(("zh", "yue"), "[aeiouv]+"),
    **dict.fromkeys(("es", "it", "gl"), "[iu]*[aeo][iuy]?|[iu]+|y(?![aeiou])"),
    **dict.fromkeys(("cs", "sk"), _SLAVIC_NUCLEUS),
    **dict.fromkeys(("sr", "hr", "bs", "sl", "mk"), "[aeiou]|(?<![aeiou])r(?![aeiou])"),
    **dict.fromkeys(("tr", "az", "sw", "id", "ms", "tl", "hu"), "[aeiou]"),
    **dict.fromkeys(("ru", "uk", "be", "bg"), _ONE_PER_VOWEL),
}
_SILENT_ENDING = {
    "en": r"(?<![^aeiouy]l)e$|(?<![td])ed$|(?<![szxcgh]|[^aeiouy]l)es$",
    "fr": r"(?<=[^aeiouyéè]|[qg]u)es?$",
}
_ABJAD = regex.compile(r"[\p{Arabic}\p{Hebrew}]")
_SOUTHEAST_ASIAN = regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")
_INDIC = regex.compile("[\u0900-\u0dff]")
_INDIC_SYLLABLE = regex.compile(r"\p{L}(?!\p{ccc=9})")
_DROPS_FINAL_VOWEL = ("hi", "mr", "bn", "pa", "gu", "ne", "as")
# Rough ratios for scripts that leave vowels, or the ends of syllables, unwritten.
SYLLABLES_PER_ABJAD_LETTER = 0.55
SYLLABLES_PER_SOUTHEAST_ASIAN_CONSONANT = 0.55
SYLLABLES_PER_DIGIT = 2


def count_syllables(words: Sequence[Word], language: str | None) -> int:
    total = sum(_count(word, language) for word in words)
    return max(round(total), 1) if words else 0


def _count(word: Word, language: str | None) -> float:
    spoken = word.spoken
    if spoken.isdecimal():
        return SYLLABLES_PER_DIGIT * len(spoken)
    if word.in_full:
        parts = Counter(word.in_full.replace("-", " ").split())
        return sum(
            times * _count(replace(part, in_full=""), language)
            for text, times in parts.items()
            for part in split_words(text, language)
        )
    if hangul_vowels := regex.findall("[\u1161-\u1175]", spoken):
        return len(hangul_vowels)
    if _ABJAD.search(spoken):
        return max(SYLLABLES_PER_ABJAD_LETTER * len(spoken), 1)
    if _SOUTHEAST_ASIAN.search(spoken):
        consonants = regex.findall(r"(?![เ-ไເ-ໄะาำະາຳ])\p{L}", spoken)
        return SYLLABLES_PER_SOUTHEAST_ASIAN_CONSONANT * len(consonants)
    if _INDIC.search(spoken):
        silent = language in _DROPS_FINAL_VOWEL and bool(
            regex.search(r"\p{InSC=Consonant}$", spoken)
        )
        return max(len(_INDIC_SYLLABLE.findall(spoken)) - silent, 1)
    if language != "ja" and regex.fullmatch(r"\p{Han}", word.text):
        return 1
    if regex.search(r"[\p{Hiragana}\p{Katakana}]", word.text):
        language = "ja"
    return _count_alphabetic(word, language)


def _count_alphabetic(word: Word, language: str | None) -> int:
    written = unicodedata.normalize("NFC", word.text.lower())
    if language != "ja" and (vowels := regex.findall("[аеёиоуыэюяіїєәөүұ]", written)):
        return len(vowels)
    letters = word.spoken
    if language in _SILENT_ENDING and regex.fullmatch(r"[\p{L}'’-]+", written):
        # Accents decide this ("chante", "chanté"), and the spoken form has lost them.
        letters = regex.sub(_SILENT_ENDING[language], "", written)
    nuclei = regex.findall(_NUCLEUS.get(language or "", _VOWEL_GROUP), anyascii(letters).lower())
    hiatus = len(regex.findall("[aeo][íú]|[íú][aeo]", written)) if language in ("es", "pt") else 0
    return max(len(nuclei) + hiatus, 1)


# Syllables (morae in Japanese) per second of read speech, after Pellegrino, Coupé and Marsico
# (2011). Only their ratios are used. Other languages are taken to lie in the middle.
READ_SPEECH_RATES = {"en": 6.19, "es": 7.82, "fr": 7.18, "ja": 7.84, "zh": 5.18}
MIDDLE_RATE = 6.5
# Acted lines run at about this share of those rates.
ACTED_SHARE = 0.78
# With fewer, one drawn-out vowel sets the rate.
MIN_SYLLABLES = 4
# Translation moves a pause by up to this share of the line, but never by more than a few seconds.
MAX_PAUSE_MOVE_SHARE = 0.25
PAUSE_MOVE_RANGE_S = (0.5, 3.0)


@dataclass(frozen=True)
class Pace:
    syllables: int
    syllables_per_s: float  # pauses left out
    relative: float  # to what is usual in the language: 1 is ordinary
    unit: str

    @property
    def in_words(self) -> str:
        return f"{self.syllables_per_s:.1f} {self.unit}/s"

    @property
    def is_measurable(self) -> bool:
        return self.syllables >= MIN_SYLLABLES


def measure_pace(said: Reading, speech: Sequence[Span]) -> Pace:
    syllables = count_syllables(said.words, said.language)
    per_s = syllables / sum(span.duration_s for span in speech)
    usual = READ_SPEECH_RATES.get(said.language, MIDDLE_RATE) * ACTED_SHARE
    return Pace(syllables, per_s, per_s / usual, "morae" if said.language == "ja" else "syllables")


def pair_pauses(
    reference: Sequence[Span], dub: Sequence[Span]
) -> list[tuple[Span | None, Span | None]]:
    """Each gap in the reference's speech with the dub's gap that answers it, or with None.

    Gaps are placed by the share of the speech that comes before them, so that a slower take, or
    one long pause, does not move all the others.
    """
    import numpy as np
    from scipy.optimize import linear_sum_assignment

    wanted, given = gaps_between(reference), gaps_between(dub)
    speaking_s = sum(span.duration_s for span in reference)
    reach_s = float(np.clip(MAX_PAUSE_MOVE_SHARE * speaking_s, *PAUSE_MOVE_RANGE_S))
    moves_s = np.abs(np.subtract.outer(_places(reference), _places(dub))) * speaking_s
    shared_s = np.minimum.outer([g.duration_s for g in wanted], [g.duration_s for g in given])
    worth = np.where(moves_s <= reach_s, shared_s * (1 - 0.5 * moves_s / reach_s), 0)
    answers = {
        int(i): int(j) for i, j in zip(*linear_sum_assignment(-worth), strict=True) if worth[i, j]
    }
    answered = [(gap, given[answers[i]] if i in answers else None) for i, gap in enumerate(wanted)]
    return [*answered, *((None, gap) for j, gap in enumerate(given) if j not in answers.values())]


def time_at_share(speech: Sequence[Span], share: float) -> Seconds:
    """The moment by which that share of the speech has been spoken."""
    left_s = share * sum(span.duration_s for span in speech)
    for span in speech:
        if left_s <= span.duration_s:
            return span.start_s + left_s
        left_s -= span.duration_s
    return speech[-1].end_s


def share_before(speech: Sequence[Span], time_s: Seconds) -> float:
    before = Span(0.0, time_s)
    return sum(s.overlap_s(before) for s in speech) / sum(s.duration_s for s in speech)


def _places(speech: Sequence[Span]) -> list[float]:
    return [share_before(speech, gap.start_s) for gap in gaps_between(speech)]
