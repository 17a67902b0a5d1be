"""A manifest whose rows carry the right answers: winners, listeners' votes and faults in time."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.kinds import (
    DIMENSIONS,
)
from dubjudge.core.verdict import RowError
from dubjudge.formats.manifest import NEEDED_COLUMNS, ManifestRow, parse_rows
from dubjudge.formats.records import BadRowError, RawRecord, read_records, text_in
from dubjudge.formats.table import column_key

WINNERS = ("A", "tie", "B")
LABEL_NAMES = (*DIMENSIONS, "overall")
# The fault of a row whose dubs are both clean.
NO_FAULT = "none"
MAX_VOTES = 100_000

_WINNER_OF = {winner.casefold(): winner for winner in WINNERS}
# SpeechCritic numbers the dimensions from D1, and has none for content.
_NAME_OF = {name: name for name in LABEL_NAMES} | {
    f"d{number}": name for number, name in enumerate(DIMENSIONS[1:], start=1)
}
_LABEL_COLUMN = re.compile(rf"(?:humanvotes|humanlabels|labels?)(?:dims)?({'|'.join(_NAME_OF)})?")
_SPEECHCRITIC = {
    "audios": {"reference": "reference", "candidate_a": "a", "candidate_b": "b"},
    "transcripts": {"source": "source_text", "target": "target_text"},
}


class LabelledSpan(NamedTuple):
    """A known fault in candidate `a` or `b`."""

    candidate: str
    kind: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class LabelledRow:
    """`labels` and `votes` are keyed by dimension or "overall". Split votes give no label.

    `spans` is None where nobody listed the faults, and empty where none has a place in time.
    Rows of one `group` share a source line, and so are not independent.
    """

    row: ManifestRow
    labels: dict[str, str] = field(default_factory=dict)
    votes: dict[str, dict[str, int]] = field(default_factory=dict)
    spans: tuple[LabelledSpan, ...] | None = None
    fault: str | None = None
    group: str = ""
    label_source: str | None = None


def read_labelled(path: str | os.PathLike[str]) -> tuple[LabelledRow | RowError, ...]:
    """Every row in order, a bad one as a `RowError`. An unusable file raises `InputError`."""
    path = Path(path)
    records = [_from_speechcritic(record) for record in read_records(path, _missing_columns)]
    bare_names = _bare_label_columns(records)
    rows = parse_rows(path, records, lambda row, record: _labelled(row, record, bare_names))
    if not any(isinstance(row, RowError) or is_labelled(row) for row in rows):
        raise InputError(
            f"{printable(path)}: no row has a label; add `labels`, or a column such as "
            "label_overall or label_timing that holds A, B or tie."
        )
    return rows


def is_labelled(row: LabelledRow) -> bool:
    return bool(row.labels or row.votes or row.fault) or row.spans is not None


def majority(votes: Mapping[str, int]) -> str | None:
    """The winner that has more than half of the votes."""
    total = sum(votes.values())
    return next((winner for winner, count in votes.items() if 2 * count > total), None)


def _missing_columns(keys: Sequence[str]) -> list[str]:
    return [] if "audios" in keys else [name for name in NEEDED_COLUMNS if name not in keys]


def _from_speechcritic(record: RawRecord) -> RawRecord:
    values = list(record.values)
    for name, value in record.values:
        if name in _SPEECHCRITIC and isinstance(value, dict):
            values += [(ours, value.get(theirs)) for theirs, ours in _SPEECHCRITIC[name].items()]
        elif column_key(name) == "pairid" and "id" not in (column_key(n) for n, _ in values):
            values.append(("id", value))
    return replace(record, values=values)


def _bare_label_columns(records: Iterable[RawRecord]) -> set[str]:
    """A column named `speaker` may name the actor, so it counts only if it holds winners."""
    bare: set[str] = set()
    spelt_out: set[str] = set()
    for name, value in (pair for record in records for pair in record.values):
        key = column_key(name)
        if match := _LABEL_COLUMN.fullmatch(key):
            spelt_out |= {match[1]} if match[1] else set(_NAME_OF) if key != "label" else set()
        elif key in _NAME_OF:
            with suppress(BadRowError):
                bare |= {key} if _count_votes(name, value) else set()
    return bare - spelt_out


def _labelled(row: ManifestRow, record: RawRecord, bare_names: set[str]) -> LabelledRow:
    labels: dict[str, str] = {}
    votes: dict[str, dict[str, int]] = {}
    for written, value in _label_values(record, bare_names):
        name = _NAME_OF.get(column_key(written))
        if name is None:
            raise BadRowError(f"the label '{written}' is not one of {', '.join(LABEL_NAMES)}")
        counts = _count_votes(name, value)
        if counts.total() > 1:
            votes[name] = {winner: counts[winner] for winner in WINNERS}
        if (winner := majority(counts)) and labels.setdefault(name, winner) != winner:
            raise BadRowError(f"two labels for '{name}' disagree")
    if row.b is None and (labels or votes):
        raise BadRowError("a winner is labelled, but there is no path in 'b'")
    others = {column_key(name): value for name, value in row.extra.items()}

    def text(column: str) -> str | None:
        return text_in(column, others.get(column_key(column)))

    fault = text("fault")
    return LabelledRow(
        row=row,
        labels=labels,
        votes=votes,
        spans=parse_spans(others.get("spans"), "ab" if row.b else "a"),
        fault=_kind(fault) if fault else None,
        group=text("group") or text("group_id") or row.source_text or str(row.reference),
        label_source=text("label_source"),
    )


def _label_values(record: RawRecord, bare_names: set[str]) -> Iterator[tuple[str, object]]:
    for column, value in record.values:
        key = column_key(column)
        match = _LABEL_COLUMN.fullmatch(key)
        if key in bare_names or (match and match[1]):
            yield match[1] if match else key, value
        elif not match and key.startswith("label") and str(value).casefold() in _WINNER_OF:
            yield column, value  # misspelt: refused, where `label_notes` is left alone
        elif match and key != "label" and (labels := unpacked(column, value)) is not None:
            if not isinstance(labels, dict):
                raise BadRowError(f"'{column}' must be an object of winners, not '{labels}'")
            for name, inner in labels.items():
                is_nested = name == "dims" and isinstance(inner, dict)
                yield from inner.items() if is_nested else [(name, inner)]


def unpacked(name: str, value: object) -> object:
    """A list or an object, even from the text of a table's cell. None for a blank."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            raise BadRowError(f"'{name}' is not valid JSON: {value}") from None
    return value if isinstance(value, list | dict) else text_in(name, value)


