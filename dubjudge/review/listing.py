"""The review page's data as JSON: its list of rows, and the detail of one row."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from dubjudge.core.audit import REPLY_WORDS, Answer, Audit, AuditLine
from dubjudge.core.excerpts import Excerpt, Playback
from dubjudge.core.findings import Finding
from dubjudge.core.kinds import DIMENSIONS, KINDS, kind_of
from dubjudge.core.verdict import Status
from dubjudge.exports.entries import line_id_of, time_label
from dubjudge.formats.timecode import Clock
from dubjudge.report.causes import line_causes
from dubjudge.report.facts import short_name, text_label
from dubjudge.review.blind import tallies
from dubjudge.store.reviews import Location, status_of
from dubjudge.store.revisions import Snapshot
from dubjudge.store.run import Run

Json = dict[str, Any]


class Listing:
    """The page's list: a row per line, and one per finding that belongs to no line.

    A row's key is `line/ID` for the first sort, and `DUB/ID` for the second.
    """

    def __init__(self, snapshot: Snapshot, clock: Clock) -> None:
        self.snapshot = snapshot
        self._clock = clock
        self.rulings = [audit.rulings() for audit in snapshot.audits]

    @cached_property
    def new_ids(self) -> list[set[str]]:
        return [set(audit.changes.new if audit.changes else ()) for audit in self.snapshot.audits]

    @cached_property
    def _comments(self) -> list[dict[str, list[str]]]:
        by_dub: list[dict[str, list[str]]] = [{} for _ in self.snapshot.audits]
        for comments, audit in zip(by_dub, self.snapshot.audits, strict=True):
            for decision in audit.decisions:
                if decision.comment:
                    comments.setdefault(decision.finding_id, []).append(decision.comment)
        return by_dub

    @cached_property
    def _answers(self) -> list[dict[str, Answer]]:
        return [{each.finding_id: each for each in audit.answers} for audit in self.snapshot.audits]

    def answer(self, dub: int, finding: Finding) -> Json | None:
        """The studio's. Once a finding is waived, nobody waits for its fix."""
        if (answer := self._answers[dub].get(finding.id)) is None:
            return None
        return answer.model_dump(include={"comment", "at", "is_of_earlier_delivery"}) | {
            "reply": answer.reply and REPLY_WORDS[answer.reply],
            "is_unmet": answer.is_unmet and self.ruling(dub, finding) != "waive",
        }

    def whole(self) -> Json:
        audits = self.snapshot.audits
        keys = [f"{dub}/{found.id}" for dub, audit in enumerate(audits) for found in audit.findings]
        keys += dict.fromkeys(f"line/{line.id}" for audit in audits for line in audit.lines)
        return self._with_rows(keys) | {
            "source": audits[0].source if audits else "",
            "dubs": [self._dub(audit) for audit in audits],
            "text_label": text_label(audits[0]) if audits else "",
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

    def time_label(self, audit: Audit, time_s: float) -> str:
        return time_label(audit, self._clock, time_s)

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
            "end_s": first.end_s,
            "time": "" if audit.duration_s is None else self.time_label(audit, first.start_s),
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
            "time": self.time_label(audit, finding.start_s) if is_placed else "",
            "character": None,
            "texts": [finding.message],
            "source_text": None,
            "statuses": statuses,
            "findings": [self._brief(dub, finding)],
        }

    def _brief(self, dub: int, finding: Finding) -> Json:
        return {
            "dub": dub,
            "id": finding.id,
            "start_s": None if kind_of(finding.kind).is_whole_track else finding.start_s,
            "words": [finding.message, *self._comments[dub].get(finding.id, ())],
            "kind": finding.kind,
            "dimension": finding.dimension,
            "severity": finding.severity,
            "ruling": self.ruling(dub, finding),
            "is_new": finding.id in self.new_ids[dub],
            "answer": self.answer(dub, finding),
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


def describe_row(run: Run, listing: Listing, key: str) -> Json | None:
    """All that the page shows of the selected row, or None if there is no such row."""
    if (row := listing.row(key)) is None:
        return None
    if found := listing.programme_finding(key):
        dub, finding = found
        playbacks = [run.playback(dub, finding.id)]
        sides, pairs = [_side(run, listing, dub, [finding], playbacks[0])], []
    else:
        lines = {dub: line for dub, line in enumerate(listing.lines_of(row["id"])) if line}
        playbacks = [run.playback(dub, row["id"]) for dub in lines]
        sides = [
            _side(run, listing, dub, line.findings, playback) | _of_line(listing, dub, line)
            for (dub, line), playback in zip(lines.items(), playbacks, strict=True)
        ]
        pairs = _pairs(run, row["id"])
    heard: Sequence[Playback] = [playback for playback in playbacks if playback]
    return {
        "row": row,
        "reference": _excerpt(run, next((h.reference for h in heard if h.reference), None)),
        "anchor": next((h.anchor.model_dump() for h in heard if h.anchor), None),
        "sides": sides,
        "pairs": pairs,
    }


def track_end_s(audit: Audit, playback: Playback | None) -> float | None:
    """Where the dub's track ends, or in a folder, the line's file. None if it has no file."""
    if audit.duration_s is not None:
        return audit.duration_s
    excerpt = playback.dub if playback else None
    return excerpt.start_s + excerpt.duration_s * excerpt.stretch if excerpt else None


def _side(
    run: Run, listing: Listing, dub: int, findings: Iterable[Finding], playback: Playback | None
) -> Json:
    judged = playback.model_dump(include={"observations", "scores"}) if playback else {}
    return judged | {
        "dub": dub,
        "track_end_s": track_end_s(listing.snapshot.audits[dub], playback),
        "excerpt": _excerpt(run, playback.dub if playback else None),
        "findings": [_finding(listing, dub, finding) for finding in findings],
    }


def _of_line(listing: Listing, dub: int, line: AuditLine) -> Json:
    audit = listing.snapshot.audits[dub]
    fixed = audit.changes.fixed if audit.changes else ()
    return line.model_dump(include={"text", "transcript", "notes", "start_s", "end_s"}) | {
        "is_preferred": line.preferred == audit.dub,
        "fixed": [f.model_dump() for f in fixed if line_id_of(f) == line.id],
        # What the studio will be told, by finding: one action for all that share a cause.
        "actions": {
            finding.id: {
                "goes_to": cause.goes_to,
                "direction": cause.direction,
                "cause": None if finding is cause.finding else cause.finding.kind,
            }
            for cause in line_causes(line, listing.rulings[dub])
            for finding in cause.findings
        },
    }


def _finding(listing: Listing, dub: int, finding: Finding) -> Json:
    audit = listing.snapshot.audits[dub]
    is_placed = not kind_of(finding.kind).is_whole_track
    return finding.model_dump() | {
        "dub": dub,
        "time": listing.time_label(audit, finding.start_s) if is_placed else "",
        "ruling": listing.ruling(dub, finding),
        "is_new": finding.id in listing.new_ids[dub],
        "answer": listing.answer(dub, finding),
        "decisions": [d.model_dump() for d in audit.decisions if d.finding_id == finding.id],
    }


def _pairs(run: Run, line_id: str) -> list[Json]:
    """Each verdict, with what listeners made of the same pair."""
    votes = tallies(run, line_id)
    return [
        verdict.model_dump(include={"dimensions", "overall"})
        | {"a": a, "b": b}
        | {"votes": {t.dimension: t.summary for t in votes if (t.a, t.b) == (a, b)}}
        for _, a, b, verdict in run.comparisons(line_id)
    ]


def _excerpt(run: Run, excerpt: Excerpt | None) -> Json | None:
    if excerpt is None:
        return None
    return excerpt.model_dump(exclude={"digest"}) | {
        "gain": run.clip_gain(excerpt.digest),
        "audio": f"api/audio?clip={excerpt.digest}",
        "pitch": f"api/pitch?clip={excerpt.digest}",
    }
