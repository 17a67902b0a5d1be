"""Check what a reviewer writes against the published results, and log it."""

import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from sqlite3 import Connection
from typing import TypeVar

from pydantic import ValidationError

from dubjudge.core.audit import Audit, AuditLine, Decision
from dubjudge.core.files import printable
from dubjudge.core.findings import Finding
from dubjudge.core.kinds import (
    KINDS,
)
from dubjudge.core.record import Record
from dubjudge.store.database import Database, refusal
from dubjudge.store.results import read_head, read_line, read_line_with
from dubjudge.store.reviews import Kind, Place, append, describe, read_reviews
from dubjudge.store.votes import Choice, Sampling, Vote, clips_heard

R = TypeVar("R", bound=Record)


def require_dub(database: Database, sql: Connection, dub: int) -> Audit:
    """The dub's audit without its lines."""
    if (head := read_head(sql, dub)) is None:
        raise refusal(database.folder, f"the run has no dub {printable(dub)}")
    return head


def require_line(database: Database, sql: Connection, dub: int, line_id: str) -> AuditLine:
    if (line := read_line(sql, dub, line_id)) is None:
        raise refusal(database.folder, f'dub {dub} has no line "{printable(line_id)}"')
    return line


def decide(database: Database, dub: int, decision: Decision) -> None:
    name = decision.finding_id
    with database.transaction(write=True) as sql:
        head = require_dub(database, sql, dub)
        line = read_line_with(sql, dub, name)
        finding = next((f for f in (line or head).findings if f.id == name), None)
        if finding:
            subject = describe([head], line, finding)
            place = Place(dub, line.id if line else None, name)
        else:
            added = read_reviews(sql, "kind = 'finding' AND dub = ? AND finding_id = ?", dub, name)
            if not added or not added[0].place:
                raise refusal(database.folder, f'dub {dub} has no finding "{printable(name)}"')
            finding, subject, place = added[0].finding(), added[0].subject, added[0].place
        body = {"decision": decision.model_dump(), "severity": finding.severity}
        append(sql, "decision", body, subject, place)


def add_finding(
    database: Database,
    dub: int,
    line_id: str,
    kind: str,
    reviewer: str | None,
    fields: Mapping[str, object],
) -> Finding:
    if kind not in KINDS:
        raise refusal(database.folder, f'"{printable(kind)}" is not a kind of finding')
    finding = _checked(
        database,
        Finding,
        id=f"reviewer-{secrets.token_hex(6)}",  # a measured finding's id has colons
        origin="reviewer",
        dimension=KINDS[kind].dimension,
        kind=kind,
        confidence=1.0,
        evidence={},
        fix="",
        **fields,
    )
    # A finding has no field for its author, so a comment on it records who and when.
    credit = Decision(
        finding_id=finding.id,
        action="comment",
        comment="Added this finding.",
        reviewer=reviewer,
        at=datetime.now(UTC),
    )
    with database.transaction(write=True) as sql:
        head = require_dub(database, sql, dub)
        subject = describe([head], require_line(database, sql, dub, line_id))
        place = Place(dub, line_id, finding.id)
        append(sql, "finding", finding.model_dump(), subject, place)
        body = {"decision": credit.model_dump(), "severity": finding.severity}
        append(sql, "decision", body, subject, place)
    return finding


def vote(
    database: Database,
    line_id: str,
    a: int,
    b: int,
    listener: str,
    winners: Mapping[str, Choice],
    sampled: Sampling,
) -> None:
    if a == b:
        raise refusal(database.folder, "a vote needs two different dubs")
    cast = _checked(
        database,
        Vote,
        line_id=line_id,
        a=a,
        b=b,
        listener=listener,
        winners=winners,
        sampled=sampled,
        at=datetime.now(UTC),
    )
    _log_on_pair(database, "vote", cast.model_dump(), line_id, a, b)


def skip(database: Database, line_id: str, a: int, b: int, listener: str) -> None:
    _log_on_pair(database, "skip", {"listener": listener, "at": datetime.now(UTC)}, line_id, a, b)


def _log_on_pair(
    database: Database, kind: Kind, entry: Mapping[str, object], line_id: str, a: int, b: int
) -> None:
    with database.transaction(write=True) as sql:
        heads = [require_dub(database, sql, dub) for dub in (a, b)]
        lines = [require_line(database, sql, dub, line_id) for dub in (a, b)]
        place = Place(a, line_id, other_dub=b)
        body = {kind: entry, "clips": clips_heard(sql, place)}
        append(sql, kind, body, describe(heads, lines[0]), place)


def _checked(database: Database, record: type[R], **fields: object) -> R:
    try:
        return record.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join((*map(str, first["loc"][:1]), first["msg"].removeprefix("Value error, ")))
        what = record.__name__.lower()
        raise refusal(database.folder, f"the {what} was refused ({printable(cause)})") from error
