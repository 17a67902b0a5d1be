"""Listeners' blind votes on pairs of dubs."""

import json
import sqlite3
from typing import Literal, NamedTuple

from pydantic import AwareDatetime, Field

from dubjudge.core.kinds import (
    Dimension,
)
from dubjudge.core.record import Record
from dubjudge.store.reviews import Place, read_reviews

Choice = Literal["A", "B", "tie"]
Sampling = Literal["unsure", "random"]
MIRRORED: dict[Choice, Choice] = {"A": "B", "B": "A", "tie": "tie"}


class Vote(Record):
    """One listener on one line. A is the dub at position `a`, and B the one at `b`."""

    line_id: str
    a: int
    b: int
    listener: str = Field(pattern=r"\S")
    winners: dict[Dimension | Literal["overall"], Choice] = Field(min_length=1)
    sampled: Sampling
    at: AwareDatetime


class Pair(NamedTuple):
    """Two dubs of a line that were compared and can be heard, with `a < b`."""

    line_id: str
    a: int
    b: int
    p_a: float
    digests: tuple[str, str, str]  # of the reference and of each dub


def read_pairs(sql: sqlite3.Connection) -> list[Pair]:
    rows = sql.execute(
        """SELECT line_id, a, b, json_extract(comparisons.json, '$.overall.p_a'),
            one.reference_clip, one.dub_clip, other.dub_clip
        FROM comparisons JOIN hearings AS one ON one.dub = a AND one.id = line_id
            JOIN hearings AS other ON other.dub = b AND other.id = line_id"""
    )
    return [Pair(row[0], row[1], row[2], row[3], row[4:]) for row in rows if all(row[4:])]


def read_answers(sql: sqlite3.Connection, listener: str) -> dict[tuple[str, int, int], bool]:
    """The pairs that a listener has met as they sound now: True if she voted, else False."""
    rows = sql.execute(
        """SELECT kind, line_id, reviews.dub, other_dub, json_extract(reviews.json, '$.clips'),
            one.reference_clip, one.dub_clip, other.reference_clip, other.dub_clip
        FROM reviews JOIN hearings AS one ON one.dub = reviews.dub AND one.id = line_id
            JOIN hearings AS other ON other.dub = other_dub AND other.id = line_id
        WHERE json_extract(reviews.json, '$.' || kind || '.listener') = ? ORDER BY kind""",
        (listener,),
    )
    # Votes sort after skips, and so replace them.
    return {
        (line_id, min(one, other), max(one, other)): kind == "vote"
        for kind, line_id, one, other, heard, *now in rows.fetchall()
        if json.loads(heard) == [now[:2], now[2:]]
    }


def clips_heard(sql: sqlite3.Connection, place: Place) -> list[list[str | None]]:
    """The digests of the reference and of the dub, for each side of a pair."""
    query = "SELECT reference_clip, dub_clip FROM hearings WHERE dub = ? AND id = ?"
    return [list(sql.execute(query, (dub, place.line_id)).fetchone() or ()) for dub in place.dubs]


def read_votes(sql: sqlite3.Connection, line_id: str | None) -> list[Vote]:
    """Each listener's latest vote on each pair as it sounds now, oldest first, with `a < b`."""
    standing: dict[tuple[object, ...], Vote] = {}
    for review in read_reviews(sql, "kind = 'vote' AND line_id = coalesce(?, line_id)", line_id):
        if not review.place or review.body["clips"] != clips_heard(sql, review.place):
            continue
        a, b = sorted(review.place.dubs)
        fields = review.body["vote"] | {"line_id": review.place.line_id, "a": a, "b": b}
        if a != review.place.dub:
            fields["winners"] = {name: MIRRORED[side] for name, side in fields["winners"].items()}
        vote = Vote.model_validate(fields)
        key = (vote.line_id, a, b, vote.listener)
        standing.pop(key, None)
        standing[key] = vote
    return list(standing.values())
