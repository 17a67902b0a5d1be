"""The log of reviewers' decisions, added findings and votes, and its effect on the results."""

import json
import sqlite3
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import AwareDatetime, Field

from dubjudge.core.audit import Audit, AuditLine, Decision
from dubjudge.core.findings import SEVERITIES, Finding, Severity
from dubjudge.core.kinds import Dimension
from dubjudge.core.record import Record
from dubjudge.core.verdict import Status
from dubjudge.store.database import to_json

ReviewType = Literal["decision", "finding", "vote", "skip"]

_STATUS_OF_SEVERITY: dict[Severity, Status] = {
    "minor": "pass",
    "major": "review",
    "critical": "fail",
}
_BEST_FIRST = tuple(_STATUS_OF_SEVERITY.values())

VoteChoice = Literal["A", "B", "tie"]
Sampling = Literal["unsure", "random"]
# Marks a vote from a page on which every question asked which dub is better.
ASKED_WHICH_IS_BETTER = "asked_which_is_better"
MIRRORED: dict[VoteChoice, VoteChoice] = {"A": "B", "B": "A", "tie": "tie"}


class Location(NamedTuple):
    """The dub, line or finding that a review applies to. A vote or a skip has an `other_dub`."""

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
    kind: ReviewType
    body: dict[str, Any]
    subject: dict[str, Any]  # what it last applied to: see `describe_subject`
    shift_s: float  # how far an added finding has moved with its line
    location: Location | None  # None while its subject is not in the published results

    def decision(self) -> Decision:
        """A decision, under the id that its finding has now."""
        moved = {"finding_id": self.location.finding_id} if self.location else {}
        return Decision.model_validate(self.body["decision"] | moved)

    def finding(self) -> Finding:
        """An added finding, at the time that it has now."""
        span = {
            edge: max(0.0, round(self.body[edge] + self.shift_s, 3))
            for edge in ("start_s", "end_s")
            if self.shift_s
        }
        return Finding.model_validate(self.body | span)


class ListenerVote(Record):
    """One listener on one line. A is the dub at position `a`, and B the one at `b`."""

    line_id: str
    a: int
    b: int
    listener: str = Field(pattern=r"\S")
    winners: dict[Dimension | Literal["overall"], VoteChoice] = Field(min_length=1)
    sampled: Sampling
    at: AwareDatetime
    may_be_inverted: bool = Field(
        default=False,
        exclude=True,
        description="Whether its answer on artifacts may name the worse dub. The first blind "
        "page asked which one has a defect.",
    )


class DubPair(NamedTuple):
    """Two dubs of a line that were compared and can be heard, with `a < b`."""

    line_id: str
    a: int
    b: int
    p_a: float
    digests: tuple[str, str, str]  # of the reference and of each dub


def describe_subject(
    audits: Sequence[Audit], line: AuditLine | None, measured: Finding | None = None
) -> dict[str, Any]:
    """What a review is about, by paths, times and text, so that a later run can recognise it."""
    return {
        "dubs": [audit.dub for audit in audits],
        "line": line and line.model_dump(include={"id", "start_s", "end_s", "text"}),
        "finding": measured and measured.model_dump(include={"kind", "start_s", "end_s"}),
    }


