"""Markers for Pro Tools, which takes them from a Standard MIDI File."""

import struct
import unicodedata
from collections.abc import Iterable, Iterator

from dubjudge.core.languages import without_accents
from dubjudge.exports.markers import MarkerList

HEADER = b"MThd"
# 120 beats a minute is a new session's tempo, so the times hold even if the file's is not imported.
_MICROSECONDS_PER_BEAT = 500_000
_TICKS_PER_BEAT = 960
_TICKS_PER_S = _TICKS_PER_BEAT * 1_000_000 // _MICROSECONDS_PER_BEAT

_TRACK_NAME, _MARKER, _END_OF_TRACK, _TEMPO = 0x03, 0x06, 0x2F, 0x51
_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")

_Event = tuple[int, bytes]  # its tick, and its bytes


def protools(listed: MarkerList) -> bytes:
    """A type 1 file, whose first track holds the tempo and the markers."""
    tempo = (0, _meta(_TEMPO, _MICROSECONDS_PER_BEAT.to_bytes(3, "big")))
    # The import makes tracks out of notes, so there is one to make: a single note, barely struck.
    note = [(0, b"\x90\x00\x01"), (1, b"\x80\x00\x00")]
    return b"".join(
        (
            _chunk(HEADER, struct.pack(">HHH", 1, 2, _TICKS_PER_BEAT)),
            _track(listed.title, [tempo, *_markers(listed)]),
            _track(listed.title, note),
        )
    )


def _markers(listed: MarkerList) -> Iterator[_Event]:
    clock, tick = listed.clock, -1
    for marker in listed.markers:
        tick = max(tick + 1, round(marker.start_s * _TICKS_PER_S))  # none hides another
        # The file has no timecode, so the name gives it: a session that starts elsewhere shows.
        is_timed = clock.rate is not None and clock.start_s is not None
        text = f"{clock.label(marker.start_s)} {marker.text}" if is_timed else marker.text
        yield tick, _meta(_MARKER, _ascii(text))


def _track(name: str, events: Iterable[_Event]) -> bytes:
    parts, now = [b"\0", _meta(_TRACK_NAME, _ascii(name))], 0
    for tick, event in events:
        parts += [_quantity(tick - now), event]
        now = tick
    return _chunk(b"MTrk", b"".join([*parts, b"\0", _meta(_END_OF_TRACK, b"")]))


def _chunk(name: bytes, data: bytes) -> bytes:
    return name + struct.pack(">I", len(data)) + data


def _meta(kind: int, data: bytes) -> bytes:
    return bytes([0xFF, kind]) + _quantity(len(data)) + data


def _quantity(number: int) -> bytes:
    """Seven bits to a byte, highest first, with the top bit set on all but the last."""
    groups = [number & 0x7F]
    while number := number >> 7:
        groups.append(number & 0x7F | 0x80)
    return bytes(reversed(groups))


def _ascii(text: str) -> bytes:
    """MIDI names no encoding. Accents are dropped, and other scripts become question marks."""
    letters = unicodedata.normalize("NFKC", text.translate(_PUNCTUATION))
    return without_accents(letters).encode("ascii", "replace")
