"""The words in which two dubs of one line differ."""

from difflib import SequenceMatcher

from dubjudge.evidence.reading import Reading
from dubjudge.judges.acoustic.opinion import Opinion
from dubjudge.judges.acoustic.wording import quote
from dubjudge.models.whisper import scale as whisper

MAX_DIFFERENCES = 2


def differing_words(a: Opinion, b: Opinion) -> tuple[str, str] | None:
    """Each dub's own words, quoted; None if they say the same, as far as was surely heard."""
    if not (a.words and b.words):
        return None
    if a.words.text > b.words.text:  # the matcher is not symmetric, and a swap must mirror
        return (found := differing_words(b, a)) and found[::-1]
    of_a, of_b = ([word.spoken for word in reading.words] for reading in (a.words, b.words))
    differences = []
    for tag, *edges in SequenceMatcher(None, of_a, of_b, autojunk=False).get_opcodes():
        runs = [(a.words, range(*edges[:2])), (b.words, range(*edges[2:]))]
        first, second = ("".join(own.words[i].spoken for i in run) for own, run in runs)
        is_sure = all(
            opinion.has_script or own.timed[index].confidence >= whisper.SURE_WORD
            for opinion, (own, run) in zip((a, b), runs, strict=True)
            for index in run
        )
        if tag != "equal" and first != second and is_sure:
            reach = int(tag != "replace")  # a word that one lacks is shown beside its neighbours
            differences.append((len(first + second), [_around(*each, reach) for each in runs]))
    longest = sorted(differences, key=lambda each: -each[0])[:MAX_DIFFERENCES]
    quotes = [texts for size, texts in differences if (size, texts) in longest]
    own, other = (" and ".join(texts[side] for texts in quotes) for side in (0, 1))
    return (own, other) if quotes else None


def _around(reading: Reading, run: range, reach: int) -> str:
    wider = range(max(0, run.start - reach), min(len(reading.timed), run.stop + reach))
    return quote(reading.text_of(wider))
