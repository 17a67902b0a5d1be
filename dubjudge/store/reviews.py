"""The log of what reviewers wrote, and where each entry applies."""

import json
import sqlite3
import time
import uuid
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from dubjudge.core.audit import Audit, AuditLine, Decision
from dubjudge.core.findings import Finding
from dubjudge.store.database import to_json

Kind = Literal["decision", "finding", "vote", "skip"]


class Place(NamedTuple):
    """Something in the published results. Only a vote or a skip has an `other_dub`."""

    dub: int
    line_id: str | None
    finding_id: str | None = None
    other_dub: int | None = None

    @property
    def dubs(self) -> tuple[int, ...]:
        return (self.dub,) if self.other_dub is None else (self.dub, self.other_dub)


class Review(NamedTuple):
    """One thing that a reviewer wrote. A redelivery moves it, and never changes its `body`."""

    id: str  # the same in every run that it is carried to
    sequence: int
    kind: Kind
    body: dict[str, Any]
    subject: dict[str, Any]  # what it last applied to: see `describe`
    shift_s: float  # how far an added finding has moved with its line
    place: Place | None  # None while its subject is not in the published results

    def decision(self) -> Decision:
        """A decision, under the id that its finding has now."""
        moved = {"finding_id": self.place.finding_id} if self.place else {}
        return Decision.model_validate(self.body["decision"] | moved)

    def finding(self) -> Finding:
        """An added finding, at the time that it has now."""
        span = {
            edge: max(0.0, round(self.body[edge] + self.shift_s, 3))
            for edge in ("start_s", "end_s")
            if self.shift_s
        }
        return Finding.model_validate(self.body | span)


def describe(
    audits: Sequence[Audit], line: AuditLine | None, measured: Finding | None = None
) -> dict[str, Any]:
    """A place in terms that do not depend on what is published."""
    return {
        "dubs": [audit.dub for audit in audits],
        "line": line and line.model_dump(include={"id", "start_s", "end_s", "text"}),
        "finding": measured and measured.model_dump(include={"kind", "start_s", "end_s"}),
    }


def append(
    sql: sqlite3.Connection, kind: Kind, body: dict[str, Any], subject: dict[str, Any], place: Place
) -> None:
    # The clock orders entries that meet from two runs. Within one run the later write comes
    # later, even from a machine whose clock is behind.
    (latest,) = sql.execute("SELECT coalesce(max(sequence), 0) FROM reviews").fetchone()
    sequence = max(time.time_ns() // 1000, latest + 1)
    save(sql, [Review(uuid.uuid4().hex, sequence, kind, body, subject, 0.0, place)])


def save(sql: sqlite3.Connection, reviews: Iterable[Review]) -> None:
    """Add new entries, and move those that are there."""
    moved = ("subject", "shift_s", *Place._fields)
    nowhere = (None,) * len(Place._fields)
    sql.executemany(
        "INSERT INTO reviews VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET "
        + ", ".join(f"{column} = excluded.{column}" for column in moved),
        (
            (*r[:3], to_json(r.body), to_json(r.subject), r.shift_s, *(r.place or nowhere))
            for r in reviews
        ),
    )


def read_reviews(sql: sqlite3.Connection, condition: str = "1", *values: object) -> list[Review]:
    """The entries that meet an SQL condition, oldest first."""
    rows = sql.execute(f"SELECT * FROM reviews WHERE {condition} ORDER BY sequence, id", values)
    return [
        Review(
            name,
            sequence,
            kind,
            json.loads(body),
            json.loads(subject),
            shift_s,
            None if place[0] is None else Place(*place),
        )
        for name, sequence, kind, body, subject, shift_s, *place in rows.fetchall()
    ]
