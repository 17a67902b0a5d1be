"""Words that a translation has kept from its source's language."""

from collections.abc import Iterator
from itertools import groupby

from dubjudge.evidence.text.words import Word, split_words
from dubjudge.models.frequencies import RAREST_ZIPF, zipf_frequencies

# Two languages often spell a shorter word alike by chance.
MIN_LETTERS = 3
# A word this common is the language's own, as "all" is German.
NATIVE_ZIPF = 4.7
# A word that touches one is a placeholder or an address, such as {name}, and must be kept.
_CODE_MARKS = frozenset("{}<>[]$%#@_/=")


def find_leftovers(
    source: str, source_language: str, target: str, target_language: str
) -> Iterator[tuple[range, float]]:
    """Each run of copied words, as characters of `target`, and how foreign it is there.

    That is the power of ten by which a word of it is commoner in the source's language. A loanword
    such as "okay" is about as common in both.
    """
    originals = split_words(source, source_language)
    copied = {word.text.casefold() for word in originals}
    lower_case = {word.text.casefold() for word in originals if not word.text[0].isupper()}

    def foreignness(word: Word) -> float:
        key = word.text.casefold()
        at_home, abroad = map(zipf_frequencies, (source_language, target_language))
        is_name = word.text[0].isupper() and key not in lower_case
        is_code = not _CODE_MARKS.isdisjoint(target[max(0, word.start - 1) : word.end + 1])
        if is_name or is_code or len(key) < MIN_LETTERS or not abroad:
            return 0.0
        zipf = abroad.get(key, RAREST_ZIPF - 0.2)
        return at_home.get(key, 0.0) - zipf if zipf < NATIVE_ZIPF else 0.0

    words = split_words(target, target_language)
    for is_copied, group in groupby(words, lambda word: word.text.casefold() in copied):
        run = list(group)
        # A name keeps its small words, as "Lord of the Rings" does.
        is_title = len(run) < len(words) and len(run) > 1 and run[-1].text.istitle()
        if is_copied and not is_title:
            yield range(run[0].start, run[-1].end), max(map(foreignness, run))
