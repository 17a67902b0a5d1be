"""What the page needs for its list and overview: a row per line, and per programme finding."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.findings import Finding
from dubjudge.core.kinds import DIMENSIONS, KINDS, kind_of
from dubjudge.core.verdict import Status
from dubjudge.exports.entries import has_timecode
from dubjudge.formats.timecode import Clock
from dubjudge.report.facts import minutes, short_name
from dubjudge.store.reviews import Location, status_of
from dubjudge.store.revisions import Snapshot

Json = dict[str, Any]


class Listing:
    """A row's key is `line/ID`, or `DUB/ID` for a finding that belongs to no line."""

    def __init__(self, snapshot: Snapshot, clock: Clock) -> None:
        self.snapshot = snapshot
        self._clock = clock
        self.rulings = [audit.rulings() for audit in snapshot.audits]

    @cached_property
    def new_ids(self) -> list[set[str]]:
        return [set(audit.changes.new if audit.changes else ()) for audit in self.snapshot.audits]

    def whole(self) -> Json:
        audits = self.snapshot.audits
        keys = [f"{dub}/{found.id}" for dub, audit in enumerate(audits) for found in audit.findings]
        keys += dict.fromkeys(f"line/{line.id}" for audit in audits for line in audit.lines)
        return self._with_rows(keys) | {
            "source": audits[0].source if audits else "",
            "dubs": [self._dub(audit) for audit in audits],
            "dimensions": DIMENSIONS,
            "kinds": {name: kind.dimension for name, kind in KINDS.items() if kind.dimension},
        }

    def changed(self, locations: Iterable[Location]) -> Json:
        keys = (
            f"{location.dub}/{location.finding_id}"
            if location.line_id is None
            else f"line/{location.line_id}"
            for location in locations
        )
        return self._with_rows(dict.fromkeys(keys))

    def lines_of(self, line_id: str) -> list[AuditLine | None]:
        return [lines.get(line_id) for lines in self.snapshot.lines]

    def programme_finding(self, key: str) -> tuple[int, Finding] | None:
        for dub, audit in enumerate(self.snapshot.audits):
            for finding in audit.findings:
                if key == f"{dub}/{finding.id}":
                    return dub, finding
        return None

    def row(self, key: str) -> Json | None:
        if key.startswith("line/"):
            return self._line_row(key, self.lines_of(key.removeprefix("line/")))
        found = self.programme_finding(key)
        return found and self._programme_row(key, *found)

    def time_label(self, audit: Audit) -> Callable[[float], str]:
        if has_timecode(audit, self._clock):
            return self._clock.label
        return lambda time_s: minutes(time_s, 1)

    def _with_rows(self, keys: Iterable[str]) -> Json:
        return {
            "edition": self.snapshot.revision,
            "cursor": self.snapshot.cursor,
            "statuses": [audit.status for audit in self.snapshot.audits],
            "rows": [row for key in keys if (row := self.row(key))],
        }

    def _line_row(self, key: str, lines: Sequence[AuditLine | None]) -> Json | None:
        present = [(dub, line) for dub, line in enumerate(lines) if line]
        if not present:
            return None
        audit, first = self.snapshot.audits[present[0][0]], present[0][1]
        return {
            "key": key,
            "id": first.id,
            "start_s": first.start_s,
            "time": "" if audit.duration_s is None else self.time_label(audit)(first.start_s),
            "character": first.character,
            "texts": list(
                dict.fromkeys(text for _, line in present if (text := line.text or line.transcript))
            ),
            "source_text": first.source_text,
            "statuses": [line and line.status for line in lines],
            "findings": [self._brief(dub, f) for dub, line in present for f in line.findings],
        }

    def _programme_row(self, key: str, dub: int, finding: Finding) -> Json:
        audit = self.snapshot.audits[dub]
        statuses: list[Status | None] = [None] * len(self.snapshot.audits)
        statuses[dub] = status_of([finding], self.rulings[dub])
        is_placed = not kind_of(finding.kind).is_whole_track and audit.duration_s is not None
        return {
            "key": key,
            "id": None,
            "start_s": finding.start_s if is_placed else -1,
            "time": self.time_label(audit)(finding.start_s) if is_placed else "",
            "character": None,
            "texts": [finding.message],
            "source_text": None,
            "statuses": statuses,
            "findings": [self._brief(dub, finding)],
        }

    def _brief(self, dub: int, finding: Finding) -> Json:
        return {
            "dub": dub,
            "kind": finding.kind,
            "dimension": finding.dimension,
            "severity": finding.severity,
            "ruling": self.ruling(dub, finding),
            "is_new": finding.id in self.new_ids[dub],
        }

    def ruling(self, dub: int, finding: Finding) -> str | None:
        """A finding that a reviewer added needs no further confirming."""
        return self.rulings[dub].get(finding.id, "added" if finding.origin == "reviewer" else None)

    def _dub(self, audit: Audit) -> Json:
        changes = audit.changes
        return {
            "name": short_name(audit),
            "path": audit.dub,
            "measurements": audit.measurements,
            "notes": audit.notes,
            "signature": audit.signature,
            "changes": changes
            and {
                "fixed": [f.model_dump(include={"id", "kind", "message"}) for f in changes.fixed],
                "remaining": len(changes.remaining),
                "new": len(changes.new),
            },
        }
