"""The runs under the served folder: finding them, and what the list says of each."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from dubjudge.core.audit import Audit
from dubjudge.core.errors import DubjudgeError, InputError, describe_error
from dubjudge.core.languages import language_name
from dubjudge.report.facts import short_name
from dubjudge.review.home.folder import Folder, is_run
from dubjudge.store.database import FILE_NAME
from dubjudge.store.run import Run

# Such as show/season/language/episode.
MAX_DEPTH = 4
# A folder may hold a game's 200,000 files, so searching it gets this share of the time at most.
_SEARCH_SHARE = 0.02
_COARSEST_TIME_S = 2.0


class RunIndex:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._names: set[str] = set()
        self._search_again_at_s = 0.0
        self._summaries: dict[str, tuple[object, dict[str, Any]]] = {}

    def names(self, expected: set[str]) -> list[str]:
        """Those that are `expected` stay, so a job's run is listed the moment that it ends."""
        with self._lock:
            if (began_s := time.monotonic()) >= self._search_again_at_s:
                self._names = set(self._search("", MAX_DEPTH))
                self._search_again_at_s = began_s + (time.monotonic() - began_s) / _SEARCH_SHARE
            self._names |= expected
            return sorted(self._names)

    def summary(self, name: str) -> dict[str, Any] | None:
        """None if there is no such run. One that cannot be opened has a `problem`."""
        try:
            if not is_run(self._folder.path(name)):
                return None
            path = self._folder.tree(name)
            stamp, kept = _stamp(path / FILE_NAME), self._summaries.get(name)
            if stamp is None or kept is None or kept[0] != stamp:
                with Run.open(path) as run:
                    kept = self._summaries[name] = stamp, _summarise(run)
        except (DubjudgeError, OSError) as error:
            problem = self._folder.shortened(describe_error(error))
            return {"name": name, "problem": problem.removeprefix(f"{name}: ")}
        return {"name": name, **kept[1]}

    def _search(self, name: str, depth: int) -> Iterator[str]:
        with suppress(InputError):  # a folder that is not hers to read
            for entry in self._folder.entries(name):
                path = self._folder.root / entry.name
                # A link leads to a folder that is found under its own name.
                if entry.kind != "folder" or path.is_symlink():
                    continue
                if is_run(path):
                    yield entry.name
                elif depth > 1:
                    yield from self._search(entry.name, depth - 1)


def _stamp(store: Path) -> object:
    """None if it cannot be trusted: some disks time a write to the nearest two seconds."""
    with suppress(OSError):
        status = store.stat()
        if abs(time.time() - status.st_mtime) > _COARSEST_TIME_S:
            return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _summarise(run: Run) -> dict[str, Any]:
    audits = run.audits()
    codes = (run.setting("source_language"), run.setting("target_language"))
    return {
        "changed_at_s": (run.folder / FILE_NAME).stat().st_mtime,
        "is_current": run.is_current,
        "languages": [code and language_name(code) for code in codes],
        "dubs": [
            {
                "name": short_name(audit),
                "status": audit.status,
                "lines": len(audit.lines),
                "to_decide": _count_undecided(audit),
            }
            for audit in audits
        ],
    }


def _count_undecided(audit: Audit) -> int:
    """A finding that a reviewer added needs no confirming."""
    rulings = audit.rulings()
    findings = (*audit.findings, *(finding for line in audit.lines for finding in line.findings))
    return sum(
        finding.severity != "minor" and finding.origin != "reviewer" and finding.id not in rulings
        for finding in findings
    )
