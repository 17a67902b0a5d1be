"""What a file's own headers say: whether it is whole, what its channels are, and its timecode.

Decoders return whatever they can reach, so without `read_framing` half an upload would pass for a
dub that stops early. They also stop where the header says, however much sound follows.
"""

import html
import io
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, takewhile
from typing import TYPE_CHECKING, BinaryIO

from dubjudge.audio.chunks import (
    CAF,
    IFF,
    MAX_CHUNKS,
    RIFF,
    WAVE64,
    Chunking,
    id3_length,
    read_at,
    sound_end,
)

if TYPE_CHECKING:
    from av import AudioLayout, VideoStream
    from av.container import InputContainer

TRUNCATED = "the file is truncated: it ends before its header says it should"
_JOINED = "it is several WAV files end to end; join them in an audio editor"
_OVER_4_GB = "it holds over 4 GB, which its format cannot state; export it as RF64 or CAF"

_MP4_OPENERS = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
_WAV_PCM_TAGS = (1, 3)
_WAV_MPEG_TAGS = (0x50, 0x55)
_WAV_EXTENSIBLE_TAG = 0xFFFE
_MAX_OGG_PAGE_BYTES = 65_307
# Captures the number of packets. In Xing and Info headers an odd flag says that it is there.
_MP3_LENGTH_HEADER = re.compile(
    rb"(?:(?:Xing|Info)\0\0\0[\x01\x03\x05\x07\x09\x0b\x0d\x0f]|VBRI.{10})(.{4})", re.DOTALL
)
_MP3_UNPLAYED_PACKETS = 5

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
class Repair:
    """For a header that would mislead a decoder: a right one, and the bytes to follow it."""

    header: bytes
    sound: range
    tags_start: int
    # The length was too small, and not merely left open.
    was_understated: bool


@dataclass(frozen=True)
class Framing:
    # Why the file cannot be read whole.
    flaw: str = ""
    # Uncompressed samples of a stated length.
    plain_pcm: bool = False
    # The header promises this many samples per channel, if it counts them at all.
    least_frames: int = 0
    # The decoder may go by the file's size, so the duration that it states means little.
    guessed_length: bool = False
    repair: Repair | None = None


@dataclass(frozen=True)
class Tags:
    # Per channel, and "" where the file does not say.
    speakers: tuple[str, ...]
    track_names: tuple[str, ...]
    frame_rate: Fraction | None = None
    drop_frame: bool | None = None
    start_s: Fraction | None = None


def read_framing(file: BinaryIO) -> Framing:
    size = file.seek(0, io.SEEK_END)
    head = read_at(file, 0, 16)
    # Taggers that were made for MP3 put their tag before any format.
    base = id3_length(head) if head[:3] == b"ID3" else 0
    first = read_at(file, base, 64)
    try:
        if first[:4] in (b"RIFF", b"RIFX", b"RF64", b"BW64") and first[8:12] == b"WAVE":
            return _wav(file, size, first[:4], base)
        if head[:4] == b"FORM" and head[8:12] in (b"AIFF", b"AIFC"):
            return _aiff(file, size, head[8:12])
        if head[:4] == b"riff":  # Wave64
            return _wav(file, size, head[:4])
        if head[:4] == b"caff":
            return _caf(file, size)
        if head[:4] == b"OggS":
            return _ogg(file, size)
        if head[:4] == b"\x1a\x45\xdf\xa3":
            return _matroska(file, size)
        if head[4:8] in _MP4_OPENERS:
            return _mp4(file, size)
    except (struct.error, EOFError):  # the file ends inside a header, or inside its sound
        return Framing(flaw=TRUNCATED)
    return _bare_stream(first)


def speaker_named(text: str) -> str:
    """The loudspeaker that a name such as "FC" or "centre" stands for, or ""."""
    return _SPEAKERS.get(text.strip().casefold(), "")


def wav_tags(file: BinaryIO, framing: Framing, rate_hz: int, channels: int) -> Tags | None:
    """From the channel mask and the `bext` and `iXML` chunks. None if the file is no WAV."""
    chunks = _wav_chunks(file, framing.repair)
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


def pictures(container: "InputContainer") -> list["VideoStream"]:
    """The video streams, without cover art."""
    from av.stream import Disposition

    return [v for v in container.streams.video if not v.disposition & Disposition.attached_pic]


def _number(file: BinaryIO, offset: int, layout: str) -> int:
    return struct.unpack(layout, read_at(file, offset, struct.calcsize(layout)))[0]


