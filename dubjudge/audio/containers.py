"""What a file's own framing says about it, above all whether it was cut short.

Decoders return whatever they can reach, so half an upload would pass for a dub that stops early.
"""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

_MP4_OPENERS = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
_WAV_PCM_TAGS = (1, 3)
_WAV_EXTENSIBLE_TAG = 0xFFFE
_MAX_OGG_PAGE_BYTES = 65_307
_MAX_CHUNKS = 10_000
# Captures the number of packets. In Xing and Info headers an odd flag says that it is there.
_MP3_LENGTH_HEADER = re.compile(
    rb"(?:(?:Xing|Info)\0\0\0[\x01\x03\x05\x07\x09\x0b\x0d\x0f]|VBRI.{10})(.{4})", re.DOTALL
)
_MP3_UNPLAYED_PACKETS = 5


@dataclass(frozen=True)
class Framing:
    truncated: bool = False
    # Uncompressed samples of a stated length.
    plain_pcm: bool = False
    # The header promises this many samples per channel, if it counts them at all.
    least_frames: int = 0
    # The decoder may go by the file's size, so the duration that it states means little.
    guessed_length: bool = False


def read_framing(file: BinaryIO) -> Framing:
    size = file.seek(0, io.SEEK_END)
    head = _read(file, 0, 16)
    try:
        if head[:4] in (b"RIFF", b"RIFX", b"RF64", b"BW64") and head[8:12] == b"WAVE":
            return _wav(file, size, head[:4])
        if head[:4] == b"FORM" and head[8:12] in (b"AIFF", b"AIFC"):
            return _aiff(file, size, head[8:12])
        if head[:4] == b"riff":  # Wave64
            return Framing(truncated=size < _number(file, 16, "<Q") < 2**62)
        if head[:4] == b"caff":
            return _caf(file, size)
        if head[:4] == b"OggS":
            return _ogg(file, size)
        if head[:4] == b"\x1a\x45\xdf\xa3":
            return _matroska(file, size)
        if head[4:8] in _MP4_OPENERS:
            return _mp4(file, size)
    except struct.error:  # the file ends inside a header
        return Framing(truncated=True)
    return _bare_stream(file, head)


def _read(file: BinaryIO, offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count)


def _number(file: BinaryIO, offset: int, layout: str) -> int:
    return struct.unpack(layout, _read(file, offset, struct.calcsize(layout)))[0]


def riff_chunks(file: BinaryIO, order: str) -> Iterator[tuple[bytes, int, int]]:
    """The name, start and length of each chunk of a RIFF or IFF file."""
    offset, long_length = 12, 0
    for _ in range(_MAX_CHUNKS):
        name, length = struct.unpack(f"{order}4sI", _read(file, offset, 8))
        yield name, offset + 8, length
        if name == b"ds64":
            long_length = _number(file, offset + 16, "<Q")
        elif name == b"data":
            length = long_length or length
        offset += 8 + length
        # Odd chunks should be padded with a zero, but not every writer does it.
        if length % 2 and not _read(file, offset, 1).isalpha():
            offset += 1


def _is_placeholder(length: int) -> bool:
    """Writers to a pipe cannot go back, so they put zero or nearly the largest size there is."""
    return length == 0 or 0x7FFF0000 <= length <= 0x80000000 or length >= 0xFFFF0000


def _wav(file: BinaryIO, size: int, magic: bytes) -> Framing:
    order = ">" if magic == b"RIFX" else "<"
    tag = long_length = None
    for name, start, length in riff_chunks(file, order):
        if name == b"ds64":
            long_length = _number(file, start + 8, "<Q")
        elif name == b"fmt ":
            tag = _number(file, start, f"{order}H")
            if tag == _WAV_EXTENSIBLE_TAG:
                tag = _number(file, start + 24, f"{order}H")
        elif name == b"data":
            only_tags = length == 0 and _read(file, start, 4) in (b"LIST", b"id3 ", b"ID3 ")
            if not long_length and _is_placeholder(length) and not only_tags:
                return Framing(guessed_length=True)
            return Framing(
                truncated=start + (long_length or length) > size,
                plain_pcm=tag in _WAV_PCM_TAGS and magic != b"BW64",
            )
    return Framing()


def _aiff(file: BinaryIO, size: int, form: bytes) -> Framing:
    for name, start, length in riff_chunks(file, ">"):
        if name == b"SSND":
            if _is_placeholder(length):
                return Framing(guessed_length=True)
            return Framing(truncated=start + length > size, plain_pcm=form == b"AIFF")
    return Framing()


def _caf(file: BinaryIO, size: int) -> Framing:
    offset = 8
    for _ in range(_MAX_CHUNKS):
        name, length = struct.unpack(">4sq", _read(file, offset, 12))
        offset += 12 + length
        if name == b"data" or length < 0 or offset > size:
            break
    return Framing(truncated=offset > size)


def _ogg(file: BinaryIO, size: int) -> Framing:
    # The end-of-stream flag is no test: browsers and phones leave it off whole recordings.
    tail = _read(file, max(0, size - _MAX_OGG_PAGE_BYTES), _MAX_OGG_PAGE_BYTES)
    page = tail[max(0, tail.rfind(b"OggS\0")) :]
    (segments,) = struct.unpack_from("B", page, 26)
    return Framing(truncated=27 + segments + sum(page[27 : 27 + segments]) > len(page))


def _matroska(file: BinaryIO, size: int) -> Framing:
    offset = 0
    for _element in ("header", "segment"):
        width = 9 - _number(file, offset + 4, "B").bit_length()
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(_read(file, offset + 4, width)) & unknown
        if length == unknown:  # a live recording
            return Framing()
        offset += 4 + width + length
        if offset > size:
            return Framing(truncated=True)
    return Framing()


def _mp4(file: BinaryIO, size: int) -> Framing:
    offset, indexed = 0, False
    for _ in range(_MAX_CHUNKS):
        if offset + 8 > size:
            break
        length, name = struct.unpack(">I4s", _read(file, offset, 8))
        if length == 1:
            length = _number(file, offset + 8, ">Q")
        if offset + length > size and name in (b"moov", b"mdat", b"moof"):
            return Framing(truncated=True)
        indexed |= name == b"moov"
        if length < 8:
            return Framing()
        offset += length
    return Framing(truncated=not indexed)


def _bare_stream(file: BinaryIO, head: bytes) -> Framing:
    """FLAC, MP3 and the like, where only decoding shows whether the promised samples are there."""
    offset = 0
    if head[:3] == b"ID3":
        offset = 10 + sum((byte & 0x7F) << 7 * (3 - i) for i, byte in enumerate(head[6:10]))
    first = _read(file, offset, 64)
    if first[:4] == b"fLaC":
        return Framing(least_frames=int.from_bytes(first[21:26]) % 2**36)
    if first[:1] == b"\xff" and (header := _MP3_LENGTH_HEADER.search(first)):
        samples_per_packet = 1152 if first[1] & 0x08 else 576
        # The count includes the encoder's delay and padding, which are not played.
        packets = max(0, int.from_bytes(header[1]) - _MP3_UNPLAYED_PACKETS)
        return Framing(least_frames=packets * samples_per_packet, guessed_length=True)
    return Framing(guessed_length=True)
