"""From an audit's arguments to its opened tracks or folders, and its cues."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from dubjudge.audio.recording import Recording, open_recording
from dubjudge.audio.stream import AudioStream, tagged_stream
from dubjudge.audio.video import Video, has_picture, read_video
from dubjudge.core.audit import GIST_ONLY
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.formats.cues.read import SUBTITLE_SUFFIXES, CueSheet, read_cues, read_scripts
from dubjudge.formats.encodings import current_reading
from dubjudge.formats.timecode import Clock, FrameRate, settle_clock
from dubjudge.judges.profiles import ProgrammeLimits
from dubjudge.programme.delivery import find_spec
from dubjudge.programme.folders import material_of_folders
from dubjudge.programme.lines import Dub, Material, Report
from dubjudge.programme.media import TRACKS, VIDEO, MediaFile
from dubjudge.programme.publish import shared_value
from dubjudge.programme.subtitles import cues_to_cut
from dubjudge.programme.tracks import Alignments, material_of_tracks

Choice = str | int | None
# Does the slow part of reading a delivery. It is given the alignments of earlier ones.
CutDelivery = Callable[[Alignments, Report], Material]

_ONLY_FOR_TRACKS = """
    subtitles source_cues me video fps start loudness
    source_stream source_channel dub_stream dub_channel
"""


@dataclass(frozen=True, kw_only=True)
class AuditInputs:
    """As `dubjudge.audit` describes them. Languages are already resolved."""

    source: Path = Path()
    dubs: Sequence[Path] | None = None  # None if the source's file holds them too
    cues: Path | None = None
    subtitles: Path | None = None
    source_cues: Path | None = None
    me: Path | None = None
    video: Path | None = None
    source_language: str | None
    target_language: str | None
    fps: str | None
    start: str | None
    loudness: str | None
    source_stream: Choice
    source_channel: Choice
    dub_stream: Choice | Sequence[Choice]
    dub_channel: Choice | Sequence[Choice]
    out: Path
    glossary: Path | None
    previous: Path | None
    profile: str | os.PathLike[str]
    encoding: str | None = None

    @property
    def dub_paths(self) -> Sequence[Path]:
        if self.dubs is not None:
            return self.dubs
        return [self.source] * max(len(_listed(self.dub_stream)), len(_listed(self.dub_channel)))

    def files(self) -> list[str]:
        """Those that are read. A run lists them, so that no export is written over one."""
        given = (
            self.source,
            *self.dub_paths,
            self.cues,
            self.subtitles,
            self.source_cues,
            self.me,
            self.video,
            self.glossary,
            self.profile,
        )
        return [str(path.resolve()) for path in map(Path, filter(None, given)) if path.exists()]


def open_inputs(inputs: AuditInputs, limits: ProgrammeLimits) -> CutDelivery:
    """Reads headers and cues only."""
    are_folders = inputs.source.is_dir()
    if are_folders and inputs.dubs is None:
        raise InputError(f"{printable(inputs.source)}: give the dub's folder after the source's.")
    for dub in inputs.dub_paths:
        if dub.exists() and inputs.source.exists() and dub.is_dir() != are_folders:
            raise InputError(
                f"{printable(inputs.source)} and {printable(dub)} must both be tracks, or both be "
                "folders of lines."
            )
    cut = _open_folders(inputs) if are_folders else _open_tracks(inputs, limits)
    encodings = current_reading().notes  # the glossary's too

    def cut_and_note(alignments: Alignments, report: Report) -> Material:
        material = cut(alignments, report)
        return replace(material, dubs=tuple(dub.noting(*encodings) for dub in material.dubs))

    return cut_and_note


def _open_folders(inputs: AuditInputs) -> CutDelivery:
    for name in _ONLY_FOR_TRACKS.split():
        if getattr(inputs, name):
            raise InputError(f"--{name.replace('_', '-')} is for whole tracks, not for folders.")
    source, target = inputs.source_language, inputs.target_language
    scripts = None
    if inputs.cues:
        scripts = read_scripts(inputs.cues, source_language=source, target_language=target)
    material = material_of_folders(inputs.source, inputs.dub_paths, scripts)
    return lambda *_: material


def _open_tracks(inputs: AuditInputs, limits: ProgrammeLimits) -> CutDelivery:
    spec_name = inputs.loudness or limits.loudness
    spec = find_spec(str(spec_name)) if spec_name else None
    paths = inputs.dub_paths
    streams = _per_dub(inputs.dub_stream, len(paths), "--dub-stream")
    channels = _per_dub(inputs.dub_channel, len(paths), "--dub-channel")
    original = _Track.of(
        inputs.source, inputs.source_stream, inputs.source_channel, inputs.source_language
    )
    tracks = [
        _Track.of(*each, inputs.target_language)
        for each in zip(paths, streams, channels, strict=True)
    ]
    source, dubs = _open(original, "source"), [_open(track, "dub") for track in tracks]
    if inputs.dubs is None and original.place() in map(_Track.place, tracks):
        raise InputError(
            f"{printable(inputs.source)}: the source and the dub would be the same sound. Give a "
            "SOURCE and a DUB, or one file with a stream or a channel for each."
        )
    me = Recording(AudioStream(inputs.me, None, flag=""), "mix", "me") if inputs.me else None
    video = read_video(inputs.video) if inputs.video else None
    clock = settle_clock(_own_clock([source, *dubs], video), inputs.fps, inputs.start)
    media = _media_settings(inputs, [original, *tracks])
    sheet = _read_sheet(inputs, clock, source.duration_s)

    def named(dub: Dub, stream: Choice, channel: Choice) -> Dub:
        """Several dubs may be streams or channels of one file."""
        choices = filter(None, (stream, channel)) if paths.count(Path(dub.name)) > 1 else ()
        dub = replace(dub, name="#".join([dub.name, *map(str, choices)]))
        return dub.noting(*sheet.notes) if sheet else dub

    def cut(alignments: Alignments, report: Report) -> Material:
        cues = sheet.cues if sheet else None
        material = material_of_tracks(source, dubs, cues, limits, spec, alignments, report, me)
        settings = {
            **material.settings,
            **media,
            "clock": (sheet.clock if sheet else clock).to_json(),
            "channel": shared_value(channels),
        }
        described = tuple(map(named, material.dubs, streams, channels))
        return replace(material, dubs=described, settings=settings)

    return cut


def _media_settings(inputs: AuditInputs, tracks: Sequence["_Track"]) -> dict[str, object]:
    """With no picture named, the one that the run was given earlier stays."""
    files = [MediaFile.of(path, inputs.out, stream, channel) for path, stream, channel in tracks]
    settings: dict[str, object] = {TRACKS: [file.to_json() for file in files]}
    if inputs.video or has_picture(inputs.source):
        settings[VIDEO] = MediaFile.of(inputs.video or inputs.source, inputs.out).to_json()
    return settings


def _read_sheet(inputs: AuditInputs, clock: Clock, duration_s: float) -> CueSheet | None:
    dubbed = inputs.cues or inputs.subtitles
    # The original's cues alone still give the lines, and their meaning.
    if not (path := dubbed or inputs.source_cues):
        return None
    sheet = read_cues(
        path,
        clock=clock,
        duration_s=duration_s,
        source_language=inputs.source_language,
        target_language=inputs.target_language if dubbed else inputs.source_language,
        source_cues=inputs.source_cues if dubbed else None,
        are_subtitles=bool(inputs.subtitles and not inputs.cues),
    )
    cues, notes = cues_to_cut(sheet.cues)
    if not dubbed:
        cues = [replace(c, text=None, source_text=c.source_text or c.text) for c in cues]
    if inputs.subtitles and inputs.cues:
        notes.append("The subtitles were not read, since the cues give the lines.")
    elif inputs.subtitles:
        notes.append(f"The subtitles {GIST_ONLY}")
    return replace(sheet, cues=tuple(cues), notes=(*sheet.notes, *notes))


class _Track(NamedTuple):
    path: Path
    stream: str | None
    channel: str | None

    @classmethod
    def of(cls, path: Path, stream: Choice, channel: Choice, language: str | None) -> Self:
        """Where no stream was chosen, the language's tag chooses."""
        chosen = tagged_stream(path, language) if stream is None else str(stream)
        return cls(path, chosen, None if channel is None else str(channel))

    def place(self) -> tuple[int, str | None]:
        """Within its file, whether the stream was named by number, language or title."""
        return AudioStream(self.path, self.stream, "").index, self.channel


