"""A run's SQLite file: transactions on it, and its failures in plain words."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from pydantic import ValidationError

from dubjudge.core.errors import DubjudgeError, InputError
from dubjudge.core.files import printable
from dubjudge.store.schema import APPLICATION_ID, FORMAT_VERSION

FILE_NAME = "run.sqlite"
# Others wait while a long programme is published, which is slow on a network share.
_PATIENCE_S = 60.0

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


def connect(path: Path, *, create: bool, patience_s: float) -> sqlite3.Connection:
    # Not `Path.as_uri`, which makes a share's server the URI's host: SQLite refuses that.
    name = quote(os.fsencode(path.absolute().as_posix()), safe="/:")
    uri = f"file://{'' if name.startswith('/') else '/'}{name}?mode={'rwc' if create else 'rw'}"
    return sqlite3.connect(uri, patience_s, isolation_level=None, check_same_thread=False, uri=True)


class Database:
    """One connection, which threads take turns at. A write-protected file opens for reading."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder = folder
        self._turn = threading.Lock()
        with explained(folder):
            self._sql = connect(folder / FILE_NAME, create=create, patience_s=_PATIENCE_S)

    def close(self) -> None:
        with self._turn:
            self._sql.close()

    def version(self) -> int:
        """The format version, or 0 if the file is blank. Refuses what this release cannot read."""
        with self.transaction() as sql:
            (owner,) = sql.execute("PRAGMA application_id").fetchone()
            (version,) = sql.execute("PRAGMA user_version").fetchone()
            (tables,) = sql.execute("SELECT count(*) FROM sqlite_master").fetchone()
        if (owner, version, tables) == (0, 0, 0):
            return 0
        if owner != APPLICATION_ID or version < 1:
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
        with self._turn, explained(self.folder):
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
