"""One run of labelling: its settings, what it left out, and the journal that lets it resume."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

from dubjudge.formats.manifest import ManifestRow
from dubjudge.judges.base import Job

JOURNAL_FILE = "journal.jsonl"
FORMAT_VERSION = 1


@dataclass
class Omissions:
    """What a run left out, counted by reason."""

    errors: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    unanswered: Counter[str] = field(default_factory=Counter)  # the labels were kept
    unmade: Counter[str] = field(default_factory=Counter)  # by kind of fault


@dataclass(frozen=True)
class Labelling:
    """`fault_count` includes the pairs of clean dubs, which are `tie_share` of it."""

    folder: Path
    decode: Callable[[ManifestRow], Job]
    profile: str
    fault_count: int | None
    kinds: Sequence[str]
    tie_share: float
    seed: int
    # It passes items through, given also how many there are and a title.
    progress: Callable[[Iterable[Any], int, str], Iterator[Any]]
    warn: Callable[[str], None]
    omitted: Omissions = field(default_factory=Omissions)

    def add_error(self, row_id: str | None, cause: str, effect: str = "was left out") -> None:
        self.omitted.errors += 1
        self.warn(f"{f'Row {row_id}' if row_id else 'A row'} {effect}: {cause}")


class Journal:
    """Costly results, kept as they come under a digest of all that they depend on.

    A line that cannot be read, such as one that a crash cut short, is only work to do again.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL_FILE
        self._path.touch()
        self._version = metadata.version("dubjudge")
        # Only offsets are held, since a verdict takes several kilobytes.
        self._offsets: dict[str, int] = {}
        with self._path.open("r+b") as file:
            offset, line = 0, b"\n"
            for line in file:
                with suppress(ValueError, LookupError, TypeError):
                    entry = json.loads(line)
                    if entry["journal_version"] == FORMAT_VERSION and "value" in entry:
                        self._offsets[entry["key"]] = offset
                offset += len(line)
            if not line.endswith(b"\n"):
                file.write(b"\n")

    def key(self, *causes: object) -> str:
        text = json.dumps([self._version, *causes])
        return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()

    def get(self, key: str) -> Any:
        if key not in self._offsets:
            return None
        with self._path.open("rb") as file:
            file.seek(self._offsets[key])
            return json.loads(file.readline())["value"]

    def put(self, key: str, value: object) -> None:
        entry = {"journal_version": FORMAT_VERSION, "key": key, "value": value}
        with self._path.open("ab") as file:
            self._offsets[key] = file.tell()
            file.write(json.dumps(entry).encode() + b"\n")
