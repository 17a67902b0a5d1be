"""Compare the words that were heard with the words of the script, letter by letter.

Plain edit distance scatters a dropped phrase over its neighbours, wherever a stray letter happens
to fit. Here each end of a gap has a cost of its own, which is lower between words than inside one.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Indel, LCSseq, Levenshtein

from dubjudge.evidence.text.words import Word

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


# A word has no counterpart when less than this share of its letters faces anything.
MIN_FACED_SHARE = 0.34
# Misheard spellings of one word keep more than half of their letters; other words seldom do.
MAX_REPLACED_SIMILARITY = 0.5
MIN_REPEAT_SIMILARITY = 0.75
# How many neighbouring words a repeat may copy.
MAX_REPEAT_WORDS = 60
# How many words on each side of a number are looked at to choose how it was read.
NUMBER_CONTEXT_WORDS = 4
MAX_LETTERS_PER_DIGIT = 10


@dataclass(frozen=True)
class Difference:
    """Words of the script, and the other words that were heard there. Either run may be empty."""

    script: range
    heard: range
    wanted: str  # the letters of each, as they are spoken
    said: str

    @property
    def is_near(self) -> bool:
        return Indel.normalized_similarity(self.wanted, self.said) > MAX_REPLACED_SIMILARITY


@dataclass(frozen=True)
class TextMatch:
    error_rate: float  # letter edits over the script's length; above 1 when much is added
    matched: tuple[float, ...]  # per script word, the share of its letters that were heard
    heard_index: tuple[int | None, ...]  # per script word, the heard word that it mostly faces
    missing: tuple[range, ...]  # script words with nothing heard in their place
    added: tuple[range, ...]  # heard words with no counterpart, other than repeats
    repeated: tuple[range, ...]  # heard words with no counterpart that copy their neighbours
    differences: tuple[Difference, ...]  # every place where the letters differ, in order


def match_words(script: Sequence[Word], heard: Sequence[Word]) -> TextMatch:
    """Align by letters, since a recogniser joins and splits words freely."""
    wanted = _closest_readings(script, [word.spoken for word in heard])
    said = _closest_readings(heard, wanted)
    wanted_text, said_text = "".join(wanted), "".join(said)
    wanted_owner, said_owner = _word_of_each_letter(wanted), _word_of_each_letter(said)

    faces: list[Counter[int]] = [Counter() for _ in wanted]
    equal_letters = [0] * len(wanted)
    faced_letters = [0] * len(said)
    for i, j in align_letters(wanted, said):
        faces[wanted_owner[i]][said_owner[j]] += 1
        faced_letters[said_owner[j]] += 1
        equal_letters[wanted_owner[i]] += wanted_text[i] == said_text[j]

    matched = tuple(equal / len(word) for equal, word in zip(equal_letters, wanted, strict=True))
    heard_index = tuple(
        face.most_common(1)[0][0] if face.total() >= MIN_FACED_SHARE * len(word) else None
        for face, word in zip(faces, wanted, strict=True)
    )
    extra = _runs(
        faced < MIN_FACED_SHARE * len(word) for faced, word in zip(faced_letters, said, strict=True)
    )
    repeated = tuple(run for run in extra if _copies_neighbours(run, said))

    return TextMatch(
        error_rate=Levenshtein.distance(wanted_text, said_text) / max(len(wanted_text), 1),
        matched=matched,
        heard_index=heard_index,
        missing=_runs(index is None for index in heard_index),
        added=tuple(run for run in extra if run not in repeated),
        repeated=repeated,
        differences=_differences(faces, wanted, said),
    )


def _differences(
    faces: Sequence[Counter[int]], wanted: Sequence[str], said: Sequence[str]
) -> tuple[Difference, ...]:
    """Neighbours that share little are one difference. A near spelling stands apart, so that it
    is not weighed with the word that was dropped beside it."""

    def between(script: range, heard: range) -> Difference:
        return Difference(script, heard, _join(wanted, script), _join(said, heard))

    found: list[Difference] = []
    is_open = False
    for script, heard in _blocks(faces, wanted, said):
        block = between(script, heard)
        if is_open and not block.is_near:
            last = found.pop()
            found.append(
                between(range(last.script.start, script.stop), range(last.heard.start, heard.stop))
            )
        elif block.wanted != block.said:
            found.append(block)
        is_open = not block.is_near
    return tuple(found)


def _blocks(
    faces: Sequence[Counter[int]], wanted: Sequence[str], said: Sequence[str]
) -> Iterator[tuple[range, range]]:
    """Both texts, cut wherever no word faces one across the cut."""
    links = [
        (i, j)
        for i, face in enumerate(faces)
        for j, letters in face.items()
        if letters >= MIN_FACED_SHARE * min(len(wanted[i]), len(said[j]))
    ]
    script, heard = range(0), range(0)
    for i, j in [*links, (len(wanted), len(said))]:
        if i < script.stop or j < heard.stop:
            script, heard = range(script.start, i + 1), range(heard.start, j + 1)
            continue
        between = range(script.stop, i), range(heard.stop, j)
        yield from (pair for pair in ((script, heard), between) if any(pair))
        script, heard = range(i, i + 1), range(j, j + 1)


def shared_letters(one: str, other: str) -> int:
    """How many they have in common, in order."""
    return LCSseq.similarity(one, other)


def shared_spelling(written: str, heard: str) -> float:
    """The share of its letter triples that were heard, in any order, as a paraphrase keeps them."""
    triples = {written[start : start + 3] for start in range(max(1, len(written) - 2))}
    return sum(triple in heard for triple in triples) / len(triples) if written else 0.0


def _closest_readings(words: Sequence[Word], other: Sequence[str]) -> list[str]:
    """Each word's spoken form, with numbers read in the way that best fits the other side."""
    forms = [word.spoken for word in words]
    open_to_choice = [i for i, word in enumerate(words) if word.also_spoken or _is_unspelled(word)]
    if not open_to_choice:
        return forms
    other_text = "".join(other)
    offsets = [0, *accumulate(map(len, forms))]
    facing = dict(align_letters(forms, other))
    for index in open_to_choice:
        word = words[index]
        if _is_unspelled(word):
            # With no speller for the language, any short run of letters may be this number.
            start = facing.get(offsets[index] - 1, len(other_text)) + 1 if index else 0
            end = facing.get(offsets[index + 1], 0) if index + 1 < len(words) else len(other_text)
            in_its_place = other_text[start:end]
            is_short = 0 < len(in_its_place) <= MAX_LETTERS_PER_DIGIT * len(word.spoken)
            if is_short and not any(map(str.isdecimal, in_its_place)):
                forms[index] = in_its_place
            continue
        first = max(index - NUMBER_CONTEXT_WORDS, 0)
        last = min(index + 1 + NUMBER_CONTEXT_WORDS, len(words))
        places = [facing[i] for i in range(offsets[first], offsets[last]) if i in facing]
        if not places:
            continue
        start = places[0] if first else 0
        end = places[-1] + 1 if last < len(words) else len(other_text)
        nearby = other_text[start:end]
        before, after = "".join(forms[first:index]), "".join(forms[index + 1 : last])
        forms[index] = min(
            (word.spoken, *word.also_spoken),
            key=lambda form: Indel.distance(before + form + after, nearby),
        )
    return forms


