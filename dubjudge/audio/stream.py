"""One audio stream of any length, with all its channels, on the picture's clock."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from dubjudge.audio import decoders
from dubjudge.audio.decode import check_format, check_samples
from dubjudge.audio.decoders import BLOCK_FRAMES, Block, UnusableAudioError
from dubjudge.audio.headers import TRUNCATED, Tags, container_tags, pictures, wav_tags
from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.core.languages import resolve_language
from dubjudge.core.spans import Seconds, to_samples

if TYPE_CHECKING:
    import av
    from av import AudioFrame
    from av.container import InputContainer
    from av.stream import Stream

MAX_DURATION_S = 12 * 3600
_TOO_LONG = "it is over the limit of 12 hours for a programme"
# Matroska rounds its timestamps to the millisecond.
_MIN_START_OFFSET_S = 0.005
# Vorbis timestamps wander by up to 23 ms with no sample lost.
_JITTER_S = 0.03
# A clock that steps back further than this was restarted, as in two files joined end to end.
_RESTART_S = 1.0
_MAX_LISTED_STREAMS = 16


class AudioStream:
    """Opening reads the header. Each pass opens the file anew, so several may run at once."""

    def __init__(self, path: Path, wanted: str | None, flag: str) -> None:
        self.path = path
        self.notes: list[str] = []
        # Known from the header where that is exact, and otherwise after a whole pass.
        self.frames: int | None = None
        self.gap_frames = 0
        self._identity: tuple[int, int] | None = None
        with self._opened() as file:
            self._framing = decoders.whole_framing(file)
            self.seekable = self._framing.plain_pcm
            if self.seekable:
                self.index = _choose_stream([None], wanted, flag)
                with decoders.open_sound(file, self._framing) as sound:
                    self.rate_hz: int = sound.samplerate
                    self.channels: int = sound.channels
                    self.frames = sound.frames
                tags = Tags(("",) * self.channels, ("",) * self.channels)
            else:
                with decoders.open_container(file, self._framing) as container:
                    tags = self._read_header(container, wanted, flag)
            check_format(self.rate_hz, self.channels)
            if self.frames == 0:
                raise UnusableAudioError(decoders.NO_SAMPLES)
            self._check_length(self.frames or 0)
            self.tags = wav_tags(file, self._framing, self.rate_hz, self.channels) or tags
        if self._framing.repair and self._framing.repair.was_understated:
            self.notes.append(
                "It holds more sound than its header says, and was read to its end. "
                "Other programs may cut it short."
            )

    def blocks(self, size: int) -> Iterator[Block]:
        """One pass, in blocks of `size` frames whatever the codec's own are."""
        count = 0
        with self._opened() as file:
            for block in self._plain(file, size) if self.seekable else self._decoded(file, size):
                check_samples(block)
                count += len(block)
                yield block
            if not count:
                raise UnusableAudioError(decoders.NO_SAMPLES)
        self.frames = count

    def slices(self, ranges: Iterable[tuple[int, int]]) -> Iterator[Block]:
        """The frames that a seekable stream has in each range."""
        for start, end in ranges:
            # Opened each time, so that an error in making the ranges is not blamed on the file.
            with self._opened() as file, decoders.open_sound(file, self._framing) as sound:
                block = decoders.read_pcm(sound, end - start, start)
                check_samples(block)
            yield block

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        try:
            with open_input(self.path) as file:
                status = self.path.stat()
                identity = (status.st_size, status.st_mtime_ns)
                if self._identity not in (None, identity):
                    raise UnusableAudioError("the file changed while it was being read")
                self._identity = identity
                yield file
        except UnusableAudioError as error:
            raise InputError(f"{printable(self.path)}: {error}.") from error

    def _check_length(self, frames: int) -> None:
        if frames > MAX_DURATION_S * self.rate_hz:
            raise UnusableAudioError(_TOO_LONG)

    def _read_header(self, container: "InputContainer", wanted: str | None, flag: str) -> Tags:
        streams = decoders.sound_streams(container)
        self.index = _choose_stream(streams, wanted, flag)
        if len(streams) > 1:
            self.notes.append(f"Audio stream {_describe_stream(streams, self.index)} was read.")
        stream = decoders.decodable(streams[self.index])
        # The first frame knows better than the header: HE-AAC doubles its rate and channels.
        first = next(decoders.decode_frames(container, stream), None)
        promised = self._framing.least_frames
        if first is None:
            raise UnusableAudioError(TRUNCATED if promised else decoders.NO_SAMPLES)
        self.rate_hz, self.channels = first.sample_rate, first.layout.nb_channels
        self._check_length(promised)
        if container.format.name == "flac" and promised:
            self.frames = promised
        self._lead_in_s = self._start_offset_s(container, first)
        return container_tags(container, first.layout)

    def _start_offset_s(self, container: "InputContainer", first: "AudioFrame") -> Seconds:
        """Without a picture or another stream, a late first timestamp is the encoder's delay."""
        zero_s, against = decoders.earliest_start_s(pictures(container)), "the picture"
        if zero_s is None and len(container.streams.audio) > 1:
            zero_s, against = decoders.earliest_start_s(container.streams.audio), "the first stream"
        if zero_s is None or first.time is None or abs(first.time - zero_s) < _MIN_START_OFFSET_S:
            return 0.0
        offset_s = first.time - zero_s
        self.notes.append(
            f"The sound starts {abs(offset_s):.3f} s {'after' if offset_s > 0 else 'before'} "
            f"{against}; times count from the start of {against}."
        )
        return offset_s

    def _plain(self, file: BinaryIO, size: int) -> Iterator[Block]:
        with decoders.open_sound(file, self._framing) as sound:
            yield from decoders.pcm_blocks(sound, size)

    def _decoded(self, file: BinaryIO, size: int) -> Iterator[Block]:
        with decoders.open_container(file, self._framing) as container:
            stream = container.streams.audio[self.index]
            decoders.skip_other_streams(container, stream.index)
            frames = decoders.decode_frames(container, stream)
            yield from _regrouped(self._placed(frames), size, self.channels)

    def _placed(self, frames: Iterator["AudioFrame"]) -> Iterator[Block | int]:
        """Runs of samples, and between them the frames to fill or, if negative, to skip."""
        import av

        first, fifo = next(frames), av.AudioFifo()
        rate_hz, jitter = self.rate_hz, _JITTER_S * self.rate_hz
        zero_s = (first.time or 0) - self._lead_in_s
        position = to_samples(self._lead_in_s, rate_hz)
        decoded = gaps = 0
        self._check_length(position)
        yield position
        for frame in chain([first], frames):
            time_s = frame.time
            step = 0 if time_s is None else round((time_s - zero_s) * rate_hz) - position
            if step < -_RESTART_S * rate_hz:
                zero_s += step / rate_hz
                step = 0
            elif abs(step) <= jitter:
                step = 0
            if step or fifo.samples >= BLOCK_FRAMES:
                position, gaps = position + step, gaps + max(step, 0)
                self._check_length(position)
                if (run := fifo.read()) is not None:
                    yield decoders.to_block(run)
                yield step
            frame.pts = None  # the queue would insist on unbroken timestamps
            try:
                fifo.write(frame)
            except ValueError as error:
                raise UnusableAudioError(
                    f"its sample rate or channel layout changes at {position / rate_hz:.1f} s"
                ) from error
            position += frame.samples
            decoded += frame.samples
        if decoded < self._framing.least_frames:
            raise UnusableAudioError(TRUNCATED)
        if (run := fifo.read()) is not None:
            yield decoders.to_block(run)
        self.gap_frames = gaps


