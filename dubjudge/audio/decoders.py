"""Decode a file block by block: plain PCM with libsndfile, and the rest with FFmpeg."""

import io
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.chunks import read_at
from dubjudge.audio.headers import TRUNCATED, Framing, Repair, pictures, read_framing
from dubjudge.audio.interrupts import uninterrupted, uninterrupted_steps
from dubjudge.core.spans import Seconds

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer
    from av.stream import Stream
    from soundfile import SoundFile

# Shaped (frames, channels), scaled to ±1.
Block = NDArray[np.float32]

BLOCK_FRAMES = 1 << 16
# Self-contained formats only. Playlists and scripts would make FFmpeg open other files or URLs.
_DEMUXERS = (
    "aac,ac3,aiff,amr,asf,au,avi,caf,dts,eac3,flac,flv,loas,matroska,mov,mp3,mpeg,mpegts,mxf,ogg,"
    "truehd,w64,wav,wv"
)
# Less than a frame of picture is the muxer's rounding, not an offset.
_MIN_LEAD_IN_S = 0.04
# Holding Ctrl-C back takes about as long as decoding a packet.
_PACKETS_AT_ONCE = 32

_NOT_AUDIO = "not audio in a supported format, or its header is damaged"
NO_SAMPLES = "there are no samples in it"


class UnusableAudioError(Exception):
    """The cause alone. Whoever knows the source's name reports it."""


@dataclass(frozen=True)
class DecodedAudio:
    """Sound with all its channels. `blocks` decodes it as it is read, and can be read once."""

    rate_hz: int
    channels: int
    stated_s: Seconds | None  # the length according to the header
    blocks: Iterator[Block]
    stream_count: int = 1  # of the file


def open_audio(file: BinaryIO) -> AbstractContextManager[DecodedAudio]:
    """The file's main sound track, from its start."""
    framing = whole_framing(file)
    return _open_pcm(file, framing) if framing.plain_pcm else _open_encoded(file, framing)


def whole_framing(file: BinaryIO) -> Framing:
    """The framing of a file that was not cut short. Leaves the file at its start."""
    framing = read_framing(file)
    if framing.flaw:
        raise UnusableAudioError(framing.flaw)
    file.seek(0)
    return framing


def to_float(samples: NDArray[np.generic]) -> Block:
    """Scale integers by their type's range, as every decoder does."""
    with np.errstate(over="ignore", invalid="ignore"):
        floats = samples.astype(np.float32)
    if samples.dtype.kind in "iu":
        floats /= 2.0 ** (8 * samples.dtype.itemsize - 1)
    if samples.dtype.kind == "u":
        floats -= 1
    return floats


@contextmanager
def open_sound(file: BinaryIO, framing: Framing) -> Iterator["SoundFile"]:
    import soundfile

    try:
        with uninterrupted():
            sound = soundfile.SoundFile(_Unnamed(file, framing.repair))
        with sound:
            yield sound
    except soundfile.SoundFileError as error:
        raise UnusableAudioError(_NOT_AUDIO) from error


def read_pcm(sound: "SoundFile", count: int, start: int | None = None) -> Block:
    with uninterrupted():
        if start is not None:
            sound.seek(min(start, sound.frames))
        return sound.read(count, dtype="float32", always_2d=True)


def pcm_blocks(sound: "SoundFile", size: int) -> Iterator[Block]:
    while len(block := read_pcm(sound, size)):
        yield block


def open_container(file: BinaryIO, framing: Framing) -> "InputContainer":
    import av

    try:
        with uninterrupted():
            return av.open(
                _Unnamed(file, framing.repair),
                mode="r",
                container_options={"format_whitelist": _DEMUXERS, "protocol_whitelist": "none"},
                metadata_errors="ignore",
            )
    except av.FFmpegError as error:
        raise UnusableAudioError(TRUNCATED if framing.least_frames else _NOT_AUDIO) from error


def sound_streams(container: "InputContainer") -> tuple["AudioStream", ...]:
    if not container.streams.audio:
        raise UnusableAudioError("the file has no sound track")
    return container.streams.audio


def skip_other_streams(container: "InputContainer", index: int) -> None:
    """Spares reading gigabytes of picture, where PyAV is new enough."""
    import av.stream

    if hasattr(av.stream, "Discard"):
        for stream in container.streams:
            if stream.index != index:
                stream.discard = av.stream.Discard.all


def decodable(stream: "AudioStream") -> "AudioStream":
    if stream.codec_context is None:
        raise UnusableAudioError("its sound track is in a codec that cannot be decoded")
    return stream


def decode_frames(container: "InputContainer", stream: "AudioStream") -> Iterator["AudioFrame"]:
    import av

    decoded_s, skipped = 0.0, False

    def damaged() -> UnusableAudioError:
        return UnusableAudioError(
            f"the file is truncated or damaged: decoding fails at {decoded_s:.1f} s"
        )

    try:
        for packet in uninterrupted_steps(container.demux(stream), _PACKETS_AT_ONCE):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                if container.format.name != "mp3":
                    raise
                # Tags and padding around an MP3 come as packets. A gap within it is damage.
                skipped = decoded_s > 0 and not bytes(packet).startswith((b"ID3", b"TAG"))
                continue
            for frame in frames:
                if skipped or not frame.sample_rate:
                    raise damaged()
                decoded_s += frame.samples / frame.sample_rate
                yield frame
    except av.FFmpegError as error:
        raise damaged() from error


