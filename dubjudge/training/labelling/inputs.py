"""A manifest's rows, checked and given their splits before anything costly starts."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.verdict import RowError
from dubjudge.formats.labelled import NO_FAULT, LabelledRow, is_labelled, read_labelled
from dubjudge.formats.manifest import read_manifest
from dubjudge.formats.table import cell_text, column_key
from dubjudge.judges.omni.prompt import check_lengths
from dubjudge.training.labelling.run import Labelling
from dubjudge.training.rows import SPLITS, LabelSource, Split, line_keys, split_named

_SOURCE_NAMED: dict[str, LabelSource] = {name: name for name in get_args(LabelSource)}
_SPEAKER_LABEL_COLUMN = re.compile(r"(labels?|humanvotes|humanlabels)(dims)?(speaker|d1)?")
# Of the rows that have no split, for dev and again for test.
HELD_OUT_SHARE = 0.1
# A speaker may hold far more than that share, but not so much as to starve training.
MAX_HELD_OUT_SHARE = 1 / 3


@dataclass(frozen=True)
class InputRow:
    """A usable row. Without `b` it is an approved dub."""

    labelled: LabelledRow
    label_source: LabelSource  # "model" if the teacher is to label it
    split: Split | None
    speaker: str | None
    keys: tuple[tuple[str, str], ...]  # of its source line
    clip_digests: tuple[str, ...]


def read_input(path: Path) -> Sequence[LabelledRow | RowError]:
    """The rows of a manifest that may have labels."""
    try:
        return read_labelled(path)
    except InputError:
        return [
            row if isinstance(row, RowError) else LabelledRow(row) for row in read_manifest(path)
        ]


def checked_rows(
    rows: Sequence[LabelledRow | RowError], run: Labelling
) -> Iterator[InputRow | None]:
    """One item a row: None where it cannot be used, and `run.omitted` says why."""
    for labelled in rows:
        entry = None
        if isinstance(labelled, RowError):
            run.add_error(None, labelled.error)
        elif not labelled.row.b and (labelled.spans or labelled.fault not in (None, NO_FAULT)):
            run.omitted.dropped["a single dub with a known fault is no approved dub"] += 1
        else:
            try:
                entry = _input_row(labelled, run)
            except InputError as error:
                run.add_error(labelled.row.id, str(error))
        yield entry


def _input_row(labelled: LabelledRow, run: Labelling) -> InputRow:
    row = labelled.row
    cells = {
        column_key(name): text
        for name, value in row.extra.items()
        if not isinstance(value, list | dict)
        and value == value  # pandas writes NaN for a blank
        and (text := cell_text(value).strip())
    }
    split = cells.get("split")
    if split and not split_named(split):
        raise InputError(f"'split' must be train, dev or test, not '{printable(split)}'.")
    label_source = _label_source(labelled)
    job = run.decode(row)
    check_lengths(job.clips)

    speaker = None if _is_speaker_a_label(labelled) else cells.get("speaker")
    # Other columns may speak of A and B, and would be wrong once the sides are balanced.
    carried = {"speaker": speaker, "recipe": cells.get("recipe")}
    carried_row = replace(row, extra={name: text for name, text in carried.items() if text})
    if label_source == "model":
        labelled = LabelledRow(row)
    group = cells.get("group") or cells.get("groupid") or ""
    return InputRow(
        labelled=replace(labelled, row=carried_row),
        label_source=label_source,
        split=split_named(split) if split else None,
        speaker=speaker,
        keys=tuple(line_keys(row, group, job.line.reference.clip.digest)),
        clip_digests=tuple(clip.digest for clip in job.clips),
    )


def _label_source(labelled: LabelledRow) -> LabelSource:
    if not labelled.row.b or not is_labelled(labelled):
        return "model"
    named = labelled.label_source or ("construction" if labelled.fault else "listeners")
    if named.casefold() not in _SOURCE_NAMED:
        raise InputError(
            f"'label_source' must be listeners, construction or model, not '{printable(named)}'."
        )
    return _SOURCE_NAMED[named.casefold()]


def _is_speaker_a_label(labelled: LabelledRow) -> bool:
    """A column named `speaker` names the actor, unless that dimension's label came from it."""
    columns = (column_key(name) for name in labelled.row.extra)
    is_spelt_out = any(_SPEAKER_LABEL_COLUMN.fullmatch(column) for column in columns)
    return not is_spelt_out and "speaker" in {*labelled.labels, *labelled.votes}


