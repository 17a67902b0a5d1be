"""A manifest's rows, checked and decoded once before anything costly starts."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.verdict import RowError
from dubjudge.formats.labelled import NO_FAULT, LabelledRow, is_labelled, read_labelled
from dubjudge.formats.manifest import ManifestRow, read_manifest
from dubjudge.formats.table import cell_text, column_key
from dubjudge.judges.base import Job
from dubjudge.judges.omni.judge import check_length
from dubjudge.training.labelling.tally import Tally
from dubjudge.training.rows import LabelSource, Split, source_marks, split_named

Decode = Callable[[ManifestRow], Job]

_SOURCE_NAMED: dict[str, LabelSource] = {source: source for source in get_args(LabelSource)}
_SPEAKER_LABEL_COLUMN = re.compile(r"(labels?|humanvotes|humanlabels)(dims)?(speaker|d1)?")


@dataclass(frozen=True)
class Source:
    """A usable row. Without `b` it is an approved dub."""

    labelled: LabelledRow
    label_source: LabelSource  # "model" if the teacher is to label it
    split: Split | None
    speaker: str | None
    marks: tuple[tuple[str, str], ...]  # of its source line
    clip_digests: tuple[str, ...]


def read_input(path: Path) -> Sequence[LabelledRow | RowError]:
    """The rows of a manifest that may have labels."""
    try:
        return read_labelled(path)
    except InputError:
        return [
            row if isinstance(row, RowError) else LabelledRow(row) for row in read_manifest(path)
        ]


def checked_sources(
    rows: Sequence[LabelledRow | RowError], decode: Decode, tally: Tally
) -> Iterator[Source | None]:
    """One item a row: None where it cannot be used, and the tally says why."""
    for labelled in rows:
        source = None
        if isinstance(labelled, RowError):
            tally.add_error(None, labelled.error)
        elif not labelled.row.b and (labelled.spans or labelled.fault not in (None, NO_FAULT)):
            tally.dropped["a single dub with a known fault is no approved dub"] += 1
        else:
            try:
                source = _source(labelled, decode)
            except InputError as error:
                tally.add_error(labelled.row.id, str(error))
        yield source


def _source(labelled: LabelledRow, decode: Decode) -> Source:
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
    job = decode(row)
    for clip in job.clips:
        check_length(clip)

    speaker = None if _is_speaker_a_label(labelled) else cells.get("speaker")
    # Other columns may speak of A and B, and would be wrong once the sides are balanced.
    carried = {"speaker": speaker, "recipe": cells.get("recipe")}
    carried_row = replace(row, extra={name: text for name, text in carried.items() if text})
    if label_source == "model":
        labelled = LabelledRow(row)
    group = cells.get("group") or cells.get("groupid") or ""
    return Source(
        labelled=replace(labelled, row=carried_row),
        label_source=label_source,
        split=split_named(split) if split else None,
        speaker=speaker,
        marks=tuple(source_marks(row, group, job.line.reference.clip.digest)),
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
