"""What reviewers confirmed and waived, with each finding as it was when they decided."""

import sqlite3
from collections import defaultdict
from pathlib import Path
from typing import Literal, NamedTuple

from dubjudge.core.findings import Finding, Severity
from dubjudge.store.database import to_json
from dubjudge.store.results import every_finding, read_audits
from dubjudge.store.reviews import Review, read_reviews


class Ruling(NamedTuple):
    """The latest decision on a finding that a judge made."""

    key: str  # the same in every run that the finding's decisions were carried to
    sequence: int
    action: Literal["confirm", "waive", "reopen"]
    kind: str
    severity: Severity
    line: object  # equal for the findings of one line of one run
    where: str  # for a reader
    finding: Finding | None  # None if it has gone, and its decision holds no copy of it


def read_rulings(sql: sqlite3.Connection, run: Path) -> list[Ruling]:
    """Those on findings that have since gone too: a retake removes just the confirmed ones."""
    audits = read_audits(sql)
    present = {(dub, f.id): f for dub, audit in enumerate(audits) for f in every_finding(audit)}
    fixed = [(a.dub, f) for a in audits if a.changes for f in a.changes.fixed]

    def finding_of(review: Review) -> Finding | None:
        if "finding" in review.body:
            return Finding.model_validate(review.body["finding"])
        # Earlier releases kept no copy.
        if review.location:
            return present.get((review.location.dub, review.decision().finding_id))
        wanted = review.subject["finding"]
        own = (f for dub, f in fixed if dub in review.subject["dubs"])
        return next((f for f in own if f.model_dump(include=set(wanted)) == wanted), None)

    histories: dict[object, list[Review]] = defaultdict(list)
    for review in read_reviews(sql, "kind = 'decision'"):
        if review.subject["finding"] and review.decision().action != "comment":
            histories[review.location or to_json(review.subject)].append(review)
    rulings = []
    for history in histories.values():
        key, latest = history[0].id, history[-1]
        (dub,), line = latest.subject["dubs"], latest.subject["line"]
        ruling = Ruling(
            key=key,
            sequence=latest.sequence,
            action=latest.body["decision"]["action"],
            kind=latest.subject["finding"]["kind"],
            severity=latest.body["severity"],
            line=(run, dub, line["id"]) if line else key,
            where=f"{latest.decision().finding_id} in {dub}",
            finding=finding_of(latest),
        )
        rulings.append(ruling)
    return rulings