Cluster = list[InputRow]


def assign_splits(entries: Sequence[InputRow], run: Labelling) -> list[InputRow]:
    """Give each row a split, so that no source line is in two, and no speaker where that can be.

    A row's group becomes the first id among the rows of its source line.
    """
    placed: list[InputRow] = []
    split_of_key: dict[tuple[str, str], Split] = {}
    # Where the given splits conflict, the held-out rows stay: a test set is not to shrink.
    for split in reversed(SPLITS):
        for entry in (each for each in entries if each.split == split):
            if others := {split_of_key.get(key, split) for key in entry.keys} - {split}:
                run.omitted.dropped[
                    f"given as {split}, but its source line is in {max(others)}"
                ] += 1
            else:
                placed.append(entry)
                split_of_key |= dict.fromkeys(entry.keys, split)

    free: list[InputRow] = []
    for line in _clusters([each for each in entries if not each.split], _line_keys):
        given = {split_of_key[m] for each in line for m in each.keys if m in split_of_key}
        if len(given) > 1:
            run.omitted.dropped["it shares a source line with rows of two splits"] += len(line)
        elif given:
            placed += (replace(entry, split=min(given)) for entry in line)
        else:
            free += line
    placed += _split_free_rows(free, placed, run.seed)

    position = {entry.labelled.row.id: number for number, entry in enumerate(entries)}

    def in_given_order(unordered: Iterable[InputRow]) -> list[InputRow]:
        return sorted(unordered, key=lambda entry: position[entry.labelled.row.id])

    return in_given_order(
        replace(entry, labelled=replace(entry.labelled, group=line[0].labelled.row.id))
        for line in _clusters(in_given_order(placed), _line_keys)
        for entry in line
    )


def _split_free_rows(
    free: Sequence[InputRow], placed: Sequence[InputRow], seed: int
) -> list[InputRow]:
    splits_of_speaker: dict[str | None, set[Split | None]] = defaultdict(set)
    for entry in placed:
        splits_of_speaker[entry.speaker].add(entry.split)

    following: list[InputRow] = []
    units: list[Cluster] = []
    for unit in _clusters(free, _line_and_speaker):
        given = {
            split for each in unit if each.speaker for split in splits_of_speaker[each.speaker]
        }
        if len(given) == 1:
            following += (replace(entry, split=next(iter(given))) for entry in unit)
        else:
            units.append(unit)
    drawn = _draw(units, seed)
    if {entry.split for entry in drawn} != set(SPLITS):  # too few speakers to hold some out
        drawn = _draw(_clusters(drawn, _line_keys), seed)
    return following + drawn


def _line_keys(entry: InputRow) -> Iterable[Hashable]:
    return entry.keys


def _line_and_speaker(entry: InputRow) -> Iterable[Hashable]:
    return [*entry.keys, ("speaker", entry.speaker)] if entry.speaker else entry.keys


def _draw(units: Sequence[Cluster], seed: int) -> list[InputRow]:
    """Give each cluster a split, in an order of its keys that a manifest's order cannot change."""

    def rank(unit: Cluster) -> bytes:
        key = min(key for entry in unit for key in entry.keys)
        return hashlib.blake2b(repr((seed, key)).encode()).digest()

    total = sum(map(len, units))
    sizes: Counter[Split] = Counter()
    drawn: list[InputRow] = []
    for unit in sorted(units, key=rank):
        with_room = (
            split
            for split in reversed(SPLITS)
            if sizes[split] < HELD_OUT_SHARE * total
            and sizes[split] + len(unit) <= MAX_HELD_OUT_SHARE * total
        )
        split = next(with_room, SPLITS[0])
        sizes[split] += len(unit)
        drawn += (replace(entry, split=split) for entry in unit)
    return drawn


def _clusters(
    entries: Sequence[InputRow], keys_of: Callable[[InputRow], Iterable[Hashable]]
) -> list[Cluster]:
    """Rows that share a key, directly or through others, in their given order."""
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet(range(len(entries)))
    first_with: dict[Hashable, int] = {}
    for number, entry in enumerate(entries):
        for key in keys_of(entry):
            joined.merge(first_with.setdefault(key, number), number)
    clusters: dict[int, Cluster] = defaultdict(list)
    for number, entry in enumerate(entries):
        clusters[joined[number]].append(entry)
    return list(clusters.values())
