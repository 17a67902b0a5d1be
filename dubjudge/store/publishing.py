"""Replace a run's published results."""

import sqlite3
from collections.abc import Collection, Sequence

from dubjudge.store.matching import match_dubs
from dubjudge.store.redelivery import Delivery, carry, lapses
from dubjudge.store.results import (
    DubResult,
    Tables,
    fingerprint,
    read_results,
    write_changes,
    write_tables,
)
from dubjudge.store.reviews import read_reviews, save


def read_delivery(sql: sqlite3.Connection) -> Delivery:
    return Delivery(read_results(sql), read_reviews(sql))


def noting_strangers(results: Sequence[DubResult], previous: Delivery) -> list[DubResult]:
    """Each dub that is none of the earlier delivery's says so in its notes."""
    known = set(match_dubs(previous.results, results).values())
    names = ", ".join(result.audit.dub for result in previous.results)
    note = (
        f"It was not recognised as any dub of the earlier run ({names}), so no changes are listed "
        "and no decisions were carried over. If it replaces one, give it that file's name and "
        "audit again."
    )
    return [
        DubResult(audit.model_copy(update={"notes": (*audit.notes, note)}), hearings)
        if dub not in known
        else results[dub]
        for dub, (audit, hearings) in enumerate(results)
    ]


def replace_results(
    sql: sqlite3.Connection, results: Sequence[DubResult], tables: Tables, previous: Delivery | None
) -> None:
    """Changes are against `previous` if there is one. Reviews come from it and from this run."""
    mark = fingerprint(tables)
    if not sql.execute("SELECT 1 FROM state WHERE results = ?", (mark,)).fetchone():
        reviews, changes = carry(read_delivery(sql), results)
        write_tables(sql, tables)
        write_changes(sql, changes)
        save(sql, reviews)
    if previous:
        reviews, changes = carry(previous, results)
        placed = {review.id for review in read_reviews(sql, "dub IS NOT NULL")}
        write_changes(sql, changes)
        save(sql, (review for review in reviews if review.id not in placed))
    save(sql, lapses(read_reviews(sql), results))
    sql.execute("UPDATE state SET results = ?, is_current = 1", (mark,))


def drop_unused(sql: sqlite3.Connection, keep_work: Collection[str]) -> None:
    keys = {key for (key,) in sql.execute("SELECT key FROM work")}
    stale = [(key,) for key in keys.difference(keep_work)]
    sql.executemany("DELETE FROM work WHERE key = ?", stale)
    sql.executemany("DELETE FROM work_clips WHERE key = ?", stale)
    sql.execute(
        """DELETE FROM clips WHERE digest IN (
            SELECT digest FROM clips EXCEPT SELECT digest FROM work_clips
            EXCEPT SELECT reference_clip FROM hearings EXCEPT SELECT dub_clip FROM hearings)"""
    )
