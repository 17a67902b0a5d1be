"""A studio's answers: which findings a sheet's rows mean, and which delivery they were given on.

A sheet may come back after the next delivery was audited, when the findings have other ids. So a
row names an *edition*, which is one dub's findings as they were published, and the run remembers
what became of each earlier edition's findings.
"""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from dubjudge.core.audit import Answer, Audit
from dubjudge.store.database import to_json
from dubjudge.store.results import every_finding, read_audits
from dubjudge.store.reviews import read_reviews, reviewed

_EARLIER_SETTING = "earlier_editions"


class Edition(NamedTuple):
    dub: int  # the position that its dub has now
    delivery: str
    finding_ids: Mapping[str, str | None]  # the id now, by the id then; None if it has gone


def digest(value: object, size: int) -> str:
    return hashlib.blake2b(to_json(value).encode(), digest_size=size).hexdigest()


def read_deliveries(sql: sqlite3.Connection) -> list[str]:
    """A digest of each dub's path and sound. Auditing the same files again leaves it as it was."""
    clips = (
        "SELECT dub_clip FROM hearings JOIN lines USING (dub, id) WHERE dub = ? ORDER BY position"
    )
    return [
        digest([PureWindowsPath(json.loads(head)["dub"]).parts, [*sql.execute(clips, (dub,))]], 8)
        for dub, head in sql.execute("SELECT dub, json FROM dubs ORDER BY dub").fetchall()
    ]


def edition_name(audit: Audit, dub: int, delivery: str) -> str:
    """Reviewers' work does not change it."""
    measured = (f for f in every_finding(audit) if f.origin != "reviewer")
    return digest([dub, delivery, sorted((f.id, f.start_s, f.end_s) for f in measured)], 5)


def read_editions(sql: sqlite3.Connection) -> dict[str, Edition]:
    """The earlier ones and the published ones, by name."""
    editions = _read_earlier(sql)
    added = read_reviews(sql, "kind = 'finding'")
    for dub, (audit, delivery) in enumerate(
        zip(read_audits(sql), read_deliveries(sql), strict=True)
    ):
        ids = {f.id: f.id for f in every_finding(reviewed(audit, dub, added))}
        editions[edition_name(audit, dub, delivery)] = Edition(dub, delivery, ids)
    return editions


def save_earlier(sql: sqlite3.Connection, editions: Mapping[str, Edition]) -> None:
    sql.execute(
        "INSERT OR REPLACE INTO settings VALUES (?, ?)", (_EARLIER_SETTING, to_json(editions))
    )


def add_earlier(sql: sqlite3.Connection, editions: Mapping[str, Edition]) -> None:
    save_earlier(sql, {**_read_earlier(sql), **editions})


def answer_entry(answer: Answer, delivery: str) -> dict[str, Any]:
    """What the log keeps beside a decision that only comments.

    It then follows its finding as any decision does, and release 1 shows it as a comment.
    """
    return {"reply": answer.reply, "comment": answer.comment, "delivery": delivery}


def latest_entries(sql: sqlite3.Connection) -> dict[tuple[int, str, str], dict[str, Any]]:
    """By dub, finding and the delivery that it was given on, with the latest last."""
    latest: dict[tuple[int, str, str], dict[str, Any]] = {}
    for review in read_reviews(sql, "kind = 'decision' AND instr(json, '\"answer\":')"):
        if review.location and (entry := review.body.get("answer")):
            decision = review.decision()
            key = (review.location.dub, decision.finding_id, entry["delivery"])
            latest.pop(key, None)
            latest[key] = entry | {"at": decision.at}
    return latest


def with_answers(sql: sqlite3.Connection, audits: Iterable[Audit]) -> list[Audit]:
    """Every dub's audit, each with the answer that stands on each of its findings."""
    if not (entries := latest_entries(sql)):
        return list(audits)
    deliveries = read_deliveries(sql)
    standing: Sequence[dict[str, Answer]] = [{} for _ in deliveries]
    for (dub, name, delivery), entry in entries.items():
        is_earlier = delivery != deliveries[dub]
        # An old sheet that is imported late does not overrule the answer to this delivery.
        if not (is_earlier and (dub, name, deliveries[dub]) in entries):
            standing[dub][name] = Answer(
                finding_id=name,
                reply=entry["reply"],
                comment=entry["comment"],
                at=entry["at"],
                is_of_earlier_delivery=is_earlier,
            )
    return [
        audit.model_copy(update={"answers": tuple(answers.values())})
        for audit, answers in zip(audits, standing, strict=True)
    ]


def _read_earlier(sql: sqlite3.Connection) -> dict[str, Edition]:
    row = sql.execute("SELECT json FROM settings WHERE name = ?", (_EARLIER_SETTING,)).fetchone()
    return {name: Edition(*each) for name, each in json.loads(row[0]).items()} if row else {}
