"""What a file says about its channels and its place on the timecode clock."""

import html
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, BinaryIO

from dubjudge.audio.containers import riff_chunks
from dubjudge.audio.tracks import pictures

if TYPE_CHECKING:
    from av import AudioLayout
    from av.container import InputContainer

_MAX_CHUNK_BYTES = 1 << 20
_MAX_NAME_CHARACTERS = 60
_TIME_REFERENCE_OFFSET = 338
# In the order of the bits of a WAV channel mask.
_MASK_SPEAKERS = ("L", "R", "C", "LFE", "Lb", "Rb", "Lc", "Rc", "Cs", "Ls", "Rs")
_SPELLINGS = {
    "L": "l fl left lt",
    "R": "r fr right rt",
    "C": "c fc centre center",
    "LFE": "lfe lf sub",
    "Ls": "ls sl lss",
    "Rs": "rs sr rss",
    "Lb": "lb bl lrs lsr",
    "Rb": "rb br rrs rsr",
    "Cs": "cs bc",
}
_SPEAKERS = {word: speaker for speaker, words in _SPELLINGS.items() for word in words.split()}
_TIMECODE = re.compile(r"(\d\d):(\d\d):(\d\d)([:;.,])(\d{2,3})")
# A fifth of the step from 23.976 to 24.
_RATE_TOLERANCE = 2e-4


@dataclass(frozen=True)
class Tags:
    # Per channel, and "" where the file does not say.
    speakers: tuple[str, ...]
    track_names: tuple[str, ...]
    frame_rate: Fraction | None = None
    drop_frame: bool | None = None
    start_s: Fraction | None = None


def speaker_named(text: str) -> str:
    """The loudspeaker that a name such as "FC" or "centre" stands for, or ""."""
    return _SPEAKERS.get(text.strip().casefold(), "")


def wav_tags(file: BinaryIO, rate_hz: int, channels: int) -> Tags | None:
    """From the channel mask and the `bext` and `iXML` chunks. None if the file is no WAV."""
    chunks = _wav_chunks(file)
    if not chunks:
        return None
    xml = chunks.get(b"iXML", b"").decode(errors="replace")
    names, functions = [""] * channels, [""] * channels
    for position, track in enumerate(xml.split("<TRACK>")[1:], 1):
        index = _element(track, "INTERLEAVE_INDEX")
        number = int(index) if index.isdecimal() else position
        if 1 <= number <= channels:
            names[number - 1] = _element(track, "NAME")
            functions[number - 1] = _element(track, "FUNCTION").partition("-")[0]
    speakers = [speaker_named(f) or speaker_named(n) for f, n in zip(functions, names, strict=True)]
    if not all(speakers):
        # Recorders write a surround mask over six microphones, so names outrank the mask.
        microphones = any(name and not speaker_named(name) for name in names)
        speakers = [""] * channels if microphones else _masked(chunks.get(b"fmt ", b""), channels)
    # Writers with no clock put zero.
    samples = int.from_bytes(chunks.get(b"bext", b"")[_TIME_REFERENCE_OFFSET:][:8], "little")
    return Tags(
        _tidied(speakers),
        tuple(names),
        _standard_rate(_element(xml, "TIMECODE_RATE") or _element(xml, "MASTER_SPEED")),
        {"DF": True, "NDF": False}.get(_element(xml, "TIMECODE_FLAG").upper()),
        Fraction(samples, rate_hz) if samples else None,
    )


def container_tags(container: "InputContainer", layout: "AudioLayout") -> Tags:
    speakers = _tidied([speaker_named(channel.name) for channel in layout.channels])
    stated = [rate for v in pictures(container) for rate in (v.average_rate, v.guessed_rate)]
    rate = next(filter(None, (_standard_rate(str(rate)) for rate in stated)), None)
    names = ("",) * len(speakers)
    for metadata in (container.metadata, *(stream.metadata for stream in container.streams)):
        label = _TIMECODE.fullmatch(metadata.get("timecode") or metadata.get("TIMECODE") or "")
        if label and rate:
            hours, minutes, seconds, frames = (int(label[group]) for group in (1, 2, 3, 5))
            minutes += 60 * hours
            frames += (60 * minutes + seconds) * round(rate)
            drops = label[4] != ":" and rate.denominator > 1 and round(rate) % 30 == 0
            if drops:
                frames -= round(rate) // 15 * (minutes - minutes // 10)
            return Tags(speakers, names, rate, drops, frames / rate)
    return Tags(speakers, names, rate)


def _wav_chunks(file: BinaryIO) -> dict[bytes, bytes]:
    file.seek(0)
    if file.read(4) not in (b"RIFF", b"RF64", b"BW64") or file.read(8)[4:] != b"WAVE":
        return {}
    found = {}
    with suppress(struct.error):  # the end of the file
        for name, start, length in riff_chunks(file, "<"):
            if name in (b"fmt ", b"bext", b"iXML"):
                file.seek(start)
                found[name] = file.read(min(length, _MAX_CHUNK_BYTES))
    return found


def _element(xml: str, name: str) -> str:
    """Searched for, not parsed: recorders write iXML that is not well formed."""
    match = re.search(f"<{name}>([^<]*)", xml)
    return html.unescape(match[1].strip()[:_MAX_NAME_CHARACTERS]) if match else ""


def _masked(format_chunk: bytes, channels: int) -> list[str]:
    mask = int.from_bytes(format_chunk[20:24], "little") if format_chunk[:2] == b"\xfe\xff" else 0
    speakers = [speaker for bit, speaker in enumerate(_MASK_SPEAKERS) if mask >> bit & 1]
    return (speakers + [""] * channels)[:channels]


def _tidied(speakers: list[str]) -> tuple[str, ...]:
    """Formats disagree on whether the surrounds of 5.1 are at the side or the back."""
    surrounds = {} if "Ls" in speakers else {"Lb": "Ls", "Rb": "Rs"}
    return tuple(surrounds.get(speaker, speaker) for speaker in speakers)


def _standard_rate(text: str) -> Fraction | None:
    """The whole or NTSC rate that a stated one rounds to, if there is one."""
    if not re.fullmatch(r"\d+(\.\d+|/[1-9]\d*)?", text):
        return None
    stated = Fraction(text)
    whole = round(stated)
    if not 1 <= whole <= 120:
        return None
    rates = (Fraction(whole), Fraction(whole * 1000, 1001))
    return next((rate for rate in rates if abs(stated / rate - 1) < _RATE_TOLERANCE), None)
