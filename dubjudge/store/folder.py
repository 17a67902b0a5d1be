"""Open a run's folder, or claim one for an audit."""

import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

from dubjudge.core.files import printable
from dubjudge.store.database import FILE_NAME, Database, connect, explained, refusal
from dubjudge.store.schema import FORMAT_VERSION, migrate

_LOCK_NAME = "audit.lock"
# A folder that holds no more than these counts as empty. File browsers leave the last three.
_HARMLESS = frozenset({_LOCK_NAME, "lost+found", ".DS_Store", "Thumbs.db", "desktop.ini"})
UNFINISHED = "its audit has not finished; wait for it, or repeat the audit's command to resume"


def open_finished(folder: Path, cleanup: ExitStack) -> Database:
    """The store of a run that has published results."""
    with explained(folder):
        if not folder.exists():
            raise refusal(folder, "no such run")
        _require_folder(folder)
        if not (folder / FILE_NAME).is_file():
            has_begun = (folder / _LOCK_NAME).exists()
            raise refusal(folder, UNFINISHED if has_begun else _not_a_run(folder))
    database = cleanup.enter_context(closing(Database(folder)))
    if (version := database.version()) == 0:
        raise refusal(folder, UNFINISHED)
    if version < FORMAT_VERSION:
        with database.transaction(write=True) as sql:
            migrate(sql)
    with database.transaction() as sql:
        if not sql.execute("SELECT 1 FROM state WHERE results IS NOT NULL").fetchone():
            raise refusal(folder, UNFINISHED)
    return database


def claim(folder: Path, cleanup: ExitStack) -> Database:
    """The store of a new or existing run, closed to other audits until `cleanup` runs."""
    with explained(folder):
        if not (folder / _LOCK_NAME).exists():  # leave nothing behind in a folder that is refused
            if folder.exists():
                _require_ours(folder)
            folder.mkdir(parents=True, exist_ok=True)
        _lock(folder, cleanup)
        _require_ours(folder)
    database = cleanup.enter_context(closing(Database(folder, create=True)))
    with database.transaction(write=True) as sql:
        migrate(sql)
        sql.execute("UPDATE state SET is_current = 0")
    return database


def _not_a_run(folder: Path) -> str:
    """A season's folder is the usual mistake."""
    if inner := min(folder.glob(f"*/{FILE_NAME}"), default=None):
        return f"not a run, but it holds runs; name one, such as {printable(inner.parent)}"
    return f"not a run: it has no {FILE_NAME}"


def _require_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise refusal(folder, "this is a file, and a run is a folder")


def _require_ours(folder: Path) -> None:
    _require_folder(folder)
    names = {path.name for path in folder.iterdir()}
    if (folder / FILE_NAME).is_file():
        with closing(Database(folder)) as database:
            database.version()
    elif not names <= _HARMLESS:
        raise refusal(folder, "this folder is not empty and is not a run; name a new one")


def _lock(folder: Path, cleanup: ExitStack) -> None:
    """Hold a write transaction on an empty file.

    SQLite's lock works wherever the store does and ends with the process. Unlike `flock`, it is
    not inherited by a forked worker that outlives a killed audit.
    """
    lock = cleanup.enter_context(closing(connect(folder / _LOCK_NAME, create=True, patience_s=0)))
    try:
        lock.execute("PRAGMA journal_mode = MEMORY")
        lock.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        cause = "another audit is working on this run; wait for it, or name another folder"
        raise refusal(folder, cause) from error
