"""Align two runs of words letter by letter, keeping each gap in one piece.

Plain edit distance scatters a dropped phrase over its neighbours, wherever a stray letter happens
to fit. Here each end of a gap has a cost of its own, which is lower between words than inside one.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

SUBSTITUTION_COST = 10
GAP_COST_PER_LETTER = 6
GAP_END_COST_BETWEEN_WORDS = 3
GAP_END_COST_INSIDE_WORD = 8
# Larger tables are cut in two, which keeps time and memory near linear in the script's length.
MAX_TABLE_CELLS = 1_000_000

Costs = NDArray[np.int32]


def align_letters(words_a: Sequence[str], words_b: Sequence[str]) -> list[tuple[int, int]]:
    """Pairs of positions in the two joined texts that face each other, equal or not, in order."""
    a, b = "".join(words_a), "".join(words_b)
    ends_a, ends_b = _gap_end_costs(words_a), _gap_end_costs(words_b)
    pairs: list[tuple[int, int]] = []
    i = j = 0
    for next_i, next_j in _cuts(a, b, 0, 0):
        piece = _align(a[i:next_i], b[j:next_j], ends_a[i : next_i + 1], ends_b[j : next_j + 1])
        pairs.extend((i + x, j + y) for x, y in piece)
        i, j = next_i, next_j
    return pairs


def _gap_end_costs(words: Sequence[str]) -> Costs:
    boundaries = np.cumsum([0, *map(len, words)])
    costs = np.full(boundaries[-1] + 1, GAP_END_COST_INSIDE_WORD, dtype=np.int32)
    costs[boundaries] = GAP_END_COST_BETWEEN_WORDS
    return costs


def _cuts(a: str, b: str, start_a: int, start_b: int) -> Iterator[tuple[int, int]]:
    """The ends of pieces small enough to align, cut inside long stretches that agree."""
    if len(a) * len(b) <= MAX_TABLE_CELLS:
        yield start_a + len(a), start_b + len(b)
        return
    candidates = [(0, len(a) // 2, len(b) // 2)]
    for block in Levenshtein.opcodes(a, b).as_matching_blocks():
        i, j = block.a + block.size // 2, block.b + block.size // 2
        if 0.1 < (i + j) / (len(a) + len(b)) < 0.9:
            candidates.append((block.size, i, j))
    _, i, j = max(candidates)
    yield from _cuts(a[:i], b[:j], start_a, start_b)
    yield from _cuts(a[i:], b[j:], start_a + i, start_b + j)


def _align(a: str, b: str, ends_a: Costs, ends_b: Costs) -> list[tuple[int, int]]:
    cost = _cost_table(a, b, ends_a, ends_b)
    pairs = []
    i, j = len(a), len(b)
    # Gaps are tried first, so of two copies of a phrase the later is the one left over.
    while i and j:
        if (start := _gap_start(cost[i, : j + 1], ends_b)) is not None:
            j = start
        elif (start := _gap_start(cost[: i + 1, j], ends_a)) is not None:
            i = start
        else:
            i, j = i - 1, j - 1
            pairs.append((i, j))
    return pairs[::-1]


def _cost_table(a: str, b: str, ends_a: Costs, ends_b: Costs) -> Costs:
    """Gotoh's recurrence, a row at a time: the least cost of aligning a[:i] with b[:j]."""
    letters_b = np.array([ord(letter) for letter in b])
    ramp = GAP_COST_PER_LETTER * np.arange(len(b) + 1)
    cost = np.empty((len(a) + 1, len(b) + 1), dtype=np.int32)
    cost[0] = ends_b[0] + ramp + ends_b
    cost[0, 0] = 0
    skipping_a = cost[0] + ends_a[0]
    for i, letter in enumerate(a, start=1):
        skipping_a = np.minimum(skipping_a, cost[i - 1] + ends_a[i - 1]) + GAP_COST_PER_LETTER
        row = skipping_a + ends_a[i]
        facing = cost[i - 1, :-1] + SUBSTITUTION_COST * (letters_b != ord(letter))
        row[1:] = np.minimum(row[1:], facing)
        skipping_b = np.minimum.accumulate(row + ends_b - ramp) + ramp + ends_b
        cost[i] = np.minimum(row, skipping_b)
    return cost


def _gap_start(costs: Costs, ends: Costs) -> int | None:
    """Where a gap starts that accounts for the last of `costs`, if one does."""
    end = len(costs) - 1
    through_gap = costs[:end] + ends[:end] + GAP_COST_PER_LETTER * np.arange(end, 0, -1) + ends[end]
    start = int(through_gap.argmin())
    return start if through_gap[start] == costs[end] else None