def _count_votes(name: str, value: object) -> Counter[str]:
    value = unpacked(name, value)
    if isinstance(value, dict) and not any(isinstance(v, str) for v in value.values()):
        counts: Counter[str] = Counter()
        for winner, count in ((w, n) for w, n in value.items() if n is not None):
            if type(count) not in (int, float) or not 0 <= count <= MAX_VOTES or count % 1:
                raise BadRowError(
                    f"a count of '{name}' votes must be a whole number up to {MAX_VOTES:,}, "
                    f"not '{count}'"
                )
            counts[parse_winner(name, winner)] += int(count)
        return +counts
    if not isinstance(value, list | dict):
        value = re.split(r"[,;|]", str(value or ""))
    texts = (text_in(name, each) for each in (value.values() if isinstance(value, dict) else value))
    return Counter(parse_winner(name, text) for text in texts if text)


def parse_winner(name: str, text: str) -> str:
    if (winner := _WINNER_OF.get(text.strip().casefold())) is None:
        raise BadRowError(f"the label for '{name}' must be A, B or tie, not '{text}'")
    return winner


def _kind(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.casefold())


def parse_spans(value: object, sides: str) -> tuple[LabelledSpan, ...] | None:
    spans = unpacked("spans", value)
    if spans is None:
        return None
    if not isinstance(spans, list) or not all(isinstance(span, dict) for span in spans):
        raise BadRowError("'spans' must be a list of objects")
    return tuple(_span({column_key(k): v for k, v in span.items()}, sides) for span in spans)


def _span(span: Mapping[str, object], sides: str) -> LabelledSpan:
    candidate, kind, start, end = (
        text_in(name, span.get(column_key(name))) or "" for name in LabelledSpan._fields
    )
    side = candidate.casefold() or sides
    if side not in tuple(sides):
        raise BadRowError(f"a span's candidate must be {' or '.join(sides)}, not '{candidate}'")
    if not kind:
        raise BadRowError("a span has no kind")
    with suppress(ValueError):
        if 0 <= float(start) <= float(end) < math.inf:
            return LabelledSpan(side, _kind(kind), float(start), float(end))
    raise BadRowError(f"a span needs 0 <= start_s <= end_s in seconds, not '{start}' to '{end}'")
