"""The round trip: the reference on each row of a pickup sheet, and reading the answers back."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from dubjudge.core.audit import REPLY_WORDS, Answer, Reply
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.formats.table import column_key, parse_table
from dubjudge.formats.text import InputFile
from dubjudge.report.facts import counted
from dubjudge.store.answers import Edition, digest
from dubjudge.store.run import Run

# The reference lies between a row's text and its answer, so no sort can take those and leave it.
ANSWER_COLUMNS = ("ref", "answer", "comment")
MAX_SHEET_MB = 32

# It starts with letters, so that no spreadsheet takes it for a number or a date.
_REFERENCE = re.compile(r"dj-([0-9a-f]{10})((?:-[0-9a-f]{8})+)")
_REPLIES = {column_key(words): reply for reply, words in REPLY_WORDS.items()}


class Imported(NamedTuple):
    """What a sheet held, in rows."""

    replies: Counter[Reply | None]  # None is a comment with no answer
    blank: int
    known: int  # of the replies, those that the run had already
    gone: int  # and those on findings that a later delivery no longer has

    def describe(self) -> str:
        counts = [f"{self.replies[r]} {w}" for r, w in REPLY_WORDS.items() if self.replies[r]]
        if self.replies[None]:
            counts.append(f"{self.replies[None]} with only a comment")
        remarks = {
            "Not answered": self.blank,
            "Imported before": self.known,
            "No longer found, and so not kept": self.gone,
        }
        return " ".join(
            [f"Read {counted(self.replies.total(), 'answer')}: {', '.join(counts)}."]
            + [f"{words}: {count}." for words, count in remarks.items() if count]
        )


class _Row(NamedTuple):
    where: str  # the file and the row, for a message
    reference: str
    reply: Reply | None
    comment: str


def row_reference(edition: str, finding_ids: Iterable[str]) -> str:
    """It names each finding, since a waiver may regroup them before the sheet comes back."""
    return "-".join(("dj", edition, *map(_short, finding_ids)))


def import_answers(run: Run, data: bytes, name: str) -> Imported:
    """Save the answers in a workbook, or in its Pickups sheet saved as CSV: all of them or none.

    `name` is the file's, for messages. Importing a sheet twice changes nothing.
    """
    rows = _read_rows(data, name)
    editions, now = run.editions(), datetime.now(UTC)
    ids = {key: _by_short_id(edition) for key, edition in editions.items()}
    placed = [(row, *_place(row, editions, ids, run.folder)) for row in rows]
    answered = [each for each in placed if each[0].reply or each[0].comment]
    if not answered:
        raise InputError(
            f"{printable(name)}: no row is answered; fill in Answer on its Pickups sheet."
        )
    answers = [
        [
            (edition, Answer(finding_id=found, reply=row.reply, comment=row.comment, at=now))
            for found in finding_ids
        ]
        for row, edition, finding_ids in answered
    ]
    saved = run.save_answers([each for own in answers for each in own], editions)
    return Imported(
        Counter(row.reply for row, _, _ in answered),
        blank=len(rows) - len(answered),
        known=sum(bool(own) and not any((e.dub, a) in saved for e, a in own) for own in answers),
        gone=answers.count([]),
    )


def _short(finding_id: str) -> str:
    return digest(finding_id, 4)


def _by_short_id(edition: Edition) -> dict[str, str | None]:
    return {_short(then): now for then, now in edition.finding_ids.items()}


def _place(
    row: _Row,
    editions: Mapping[str, Edition],
    ids: Mapping[str, Mapping[str, str | None]],
    folder: Path,
) -> tuple[Edition, list[str]]:
    """A row's edition, and the present ids of its findings that are still there."""
    match = _REFERENCE.fullmatch(row.reference)
    if match and match[1] not in editions:
        raise InputError(
            f"{row.where}: this was exported from another run, not from {printable(folder)} or "
            "an earlier delivery of it. Nothing was imported."
        )
    shorts = match[2].split("-")[1:] if match else []
    if not match or not ids[match[1]].keys() >= set(shorts):
        raise InputError(
            f"{row.where}: its Ref is {'changed' if row.reference else 'empty'}, so it cannot be "
            "tied to a finding; copy the cell from the sheet that was sent, or delete the row."
        )
    return editions[match[1]], [found for short in shorts if (found := ids[match[1]][short])]


def _read_rows(data: bytes, name: str) -> list[_Row]:
    """One for each reference, however often its row was copied."""
    if len(data) > MAX_SHEET_MB * 2**20:
        raise InputError(f"{printable(name)}: over the limit of {MAX_SHEET_MB} MB for a sheet.")
    rows: dict[str, _Row] = {}
    for row in _filled_rows(data, name):
        other = rows.setdefault(row.reference, row)
        if not (other.reply or other.comment):
            rows[row.reference] = row
        elif (row.reply or row.comment) and row[1:] != other[1:] and row.reference:
            raise InputError(f"{row.where}: an earlier row answers the same Ref differently.")
    return list(rows.values())


def _filled_rows(data: bytes, name: str) -> Iterator[_Row]:
    table = parse_table(InputFile(Path(name), data), _missing_columns)
    keys = [column_key(title) for title in table.header]
    if twice := next((key for key in ANSWER_COLUMNS if keys.count(key) > 1), None):
        raise InputError(f"{printable(name)}: two columns are called {twice.title()}; keep one.")
    for row in table.rows:
        where = f"{printable(name)}, {table.unit} {row.number}"
        if row.problem:
            raise InputError(f"{where}: {row.problem}.")
        reference, reply, comment = (row.cells[keys.index(key)] for key in ANSWER_COLUMNS)
        if column_key(reply) not in ("", *_REPLIES):  # a dash is no answer
            raise InputError(
                f"{where}: '{printable(reply)}' is not an answer; choose one of "
                f"{', '.join(REPLY_WORDS.values())}, and put other words under Comment."
            )
        if reference or column_key(reply) or comment:
            yield _Row(where, reference.lower(), _REPLIES.get(column_key(reply)), comment)


def _missing_columns(keys: Sequence[str]) -> list[str]:
    return [key.title() for key in ANSWER_COLUMNS if key not in keys]
