"""The review page's requests: what it reads, downloads and saves."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any

from pydantic import AwareDatetime, Field

from dubjudge.audio.clip import Clip
from dubjudge.audio.stream import MAX_DURATION_S
from dubjudge.core.audit import Audit, Decision
from dubjudge.core.errors import InputError
from dubjudge.core.findings import Severity
from dubjudge.core.record import Record
from dubjudge.exports.answers import MAX_SHEET_MB, import_answers
from dubjudge.exports.registry import FORMATS, ExportRequest
from dubjudge.programme.media import find_picture
from dubjudge.report.facts import minutes
from dubjudge.review.listing import Listing, describe_row, track_end_s
from dubjudge.review.responses import (
    Fields,
    Response,
    Routes,
    error_response,
    flac_response,
    json_response,
)
from dubjudge.review.screening import ScreeningRoutes
from dubjudge.store.revisions import RunFollower, StaleError, open_revision
from dubjudge.store.run import Run

# A line may be padded past the end of its track.
_TrackSeconds = Annotated[float, Field(ge=0, le=2 * MAX_DURATION_S, allow_inf_nan=False)]

# The page rounds its times.
_END_TOLERANCE_S = 0.01

UPLOAD_PATH = "/api/answers"  # its body is a file, and not JSON

_PITCH_RATE_HZ = 16_000
_PITCH_TRACKS_KEPT = 2048
# The exports that need no option, and so can be a link on the page: its text, and the file's name.
_DOWNLOADS = {
    "xlsx": ("QC report, as a workbook", "qc-report.xlsx"),
    "html": ("Report for a studio, with audio", "report.html"),
    "pickups": ("Pickup list", "pickups.txt"),
    "protools": ("Markers for Pro Tools", "markers.mid"),
    "csv": ("Every finding, as CSV", "findings.csv"),
    "jsonl": ("Everything, as JSON Lines", "audit.jsonl"),
}


class _OvertakenError(Exception):
    """Someone else has decided otherwise since the page last heard from the server."""


class _Write(Record):
    """Something to save. The page resends until it hears back, so a repeat must save nothing."""

    revision: str = Field(alias="edition")  # browsers keep unsent writes under this key
    dub: int = Field(ge=0)

    def save(self, run: Run, audit: Audit) -> str:
        """Returns the id of the finding that it is about."""
        raise NotImplementedError


class _NewDecision(_Write):
    decision: Decision  # with the browser's time, which tells a repeat from a change of mind
    # When each decision that she had seen on the finding was made. Null overrules any.
    seen: list[AwareDatetime] | None = None

    def save(self, run: Run, audit: Audit) -> str:
        if self.decision not in audit.decisions:
            self._refuse_if_overtaken(audit)
            run.decide(self.dub, self.decision)
        return self.decision.finding_id

    def _refuse_if_overtaken(self, audit: Audit) -> None:
        """By what she had seen and not by the time, since two machines' clocks differ."""
        own = self.decision
        rulings = [
            each
            for each in audit.decisions
            if each.finding_id == own.finding_id and each.action != "comment"
        ]
        if self.seen is None or own.action == "comment" or not rulings:
            return
        latest = rulings[-1]
        if latest.at not in self.seen and latest.action != own.action:
            deed = {"confirm": "confirmed", "waive": "waived", "reopen": "reopened"}[latest.action]
            raise _OvertakenError(f"{latest.reviewer or 'Another reviewer'} has since {deed} it.")


class _NewFinding(_Write):
    line_id: str
    kind: str
    start_s: _TrackSeconds
    end_s: _TrackSeconds
    severity: Severity
    message: str
    reviewer: str | None

    def save(self, run: Run, audit: Audit) -> str:
        names, rulings = {"kind", "start_s", "end_s", "severity", "message"}, audit.rulings()
        for finding in run.line(self.dub, self.line_id).findings:
            is_same = finding.model_dump(include=names) == self.model_dump(include=names)
            if is_same and finding.origin == "reviewer" and rulings.get(finding.id) != "waive":
                return finding.id
        end_s = track_end_s(audit, run.playback(self.dub, self.line_id))
        if end_s is not None and self.end_s > end_s + _END_TOLERANCE_S:
            raise InputError(f"It lies past the end of the dub, at {minutes(end_s, 2)}.")
        return run.add_finding(**self.model_dump(exclude={"revision"})).id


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
        self._screening = ScreeningRoutes(run, follower, video, within)
        self._video, self._within = video, within
        self._run = run
        self._follower = follower
        self._warn = warn
        self._writing = threading.Lock()
        self._pitch_of = lru_cache(_PITCH_TRACKS_KEPT)(
            lambda digest: json_response(_describe_pitch(run.clip(digest)))
        )

    def close(self) -> None:
        self._screening.close()

    def table(self) -> Routes:
        return self._screening.table() | {
            ("GET", "/api/run"): self._whole,
            ("GET", "/api/changes"): self._changes,
            ("GET", "/api/row"): self._row,
            ("GET", "/api/audio"): lambda query: flac_response(self._run.clip_flac(_clip(query))),
            ("GET", "/api/pitch"): lambda query: self._pitch_of(_clip(query)),
            ("GET", "/api/export"): self._export,
            ("POST", UPLOAD_PATH): self._import,
            ("POST", "/api/decision"): partial(self._save, _NewDecision),
            ("POST", "/api/finding"): partial(self._save, _NewFinding),
        }

    def _whole(self, _: Fields) -> Response:
        more = {
            "name": self._run.folder.resolve().name,
            "is_current": self._run.is_current,
            "source_language": self._run.setting("source_language"),
            "target_language": self._run.setting("target_language"),
            "max_sheet_mb": MAX_SHEET_MB,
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
        audits, position, picture = run.audits(), None, None
        if dub := query.get("dub"):
            if dub not in map(str, range(len(audits))):
                return error_response(HTTPStatus.NOT_FOUND, "The run has no such dub.")
            audits, position = [audits[int(dub)]], int(dub)
        elif name == "protools" and len(audits) > 1:
            raise InputError("A marker file holds one dub; choose one.")
        if FORMATS[name].has_stills:
            with suppress(InputError):  # the page already says that the video has moved
                picture = find_picture(run, self._video, self._within)
        request = ExportRequest(
            run,
            audits,
            run.clock(),
            self._warn,
            confirmed_only=bool(query.get("confirmed_only")) and not FORMATS[name].is_whole_record,
            position=position,
            picture=picture,
        )
        data = FORMATS[name].write(request)
        disposition = ("Content-Disposition", f'attachment; filename="{file_name}"')
        return Response(data, "application/octet-stream", headers=(disposition,))

    def _import(self, fields: Fields) -> Response:
        with self._writing:
            imported = import_answers(self._run, fields["file"], fields.get("name") or "The sheet")
        return json_response({"summary": imported.describe()})

    def _save(self, kind: type[_Write], fields: Fields) -> Response:
        write = kind.model_validate(fields)
        with self._writing, open_revision(self._run.folder, write.revision) as run:
            audits = self._listing_for(fields).snapshot.audits
            if write.dub >= len(audits):
                raise InputError(f"The run has no dub {write.dub}.")
            try:
                return json_response({"finding_id": write.save(run, audits[write.dub])})
            except _OvertakenError as error:
                return error_response(HTTPStatus.PRECONDITION_FAILED, str(error))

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
