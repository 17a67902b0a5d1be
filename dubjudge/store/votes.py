"""Listeners' blind votes on pairs of dubs."""

import sqlite3
from typing import Literal

from pydantic import AwareDatetime, Field

from dubjudge.core.findings import Dimension
from dubjudge.core.record import Record
from dubjudge.store.reviews import Place, read_reviews

Choice = Literal["A", "B", "tie"]
Sampling = Literal["unsure", "random"]
_MIRRORED = {"A": "B", "B": "A", "tie": "tie"}


class Vote(Record):
    """One listener on one line. A is the dub at position `a`, and B the one at `b`."""

    line_id: str
    a: int
    b: int
    listener: str = Field(pattern=r"\S")
    winners: dict[Dimension | Literal["overall"], Choice] = Field(min_length=1)
    sampled: Sampling
    at: AwareDatetime


def clips_heard(sql: sqlite3.Connection, place: Place) -> list[list[str | None]]:
    """The digests of the reference and of the dub, for each side of a pair."""
    query = "SELECT reference_clip, dub_clip FROM hearings WHERE dub = ? AND id = ?"
    return [list(sql.execute(query, (dub, place.line_id)).fetchone() or ()) for dub in place.dubs]


def read_votes(sql: sqlite3.Connection) -> list[Vote]:
    """Each listener's latest vote on each pair as it sounds now, oldest first, with `a < b`."""
    standing: dict[tuple[object, ...], Vote] = {}
    for review in read_reviews(sql, "kind = 'vote'"):
        if not review.place or review.body["clips"] != clips_heard(sql, review.place):
            continue
        a, b = sorted(review.place.dubs)
        fields = review.body["vote"] | {"line_id": review.place.line_id, "a": a, "b": b}
        if a != review.place.dub:
            fields["winners"] = {name: _MIRRORED[side] for name, side in fields["winners"].items()}
        vote = Vote.model_validate(fields)
        key = (vote.line_id, a, b, vote.listener)
        standing.pop(key, None)
        standing[key] = vote
    return list(standing.values())
