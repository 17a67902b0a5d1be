"""The published results as measured, before any reviewer's work."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from dubjudge.core.audit import Audit, AuditLine, Changes
from dubjudge.core.excerpts import Excerpt, Playback
from dubjudge.core.findings import Finding
from dubjudge.core.verdict import Verdict
from dubjudge.store.database import to_json


class DubResult(NamedTuple):
    """`playbacks` is keyed by line id, or by finding id for a finding in `audit.findings`."""

    audit: Audit
    playbacks: Mapping[str, Playback]


class Comparison(NamedTuple):
    """A verdict on one line of the dubs at positions `a` and `b`, with `a < b`."""

    line_id: str
    a: int
    b: int
    verdict: Verdict


Tables = dict[str, list[tuple[Any, ...]]]


def every_finding(audit: Audit) -> list[Finding]:
    return [*audit.findings, *(finding for line in audit.lines for finding in line.findings)]


def digest_of(excerpt: Excerpt | None) -> str | None:
    return excerpt.digest if excerpt else None


def as_tables(results: Sequence[DubResult], comparisons: Iterable[Comparison]) -> Tables:
    """The rows to publish. Results that contradict themselves raise `ValueError`."""
    tables: Tables = {"dubs": [], "lines": [], "hearings": [], "comparisons": []}
    line_ids = {dub: {line.id for line in r.audit.lines} for dub, r in enumerate(results)}
    for dub, (audit, playbacks) in enumerate(results):
        findings = every_finding(audit)
        if len(line_ids[dub]) < len(audit.lines) or len({f.id for f in findings}) < len(findings):
            raise ValueError(f"two lines or two findings of {audit.dub} share an id")
        head = audit.model_dump(exclude={"lines", "decisions", "answers", "changes"})
        tables["dubs"].append((dub, to_json(head), None))
        tables["lines"] += [
            (dub, position, line.id, to_json(line.model_dump()))
            for position, line in enumerate(audit.lines)
        ]
        tables["hearings"] += [
            (dub, name, digest_of(h.reference), digest_of(h.dub), to_json(h.model_dump()))
            for name, h in sorted(playbacks.items())
        ]
    for line_id, a, b, verdict in sorted(comparisons, key=lambda comparison: comparison[:3]):
        if a >= b or any(line_id not in line_ids.get(dub, ()) for dub in (a, b)):
            raise ValueError(f"dubs {a} and {b} cannot be compared on line {line_id}")
        tables["comparisons"].append((line_id, a, b, to_json(verdict.model_dump())))
    return tables


def fingerprint(tables: Tables) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for rows in tables.values():
        for row in rows:
            digest.update(to_json(row).encode())
    return digest.hexdigest()


def write_tables(sql: sqlite3.Connection, tables: Tables) -> None:
    for table, rows in tables.items():
        sql.execute(f"DELETE FROM {table}")
        if rows:
            sql.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)


def write_changes(sql: sqlite3.Connection, changes: Sequence[Changes | None]) -> None:
    for dub, change in enumerate(changes):
        text = to_json(change.model_dump()) if change else None
        sql.execute("UPDATE dubs SET changes = ? WHERE dub = ?", (text, dub))


def read_head(sql: sqlite3.Connection, dub: int) -> Audit | None:
    """A dub's audit without its lines."""
    row = sql.execute("SELECT json FROM dubs WHERE dub = ?", (dub,)).fetchone()
    return Audit.model_validate(json.loads(row[0]) | {"lines": ()}) if row else None


def read_lines(sql: sqlite3.Connection, dub: int) -> list[AuditLine]:
    rows = sql.execute("SELECT json FROM lines WHERE dub = ? ORDER BY position", (dub,))
    return [AuditLine.model_validate(json.loads(text)) for (text,) in rows.fetchall()]


def read_line(sql: sqlite3.Connection, dub: int, line_id: str) -> AuditLine | None:
    row = sql.execute("SELECT json FROM lines WHERE dub = ? AND id = ?", (dub, line_id)).fetchone()
    return AuditLine.model_validate(json.loads(row[0])) if row else None


def read_line_with(sql: sqlite3.Connection, dub: int, finding_id: str) -> AuditLine | None:
    """The line that has this measured finding."""
    query = "SELECT json FROM lines WHERE dub = ? AND instr(json, ?)"
    rows = sql.execute(query, (dub, to_json(finding_id))).fetchall()
    lines = (AuditLine.model_validate(json.loads(text)) for (text,) in rows)
    return next((line for line in lines if any(f.id == finding_id for f in line.findings)), None)


def read_audits(sql: sqlite3.Connection) -> list[Audit]:
    rows = sql.execute("SELECT dub, json, changes FROM dubs ORDER BY dub").fetchall()
    return [
        Audit.model_validate(
            json.loads(head)
            | {"lines": read_lines(sql, dub), "changes": json.loads(changes or "null")}
        )
        for dub, head, changes in rows
    ]


def read_playback(sql: sqlite3.Connection, dub: int, name: str) -> Playback | None:
    row = sql.execute("SELECT json FROM hearings WHERE dub = ? AND id = ?", (dub, name)).fetchone()
    return Playback.model_validate(json.loads(row[0])) if row else None


def read_results(sql: sqlite3.Connection) -> list[DubResult]:
    def playbacks(dub: int) -> dict[str, Playback]:
        rows = sql.execute("SELECT id, json FROM hearings WHERE dub = ?", (dub,)).fetchall()
        return {name: Playback.model_validate(json.loads(text)) for name, text in rows}

    return [DubResult(audit, playbacks(dub)) for dub, audit in enumerate(read_audits(sql))]


def read_comparisons(sql: sqlite3.Connection, line_id: str | None) -> list[Comparison]:
    """In the order of the lines, then of the dubs."""
    condition, values = ("", ()) if line_id is None else ("WHERE line_id = ?", (line_id,))
    rows = sql.execute(
        "SELECT line_id, a, b, comparisons.json FROM comparisons "
        f"JOIN lines ON dub = a AND id = line_id {condition} ORDER BY position, a, b",
        values,
    ).fetchall()
    return [
        Comparison(line, a, b, Verdict.model_validate(json.loads(text)))
        for line, a, b, text in rows
    ]
