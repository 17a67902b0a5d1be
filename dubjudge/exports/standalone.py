"""One HTML file for a studio: the flagged lines, their findings and their sound."""

import base64
import hashlib
import io
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dubjudge.audio.clip import Clip
from dubjudge.audio.interrupts import uninterrupted
from dubjudge.audio.resample import resample
from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.errors import InputError, visible
from dubjudge.core.excerpts import Excerpt, Playback
from dubjudge.core.findings import SEVERITIES
from dubjudge.exports.entries import FindingEntry, all_entries, time_label
from dubjudge.exports.tables import Files
from dubjudge.formats.timecode import Clock
from dubjudge.programme.media import Picture
from dubjudge.report import facts, quotes
from dubjudge.report.causes import unmet_causes
from dubjudge.report.quotes import short_names
from dubjudge.store.run import Run

# With the text, and encoded once more by mail, this still passes a common limit of 25 MB.
MAX_AUDIO_MB = 15
MAX_STILLS_MB = 2
_STILL_WIDTH = 240
_FILES = Path(__file__).parent / "standalone_files"

# A waveform's size, in its SVG's own units.
_WAVE_WIDTH, _WAVE_HEIGHT = 400, 40

_MP3_RATES_HZ = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
# From 0 (best) to 1. Coarser coding adds faults of its own to those that are being shown.
_COMPRESSION = 0.3


class _Sound(NamedTuple):
    side: str  # "reference" or "dub"
    url: str
    outline: str


@dataclass
class _Card:
    """A line with its findings, or one finding that belongs to no line."""

    dub: int
    line: AuditLine | None
    entries: list[FindingEntry]
    sounds: list[_Sound] = field(default_factory=list)
    excerpt: Excerpt | None = None  # the dub's, once it is among the sounds
    stills: dict[str, str] = field(default_factory=dict)  # a data URL by finding id
    axis_s: float = 0.0
    is_over_limit: bool = False

    def playback(self, run: Run) -> Playback | None:
        return run.playback(self.dub, self.line.id if self.line else self.entries[0].finding.id)

    @property
    def urgency(self) -> tuple[int, int]:
        """A sort key that puts the worst card first."""
        levels = [SEVERITIES.index(e.finding.severity) for e in self.standing]
        return -max(levels, default=0), -sum(levels)

    @property
    def standing(self) -> list[FindingEntry]:
        return [entry for entry in self.entries if entry.decision != "waived"]

    def effects_of(self, cause: FindingEntry) -> list[FindingEntry]:
        return [entry for entry in self.entries if entry.caused_by == cause.finding]

    def is_first_with_answer(self, entry: FindingEntry) -> bool:
        """A row's answer is on each of its findings, and is shown on its cause if that has it."""
        cause = next((e for e in self.entries if e.finding == entry.caused_by), None)
        return bool(entry.answered) and not (cause and cause.answered == entry.answered)

    def span_s(self, entry: FindingEntry) -> tuple[float, float] | None:
        """Where a finding lies in the dub's clip, if that is in the page."""
        if (clip := self.excerpt) is None or entry.is_whole_track:
            return None
        edges_s = (entry.finding.start_s, entry.finding.end_s)
        start_s, end_s = ((edge_s - clip.start_s) / clip.stretch for edge_s in edges_s)
        if end_s < 0 or start_s > clip.duration_s:
            return None
        return round(max(0.0, start_s), 3), round(min(clip.duration_s, end_s), 3)


class _Section(NamedTuple):
    audit: Audit
    name: str
    files: Mapping[str, str]
    programme: list[_Card]
    flagged: list[_Card]
    passing: list[_Card]  # those that somebody reviewed, or that have minor findings


def standalone_page(
    run: Run,
    audits: Mapping[int, Audit],
    clock: Clock,
    *,
    with_minor: bool,
    confirmed_only: bool,
    files: Files,
    picture: Picture | None,
    warn: Callable[[str], None],
) -> bytes:
    """`audits` are some or all of the run's, by position. The worst lines get their audio first."""
    names = short_names([audit.dub for audit in audits.values()])
    sections = [
        _section(dub, audit, name, files.get(audit.dub, {}), with_minor, confirmed_only)
        for (dub, audit), name in zip(audits.items(), names, strict=True)
    ]

    cards = (card for s in sections for card in (*s.programme, *s.flagged, *s.passing))
    heard = [c for c in cards if (c.line and c.line.status != "pass") or _is_open(c, with_minor)]
    room = MAX_AUDIO_MB * 1_000_000
    heard.sort(key=lambda card: card.urgency)
    for card in heard:
        room -= _add_sound(run, card, room)
    if left_out := sum(card.is_over_limit for card in heard):
        warn(
            f"The page holds up to {MAX_AUDIO_MB} MB of audio, for the worst lines. "
            f"Listed without theirs: {left_out}."
        )
    if picture:
        try:
            _add_stills(run, heard, picture, warn)
        except InputError as error:
            warn(f"Some stills are left out. {error}")
    return _render(sections, clock, left_out).encode()