def _is_placeholder(length: int) -> bool:
    """Writers to a pipe cannot go back, so they put zero or nearly the largest size there is."""
    is_largest = 0x7FFF0000 <= length <= 0x80000000 or 0xFFFF0000 <= length <= 0xFFFFFFFF
    return length <= 0 or is_largest or length >= 2**62


def _sound_chunk(
    file: BinaryIO, size: int, layout: Chunking, wanted: bytes, base: int = 0
) -> tuple[dict[bytes, bytes], range, int | None]:
    """The chunks that describe the sound, the bytes that really hold it, and its stated length."""
    described = {}
    for name, start, length in layout.chunks(file, base + layout.first):
        if name in (b"fmt ", b"COMM", b"desc", b"chan", b"CHAN"):
            described[name] = read_at(file, start, min(max(length, 0), _MAX_CHUNK_BYTES))
        elif name == wanted:
            # Some writers give the file's length for the sound's, or count padding that they omit.
            is_slip = length in (size, size - 8, size - start + 1)
            stated = None if is_slip or _is_placeholder(length) else length
            if start + (stated or 0) > size:
                raise EOFError
            return described, range(start, sound_end(file, size, layout, start, stated)), stated
    return {}, range(0), 0


def _whole_frames(sound: range, frame_bytes: int, lead: int = 0) -> range:
    """A recorder may stop within a frame. `lead` bytes come before the first."""
    return sound[: len(sound) - max(len(sound) - lead, 0) % max(frame_bytes, 1)]


def _packed(layout: Chunking, chunks: dict[bytes, bytes]) -> bytes:
    return b"".join(
        layout.header.pack(name, len(body)) + body + bytes(-len(body) % layout.alignment)
        for name, body in chunks.items()
    )


def _wav(file: BinaryIO, size: int, magic: bytes, base: int = 0) -> Framing:
    layout = {b"RIFX": IFF, b"riff": WAVE64}.get(magic, RIFF)
    described, sound, stated = _sound_chunk(file, size, layout, b"data", base)
    order, form = ">" if layout is IFF else "<", described.get(b"fmt ", b"")
    if len(form) < 14:
        return Framing()
    tag, frame_bytes = struct.unpack_from(f"{order}H10xH", form)
    if tag == _WAV_EXTENSIBLE_TAG and len(form) >= 26:
        (tag,) = struct.unpack_from(f"{order}H", form, 24)
    plain_pcm = tag in _WAV_PCM_TAGS and magic not in (b"BW64", b"riff")
    following = read_at(file, sound.stop + len(sound) % 2, 12)
    if following[:4] == magic and following[8:] == b"WAVE":
        return Framing(flaw=_JOINED)
    # An odd start comes of a chunk without its padding, which the decoders cannot step over.
    if len(sound) == stated and not base and sound.start % 2 == 0:
        return Framing(plain_pcm=plain_pcm)
    samples = _whole_frames(sound, 1 if tag in _WAV_MPEG_TAGS else frame_bytes)
    length = len(samples)
    if layout is IFF:
        chunks = b"WAVE" + _packed(IFF, {b"fmt ": form})
        if len(chunks) + 8 + length >= 2**32:
            return Framing(flaw=_OVER_4_GB)
        header = IFF.header.pack(magic, len(chunks) + 8 + length) + chunks
        header += IFF.header.pack(b"data", length)
    else:  # as RF64, which can state any length
        chunks = _packed(RIFF, {b"fmt ": form}) + RIFF.header.pack(b"data", 2**32 - 1)
        sizes = struct.pack(
            "<3QI", 40 + len(chunks) + length, length, length // (frame_bytes or 1), 0
        )
        header = b"RF64\xff\xff\xff\xffWAVE" + _packed(RIFF, {b"ds64": sizes}) + chunks
    repair = Repair(header, samples, sound.stop, was_understated=stated not in (None, len(sound)))
    return Framing(plain_pcm=plain_pcm, guessed_length=True, repair=repair)


