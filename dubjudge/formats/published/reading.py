"""Read a labelled set, in the format that its columns show, from JSON, a table or Parquet."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.core.verdict import RowError
from dubjudge.formats.published.converters import FORMATS, plain_format
from dubjudge.formats.published.labels import Cells, LabelledRating, Labels, SetFormat
from dubjudge.formats.rating_rows import Inputs, RatingRow, parse_rating_row
from dubjudge.formats.records import BadRowError, RawRecord, read_records, row_ids
from dubjudge.formats.table import MissingColumns, column_key

_WANTED = "audio, or a and b, or turns, or the columns of a published set"
# Rows hold their audio, so few are read at once.
_PARQUET_ROWS_AT_ONCE = 16


@dataclass(frozen=True)
class LabelledSet:
    """A file's records, whose format is known before a rubric is chosen."""

    path: Path
    format: SetFormat
    records: Sequence[RawRecord]

    def has_column(self, *names: str) -> bool:
        return not _keys(self.records).isdisjoint(map(column_key, names))

    def rows(
        self, inputs: Inputs, scores: Collection[str], gates: Collection[str]
    ) -> list[LabelledRating | RowError]:
        """Every row in order, with the labels that a rubric of these scores and gates can meet."""
        form = self.format if self.format.rubric else plain_format(scores, gates)
        records = [_with_id(record, form.id_column) for record in self.records]
        rows: list[LabelledRating | RowError] = []
        places: dict[str, str] = {}
        for record, row_id in zip(records, row_ids(records), strict=True):
            try:
                if (first := places.setdefault(row_id, record.place)) != record.place:
                    raise BadRowError(f"id '{row_id}' is already used on {first}")
                row, labels = self._row(record, row_id, form, inputs)
                kept = replace(
                    labels,
                    scores={name: each for name, each in labels.scores.items() if name in scores},
                    gates={name: each for name, each in labels.gates.items() if name in gates},
                )
                rows.append(LabelledRating(row, kept))
            except (BadRowError, InputError) as error:
                message = f"{printable(self.path)}, {record.place}: {printable(error).rstrip('.')}."
                rows.append(RowError(id=row_id if record.values else None, error=message))
        return rows

    def _row(
        self, record: RawRecord, row_id: str, form: SetFormat, inputs: Inputs
    ) -> LabelledRating:
        if record.problem:
            raise BadRowError(record.problem)
        cells = Cells(dict(record.values), self.path)
        columns, labels = form.convert(cells)
        converted = replace(record, values=list(columns.items()))
        row = parse_rating_row(converted, row_id, inputs, self.path.parent)
        _check_sides(row, labels)
        labels = replace(
            labels,
            group=cells.text("group", "group_id") or labels.group or _opening(row),
            language=labels.language or row.language,
            corpus=labels.corpus or cells.text("corpus"),
            scale=cells.text("scale"),
            split=labels.split or cells.text("split"),
            source=cells.text("label_source") or labels.source,
        )
        return LabelledRating(row, labels)


def open_labelled_set(path: Path, scratch: Path) -> LabelledSet:
    """Audio that the file holds is unpacked into `scratch`. Raises `InputError` if unusable."""
    records = _read_any_records(path, lambda keys: [] if _format_of(keys) else [_WANTED], scratch)
    if not records:
        raise InputError(f"{printable(path)}: there are no rows.")
    if (form := _format_of(_keys(records))) is None:
        raise InputError(f"{printable(path)}: no row has the needed keys; missing: {_WANTED}.")
    return LabelledSet(path, form, records)


def _keys(records: Sequence[RawRecord]) -> set[str]:
    return set(map(column_key, {name for record in records for name, _ in record.values}))


def _format_of(keys: Collection[str]) -> SetFormat | None:
    for form in FORMATS:
        if any(all(column_key(name) in keys for name in names) for names in form.columns):
            return form
    return None


def _with_id(record: RawRecord, id_column: str) -> RawRecord:
    own = [("id", value) for name, value in record.values if name == id_column != "id"]
    return replace(record, values=[*record.values, *own])


def _check_sides(row: RatingRow, labels: Labels) -> None:
    if labels.winner and len(row.sides) < 2:
        raise BadRowError("a winner is labelled, but the row lacks one of its two sides")
    if len(row.sides) > 1 and replace(labels, winner=None):
        raise BadRowError("scores, gates and spans label one clip, and the row has two")


def _opening(row: RatingRow) -> str | None:
    """Rows that start alike are not independent. A system turn may be the same in all."""
    turn = next((turn for turn in row.sides[0] if turn.role != "system"), None)
    return str(turn.audio or turn.text) if turn else row.id


def _read_any_records(
    path: Path, missing_columns: MissingColumns, scratch: Path
) -> list[RawRecord]:
    """Audio that is held in the file is written to `scratch`, and stands as its path."""
    with open_input(path) as file:
        if file.read(4) == b"PAR1":
            return list(_parquet_records(file, path, scratch))
    return read_records(path, missing_columns)


def _parquet_records(file: BinaryIO, path: Path, scratch: Path) -> Iterator[RawRecord]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise InputError(
            f"{printable(path)}: reading Parquet needs pyarrow. Run: pip install pyarrow"
        ) from None
    try:
        batches = pyarrow.parquet.ParquetFile(file).iter_batches(_PARQUET_ROWS_AT_ONCE)
        for number, row in enumerate((row for each in batches for row in each.to_pylist()), 1):
            values = [(name, _with_audio_on_disk(value, scratch)) for name, value in row.items()]
            yield RawRecord(f"row {number}", values)
    except pyarrow.ArrowException as error:
        cause = printable(" ".join(str(error).split()).rstrip("."))
        raise InputError(f"{printable(path)}: cannot be read as Parquet ({cause}).") from None


def _with_audio_on_disk(value: object, scratch: Path) -> object:
    if isinstance(value, list):
        return [_with_audio_on_disk(each, scratch) for each in value]
    if isinstance(value, dict):
        if value.keys() == {"bytes", "path"}:  # how Hugging Face stores a clip
            return _with_audio_on_disk(value["bytes"] or value["path"], scratch)
        return {name: _with_audio_on_disk(each, scratch) for name, each in value.items()}
    if not isinstance(value, bytes):
        return value
    clip = scratch / hashlib.sha256(value).hexdigest()[:24]
    try:
        clip.write_bytes(value)
    except OSError as error:
        raise InputError(
            f"Cannot unpack audio to {printable(scratch)} ({error.strerror}); set TMPDIR."
        ) from None
    return str(clip)
