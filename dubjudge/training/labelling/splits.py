"""Give each row a split, so that no source line is in two, and no speaker where that can be."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

from dubjudge.training.labelling.sources import Source
from dubjudge.training.labelling.tally import Tally
from dubjudge.training.rows import SPLITS, Split

# Of the rows that have no split, for dev and again for test.
HELD_OUT_SHARE = 0.1
# A speaker may hold far more than that share, but not so much as to starve training.
MAX_HELD_OUT_SHARE = 1 / 3

Cluster = list[Source]


def assign_splits(sources: Sequence[Source], seed: int, tally: Tally) -> list[Source]:
    """The sources with a split each, and with their source line's first id as their group."""
    placed: list[Source] = []
    split_of_mark: dict[tuple[str, str], Split] = {}
    # Where the given splits conflict, the held-out rows stay: a test set is not to shrink.
    for split in reversed(SPLITS):
        for source in (each for each in sources if each.split == split):
            if others := {split_of_mark.get(mark, split) for mark in source.marks} - {split}:
                tally.dropped[f"given as {split}, but its source line is in {max(others)}"] += 1
            else:
                placed.append(source)
                split_of_mark |= dict.fromkeys(source.marks, split)

    free: list[Source] = []
    for line in _clusters([each for each in sources if not each.split], _line_marks):
        given = {split_of_mark[m] for each in line for m in each.marks if m in split_of_mark}
        if len(given) > 1:
            tally.dropped["it shares a source line with rows of two splits"] += len(line)
        elif given:
            placed += (replace(source, split=min(given)) for source in line)
        else:
            free += line
    placed += _split_free_rows(free, placed, seed)

    position = {source.labelled.row.id: number for number, source in enumerate(sources)}

    def in_given_order(unordered: Iterable[Source]) -> list[Source]:
        return sorted(unordered, key=lambda source: position[source.labelled.row.id])

    return in_given_order(
        replace(source, labelled=replace(source.labelled, group=line[0].labelled.row.id))
        for line in _clusters(in_given_order(placed), _line_marks)
        for source in line
    )


def _split_free_rows(free: Sequence[Source], placed: Sequence[Source], seed: int) -> list[Source]:
    splits_of_speaker: dict[str | None, set[Split | None]] = defaultdict(set)
    for source in placed:
        splits_of_speaker[source.speaker].add(source.split)

    following: list[Source] = []
    units: list[Cluster] = []
    for unit in _clusters(free, _line_and_speaker):
        given = {
            split for each in unit if each.speaker for split in splits_of_speaker[each.speaker]
        }
        if len(given) == 1:
            following += (replace(source, split=next(iter(given))) for source in unit)
        else:
            units.append(unit)
    drawn = _draw(units, seed)
    if {source.split for source in drawn} != set(SPLITS):  # too few speakers to hold some out
        drawn = _draw(_clusters(drawn, _line_marks), seed)
    return following + drawn


def _line_marks(source: Source) -> Iterable[Hashable]:
    return source.marks


def _line_and_speaker(source: Source) -> Iterable[Hashable]:
    return [*source.marks, ("speaker", source.speaker)] if source.speaker else source.marks


def _draw(units: Sequence[Cluster], seed: int) -> list[Source]:
    """The order comes from the units' own marks, so reordering a manifest moves no line."""

    def rank(unit: Cluster) -> bytes:
        mark = min(mark for source in unit for mark in source.marks)
        return hashlib.blake2b(repr((seed, mark)).encode()).digest()

    total = sum(map(len, units))
    sizes: Counter[Split] = Counter()
    drawn: list[Source] = []
    for unit in sorted(units, key=rank):
        with_room = (
            split
            for split in reversed(SPLITS)
            if sizes[split] < HELD_OUT_SHARE * total
            and sizes[split] + len(unit) <= MAX_HELD_OUT_SHARE * total
        )
        split = next(with_room, SPLITS[0])
        sizes[split] += len(unit)
        drawn += (replace(source, split=split) for source in unit)
    return drawn


def _clusters(
    sources: Sequence[Source], marks_of: Callable[[Source], Iterable[Hashable]]
) -> list[Cluster]:
    """Sources that share a mark, directly or through others, in their given order."""
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet(range(len(sources)))
    first_with: dict[Hashable, int] = {}
    for number, source in enumerate(sources):
        for mark in marks_of(source):
            joined.merge(first_with.setdefault(mark, number), number)
    clusters: dict[int, Cluster] = defaultdict(list)
    for number, source in enumerate(sources):
        clusters[joined[number]].append(source)
    return list(clusters.values())