def _aiff(file: BinaryIO, size: int, form: bytes) -> Framing:
    described, sound, stated = _sound_chunk(file, size, IFF, b"SSND")
    common = described.get(b"COMM", b"")
    if len(sound) == stated or len(common) < 18:
        return Framing(plain_pcm=form == b"AIFF")
    channels, bits = struct.unpack_from(">H4xH", common)
    # Companded samples take a byte, whatever size they are said to have.
    frame_bytes = channels * (1 if common[18:22].lower() in (b"ulaw", b"alaw") else -(-bits // 8))
    lead = 8 + _number(file, sound.start, ">I")
    samples = _whole_frames(sound, frame_bytes, lead)
    chunks = form + _packed(IFF, described)
    if len(chunks) + 8 + len(samples) >= 2**32:
        return Framing(flaw=_OVER_4_GB)
    frames = max(len(samples) - lead, 0) // (frame_bytes or 1)
    described[b"COMM"] = common[:2] + frames.to_bytes(4) + common[6:]
    header = IFF.header.pack(b"FORM", len(chunks) + 8 + len(samples)) + form
    header += _packed(IFF, described) + IFF.header.pack(b"SSND", len(samples))
    repair = Repair(header, samples, sound.stop, was_understated=stated is not None)
    return Framing(plain_pcm=form == b"AIFF", repair=repair)


def _caf(file: BinaryIO, size: int) -> Framing:
    described, sound, stated = _sound_chunk(file, size, CAF, b"data")
    description = described.get(b"desc", b"")
    # Compressed sound has a table of its packets, and cannot be read beyond that.
    if len(sound) == stated or description[8:12] not in (b"lpcm", b"ulaw", b"alaw"):
        return Framing()
    samples = _whole_frames(sound, int.from_bytes(description[16:20]), lead=4)
    header = read_at(file, 0, 8) + _packed(CAF, described) + CAF.header.pack(b"data", len(samples))
    return Framing(repair=Repair(header, samples, sound.stop, was_understated=stated is not None))


def _ogg(file: BinaryIO, size: int) -> Framing:
    # The end-of-stream flag is no test: browsers and phones leave it off whole recordings.
    tail = read_at(file, max(0, size - _MAX_OGG_PAGE_BYTES), _MAX_OGG_PAGE_BYTES)
    page = tail[max(0, tail.rfind(b"OggS\0")) :]
    (segments,) = struct.unpack_from("B", page, 26)
    is_cut = 27 + segments + sum(page[27 : 27 + segments]) > len(page)
    return Framing(flaw=TRUNCATED if is_cut else "")


def _matroska(file: BinaryIO, size: int) -> Framing:
    offset = 0
    for _element in ("header", "segment"):
        width = 9 - _number(file, offset + 4, "B").bit_length()
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(read_at(file, offset + 4, width)) & unknown
        if length == unknown:  # a live recording
            return Framing()
        offset += 4 + width + length
        if offset > size:
            return Framing(flaw=TRUNCATED)
    return Framing()


def _mp4(file: BinaryIO, size: int) -> Framing:
    offset, indexed = 0, False
    for _ in range(MAX_CHUNKS):
        if offset + 8 > size:
            break
        length, name = struct.unpack(">I4s", read_at(file, offset, 8))
        if length == 1:
            length = _number(file, offset + 8, ">Q")
        if offset + length > size and name in (b"moov", b"mdat", b"moof"):
            return Framing(flaw=TRUNCATED)
        indexed |= name == b"moov"
        if length < 8:
            return Framing()
        offset += length
    return Framing(flaw="" if indexed else TRUNCATED)


def _bare_stream(first: bytes) -> Framing:
    """FLAC, MP3 and the like, where only decoding shows whether the promised samples are there."""
    if first[:4] == b"fLaC":
        return Framing(least_frames=int.from_bytes(first[21:26]) % 2**36)
    if first[:1] == b"\xff" and (header := _MP3_LENGTH_HEADER.search(first)):
        samples_per_packet = 1152 if first[1] & 0x08 else 576
        # The count includes the encoder's delay and padding, which are not played.
        packets = max(0, int.from_bytes(header[1]) - _MP3_UNPLAYED_PACKETS)
        return Framing(least_frames=packets * samples_per_packet, guessed_length=True)
    return Framing(guessed_length=True)


def _wav_chunks(file: BinaryIO, repair: Repair | None) -> dict[bytes, bytes]:
    head = read_at(file, 0, 12)
    if head[:4] not in (b"RIFF", b"RF64", b"BW64") or head[8:] != b"WAVE":
        return {}
    chunks = RIFF.chunks(file)
    if repair:
        before = takewhile(lambda chunk: chunk[0] != b"data", chunks)
        padding = read_at(file, repair.tags_start, 1) == b"\0"
        chunks = chain(before, RIFF.chunks(file, repair.tags_start + padding))
    found = {}
    with suppress(struct.error):  # the end of the file
        for name, start, length in chunks:
            if name in (b"fmt ", b"bext", b"iXML"):
                found[name] = read_at(file, start, min(length, _MAX_CHUNK_BYTES))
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
