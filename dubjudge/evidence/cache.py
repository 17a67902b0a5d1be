"""Measurements kept on disk as JSON, each under all that it depends on."""

import hashlib
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from dubjudge.models.store import cache_folder

Value = TypeVar("Value")

SIZE_LIMIT_BYTES = 2_000_000_000
MEASURING_PACKAGES = ("audio", "evidence", "models")
MEASURING_LIBRARIES = ("ctranslate2", "distillmos", "silero-vad", "swift-f0")


class EvidenceCache:
    """Safe for several processes. A full, locked or damaged cache only makes things slower."""

    def __init__(self, *, enabled: bool = True) -> None:
        self._enabled = enabled

    def through(self, key: tuple[object, ...], kind: Any, measure: Callable[[], Value]) -> Value:
        """The stored value of type `kind`, or else what `measure` gives."""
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
        return value

    @cached_property
    def _store(self) -> Any:
        if not self._enabled:
            return None
        import diskcache

        try:
            folder = cache_folder() / "evidence"
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds transcripts
            return diskcache.Cache(str(folder), timeout=2, size_limit=SIZE_LIMIT_BYTES)
        except (OSError, sqlite3.Error):
            return None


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
