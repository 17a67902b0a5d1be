"""The picture as the page gets it: short reels of small JPEG frames, made when they are asked for.

Every format takes this way, so a browser needs no codec, and the page draws the very frame that
belongs to the sound. Nothing is written to disk, since the picture is often unreleased.
"""

import secrets
import threading
from collections.abc import Callable
from functools import lru_cache

from dubjudge.audio.video import FrameReader, Video
from dubjudge.review.responses import Response

REEL_FRAMES = 12
WIDTHS = (640, 1280)
_REELS_KEPT = 120
# One for each reviewer who is watching, so that they do not pull one reader to and fro.
_READERS_KEPT = 3


class Proxy:
    """`label` gives a frame's timecode from its number."""

    def __init__(self, video: Video, label: Callable[[int], str]) -> None:
        self._video, self._label = video, label
        self._lock = threading.Lock()
        self._idle: list[tuple[int, FrameReader]] = []  # with the frame that each would read next
        self._is_closed = False
        self.reel = lru_cache(_REELS_KEPT)(self._reel)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            while self._idle:
                self._idle.pop()[1].close()

    def _reel(self, number: int, width: int) -> Response:
        """As a form, which a browser splits by itself: a file per frame, named by its timecode."""
        first = number * REEL_FRAMES
        frames = range(first, min(first + REEL_FRAMES, self._video.frames))
        reader = self._take(first)
        try:
            jpegs = reader.jpegs(frames, width)
        finally:
            self._put_back(frames.stop, reader)
        boundary = secrets.token_hex(16)
        parts = (
            f'--{boundary}\r\nContent-Disposition: form-data; name="frame"; '
            f'filename="{self._label(frame)}"\r\nContent-Type: image/jpeg\r\n\r\n'.encode()
            + jpeg
            + b"\r\n"
            for frame, jpeg in zip(frames, jpegs, strict=True)
        )
        body = b"".join([*parts, f"--{boundary}--\r\n".encode()])
        return Response(body, f"multipart/form-data; boundary={boundary}")

    def _take(self, frame: int) -> FrameReader:
        with self._lock:
            places = [place for place, _ in self._idle]
            if frame in places or len(places) >= _READERS_KEPT:
                return self._idle.pop(places.index(frame) if frame in places else 0)[1]
        return FrameReader(self._video.path)

    def _put_back(self, frame: int, reader: FrameReader) -> None:
        with self._lock:
            self._idle.append((frame, reader))
            while len(self._idle) > (0 if self._is_closed else _READERS_KEPT):
                self._idle.pop(0)[1].close()