def append_review(
    sql: sqlite3.Connection,
    kind: ReviewType,
    body: dict[str, Any],
    subject: dict[str, Any],
    location: Location,
) -> None:
    # The clock orders entries that meet from two runs. Within one run the later write comes
    # later, even from a machine whose clock is behind.
    (latest,) = sql.execute("SELECT coalesce(max(sequence), 0) FROM reviews").fetchone()
    sequence = max(time.time_ns() // 1000, latest + 1)
    save_reviews(sql, [Review(uuid.uuid4().hex, sequence, kind, body, subject, 0.0, location)])


def save_reviews(sql: sqlite3.Connection, reviews: Iterable[Review]) -> None:
    """Add new entries, and move those that are there."""
    moved = ("subject", "shift_s", *Location._fields)
    nowhere = (None,) * len(Location._fields)
    sql.executemany(
        "INSERT INTO reviews VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET "
        + ", ".join(f"{column} = excluded.{column}" for column in moved),
        (
            (*r[:3], to_json(r.body), to_json(r.subject), r.shift_s, *(r.location or nowhere))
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
            None if location[0] is None else Location(*location),
        )
        for name, sequence, kind, body, subject, shift_s, *location in rows.fetchall()
    ]


def reviewed(audit: Audit, dub: int, reviews: Iterable[Review]) -> Audit:
    """The audit of the dub at this position, with decisions, added findings and their effect."""
    decisions = []
    added: dict[str | None, list[Finding]] = defaultdict(list)
    for review in reviews:
        if review.location and review.location.dub == dub:
            if review.kind == "decision" and "answer" not in review.body:
                decisions.append(review.decision())
            elif review.kind == "finding":
                added[review.location.line_id].append(review.finding())
    if not decisions and not added:
        return audit

    audit = audit.model_copy(update={"decisions": tuple(decisions)})
    rulings = audit.rulings()
    lines = tuple(_reviewed_line(line, added.get(line.id, ()), rulings) for line in audit.lines)
    status = _updated_status(
        audit.status,
        explained=[status_of(audit.findings, {}), *(line.status for line in audit.lines)],
        now=[status_of(audit.findings, rulings), *(line.status for line in lines)],
    )
    changes = audit.changes
    if changes:
        listed = {*changes.remaining, *changes.new}
        since = (f.id for findings in added.values() for f in findings if f.id not in listed)
        changes = changes.model_copy(update={"new": (*changes.new, *since)})
    return audit.model_copy(update={"lines": lines, "status": status, "changes": changes})


def status_of(findings: Iterable[Finding], rulings: Mapping[str, str]) -> Status:
    statuses: list[Status] = ["pass"]
    for finding in findings:
        ruling = rulings.get(finding.id)
        if ruling != "waive":
            statuses.append(_STATUS_OF_SEVERITY[finding.severity])
        if ruling == "confirm":
            statuses.append("review")
    return _worst(statuses)


def read_pairs(sql: sqlite3.Connection) -> list[DubPair]:
    rows = sql.execute(
        """SELECT line_id, a, b, json_extract(comparisons.json, '$.overall.p_a'),
            one.reference_clip, one.dub_clip, other.dub_clip
        FROM comparisons JOIN hearings AS one ON one.dub = a AND one.id = line_id
            JOIN hearings AS other ON other.dub = b AND other.id = line_id"""
    )
    return [DubPair(row[0], row[1], row[2], row[3], row[4:]) for row in rows if all(row[4:])]


def read_answers(sql: sqlite3.Connection, listener: str) -> dict[tuple[str, int, int], bool]:
    """The pairs that a listener has met as they sound now: True if she last voted."""
    rows = sql.execute(
        """SELECT kind, line_id, reviews.dub, other_dub, json_extract(reviews.json, '$.clips'),
            one.reference_clip, one.dub_clip, other.reference_clip, other.dub_clip
        FROM reviews JOIN hearings AS one ON one.dub = reviews.dub AND one.id = line_id
            JOIN hearings AS other ON other.dub = other_dub AND other.id = line_id
        WHERE json_extract(reviews.json, '$.' || kind || '.listener') = ?
        ORDER BY sequence, reviews.id""",
        (listener,),
    )
    return {
        (line_id, min(one, other), max(one, other)): kind == "vote"
        for kind, line_id, one, other, heard, *now in rows.fetchall()
        if json.loads(heard) == [now[:2], now[2:]]
    }


def clips_heard(sql: sqlite3.Connection, location: Location) -> list[list[str | None]]:
    """The digests of the reference and of the dub, for each side of a pair."""
    query = "SELECT reference_clip, dub_clip FROM hearings WHERE dub = ? AND id = ?"
    return [
        list(sql.execute(query, (dub, location.line_id)).fetchone() or ()) for dub in location.dubs
    ]


def read_votes(sql: sqlite3.Connection, line_id: str | None) -> list[ListenerVote]:
    """Each listener's latest vote on each pair as it sounds now, oldest first, with `a < b`.

    A later skip withdraws it.
    """
    standing: dict[tuple[object, ...], ListenerVote] = {}
    on_pairs = "kind IN ('vote', 'skip') AND line_id = coalesce(?, line_id)"
    for review in read_reviews(sql, on_pairs, line_id):
        if not review.location or review.body["clips"] != clips_heard(sql, review.location):
            continue
        a, b = sorted(review.location.dubs)
        fields = review.body[review.kind] | {"line_id": review.location.line_id, "a": a, "b": b}
        key = (fields["line_id"], a, b, fields["listener"])
        standing.pop(key, None)
        if review.kind == "skip":
            continue
        if a != review.location.dub:
            fields["winners"] = {name: MIRRORED[side] for name, side in fields["winners"].items()}
        names_a_dub = fields["winners"].get("artifacts") in ("A", "B")
        fields["may_be_inverted"] = names_a_dub and ASKED_WHICH_IS_BETTER not in review.body
        standing[key] = ListenerVote.model_validate(fields)
    return list(standing.values())


def _reviewed_line(
    line: AuditLine, added: Sequence[Finding], rulings: Mapping[str, str]
) -> AuditLine:
    if not added and not any(finding.id in rulings for finding in line.findings):
        return line
    findings = sorted((*line.findings, *added), key=lambda f: -SEVERITIES.index(f.severity))
    status = _updated_status(
        line.status, explained=[status_of(line.findings, {})], now=[status_of(findings, rulings)]
    )
    return line.model_copy(update={"findings": tuple(findings), "status": status})


def _updated_status(published: Status, *, explained: list[Status], now: list[Status]) -> Status:
    """The status after review, from its parts' statuses before (`explained`) and after (`now`).

    If it was published as worse than its parts, it has another cause, which no waiver removes.
    """
    is_explained = published in explained or _worst([published, *explained]) != published
    return _worst(now if is_explained else [published, *now])


def _worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=_BEST_FIRST.index)