def tagged_stream(path: Path, language: str | None) -> str | None:
    """The number of the one stream among several that has this tag, and is no commentary."""
    from av.stream import Disposition

    # Whatever is wrong with the file is reported when it is opened to be read.
    with suppress(UnusableAudioError), open_input(path) as file:
        framing = decoders.whole_framing(file)
        if language is None or framing.plain_pcm:
            return None
        with decoders.open_container(file, framing) as container:
            streams, asides = (
                container.streams.audio,
                Disposition.comment | Disposition.visual_impaired,
            )
            tags = ["" if each.disposition & asides else stream_labels(each)[0] for each in streams]
            found = _in_language(tags, language)
            return str(found[0] + 1) if len(found) == 1 < len(streams) else None
    return None


def _regrouped(pieces: Iterable[Block | int], size: int, channels: int) -> Iterator[Block]:
    block, filled, to_skip = np.empty((channels, size), np.float32).T, 0, 0
    for piece in pieces:
        if isinstance(piece, int):
            to_skip += max(-piece, 0)
            rest = np.broadcast_to(np.float32(0), (max(piece, 0), channels))
        else:
            rest = piece
        rest, to_skip = rest[to_skip:], max(0, to_skip - len(rest))
        while len(rest):
            taken, rest = rest[: size - filled], rest[size - filled :]
            block[filled : filled + len(taken)] = taken
            filled += len(taken)
            if filled == size:
                yield block
                block, filled = np.empty_like(block), 0
    if filled:
        yield block[:filled]


