"""The requests with which the page shows the picture, and plays on through the scene."""

import math
import threading
from contextlib import suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.spans import Span
from dubjudge.formats.timecode import Clock, FrameRate
from dubjudge.programme.alignment import Alignment
from dubjudge.programme.media import MediaFile, Picture, find_picture, remembered_tracks
from dubjudge.programme.tracks import ALIGNMENTS
from dubjudge.report.facts import minutes
from dubjudge.review import proxy, scene
from dubjudge.review.responses import Fields, Response, Routes, flac_response, json_response
from dubjudge.store.revisions import RunFollower, Snapshot, StaleError
from dubjudge.store.run import Run

CHUNK_S = 4
# Each chunk runs on under the next, and the page fades between them, so that no seam clicks.
OVERLAP_S = 0.02


class ScreeningRoutes:
    def __init__(
        self, run: Run, follower: RunFollower, video: Path | None, within: Path | None
    ) -> None:
        self._follower = follower
        self._open = partial(_Screening, run, video=video, within=within)
        self._lock = threading.Lock()
        self._screening: _Screening | None = None
        if video:  # a wrong --video is refused now, in the terminal
            if not _has_tracks(follower.snapshot()):
                raise InputError(
                    f"{printable(run.folder)}: --video is for an audit of whole tracks, and this "
                    "run's lines are separate files."
                )
            find_picture(run, video)

    def table(self) -> Routes:
        return {
            ("GET", "/api/screening"): self._describe,
            ("GET", "/api/reel"): lambda query: self._current(query).reel(query),
            ("GET", "/api/scene"): lambda query: self._current(query).chunk(query),
        }

    def close(self) -> None:
        with self._lock:
            if self._screening:
                self._screening.close()
            self._screening = None

    def _describe(self, query: Fields) -> Response:
        """Looks for the files again, so that a reload finds those that were put back."""
        if not _has_tracks(self._follower.snapshot()):
            return json_response(None)
        self.close()
        return json_response(self._current(query).describe())

    def _current(self, query: Fields) -> "_Screening":
        snapshot = self._follower.snapshot()
        if snapshot.revision != query.get("edition"):
            raise StaleError
        with self._lock:
            if self._screening and self._screening.revision != snapshot.revision:
                self._screening.close()
                self._screening = None
            self._screening = self._screening or self._open(snapshot)
            return self._screening


class _Screening:
    """One revision's picture and sounds. The source is side 0."""

    def __init__(
        self, run: Run, snapshot: Snapshot, video: Path | None, within: Path | None
    ) -> None:
        self.revision, self._run, self._within = snapshot.revision, run, within
        audits = snapshot.audits
        self._picture, self._lost_picture = None, None
        try:
            self._picture = find_picture(run, video, within)
        except InputError as error:
            self._lost_picture = str(error)
        self._proxy = self._picture and proxy.Proxy(
            self._picture.video, partial(_label, self._picture, run.clock())
        )

        found = [Alignment.from_json(each) for each in run.setting(ALIGNMENTS) or ()]
        self._alignments = [Alignment(), *(found or [Alignment()] * len(audits))]
        self._clips = [scene.ClipSound(run, None, audits[0].lines)]
        self._clips += [scene.ClipSound(run, dub, each.lines) for dub, each in enumerate(audits)]
        self._files = remembered_tracks(run)
        self._tracks = dict(enumerate(map(self._open_track, self._files, self._alignments)))
        ends_s = [line.end_s for audit in audits for line in audit.lines]
        for audit, alignment in zip(audits, self._alignments[1:], strict=True):
            ends_s.append(alignment.in_source(Span(*[audit.duration_s or 0] * 2)).end_s)
        self._duration_s = max(ends_s)

    def close(self) -> None:
        if self._proxy:
            self._proxy.close()

    def describe(self) -> dict[str, Any]:
        picture = self._picture
        lost = (file.name for side, file in enumerate(self._files) if not self._tracks[side])
        return {
            "duration_s": self._duration_s,
            "chunk_s": CHUNK_S,
            "overlap_s": OVERLAP_S,
            "sides": [
                {"gain": scene.GAIN, "speech_level_dbfs": clips.speech_level_dbfs()}
                | {"offset_s": each.offset_s, "stretch": each.stretch, "breaks": each.breaks}
                for clips, each in zip(self._clips, self._alignments, strict=True)
            ],
            "lost_tracks": list(dict.fromkeys(lost)),
            "lost_picture": self._lost_picture,
            "picture": picture
            and {
                "name": picture.video.path.name,
                "fps": float(picture.video.frame_rate),
                "frames": picture.video.frames,
                "aspect": float(picture.video.aspect),
                "lead_s": picture.lead_s,
                "reel_frames": proxy.REEL_FRAMES,
                "widths": proxy.WIDTHS,
            },
        }

    def reel(self, query: Fields) -> Response:
        if not self._picture or not self._proxy:
            raise InputError(self._lost_picture or "The run has no picture.")
        reels = math.ceil(self._picture.video.frames / proxy.REEL_FRAMES)
        width = proxy.WIDTHS[_index(query, "size", len(proxy.WIDTHS))]
        return self._proxy.reel(_index(query, "number", reels), width)

    def chunk(self, query: Fields) -> Response:
        side = _index(query, "side", len(self._clips))
        start_s = CHUNK_S * _index(query, "number", math.ceil(self._duration_s / CHUNK_S))
        span = Span(start_s, start_s + CHUNK_S + OVERLAP_S)
        return flac_response(
            scene.as_flac((self._tracks.get(side) or self._clips[side]).read(span))
        )

    def _open_track(self, file: MediaFile, alignment: Alignment) -> scene.TrackSound | None:
        """A redelivery under the same name is not the sound that was judged."""
        beside = [self._picture.video.path.parent] if self._picture else []
        path = file.find(self._run.folder, beside, self._within)
        with suppress(InputError, OSError):
            if path and not file.was_overwritten_at(path):
                return scene.TrackSound(path, file.stream, file.channel, alignment)
        return None


def _has_tracks(snapshot: Snapshot) -> bool:
    return bool(snapshot.audits) and snapshot.audits[0].duration_s is not None


def _label(picture: Picture, clock: Clock, frame: int) -> str:
    """The findings' timecode. What the run's clock lacks, the video's own supplies."""
    video = picture.video
    time_s = float((frame + Fraction(1, 2)) / video.frame_rate) - picture.lead_s
    if clock.rate is None and not video.is_standard_rate:
        return minutes(float(frame / video.frame_rate), 2)
    rate = clock.rate or FrameRate(video.frame_rate, video.drop_frame)
    start_s = clock.at_rate(rate).start_s
    return Clock(rate, video.start_s or Fraction(0) if start_s is None else start_s).label(time_s)


def _index(query: Fields, name: str, count: int) -> int:
    text = query.get(name, "")
    if not text.isdecimal() or len(text) > 9 or int(text) >= count:
        raise InputError(f"{name} must be a whole number under {count}.")
    return int(text)
