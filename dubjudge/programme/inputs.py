"""From an audit's arguments to its opened tracks or folders, and its cues."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dubjudge.audio.recording import Recording, open_recording
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.formats.cues.read import SUBTITLE_SUFFIXES, read_cues, read_scripts
from dubjudge.formats.timecode import Clock, FrameRate, settle_clock
from dubjudge.judges.profiles import ProgrammeLimits
from dubjudge.programme.delivery import find_spec
from dubjudge.programme.folders import material_of_folders
from dubjudge.programme.lines import Dub, Material, Report
from dubjudge.programme.publish import shared_value
from dubjudge.programme.tracks import Alignments, material_of_tracks

Choice = str | int | None
# Does the slow part of reading a delivery. It is given the alignments of earlier ones.
CutDelivery = Callable[[Alignments, Report], Material]

_ONLY_FOR_TRACKS = """
    source_cues me fps start loudness source_stream source_channel dub_stream dub_channel
"""


@dataclass(frozen=True, kw_only=True)
class AuditInputs:
    """As `dubjudge.audit` describes them. Languages are already resolved."""

    source: Path = Path()
    dubs: Sequence[Path] = ()
    cues: Path | None = None
    source_cues: Path | None = None
    me: Path | None = None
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

    def files(self) -> list[str]:
        """Those that are read. A run lists them, so that no export is written over one."""
        given = (
            self.source,
            *self.dubs,
            self.cues,
            self.source_cues,
            self.me,
            self.glossary,
            self.profile,
        )
        return [str(path.resolve()) for path in map(Path, filter(None, given)) if path.exists()]


def open_inputs(inputs: AuditInputs, limits: ProgrammeLimits) -> CutDelivery:
    """Reads headers and cues only."""
    are_folders = inputs.source.is_dir()
    for dub in inputs.dubs:
        if dub.exists() and inputs.source.exists() and dub.is_dir() != are_folders:
            raise InputError(
                f"{printable(inputs.source)} and {printable(dub)} must both be tracks, or both be "
                "folders of lines."
            )
    return _open_folders(inputs) if are_folders else _open_tracks(inputs, limits)


def _open_folders(inputs: AuditInputs) -> CutDelivery:
    for name in _ONLY_FOR_TRACKS.split():
        if getattr(inputs, name):
            raise InputError(f"--{name.replace('_', '-')} is for whole tracks, not for folders.")
    source, target = inputs.source_language, inputs.target_language
    scripts = None
    if inputs.cues:
        scripts = read_scripts(inputs.cues, source_language=source, target_language=target)
    material = material_of_folders(inputs.source, inputs.dubs, scripts)
    return lambda *_: material


def _open_tracks(inputs: AuditInputs, limits: ProgrammeLimits) -> CutDelivery:
    spec_name = inputs.loudness or limits.loudness
    spec = find_spec(str(spec_name)) if spec_name else None
    source = _open(inputs.source, inputs.source_stream, inputs.source_channel, "source")
    streams = _per_dub(inputs.dub_stream, len(inputs.dubs), "--dub-stream")
    channels = _per_dub(inputs.dub_channel, len(inputs.dubs), "--dub-channel")
    dubs = [_open(*each, "dub") for each in zip(inputs.dubs, streams, channels, strict=True)]
    me = open_recording(inputs.me, channel="mix", role="me") if inputs.me else None
    clock = settle_clock(_own_clock([source, *dubs]), inputs.fps, inputs.start)
    sheet = None
    # The original's cues alone still give the lines, and their meaning.
    if path := inputs.cues or inputs.source_cues:
        sheet = read_cues(
            path,
            clock=clock,
            duration_s=source.duration_s,
            source_language=inputs.source_language,
            target_language=inputs.target_language if inputs.cues else inputs.source_language,
            source_cues=inputs.source_cues if inputs.cues else None,
        )
    cues = sheet.cues if sheet else None
    if cues and not inputs.cues:
        cues = tuple(replace(c, text=None, source_text=c.source_text or c.text) for c in cues)

    def named(dub: Dub, stream: Choice, channel: Choice) -> Dub:
        """Several dubs may be streams or channels of one file."""
        choices = filter(None, (stream, channel)) if inputs.dubs.count(Path(dub.name)) > 1 else ()
        dub = replace(dub, name="#".join([dub.name, *map(str, choices)]))
        return dub.noting(*sheet.notes) if sheet else dub

    def cut(alignments: Alignments, report: Report) -> Material:
        material = material_of_tracks(source, dubs, cues, limits, spec, alignments, report, me)
        settings = {
            **material.settings,
            "clock": (sheet.clock if sheet else clock).to_json(),
            "channel": shared_value(channels),
        }
        described = tuple(map(named, material.dubs, streams, channels))
        return replace(material, dubs=described, settings=settings)

    return cut


def _open(path: Path, stream: Choice, channel: Choice, role: str) -> Recording:
    stream, channel = (None if each is None else str(each) for each in (stream, channel))
    try:
        return open_recording(path, stream=stream, channel=channel, role=role)
    except InputError as error:
        if path.suffix.lower() not in SUBTITLE_SUFFIXES:
            raise
        raise InputError(f"{error} Subtitles go after --cues.") from error


def _per_dub(choice: Choice | Sequence[Choice], count: int, flag: str) -> list[Choice]:
    choices = [choice] if isinstance(choice, str | int | None) else list(choice) or [None]
    if len(choices) not in (1, count):
        raise InputError(f"Give {flag} once, or once per dub: got {len(choices)} for {count}.")
    return choices * (count // len(choices))


def _own_clock(recordings: Sequence[Recording]) -> Clock:
    """The source's rate and start; or else a dub's, since they share one picture."""
    rates = (FrameRate(r.frame_rate, bool(r.drop_frame)) for r in recordings if r.frame_rate)
    starts_s = (recording.start_s for recording in recordings if recording.start_s is not None)
    return Clock(next(rates, None), next(starts_s, None))
