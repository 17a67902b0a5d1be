"""Files made of chunks (WAV, Wave64, AIFF and CAF), and where their sound really ends.

A header's length is too small if the recorder died before rewriting it, if the file was written
to a pipe, or if it wrapped past 4 GB. Tags may follow the sound all the same.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

MAX_CHUNKS = 10_000
# Cover art is the largest thing that taggers add.
_MAX_TAIL_BYTES = 8 << 20
_BLOCK_BYTES = 1 << 20
# Writers leave a few stray bytes, which as sound would be a click of 5 ms at most.
_MAX_STRAY_BYTES = 64
_TEXT_BYTES = 256
_ID3V1_BYTES = 128

_NAME = rb"[A-Za-z_][\w ]{3}"
# These are no sound even if their length is wrong, as when a tagger was stopped.
_TAGS = re.compile(
    rb"LIST|list|bext|iXML|axml|_PMX|levl|JUNK|cue |smpl|id3 |ID3[ \2-\4]|TAG|APETAGEX"
    rb"|RIFF.{4}WAVE|[\t\n\r -~]{%d}" % _TEXT_BYTES,
    re.DOTALL,
)
_ID3V2 = rb"(?P<id3>ID3[\2-\4]\0.[\0-\x7f]{4})"


@dataclass(frozen=True)
class Chunking:
    """How one family of formats lays out its chunks."""

    header: struct.Struct  # a name and a length
    # Matches the header of a chunk of under 16 MB, and little that is sound.
    likely_header: bytes
    first: int
    alignment: int
    counts_header: bool = False

    def read_header(self, data: bytes, offset: int = 0) -> tuple[bytes, int]:
        name, length = self.header.unpack_from(data, offset)
        return name, length - self.header.size * self.counts_header

    def chunks(self, file: BinaryIO, offset: int | None = None) -> Iterator[tuple[bytes, int, int]]:
        """Each chunk's name, start and length. Raises `struct.error` at the end of the file."""
        offset, long_length = offset or self.first, 0
        for _ in range(MAX_CHUNKS):
            name, length = self.read_header(read_at(file, offset, self.header.size))
            offset += self.header.size
            if name == b"ds64":
                (long_length,) = struct.unpack("<Q", read_at(file, offset + 8, 8))
            elif name == b"data":
                length = long_length or length
            yield name, offset, length
            if length < 0:
                return
            offset += length
            # Chunks should be padded with zeros, but not every writer does it.
            if length % self.alignment and not read_at(file, offset, 1).isalpha():
                offset += -length % self.alignment


RIFF = Chunking(struct.Struct("<4sI"), _NAME + rb"...\0", 12, 2)
IFF = Chunking(struct.Struct(">4sI"), _NAME + rb"\0...", 12, 2)
CAF = Chunking(struct.Struct(">4sq"), _NAME + rb"\0{5}...", 8, 1)
WAVE64 = Chunking(struct.Struct("<4s12xq"), rb"[^\0]{4}.{15}\0{5}", 40, 8, counts_header=True)


def read_at(file: BinaryIO, offset: int, count: int) -> bytes:
    """Nothing, if a damaged header asks for an offset that no file has."""
    if offset >= 1 << 43:
        return b""
    file.seek(offset)
    return file.read(count)


def sound_end(file: BinaryIO, size: int, layout: Chunking, start: int, length: int | None) -> int:
    """Where sound that begins at `start` ends. `length` is the header's, if it gives one."""
    if length is not None:
        wrapped = (size - start - length) >> 32 << 32
        end = start + length + wrapped
        if _is_all_tags(file, size, layout, end):
            return end
    return _start_of_tags(file, size, layout, start + (length or 0))


def _is_all_tags(file: BinaryIO, size: int, layout: Chunking, offset: int) -> bool:
    """Whether the rest of the file is padding, tags or a stray few bytes."""
    offset = _past_zeros(file, offset)
    if size - offset <= _MAX_STRAY_BYTES:
        return True
    # A byte of padding need not be zero.
    return any(
        _TAGS.match(read_at(file, at, _TEXT_BYTES)) or _are_chunks(file, size, layout, at)
        for at in (offset, offset + 1)
    )


def _past_zeros(file: BinaryIO, offset: int) -> int:
    count = _TEXT_BYTES
    while block := read_at(file, offset, count):
        if block != bytes(len(block)):
            return offset + len(block) - len(block.lstrip(b"\0"))
        offset, count = offset + len(block), _BLOCK_BYTES
    return offset


def _are_chunks(file: BinaryIO, size: int, layout: Chunking, offset: int) -> bool:
    """Sound can look like one chunk, but not like two, or one that ends with the file."""
    for _ in range(2):
        header = read_at(file, offset, _TEXT_BYTES)
        if _TAGS.match(header):
            return True
        if not re.match(layout.likely_header, header, re.DOTALL):
            return False
        length = layout.read_header(header)[1]
        offset += layout.header.size + length
        if length < 0 or offset > size:
            return False
        if size - offset <= _MAX_STRAY_BYTES:
            return True
        offset += len(padding := read_at(file, offset, 8)) - len(padding.lstrip(b"\0"))
    return True


def _start_of_tags(file: BinaryIO, size: int, layout: Chunking, earliest: int) -> int:
    """The first place from which tags, end to end, lead exactly to the end of the file."""
    base = max(earliest, size - _MAX_TAIL_BYTES)
    tail = read_at(file, base, _MAX_TAIL_BYTES)
    starts = {len(tail)}
    if len(tail) >= _ID3V1_BYTES and tail[-_ID3V1_BYTES:].startswith(b"TAG"):
        starts.add(len(tail) - _ID3V1_BYTES)
    headers = re.finditer(b"(?=%b|%b)" % (_ID3V2, layout.likely_header), tail, re.DOTALL)
    for at, id3 in reversed([(found.start(), found["id3"]) for found in headers]):
        if id3:
            end = at + id3_length(id3)
        else:
            end = at + layout.header.size + layout.read_header(tail, at)[1]
        if end > at and starts & {end, end + (at - end) % layout.alignment}:
            starts.add(at)
    return base + min(starts)


def id3_length(header: bytes) -> int:
    """Of an ID3v2 tag, with its header."""
    return 10 + sum((byte & 0x7F) << 7 * (3 - i) for i, byte in enumerate(header[6:10]))
