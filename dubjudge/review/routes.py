"""The review page's requests: what it reads, downloads and saves."""

import math
import threading
from collections.abc import Callable
from functools import lru_cache, partial
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from dubjudge.audio.clip import Clip
from dubjudge.audio.stream import MAX_DURATION_S
from dubjudge.core.audit import Decision
from dubjudge.core.findings import Severity
from dubjudge.core.record import Record
from dubjudge.exports.registry import FORMATS, ExportRequest
from dubjudge.review.listing import Listing, describe_row
from dubjudge.review.responses import (
    Fields,
    Response,
    Routes,
    error_response,
    flac_response,
    json_response,
)
from dubjudge.store.revisions import RunFollower, Snapshot, StaleError, open_revision
from dubjudge.store.run import Run

# A line may be padded past the end of its track.
_TrackSeconds = Annotated[float, Field(ge=0, le=2 * MAX_DURATION_S, allow_inf_nan=False)]

_PITCH_RATE_HZ = 16_000
_PITCH_TRACKS_KEPT = 2048
# The exports that need no option, and so can be a link on the page: its text, and the file's name.
_DOWNLOADS = {
    "xlsx": ("QC report, as a workbook", "qc-report.xlsx"),
    "html": ("Report for a studio, with audio", "report.html"),
    "pickups": ("Pickup list", "pickups.txt"),
    "csv": ("Every finding, as CSV", "findings.csv"),
    "jsonl": ("Everything, as JSON Lines", "audit.jsonl"),
}


class _Write(Record):
    """Something to save. The page resends until it hears back, so a repeat must save nothing."""

    revision: str = Field(alias="edition")  # browsers keep unsent writes under this key
    dub: int

    def is_saved_in(self, snapshot: Snapshot) -> bool:
        is_there = snapshot.revision == self.revision and 0 <= self.dub < len(snapshot.audits)
        return is_there and self._is_among(snapshot)

    def _is_among(self, snapshot: Snapshot) -> bool:
        raise NotImplementedError

    def save(self, run: Run) -> None:
        raise NotImplementedError


class _NewDecision(_Write):
    decision: Decision  # with the browser's time, which tells a repeat from a change of mind

    def _is_among(self, snapshot: Snapshot) -> bool:
        return self.decision in snapshot.audits[self.dub].decisions

    def save(self, run: Run) -> None:
        run.decide(self.dub, self.decision)


class _NewFinding(_Write):
    line_id: str
    kind: str
    start_s: _TrackSeconds
    end_s: _TrackSeconds
    severity: Severity
    message: str
    reviewer: str | None

    def _is_among(self, snapshot: Snapshot) -> bool:
        line = snapshot.lines[self.dub].get(self.line_id)
        rulings = snapshot.audits[self.dub].rulings()
        names = {"kind", "start_s", "end_s", "severity", "message"}
        return any(
            finding.model_dump(include=names) == self.model_dump(include=names)
            for finding in (line.findings if line else ())
            if finding.origin == "reviewer" and rulings.get(finding.id) != "waive"
        )

    def save(self, run: Run) -> None:
        run.add_finding(**self.model_dump(exclude={"revision"}))


class ReviewRoutes:
    """`video` replaces the run's own. With `within`, no file outside that folder is played."""

    def __init__(
        self,
        run: Run,
        follower: RunFollower,
        warn: Callable[[str], None],
        video: Path | None = None,
        within: Path | None = None,
    ) -> None:
        self._video, self._within = video, within
        self._run = run
        self._follower = follower
        self._warn = warn
        self._writing = threading.Lock()
        self._pitch_of = lru_cache(_PITCH_TRACKS_KEPT)(
            lambda digest: json_response(_describe_pitch(run.clip(digest)))
        )

    def table(self) -> Routes:
        return {
            ("GET", "/api/run"): self._whole,
            ("GET", "/api/changes"): self._changes,
            ("GET", "/api/row"): self._row,
            ("GET", "/api/audio"): lambda query: flac_response(self._run.clip_flac(_clip(query))),
            ("GET", "/api/pitch"): lambda query: self._pitch_of(_clip(query)),
            ("GET", "/api/export"): self._export,
            ("POST", "/api/decision"): partial(self._save, _NewDecision),
            ("POST", "/api/finding"): partial(self._save, _NewFinding),
        }

    def _whole(self, _: Fields) -> Response:
        more = {
            "name": self._run.folder.resolve().name,
            "is_current": self._run.is_current,
            "source_language": self._run.setting("source_language"),
            "target_language": self._run.setting("target_language"),
            "exports": {name: title for name, (title, _) in _DOWNLOADS.items()},
        }
        return json_response(self._listing().whole() | more)

    def _changes(self, query: Fields) -> Response:
        listing, since = self._listing_for(query), query.get("since", "")
        cursor = int(since) if since.isdecimal() and len(since) < 18 else 0
        # Read after the snapshot, so that what falls between the two is sent twice, not never.
        return json_response(listing.changed(self._follower.locations_since(cursor)))

    def _row(self, query: Fields) -> Response:
        listing = self._listing_for(query)
        with open_revision(self._run.folder, listing.snapshot.revision) as run:
            detail = describe_row(run, listing, query.get("key", ""))
        if detail is None:
            return error_response(HTTPStatus.NOT_FOUND, "The run has no such line.")
        return json_response(detail)

    def _export(self, query: Fields) -> Response:
        if (name := query.get("format", "")) not in _DOWNLOADS:
            return error_response(HTTPStatus.NOT_FOUND, "There is no such export.")
        run, (_, file_name) = self._run, _DOWNLOADS[name]
        data = FORMATS[name].write(ExportRequest(run, run.audits(), run.clock(), self._warn))
        disposition = ("Content-Disposition", f'attachment; filename="{file_name}"')
        return Response(data, "application/octet-stream", headers=(disposition,))

    def _save(self, kind: type[_Write], fields: Fields) -> Response:
        write = kind.model_validate(fields)
        with self._writing:
            if not write.is_saved_in(self._follower.snapshot()):
                with open_revision(self._run.folder, write.revision) as run:
                    write.save(run)
        return json_response({})

    def _listing(self) -> Listing:
        return Listing(self._follower.snapshot(), self._run.clock())

    def _listing_for(self, query: Fields) -> Listing:
        listing = self._listing()
        if listing.snapshot.revision != query.get("edition"):
            raise StaleError
        return listing


def _clip(query: Fields) -> str:
    return query.get("clip", "")


def _describe_pitch(clip: Clip) -> dict[str, Any]:
    """The pitch every `hop_s`; null where the sound is not voiced."""
    import soxr

    from dubjudge.models.pitch import HOP_S, track_pitch_hz

    if clip.duration_s < HOP_S:
        return {"hop_s": HOP_S, "hz": []}
    track_hz = track_pitch_hz(soxr.resample(clip.samples, clip.rate_hz, _PITCH_RATE_HZ))
    return {"hop_s": HOP_S, "hz": [None if math.isnan(hz) else round(hz, 1) for hz in track_hz]}
