"""The review page's requests."""

import threading
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from http import HTTPStatus
from typing import NamedTuple

from dubjudge.formats.timecode import Clock
from dubjudge.review.detail import describe_row
from dubjudge.review.listing import Listing
from dubjudge.review.replies import Fields, Reply, Routes, error_reply, flac_reply, json_reply
from dubjudge.review.sound import describe_pitch
from dubjudge.review.writes import NewDecision, NewFinding, Write
from dubjudge.store.revisions import RunFollower, StaleError, open_revision
from dubjudge.store.run import Run

_PITCH_TRACKS_KEPT = 2048


class Download(NamedTuple):
    """An export that the page offers."""

    title: str
    file_name: str
    write: Callable[[Run], bytes]


class ReviewRoutes:
    def __init__(self, run: Run, follower: RunFollower, downloads: Mapping[str, Download]) -> None:
        self._run = run
        self._follower = follower
        self._downloads = downloads
        self._writing = threading.Lock()
        self._pitch_of = lru_cache(_PITCH_TRACKS_KEPT)(
            lambda digest: json_reply(describe_pitch(run.clip(digest)))
        )

    def table(self) -> Routes:
        return {
            ("GET", "/api/run"): self._whole,
            ("GET", "/api/changes"): self._changes,
            ("GET", "/api/row"): self._row,
            ("GET", "/api/audio"): lambda query: flac_reply(self._run.clip_flac(_clip(query))),
            ("GET", "/api/pitch"): lambda query: self._pitch_of(_clip(query)),
            ("GET", "/api/export"): self._export,
            ("POST", "/api/decision"): partial(self._save, NewDecision),
            ("POST", "/api/finding"): partial(self._save, NewFinding),
        }

    def _whole(self, _: Fields) -> Reply:
        more = {
            "name": self._run.folder.resolve().name,
            "is_current": self._run.is_current,
            "source_language": self._run.setting("source_language"),
            "target_language": self._run.setting("target_language"),
            "exports": {name: download.title for name, download in self._downloads.items()},
        }
        return json_reply(self._listing().whole() | more)

    def _changes(self, query: Fields) -> Reply:
        listing, since = self._listing_for(query), query.get("since", "")
        cursor = int(since) if since.isdecimal() and len(since) < 18 else 0
        # Read after the snapshot, so that what falls between the two is sent twice, not never.
        return json_reply(listing.changed(self._follower.locations_since(cursor)))

    def _row(self, query: Fields) -> Reply:
        listing = self._listing_for(query)
        with open_revision(self._run.folder, listing.snapshot.revision) as run:
            detail = describe_row(run, listing, query.get("key", ""))
        if detail is None:
            return error_reply(HTTPStatus.NOT_FOUND, "The run has no such line.")
        return json_reply(detail)

    def _export(self, query: Fields) -> Reply:
        if (download := self._downloads.get(query.get("format", ""))) is None:
            return error_reply(HTTPStatus.NOT_FOUND, "There is no such export.")
        disposition = ("Content-Disposition", f'attachment; filename="{download.file_name}"')
        return Reply(download.write(self._run), "application/octet-stream", headers=(disposition,))

    def _save(self, kind: type[Write], fields: Fields) -> Reply:
        write = kind.model_validate(fields)
        with self._writing:
            if not write.is_saved_in(self._follower.snapshot()):
                with open_revision(self._run.folder, write.revision) as run:
                    write.save(run)
        return json_reply({})

    def _listing(self) -> Listing:
        clock = Clock.from_json(self._run.setting("clock") or {})
        return Listing(self._follower.snapshot(), clock)

    def _listing_for(self, query: Fields) -> Listing:
        listing = self._listing()
        if listing.snapshot.revision != query.get("edition"):
            raise StaleError
        return listing


def _clip(query: Fields) -> str:
    return query.get("clip", "")
