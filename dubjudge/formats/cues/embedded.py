"""A video's own text subtitles."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from dubjudge.audio import decoders
from dubjudge.audio.headers import pictures
from dubjudge.audio.interrupts import uninterrupted_steps
from dubjudge.audio.stream import stream_labels
from dubjudge.core.files import open_input
from dubjudge.formats.cues.languages import Languages, same_language
from dubjudge.formats.cues.parsed import (
    ParsedCue,
    ParsedSheet,
    SheetError,
    check_count,
    listed,
    without_markup,
)
from dubjudge.formats.cues.subtitles import event_words

if TYPE_CHECKING:
    from av.container import InputContainer
    from av.stream import Stream

_TEXT_CODECS = ("mov_text", "subrip", "srt", "text", "webvtt", "ass", "ssa")
# In Matroska: order, layer, style, name, three margins and effect, and then the text.
_FIELDS_BEFORE_TEXT = 8


def read_embedded(path: Path, languages: Languages) -> ParsedSheet:
    import av

    try:
        with (
            open_input(path) as file,
            decoders.open_container(file, decoders.whole_framing(file)) as container,
        ):
            tracks = container.streams.subtitles
            index = _choose(tracks, languages)
            note = f"Subtitle track {_describe(tracks, index)} was read."
            return ParsedSheet(_cues(container, tracks[index]), [note])
    except decoders.UnusableAudioError as error:
        raise SheetError(str(error)) from error
    except av.FFmpegError as error:
        raise SheetError("its subtitle track is truncated or damaged") from error


def _choose(tracks: Sequence["Stream"], languages: Languages) -> int:
    from av.stream import Disposition

    if not tracks:
        raise SheetError("it has no subtitle track")
    tags = {index: stream_labels(track)[0] for index, track in enumerate(tracks)}
    if languages.target:
        found = [index for index, tag in tags.items() if same_language(tag, languages.target)]
        found = found or [index for index, tag in tags.items() if not tag]
    else:
        found = [index for index, tag in tags.items() if not same_language(tag, languages.source)]
    has = f"its subtitle tracks are {listed([_describe(tracks, index) for index in tags])}"
    if not found:
        raise SheetError(f"{has}, and none is in the target language")
    found = [index for index in found if _codec(tracks[index]) in _TEXT_CODECS]
    if not found:
        raise SheetError("its subtitles are pictures, or text of a kind that cannot be read")
    if len(found) > 1 and not all(same_language(tags[i], tags[found[0]]) for i in found):
        remedy = "extract the right one" if languages.target else "give --target-language"
        raise SheetError(f"{has}; {remedy}")

    def is_partial(index: int) -> bool:
        """A forced track holds only signs and foreign speech."""
        title = stream_labels(tracks[index])[1].casefold()
        is_forced = bool(tracks[index].disposition & Disposition.forced)
        return is_forced or "forced" in title or "signs" in title

    return min(found, key=is_partial)


def _codec(track: "Stream") -> str:
    return track.codec_context.name if track.codec_context else ""


def _describe(tracks: Sequence["Stream"], index: int) -> str:
    shown = ", ".join(label[:60] for label in stream_labels(tracks[index]) if label)
    return f"{index + 1} ({shown})" if shown else str(index + 1)


def _cues(container: "InputContainer", track: "Stream") -> list[ParsedCue]:
    """On the clock that the sound is read on, which starts with the picture."""
    zero_s = Fraction(decoders.earliest_start_s(pictures(container)) or 0)
    decoders.skip_other_streams(container, track.index)
    cues: list[ParsedCue] = []
    for packet in uninterrupted_steps(container.demux(track)):
        text, character = _words(bytes(packet), _codec(track))
        # MP4 fills the time between subtitles with empty ones.
        if text.strip() and packet.pts is not None and packet.time_base:
            start_s = packet.pts * packet.time_base - zero_s
            end_s = start_s + (packet.duration or 0) * packet.time_base
            where = f"subtitle {len(cues) + 1}"
            cues.append(ParsedCue(where, None, start_s, end_s, text, character=character))
            check_count(len(cues))
    return cues


def _words(data: bytes, codec: str) -> tuple[str, str]:
    """The text and its speaker. PyAV's subtitle objects differ from release to release."""
    if codec == "mov_text":  # its length, the text, and then its styles
        data = data[2 : 2 + int.from_bytes(data[:2])]
    text = data.decode("utf-16" if data.startswith(b"\xfe\xff") else "utf-8", errors="replace")
    *fields, event = text.split(",", _FIELDS_BEFORE_TEXT)
    if codec in ("ass", "ssa") and len(fields) == _FIELDS_BEFORE_TEXT:
        return event_words(event)[0], fields[3]
    return without_markup(text.replace("\r\n", "\n")), ""