def _choose_stream(
    streams: Sequence["av.AudioStream | None"], wanted: str | None, flag: str
) -> int:
    """Its index among the audio streams. None stands for a plain file's one, which has no tags."""
    if wanted is None:
        if len(streams) == 1:
            return 0
        problem = f"it has {len(streams)} audio streams"
    else:
        matches = _matches(streams, wanted.strip().casefold())
        if len(matches) == 1:
            return matches[0]
        count = f"{len(matches)} audio streams match" if matches else "no audio stream matches"
        problem = f"{count} '{printable(wanted)}'"
    listed = [_describe_stream(streams, index) for index in range(len(streams))]
    if len(listed) > _MAX_LISTED_STREAMS:
        listed[_MAX_LISTED_STREAMS:] = ["…"]
    remedy = f"choose with {flag}" if flag else "give a file with only one of them"
    raise UnusableAudioError(f"{problem}; {remedy}: {', '.join(listed)}")


def _describe_stream(streams: Sequence["av.AudioStream | None"], index: int) -> str:
    stream = streams[index]
    details = list(stream_labels(stream))
    if stream is not None and stream.codec_context is not None:
        details.append(stream.layout.name)
    shown = ", ".join(printable(detail[:60]) for detail in details if detail)
    return f"{index + 1} ({shown})" if shown else str(index + 1)


def stream_labels(stream: "Stream | None") -> tuple[str, str]:
    """The language tag and the title."""
    tags = {} if stream is None else {k.lower(): v for k, v in stream.metadata.items()}
    language = tags.get("language", "")
    return "" if language == "und" else language, tags.get("title") or tags.get("name", "")


def _matches(streams: Sequence["av.AudioStream | None"], key: str) -> list[int]:
    if key.isdecimal():
        return [index for index in range(len(streams)) if key.lstrip("0") == str(index + 1)]
    labels = [stream_labels(stream) for stream in streams]
    exact = [i for i, pair in enumerate(labels) if key and key in map(str.casefold, pair)]
    if exact or not (language := _language(key)):
        return exact
    return _in_language([tag for tag, _ in labels], language)


def _in_language(tags: Sequence[str], language: str) -> list[int]:
    """Most containers have no tag for Cantonese, which then goes as Chinese."""
    codes = [_language(tag) for tag in tags]
    wanted = "zh" if language == "yue" and language not in codes else language
    return [index for index, code in enumerate(codes) if code == wanted]


def _language(text: str) -> str | None:
    with suppress(InputError):
        return resolve_language(text)
    return None
