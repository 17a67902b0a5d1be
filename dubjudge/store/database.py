"""A run's folder and SQLite file: its tables, opening and locking it, and its errors."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from pydantic import ValidationError

from dubjudge.core.errors import DubjudgeError, InputError
from dubjudge.core.files import printable

_APPLICATION_ID = int.from_bytes(b"DUBJ", "big")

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

FILE_NAME = "run.sqlite"
# Others wait while a long programme is published, which is slow on a network share.
_BUSY_TIMEOUT_S = 60.0

_FOREIGN = f"this is not a run: its {FILE_NAME} is damaged or belongs to another program"
DAMAGED = "the run is damaged; restore it from a copy, or audit into a new folder"
_CAUSES = {
    sqlite3.SQLITE_FULL: "the disk is full; what was saved is intact, so make room and try again",
    sqlite3.SQLITE_IOERR: "the disk could not be read or written; check its space and try again",
    sqlite3.SQLITE_BUSY: "another program is keeping the run locked; try again",
    sqlite3.SQLITE_READONLY: "the run is read-only",
    sqlite3.SQLITE_READONLY_ROLLBACK: "a write was cut short; open the run once with write access",
    sqlite3.SQLITE_CANTOPEN: "the run cannot be opened; check its permissions and the free space",
}

_LOCK_NAME = "audit.lock"
# A folder that holds no more than these counts as empty. File browsers leave the last three.
_HARMLESS = frozenset({_LOCK_NAME, "lost+found", ".DS_Store", "Thumbs.db", "desktop.ini"})
_UNFINISHED = "its audit has not finished; wait for it, or repeat the audit's command to resume"


class Database:
    """One connection, which threads take turns at. A write-protected file opens for reading."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        with explained(folder):
            self._sql = _connect(folder / FILE_NAME, create=create, timeout_s=_BUSY_TIMEOUT_S)

    def close(self) -> None:
        with self._lock:
            self._sql.close()

    def version(self) -> int:
        """The format version, or 0 if the file is blank. Refuses what this release cannot read."""
        with self.transaction() as sql:
            (owner,) = sql.execute("PRAGMA application_id").fetchone()
            (version,) = sql.execute("PRAGMA user_version").fetchone()
            (tables,) = sql.execute("SELECT count(*) FROM sqlite_master").fetchone()
        if (owner, version, tables) == (0, 0, 0):
            return 0
        if owner != _APPLICATION_ID or version < 1:
            raise refusal(self.folder, _FOREIGN)
        if version > FORMAT_VERSION:
            raise refusal(
                self.folder,
                f"the run has format version {version} and this dubjudge reads up to "
                f"{FORMAT_VERSION}; upgrade dubjudge",
            )
        return version

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """One consistent view. A write is whole and on disk when the block ends, or is undone."""
        with self._lock, explained(self.folder):
            try:
                if write:
                    # Deleting the journal is the commit, and only EXTRA waits for that too.
                    self._sql.execute("PRAGMA synchronous = EXTRA")
                self._sql.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield self._sql
                self._sql.commit()
            except (json.JSONDecodeError, UnicodeDecodeError, ValidationError) as error:
                raise refusal(self.folder, DAMAGED) from error
            except (UnicodeEncodeError, OverflowError) as error:  # a key that SQLite cannot hold
                raise refusal(self.folder, "the run has nothing of that name or number") from error
            finally:
                self._sql.rollback()


def to_json(value: object) -> str:
    """ASCII JSON, which holds even a file name that is not valid Unicode."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False, default=datetime.isoformat)


def refusal(folder: Path, cause: str) -> InputError:
    return InputError(f"{printable(folder)}: {cause}.")


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn a failure of the disk or the database into one line that names the run."""
    try:
        yield
    except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
        raise  # the caller's mistake, which must not pass for damage
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
        primary_code = code & 0xFF
        if primary_code == sqlite3.SQLITE_NOTADB:
            raise refusal(folder, _FOREIGN) from error
        if primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
            raise refusal(folder, DAMAGED) from error
        cause = _CAUSES.get(code) or _CAUSES.get(primary_code) or printable(error)
        raise DubjudgeError(f"{printable(folder)}: {cause}.") from error
    except OSError as error:
        cause = f"the run cannot be read or written ({error.strerror})"
        raise DubjudgeError(f"{printable(folder)}: {cause}.") from error


def open_finished(folder: Path, cleanup: ExitStack) -> Database:
    """The store of a run that has published results."""
    with explained(folder):
        if not folder.exists():
            raise refusal(folder, "no such run")
        _require_folder(folder)
        if not (folder / FILE_NAME).is_file():
            has_begun = (folder / _LOCK_NAME).exists()
            raise refusal(folder, _UNFINISHED if has_begun else _not_a_run(folder))
    database = cleanup.enter_context(closing(Database(folder)))
    if (version := database.version()) == 0:
        raise refusal(folder, _UNFINISHED)
    if version < FORMAT_VERSION:
        with database.transaction(write=True) as sql:
            _migrate(sql)
    with database.transaction() as sql:
        if not sql.execute("SELECT 1 FROM state WHERE results IS NOT NULL").fetchone():
            raise refusal(folder, _UNFINISHED)
    return database


def claim(folder: Path, cleanup: ExitStack) -> Database:
    """The store of a new or existing run, closed to other audits until `cleanup` runs."""
    with explained(folder):
        if not (folder / _LOCK_NAME).exists():  # leave nothing behind in a folder that is refused
            if folder.exists():
                _require_ours(folder)
            folder.mkdir(parents=True, exist_ok=True)
        _take_audit_lock(folder, cleanup)
        _require_ours(folder)
    database = cleanup.enter_context(closing(Database(folder, create=True)))
    with database.transaction(write=True) as sql:
        _migrate(sql)
        sql.execute("UPDATE state SET is_current = 0")
    return database


def _migrate(sql: sqlite3.Connection) -> None:
    """Bring a blank or older store to this release's format, inside the caller's transaction."""
    (version,) = sql.execute("PRAGMA user_version").fetchone()
    for reached, statements in enumerate(_MIGRATIONS[version:], start=version + 1):
        for statement in statements:
            sql.execute(statement)
        sql.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        sql.execute(f"PRAGMA user_version = {reached}")


def _connect(path: Path, *, create: bool, timeout_s: float) -> sqlite3.Connection:
    # Not `Path.as_uri`, which makes a share's server the URI's host: SQLite refuses that.
    name = quote(os.fsencode(path.absolute().as_posix()), safe="/:")
    uri = f"file://{'' if name.startswith('/') else '/'}{name}?mode={'rwc' if create else 'rw'}"
    return sqlite3.connect(uri, timeout_s, isolation_level=None, check_same_thread=False, uri=True)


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


def _take_audit_lock(folder: Path, cleanup: ExitStack) -> None:
    """Hold a write transaction on an empty file.

    SQLite's lock works wherever the store does and ends with the process. Unlike `flock`, it is
    not inherited by a forked worker that outlives a killed audit.
    """
    lock = cleanup.enter_context(closing(_connect(folder / _LOCK_NAME, create=True, timeout_s=0)))
    try:
        lock.execute("PRAGMA journal_mode = MEMORY")
        lock.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        cause = "another audit is working on this run; wait for it, or name another folder"
        raise refusal(folder, cause) from error
