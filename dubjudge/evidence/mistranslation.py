"""Where a translation departs from its source, and in what way.

An entailment model reads each text in the light of the other. A linear head then scores every
token for each sort of fault, so that the evidence for a fault also points at its words.
`scripts/fit_mistranslation.py` fits the head.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import regex
from numpy.typing import NDArray

from dubjudge.models.entailment import Side, read_pair

Array = NDArray[np.float32]
Sort = Literal["negation", "opposite", "name", "dropped", "invented"]
SORTS: tuple[Sort, ...] = get_args(Sort)

WEIGHTS_PATH = Path(__file__).with_name("mistranslation_weights.npz")
# The head's outputs are the first three sorts, and then that a token has no counterpart.
UNMATCHED = 3
# That last is averaged over this many tokens, since a free translation drops single words.
CLAUSE_TOKENS = 5
# Tokens beside the peak are quoted with it while they score within this of it.
QUOTED_LOGITS = 2.0
# In a long clause, only so many characters on each side of a negation are quoted.
NEGATION_REACH = 20

# Scripts without spaces have no word edges to go out to.
_LETTERS = (
    r"[[\w'’\-]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]]*"
)
_WORD_START = regex.compile(_LETTERS, regex.VERSION1 | regex.REVERSE)
_WORD_END = regex.compile(_LETTERS, regex.VERSION1)
_CLAUSE = regex.compile(r"\w(?:[^\p{Terminal_Punctuation}…—]|(?<=\d)[.,:](?=\d))*")

# A text's characters, from the first to the one after the last.
Place = tuple[int, int]


@dataclass(frozen=True)
class Suspicion:
    """The likeliest fault of a translation, however unlikely that is."""

    log_odds: float  # that it has a fault of any sort
    sort: Sort
    sort_probability: float  # if it has one
    in_source: Place
    in_target: Place
    entailment: float  # the probability that either text follows from the other


def suspect(source: str, target: str) -> Suspicion | None:
    """None if the two are too long to be read together."""
    sides = read_pair(source, target)
    return sides and weigh(source, target, sides, _weights())


def weigh(
    source: str, target: str, sides: tuple[Side, Side], weights: Mapping[str, Array]
) -> Suspicion:
    from scipy.special import logsumexp, softmax

    scores = [side.states @ weights["tokens"] + weights["token_bias"] for side in sides]
    for each in scores:
        each[:, UNMATCHED] = clause_means(len(each)) @ each[:, UNMATCHED]
    totals = np.array([logsumexp(each, axis=0) for each in scores])
    totals += line_features(sides) @ weights["line"] + weights["line_bias"]
    # A changed word shows on both sides, and a clause that is lost or made up on one.
    logits = np.concatenate([totals[:, :UNMATCHED].sum(axis=0), totals[:, UNMATCHED]])
    best = int(logits.argmax())
    in_source, in_target = (
        _point(text, side.places, each[:, min(best, UNMATCHED)], SORTS[best])
        for text, side, each in zip((source, target), sides, scores, strict=True)
    )
    return Suspicion(
        round(float(logsumexp(logits)), 3),
        SORTS[best],
        round(float(softmax(logits)[best]), 3),
        in_source,
        in_target,
        round(max(float(softmax(side.logits)[0]) for side in sides), 3),
    )


def clause_means(count: int) -> Array:
    """The matrix that averages each of `count` tokens with those around it."""
    distance = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
    return ((distance <= CLAUSE_TOKENS // 2) * 2 / CLAUSE_TOKENS).astype(np.float32)


def line_features(sides: tuple[Side, Side]) -> Array:
    """For each side: what the model itself concludes, its length, and that over the other's."""
    lengths = np.log([len(side.places) for side in sides])
    logits = [side.logits for side in sides]
    return np.column_stack([logits, lengths - 2.5, 3 * (lengths - lengths[::-1])]).astype("f4")


def _point(text: str, places: NDArray[np.int64], scores: Array, sort: Sort) -> Place:
    """The words around the best token; for a negation or a lost clause, their whole clause."""
    is_worded = np.array([any(map(str.isalnum, text[start:end])) for start, end in places])
    first = last = peak = int(np.where(is_worded, scores, -np.inf).argmax())
    is_near = scores >= scores[peak] - QUOTED_LOGITS
    while first > 0 and is_near[first - 1]:
        first -= 1
    while last + 1 < len(scores) and is_near[last + 1]:
        last += 1
    kept = [index for index in range(first, last + 1) if is_worded[index]] or [peak]
    start, end = int(places[kept[0], 0]), int(places[kept[-1], 1])
    if sort in ("opposite", "name"):
        return _whole_words(text, start, end)
    clauses = [
        clause
        for clause in _CLAUSE.finditer(text)
        if clause.start() <= places[peak, 0] < clause.end()
        or 2 * (min(end, clause.end()) - max(start, clause.start())) > len(clause[0])
    ]
    if clauses:
        start, end = clauses[0].start(), clauses[-1].end()
    if sort == "negation" and end - start > 3 * NEGATION_REACH:
        start = max(start, int(places[peak, 0]) - NEGATION_REACH)
        end = min(end, int(places[peak, 1]) + NEGATION_REACH)
    return _whole_words(text, start, end)


def _whole_words(text: str, start: int, end: int) -> Place:
    before, after = _WORD_START.match(text, 0, start), _WORD_END.match(text, end)
    return before.start() if before else start, after.end() if after else end


@cache
def _weights() -> dict[str, Array]:
    with np.load(WEIGHTS_PATH) as file:
        return dict(file)
