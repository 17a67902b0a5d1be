"""Measurements kept on disk as JSON, each under all that it depends on."""

import hashlib
import logging
import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.models.sessions import one_blas_thread
from dubjudge.models.store import cache_folder

Value = TypeVar("Value")

DEFAULT_LIMIT_MB = 2000
LIMIT_VARIABLE = "DUBJUDGE_CACHE_LIMIT_MB"
_DATABASE = "cache.db"  # diskcache's name for it
MEASURING_PACKAGES = ("audio", "core", "evidence", "models")
MEASURING_LIBRARIES = (
    *("onnxruntime", "scipy", "swift-f0", "soxr"),
    *("anyascii", "num2words", "pypinyin", "unicode-rbnf"),
)


class EvidenceCache:
    """Safe for several processes. A full or locked cache is slower; a damaged one is renewed."""

    def __init__(self, *, enabled: bool = True) -> None:
        self._enabled = enabled
        self._limit_bytes = _limit_mb() * 1_000_000

    def through(self, key: tuple[object, ...], kind: Any, measure: Callable[[], Value]) -> Value:
        """The stored value of type `kind`, or else what `measure` gives."""
        measure = one_blas_thread(measure)
        if self._store is None:
            return measure()
        adapter = _adapter(kind)
        # Hashed, so that the keys hold no script.
        name = hashlib.blake2b(repr((code_digest(), key)).encode(), digest_size=20).hexdigest()
        if (stored := self._attempt(lambda store: store.get(name))) is not None:
            with suppress(ValidationError):
                return adapter.validate_json(stored)
        value = measure()

        def save(store: Any) -> None:
            store.set(name, adapter.dump_json(value))
            # A write evicts ten values at most, which may be far smaller than its own.
            if store.volume() > self._limit_bytes:
                store.cull()

        self._attempt(save)
        return value

    def _attempt(self, use: Callable[[Any], Any]) -> Any:
        """What `use` makes of the store, or None if that fails."""
        import diskcache

        if (store := self._store) is None:
            return None
        try:
            return use(store)
        except diskcache.Timeout:  # another process is writing
            pass
        except (OSError, sqlite3.Error) as error:
            if _is_damage(error):
                store.close()
            if self._recover(error):
                self.__dict__.pop("_store", None)
        return None

    @cached_property
    def _store(self) -> Any:
        if not self._enabled:
            return None
        import diskcache

        self._folder = folder = cache_folder() / "evidence"
        for _ in range(2):
            self._file_id = _file_id(folder)
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds transcripts
                # Every value goes in the database: a killed writer would leave its own file.
                store = diskcache.Cache(
                    str(folder), timeout=2, size_limit=self._limit_bytes, disk_min_file_size=2**30
                )
            except (OSError, sqlite3.Error) as error:
                if not self._recover(error):
                    break
            else:
                self._file_id = _file_id(folder)
                return store
        return None

    def _recover(self, error: Exception) -> bool:
        """Delete the database if it is damaged, and say whether it is worth opening again."""
        from filelock import FileLock

        folder = self._folder
        try:
            if not _is_damage(error):
                raise error
            with FileLock(folder / "renewal.lock"):
                if _file_id(folder) == self._file_id:  # or else another process has seen to it
                    for suffix in ("-wal", "-shm", ""):
                        (folder / f"{_DATABASE}{suffix}").unlink(missing_ok=True)
                    _warn_once(f"The cache in {printable(folder)} was damaged, and starts afresh.")
        except (OSError, sqlite3.Error) as failure:
            cause = getattr(failure, "strerror", None) or failure
            _warn_once(
                f"The cache in {printable(folder)} cannot be used ({printable(cause)}), so clips "
                "will be analysed again. Mend or delete that folder, or set DUBJUDGE_CACHE."
            )
            return False
        return True


def _is_damage(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _file_id(folder: Path) -> int | None:
    with suppress(OSError):
        return (folder / _DATABASE).stat().st_ino
    return None


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("dubjudge").warning(message)


def _limit_mb() -> int:
    given = os.environ.get(LIMIT_VARIABLE, "").strip() or str(DEFAULT_LIMIT_MB)
    if not given.isdecimal() or len(given) > 9 or int(given) == 0:
        raise InputError(
            f"{LIMIT_VARIABLE} must be a whole number of megabytes, from 1, "
            f"not '{printable(given)}'."
        )
    return int(given)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@cache
def code_digest(packages: tuple[str, ...] = MEASURING_PACKAGES) -> str:
    """Changes with any code, weights or model revision that a measurement could depend on."""
    digest = hashlib.blake2b(digest_size=12)
    for library in MEASURING_LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            digest.update(metadata.version(library).encode())
    for package in packages:
        for path in sorted((Path(__file__).parent.parent / package).rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(path.read_bytes())
    return digest.hexdigest()
