"""The tables of a run, and the way from each format version to the next."""

import sqlite3

APPLICATION_ID = int.from_bytes(b"DUBJ", "big")

_VERSION_1 = (
    # One row. `results` is a hash of what is published, and null until something is.
    "CREATE TABLE state (results TEXT, is_current INTEGER NOT NULL)",
    "INSERT INTO state VALUES (NULL, 0)",
    "CREATE TABLE settings (name TEXT PRIMARY KEY NOT NULL, json TEXT NOT NULL)",
    """CREATE TABLE clips (
        digest TEXT PRIMARY KEY NOT NULL, rate_hz INTEGER NOT NULL, length INTEGER NOT NULL,
        gain REAL NOT NULL, flac BLOB NOT NULL)""",
    "CREATE TABLE work (key TEXT PRIMARY KEY NOT NULL, json TEXT NOT NULL)",
    """CREATE TABLE work_clips (
        key TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (key, digest)) WITHOUT ROWID""",
    # What is published, as measured. `json` is an Audit without its lines.
    "CREATE TABLE dubs (dub INTEGER PRIMARY KEY, json TEXT NOT NULL, changes TEXT)",
    """CREATE TABLE lines (
        dub INTEGER NOT NULL, position INTEGER NOT NULL, id TEXT NOT NULL, json TEXT NOT NULL,
        PRIMARY KEY (dub, position), UNIQUE (dub, id))""",
    """CREATE TABLE hearings (
        dub INTEGER NOT NULL, id TEXT NOT NULL, reference_clip TEXT, dub_clip TEXT,
        json TEXT NOT NULL, PRIMARY KEY (dub, id))""",
    """CREATE TABLE comparisons (
        line_id TEXT NOT NULL, a INTEGER NOT NULL, b INTEGER NOT NULL, json TEXT NOT NULL,
        PRIMARY KEY (line_id, a, b))""",
    # No row is deleted, and the first four columns never change. The others say where the row
    # applies in what is published: see `Review`.
    """CREATE TABLE reviews (
        id TEXT PRIMARY KEY NOT NULL, sequence INTEGER NOT NULL, kind TEXT NOT NULL,
        json TEXT NOT NULL, subject TEXT NOT NULL, shift_s REAL NOT NULL,
        dub INTEGER, line_id TEXT, finding_id TEXT, other_dub INTEGER)""",
    "CREATE INDEX reviews_in_order ON reviews (sequence)",
    "CREATE INDEX reviews_by_line ON reviews (dub, line_id)",
)

# Entry N takes a store from version N to N + 1. Released entries never change: to alter a table,
# or the JSON in one, append an entry.
_MIGRATIONS = (_VERSION_1,)
FORMAT_VERSION = len(_MIGRATIONS)


def migrate(sql: sqlite3.Connection) -> None:
    """Bring a blank or older store to this release's format, inside the caller's transaction."""
    (version,) = sql.execute("PRAGMA user_version").fetchone()
    for reached, statements in enumerate(_MIGRATIONS[version:], start=version + 1):
        for statement in statements:
            sql.execute(statement)
        sql.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        sql.execute(f"PRAGMA user_version = {reached}")
