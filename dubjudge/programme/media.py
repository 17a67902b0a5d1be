"""The files that a run was made from: what it remembers of them, and where they are now."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from dubjudge.audio.video import Video, has_picture, read_video, still_jpeg
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.spans import Seconds
from dubjudge.formats.timecode import Clock
from dubjudge.store.run import Run

# The run's settings: the picture's `MediaFile`, and each track's, the source's first.
VIDEO = "video"
TRACKS = "tracks"


class MediaFile(NamedTuple):
    path: str
    from_run: str | None = None  # finds it after the run and its files have moved together
    size: int | None = None
    modified_ns: int | None = None
    stream: str | None = None
    channel: str | None = None

    @classmethod
    def of(
        cls, path: Path, run: Path, stream: str | None = None, channel: str | None = None
    ) -> "MediaFile":
        path, status, from_run = path.resolve(), path.stat(), None
        with suppress(ValueError):  # on another drive
            from_run = Path(os.path.relpath(path, run.resolve())).as_posix()
        return cls(str(path), from_run, status.st_size, status.st_mtime_ns, stream, channel)

    @property
    def name(self) -> str:
        """Whichever system the path was written on."""
        return self.path.replace("\\", "/").rpartition("/")[2]

    def to_json(self) -> dict[str, Any]:
        return self._asdict()

    def find(self, run: Path, also_in: Sequence[Path], within: Path | None) -> Path | None:
        """Where it was, or else a file of its name and size in one of the likely places."""
        for path in self._places(run.resolve(), also_in):
            with suppress(OSError, ValueError):
                is_allowed = within is None or path.resolve().is_relative_to(within.resolve())
                if is_allowed and path.is_file() and self.size in (None, path.stat().st_size):
                    return path
        return None

    def was_overwritten_at(self, path: Path) -> bool:
        """A retake need not change a track's size. A copy elsewhere has a date of its own."""
        return str(path) == self.path and path.stat().st_mtime_ns != self.modified_ns

    def _places(self, run: Path, also_in: Sequence[Path]) -> Iterator[Path]:
        yield Path(self.path)
        if self.from_run:
            yield run / self.from_run
        yield from (folder / self.name for folder in (*also_in, run, run.parent))


@dataclass(frozen=True)
class Picture:
    """A run's video. The source's time `t` is `t + lead_s` in it."""

    video: Video
    lead_s: Seconds

    def still_jpeg(self, source_s: Seconds, width: int) -> bytes:
        """At a time in the source's track, as a line's are. A finding's are in the dub's."""
        return still_jpeg(self.video.path, source_s + self.lead_s, width)


def find_picture(run: Run, given: Path | None = None, within: Path | None = None) -> Picture | None:
    """None if the run never had one. Raises `InputError` if it has moved, or cannot be read.

    `given` replaces the run's own. With `within`, the run's own must lie in that folder.
    """
    remembered = _remembered_video(run, within)
    path = given or (remembered and remembered.find(run.folder, (), within))
    if path is None:
        if remembered is None:
            return None
        where = "is outside the folder being served" if within else "has changed"
        cause = where if os.path.exists(remembered.path) else "has moved"  # noqa: PTH110
        raise InputError(f"The video {printable(remembered.name)} {cause}.")
    video = read_video(path)
    tracks = remembered_tracks(run)
    is_source = bool(tracks) and tracks[0].size == path.stat().st_size
    return Picture(video, 0.0 if is_source else _lead_s(video, run.clock()))


def remembered_tracks(run: Run) -> list[MediaFile]:
    """Empty for folders of lines, and for a run from before tracks were remembered."""
    return [MediaFile(**each) for each in run.setting(TRACKS) or ()]


def _remembered_video(run: Run, within: Path | None) -> MediaFile | None:
    if stored := run.setting(VIDEO):
        return MediaFile(**stored)
    # An earlier release kept only a list of its inputs, with the source first.
    inputs = [] if run.setting(TRACKS) else run.setting("inputs") or []
    source = MediaFile(inputs[0]).find(run.folder, (), within) if inputs else None
    return MediaFile(inputs[0]) if source and has_picture(source) else None


def _lead_s(video: Video, clock: Clock) -> Seconds:
    """By timecode, if both have one and they meet. A file with no clock says zero."""
    if not video.start_s or not clock.start_s:
        return 0.0
    lead_s = float(Fraction(clock.start_s) - video.start_s)
    return lead_s if abs(lead_s) < video.duration_s else 0.0
