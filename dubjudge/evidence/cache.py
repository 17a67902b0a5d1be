"""Measurements kept on disk as JSON, each under all that it depends on."""

import hashlib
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
MEASURING_PACKAGES = ("audio", "core", "evidence", "models")
MEASURING_LIBRARIES = (
    *("onnxruntime", "scipy", "swift-f0", "soxr"),
    *("anyascii", "num2words", "pypinyin", "unicode-rbnf"),
)


class EvidenceCache:
    """Safe for several processes. A full, locked or damaged cache only makes things slower."""

    def __init__(self, *, enabled: bool = True) -> None:
        self._enabled = enabled
        self._limit_bytes = _limit_mb() * 1_000_000

    def through(self, key: tuple[object, ...], kind: Any, measure: Callable[[], Value]) -> Value:
        """The stored value of type `kind`, or else what `measure` gives."""
        measure = one_blas_thread(measure)
        if self._store is None:
            return measure()
        import diskcache

        adapter = _adapter(kind)
        # Hashed, so that the keys hold no script.
        name = hashlib.blake2b(repr((code_digest(), key)).encode(), digest_size=20).hexdigest()
        with suppress(OSError, sqlite3.Error, diskcache.Timeout, ValidationError):
            if (stored := self._store.get(name)) is not None:
                return adapter.validate_json(stored)
        value = measure()
        with suppress(OSError, sqlite3.Error, diskcache.Timeout):
            self._store.set(name, adapter.dump_json(value))
            # A write evicts ten values at most, which may be far smaller than its own.
            if self._store.volume() > self._limit_bytes:
                self._store.cull()
        return value

    @cached_property
    def _store(self) -> Any:
        if not self._enabled:
            return None
        import diskcache

        try:
            folder = cache_folder() / "evidence"
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds transcripts
            # Every value goes in the database: a killed writer would leave its own file for ever.
            return diskcache.Cache(
                str(folder), timeout=2, size_limit=self._limit_bytes, disk_min_file_size=2**30
            )
        except (OSError, sqlite3.Error):
            return None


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