def earliest_start_s(streams: Iterable["Stream"]) -> Seconds | None:
    return min(
        (
            float(s.start_time * s.time_base)
            for s in streams
            if s.start_time is not None and s.time_base
        ),
        default=None,
    )


def to_block(frame: "AudioFrame") -> Block:
    from av.audio.frame import format_dtypes
    from av.audio.plane import AudioPlane

    if not frame.format.is_planar:
        return to_float(frame.to_ndarray()).reshape(frame.samples, -1)
    # PyAV 15, the last for macOS 13, miscounts eight planes or more, and `to_ndarray` crashes.
    planes = (AudioPlane(frame, channel) for channel in range(frame.layout.nb_channels))
    dtype = format_dtypes[frame.format.name]
    return to_float(
        np.stack([np.frombuffer(bytes(each), dtype, frame.samples) for each in planes])
    ).T


@contextmanager
def _open_pcm(file: BinaryIO, framing: Framing) -> Iterator[DecodedAudio]:
    with open_sound(file, framing) as sound:
        duration_s = sound.frames / sound.samplerate
        yield DecodedAudio(
            sound.samplerate, sound.channels, duration_s, pcm_blocks(sound, BLOCK_FRAMES)
        )


@contextmanager
def _open_encoded(file: BinaryIO, framing: Framing) -> Iterator[DecodedAudio]:
    with open_container(file, framing) as container:
        stream = _main_stream(container)
        frames = decode_frames(container, stream)
        # The first frame knows better than the header: HE-AAC doubles its rate and channels.
        first = next(frames, None)
        if first is None:
            raise UnusableAudioError(TRUNCATED if framing.least_frames else NO_SAMPLES)
        stated_s = None if framing.guessed_length else _stated_s(container, stream)
        if framing.least_frames:
            stated_s = framing.least_frames / first.sample_rate
        blocks = chain(_lead_in(container, first), _blocks(first, frames, framing.least_frames))
        yield DecodedAudio(
            first.sample_rate,
            first.layout.nb_channels,
            stated_s,
            blocks,
            len(container.streams.audio),
        )


def _main_stream(container: "InputContainer") -> "AudioStream":
    from av.stream import Disposition

    streams = sound_streams(container)
    return decodable(next((s for s in streams if s.disposition & Disposition.default), streams[0]))


def _stated_s(container: "InputContainer", stream: "AudioStream") -> Seconds | None:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if container.duration:
        return (container.duration - (container.start_time or 0)) / 1e6
    return None


def _lead_in(container: "InputContainer", first: "AudioFrame") -> Iterator[Block]:
    """Silence for as long as the picture runs before the sound, so that times match a player's."""
    picture_s = earliest_start_s(pictures(container))
    delay_s = 0 if picture_s is None else (first.time or 0) - picture_s
    if delay_s >= _MIN_LEAD_IN_S:
        count = round(delay_s * first.sample_rate)
        for start in range(0, count, BLOCK_FRAMES):
            yield np.zeros((min(BLOCK_FRAMES, count - start), first.layout.nb_channels), np.float32)


def _blocks(
    first: "AudioFrame", rest: Iterator["AudioFrame"], least_frames: int
) -> Iterator[Block]:
    rate_hz, channels, count = first.sample_rate, first.layout.nb_channels, 0
    for frame in chain([first], rest):
        if (frame.sample_rate, frame.layout.nb_channels) != (rate_hz, channels):
            raise UnusableAudioError(
                f"its sample rate or channel count changes at {count / rate_hz:.1f} s"
            )
        count += frame.samples
        yield to_block(frame)
    if count < least_frames:
        raise UnusableAudioError(TRUNCATED)


class _Unnamed:
    """A file as the decoders see it: known by its content alone, and safe to seek in.

    Both libraries go by the extension when there is one, and print a traceback of their own
    when a damaged header sends them to an impossible offset. Each call that may read it must be
    `uninterrupted`.
    """

    def __init__(self, file: BinaryIO, repair: Repair | None) -> None:
        if repair:
            file = io.BufferedReader(_Repaired(file, repair))
        self._file = file
        self.read = file.read
        self.tell = file.tell
        self.readinto = cast("io.BufferedIOBase", file).readinto

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError, OverflowError):
            return -1


class _Repaired(io.RawIOBase):
    """The repair's header, and then the file's sound."""

    def __init__(self, file: BinaryIO, repair: Repair) -> None:
        self._file, self._header, self._sound = file, repair.header, repair.sound
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        position = offset + (0, self._position, len(self._header) + len(self._sound))[whence]
        if position < 0:
            raise ValueError("A position cannot be negative.")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if (into_sound := self._position - len(self._header)) < 0:
            data = self._header[self._position :][: len(buffer)]
        else:
            wanted = self._sound[into_sound:][: len(buffer)]
            data = read_at(self._file, wanted.start, len(wanted))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
