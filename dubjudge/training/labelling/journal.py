"""Costly results, kept as they come under a digest of all that they depend on."""

import hashlib
import json
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

FILE_NAME = "journal.jsonl"
FORMAT_VERSION = 1


class Journal:
    """A line that cannot be read, such as one that a crash cut short, is only work to do again."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE_NAME
        self._path.touch()
        self._version = metadata.version("dubjudge")
        # Only places are held, since a verdict takes several kilobytes.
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
