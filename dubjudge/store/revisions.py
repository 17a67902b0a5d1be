"""Follow a run while others write to it, and write only to the results that a page was shown.

A revision names one publication of a run's results. Reviewers' work does not change it.
"""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.errors import DubjudgeError
from dubjudge.store.answers import with_answers
from dubjudge.store.database import Database
from dubjudge.store.results import read_audits
from dubjudge.store.reviews import Location, read_reviews, reviewed
from dubjudge.store.run import Run


class StaleError(DubjudgeError):
    """The page shows results that have since been replaced, or another run's."""

    def __init__(self) -> None:
        super().__init__("The results changed after this page was opened.")


@dataclass(frozen=True)
class Snapshot:
    """The results with reviewers' work and the studio's answers applied, at one moment."""

    revision: str  # changes when results are published, which can renumber findings
    cursor: int  # grows with each thing that a reviewer writes
    audits: list[Audit]

    @cached_property
    def lines(self) -> list[dict[str, AuditLine]]:
        return [{line.id: line for line in audit.lines} for audit in self.audits]


class RunFollower:
    """Reads the results once per revision, since a long programme takes a while to read."""

    def __init__(self, folder: Path) -> None:
        self._database = Database(folder)
        self._lock = threading.Lock()
        self._measured: list[Audit] = []
        self._latest = Snapshot("", 0, [])

    def close(self) -> None:
        self._database.close()

    def snapshot(self) -> Snapshot:
        with self._lock, self._database.transaction() as sql:
            revision = _revision(self._database.folder, sql)
            (cursor,) = sql.execute("SELECT coalesce(max(rowid), 0) FROM reviews").fetchone()
            if revision != self._latest.revision:
                self._measured = read_audits(sql)
            elif cursor == self._latest.cursor:
                return self._latest
            reviews = read_reviews(sql, "kind IN ('decision', 'finding') AND dub IS NOT NULL")
            audits = [reviewed(audit, dub, reviews) for dub, audit in enumerate(self._measured)]
            self._latest = Snapshot(revision, cursor, with_answers(sql, audits))
            return self._latest

    def locations_since(self, cursor: int) -> list[Location]:
        with self._database.transaction() as sql:
            return [
                review.location
                for review in read_reviews(sql, "rowid > ?", cursor)
                if review.location
            ]


def open_revision(folder: Path, revision: str) -> Run:
    """The run, whose reads and writes raise `StaleError` if it has another revision by then."""
    database = closing(_PinnedDatabase(folder, revision))
    return Run(folder, lambda _, cleanup: cleanup.enter_context(database))


class _PinnedDatabase(Database):
    """Checks the revision inside each transaction, since a write may wait behind a publication."""

    def __init__(self, folder: Path, revision: str) -> None:
        super().__init__(folder)
        self._revision = revision

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        with super().transaction(write=write) as sql:
            if _revision(self.folder, sql) != self._revision:
                raise StaleError
            yield sql


def _revision(folder: Path, sql: sqlite3.Connection) -> str:
    """Hashes of the folder and the results, since the next server on a port may serve a copy."""
    (results,) = sql.execute("SELECT results FROM state").fetchone()
    return f"{hashlib.blake2b(os.fsencode(folder.resolve()), digest_size=6).hexdigest()}-{results}"