def mp3_url(clip: Clip) -> str:
    """The clip as MP3 in a data URL, at its own level unless that passes full scale.

    The file's header lets players drop the encoder's lead-in, so that times stay true.
    """
    import soundfile

    rate_hz = next((rate for rate in _MP3_RATES_HZ if rate >= clip.rate_hz), _MP3_RATES_HZ[-1])
    samples = resample(clip.samples, clip.rate_hz, rate_hz)
    samples = samples / max(1.0, np.abs(samples).max(initial=0))
    # A player refuses a file of less than a few frames.
    samples = np.pad(samples, (0, max(0, rate_hz // 4 - len(samples))))
    file = io.BytesIO()
    with uninterrupted():
        soundfile.write(
            file,
            samples,
            rate_hz,
            format="MP3",
            compression_level=_COMPRESSION,
            bitrate_mode="VARIABLE",
        )
    return f"data:audio/mpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _section(
    dub: int,
    audit: Audit,
    name: str,
    files: Mapping[str, str],
    with_minor: bool,
    confirmed_only: bool,
) -> _Section:
    by_line: dict[str | None, list[FindingEntry]] = defaultdict(list)
    for entry in all_entries(audit):
        if entry.change != "fixed":
            by_line[entry.line.id if entry.line else None].append(entry)
    programme = [_Card(dub, None, [entry]) for entry in by_line[None]]
    section = _Section(audit, name, files, programme, [], [])
    for line in audit.lines:
        entries = sorted(by_line[line.id], key=lambda entry: entry.decision == "waived")
        if line.status != "pass" and (entries or not confirmed_only):
            section.flagged.append(_Card(dub, line, entries))
        elif any(with_minor or entry.review for entry in entries):
            section.passing.append(_Card(dub, line, entries))
    return section


def _is_open(card: _Card, with_minor: bool) -> bool:
    """Whether something that flags no line is still worth playback."""
    placed = (entry for entry in card.standing if not entry.is_whole_track)
    return any(with_minor or entry.review or card.line is None for entry in placed)


def _add_sound(run: Run, card: _Card, room: int) -> int:
    """Give a card its audio if that fits in `room` bytes, and return the audio's size."""
    playback = card.playback(run)
    sides = {"reference": playback.reference, "dub": playback.dub} if playback else {}
    excerpts = {side: excerpt for side, excerpt in sides.items() if excerpt and excerpt.duration_s}
    if not excerpts:
        return 0
    card.axis_s = max(excerpt.duration_s for excerpt in excerpts.values())
    clips = {side: run.clip(e.digest) for side, e in excerpts.items()} if room > 0 else {}
    sounds = [_Sound(side, mp3_url(c), _outline(c, card.axis_s)) for side, c in clips.items()]
    size = sum(len(sound.url) + len(sound.outline) for sound in sounds)
    card.is_over_limit = size >= room
    if not card.is_over_limit:
        card.sounds, card.excerpt = sounds, excerpts.get("dub")
    return size


def _add_stills(
    run: Run, cards: Sequence[_Card], picture: Picture, warn: Callable[[str], None]
) -> None:
    """One for each cause that has a place, in the order of `cards`."""
    room = MAX_STILLS_MB * 1_000_000
    for card in cards:
        for entry in card.standing:
            if entry.caused_by or entry.is_whole_track:
                continue
            jpeg = picture.still_jpeg(_in_source_s(entry, card.playback(run)), _STILL_WIDTH)
            url = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
            if (room := room - len(url)) < 0:
                warn(f"The page holds up to {MAX_STILLS_MB} MB of stills, for the worst lines.")
                return
            card.stills[entry.finding.id] = url


def _in_source_s(entry: FindingEntry, playback: Playback | None) -> float:
    """Where a finding starts in the source, which a late or a drifting dub has left behind."""
    if not (playback and (dub := playback.dub) and (reference := playback.reference)):
        return entry.line.start_s if entry.line else entry.finding.start_s
    into_clip_s = (entry.finding.start_s - dub.start_s) / dub.stretch
    return reference.start_s + into_clip_s * reference.stretch


def _render(sections: Sequence[_Section], clock: Clock, left_out: int) -> str:
    from jinja2 import Environment, StrictUndefined
    from markupsafe import Markup

    def shown(value: object) -> object:
        if isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable():
            return "\n".join(map(visible, value.replace("\t", " ").splitlines()))
        return value

    template, style, script = (
        (_FILES / name).read_text("utf-8") for name in ("page.html", "page.css", "page.js")
    )
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        finalize=shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    lines = (card.line for s in sections for card in (*s.flagged, *s.passing) if card.line)
    characters = {line.character or facts.NO_CHARACTER for line in lines}
    return environment.from_string(template).render(
        sections=sections,
        source=short_names([sections[0].audit.source])[0],
        characters=sorted(characters, key=lambda name: (name.casefold(), name)),
        left_out=left_out,
        limit_mb=MAX_AUDIO_MB,
        facts=facts,
        quotes=quotes,
        unmet_causes=unmet_causes,
        when=lambda audit, time_s: time_label(audit, clock, time_s),
        width=_WAVE_WIDTH,
        height=_WAVE_HEIGHT,
        style=Markup(style),
        script=Markup(script),
        style_hash=_csp_hash(style),
        script_hash=_csp_hash(script),
    )


def _csp_hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"


def _outline(clip: Clip, axis_s: float) -> str:
    """An SVG path of the peaks, as tall as the picture, on an axis of `axis_s` seconds."""
    size = np.abs(clip.samples)
    if not size.any():
        return ""
    columns = min(len(size), max(1, round(_WAVE_WIDTH * clip.duration_s / axis_s)))
    peaks = np.maximum.reduceat(size, np.arange(columns) * len(size) // columns)
    # The root lifts soft sounds, such as noise in a pause, into view.
    heights = np.rint((peaks / peaks.max()) ** 0.7 * (_WAVE_HEIGHT / 2 - 1)).astype(int)
    edge = [f"{x} {_WAVE_HEIGHT // 2 - height}" for x, height in enumerate(heights)]
    edge += [
        f"{x} {_WAVE_HEIGHT // 2 + height}" for x, height in reversed(list(enumerate(heights)))
    ]
    return f"M{' '.join(edge)}Z"
