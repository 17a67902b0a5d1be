"""The model's sentences, made fit to show: the right dub named, unheard quotations marked."""

import re
from collections.abc import Iterable

from dubjudge.evidence.text.folding import fold

UNHEARD_MARK = " [in no transcript or script]"
OTHER = {"A": "B", "B": "A"}

# An apostrophe inside a word neither opens nor closes a quotation.
_QUOTATION = re.compile(
    r"""("[^"]*"|“[^”]*”|«[^»]*»|„[^“”]*[“”]|「[^」]*」|『[^』]*』"""
    r"""|(?<![\w\]])['‘](?:[^'‘’]|(?<=\w)['’](?=\w))+['’](?!\w))"""
)
_BRACKETED = re.compile(r"\[([AB])\]")
_LABEL = re.compile(r"\[([AB])\]|(?<![\w-])([AB])(?![\w-])")
# The model's first dub is the caller's second after a swap.
_BY_POSITION = re.compile(r"\bthe (first|second) (?:dub|candidate)\b", re.IGNORECASE)
_SENTENCE_START = re.compile(r"(^|[.!?:]\s+)\(?$")
# The prompt asks for [A] and [B]. Where a sentence opens with a bare "A" all the same, it is
# the dub if no noun phrase can follow: "A keeps the pause", but "A click" and "A hiss".
_AFTER_A_LABEL = re.compile(
    r"\s*(?:$|[^\w\s\[]|(?:is|and|or|also|had|did|can|could|would|may|will|only|never|alone|but"
    r"|kept|ran|lost|won|(?!series|species)\w+[^\Wsui]s)\b(?![-'’]))"
)


class Editor:
    """Cleans the model's sentences, and checks their quotations against a line's texts."""

    def __init__(self, texts: Iterable[str | None]) -> None:
        self._known = [fold(text) for text in texts if text]

    def clean(self, sentence: str, *, is_swapped: bool = False) -> str | None:
        """The sentence to show, or None if blank. With `is_swapped`, the model heard B as A."""
        if not fold(sentence):
            return None
        text = _BY_POSITION.sub(_label_at_position, " ".join(sentence.split()))
        quotations = list(_QUOTATION.finditer(text))

        def relabel(found: re.Match[str]) -> str:
            is_quoted = any(q.start() < found.start() < q.end() for q in quotations)
            if found[2] and (is_quoted or _is_article(found)):
                return found[0]
            label = found[1] or found[2]
            return f"[{OTHER[label] if is_swapped else label}]"

        marked = _QUOTATION.sub(self._mark, _LABEL.sub(relabel, text))
        return _BRACKETED.sub(r"\1", marked)

    def _mark(self, quotation: re.Match[str]) -> str:
        words = _BRACKETED.sub("", quotation[0])
        pieces = filter(None, map(fold, re.split(r"…|\.{3}", words)))
        is_heard = all(any(piece in text for text in self._known) for piece in pieces)
        return quotation[0] if is_heard else quotation[0] + UNHEARD_MARK


def as_measured(sentence: str) -> str:
    """Stands in where the model wrote nothing that can be shown."""
    return f"Measured: {sentence}"


def _label_at_position(found: re.Match[str]) -> str:
    is_quoted = any(q.start() < found.start() < q.end() for q in _QUOTATION.finditer(found.string))
    return found[0] if is_quoted else "[A]" if found[1].lower() == "first" else "[B]"


def _is_article(found: re.Match[str]) -> bool:
    before, after = found.string[: found.start()], found.string[found.end() :]
    if found[2] != "A" or not _SENTENCE_START.search(before):
        return False
    return bool(re.match(r"\s+[\"“'‘]", after)) or not _AFTER_A_LABEL.match(after)
