"""Read a labelled set in whichever format its columns show."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.verdict import RowError
from dubjudge.formats.published.drame import DRAME
from dubjudge.formats.published.files import read_any_records
from dubjudge.formats.published.labels import Cells, Format, LabelledRating, Labels
from dubjudge.formats.published.plain import plain_format
from dubjudge.formats.published.qualispeech import QUALISPEECH
from dubjudge.formats.published.sdiareward import SDIAREWARD
from dubjudge.formats.published.speechjudge import SPEECHJUDGE
from dubjudge.formats.rating_rows import Inputs, RatingRow, parse_rating_row
from dubjudge.formats.records import BadRowError, RawRecord, row_ids
from dubjudge.formats.table import column_key

_FORMATS = (SPEECHJUDGE, QUALISPEECH, SDIAREWARD, DRAME, plain_format())
_WANTED = "audio, or a and b, or turns, or the columns of a published set"


@dataclass(frozen=True)
class LabelledSet:
    """A file's records, whose format is known before a rubric is chosen."""

    path: Path
    format: Format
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

    def _row(self, record: RawRecord, row_id: str, form: Format, inputs: Inputs) -> LabelledRating:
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
    records = read_any_records(path, lambda keys: [] if _format_of(keys) else [_WANTED], scratch)
    if not records:
        raise InputError(f"{printable(path)}: there are no rows.")
    if (form := _format_of(_keys(records))) is None:
        raise InputError(f"{printable(path)}: no row has the needed keys; missing: {_WANTED}.")
    return LabelledSet(path, form, records)


def _keys(records: Sequence[RawRecord]) -> set[str]:
    return set(map(column_key, {name for record in records for name, _ in record.values}))


def _format_of(keys: Collection[str]) -> Format | None:
    for form in _FORMATS:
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