def _is_unspelled(word: Word) -> bool:
    return word.spoken.isdecimal()


def _copies_neighbours(run: range, words: Sequence[str]) -> bool:
    """Whether the run is one or more copies of the words that close up when it is taken out."""
    text = _join(words, run)
    reach = min(len(run) + 2, MAX_REPEAT_WORDS)
    for after in range(reach + 1):
        for before in range(reach + 1 - after):
            # "a [b c a] b c": the run can start in the middle of the phrase that is said twice.
            unit = _join(words, range(run.stop, run.stop + after))
            unit += _join(words, range(max(run.start - before, 0), run.start))
            if not unit:
                continue
            copies = unit * max(round(len(text) / len(unit)), 1)
            if Levenshtein.normalized_similarity(text, copies, score_cutoff=MIN_REPEAT_SIMILARITY):
                return True
    return False


def _word_of_each_letter(words: Sequence[str]) -> list[int]:
    return [index for index, word in enumerate(words) for _ in word]


def _join(words: Sequence[str], run: range) -> str:
    return "".join(words[run.start : run.stop])


def _runs(flags: Iterable[bool]) -> tuple[range, ...]:
    runs = []
    start = 0
    for flag, group in groupby(flags):
        end = start + len(list(group))
        if flag:
            runs.append(range(start, end))
        start = end
    return tuple(runs)