def _open(track: _Track, role: str) -> Recording:
    path, stream, channel = track
    try:
        return open_recording(path, stream=stream, channel=channel, role=role)
    except InputError as error:
        if path.suffix.lower() not in SUBTITLE_SUFFIXES:
            raise
        raise InputError(f"{error} Subtitles go after --cues or --subtitles.") from error


def _listed(choice: Choice | Sequence[Choice]) -> list[Choice]:
    return [choice] if isinstance(choice, str | int | None) else list(choice) or [None]


def _per_dub(choice: Choice | Sequence[Choice], count: int, flag: str) -> list[Choice]:
    choices = _listed(choice)
    if len(choices) not in (1, count):
        raise InputError(f"Give {flag} once, or once per dub: got {len(choices)} for {count}.")
    return choices * (count // len(choices))


def _own_clock(recordings: Sequence[Recording], video: Video | None) -> Clock:
    """The source's rate and start; or else a dub's, since they share one picture; or else its."""
    files: list[Recording | Video] = [*recordings]
    if video and video.is_standard_rate:
        files.append(video)
    rates = (FrameRate(f.frame_rate, bool(f.drop_frame)) for f in files if f.frame_rate)
    starts_s = (file.start_s for file in files if file.start_s is not None)
    return Clock(next(rates, None), next(starts_s, None))
