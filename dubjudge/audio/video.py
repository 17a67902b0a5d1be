"""A video's frames as JPEG, by number. Frame 0 is the picture's first, where times count from."""

import math
import struct
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dubjudge.audio import decoders
from dubjudge.audio.decoders import UnusableAudioError
from dubjudge.audio.headers import TRUNCATED, container_tags, pictures
from dubjudge.audio.interrupts import uninterrupted, uninterrupted_steps
from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.core.spans import Seconds

if TYPE_CHECKING:
    from av import VideoCodecContext, VideoFrame, VideoStream
    from av.container import InputContainer

# JPEG's quantiser, from 2 (best) to 31. Lips stay sharp at about 30 kB a frame.
_QUANTISER = "5"
# Up to here, decoding on is quicker than going back to a key frame.
_MAX_DECODED_GAP_S = 3
# Some containers land after the time that was asked for, so a seek is tried from further back.
_SEEK_MARGINS_S = (0, 1, 4, 16)
# A time in a file is rounded, to the millisecond in Matroska.
_ROUNDING_S = 0.001
# 8K fits. A frame beyond this would take gigabytes to decode.
MAX_SIDE_PIXELS = 8192
MAX_FRAME_RATE = 1000
_MAX_ASPECT = 20


class Orientation(NamedTuple):
    """How a stored frame is turned for showing, as phones ask. The flips come after the swap."""

    swaps_axes: bool = False
    flips_rows: bool = False
    flips_columns: bool = False


@dataclass(frozen=True)
class Video:
    """What a file's header says of its picture."""

    path: Path
    frame_rate: Fraction
    is_standard_rate: bool  # one that timecode can count
    frames: int
    aspect: Fraction  # width over height as shown, since pixels need not be square
    width: int
    drop_frame: bool
    start_s: Fraction | None  # real seconds from 00:00:00:00 to frame 0
    orientation: Orientation

    @property
    def duration_s(self) -> Seconds:
        return float(self.frames / self.frame_rate)

    def frame_at(self, time_s: Seconds) -> int:
        return math.floor((time_s + _ROUNDING_S) * self.frame_rate)


def has_picture(path: Path) -> bool:
    """False for sound alone, with or without cover art, and for what cannot be read."""
    try:
        with _opened(path):
            return True
    except InputError:
        return False


def read_video(path: Path) -> Video:
    """Raises `InputError` if the file has no picture that can be decoded."""
    with _opened(path) as container:
        return _described(path, container)


def still_jpeg(path: Path, time_s: Seconds, width: int) -> bytes:
    """The frame that shows at that time, or the nearest, at most `width` pixels wide."""
    with closing(FrameReader(path)) as reader:
        frame = min(max(0, reader.video.frame_at(time_s)), reader.video.frames - 1)
        return reader.jpegs(range(frame, frame + 1), width)[0]


class FrameReader:
    """Keeps its place in the file, so that frames asked for in order are each decoded once."""

    def __init__(self, path: Path) -> None:
        from av.video.reformatter import VideoReformatter

        with ExitStack() as cleanup:
            self._container = cleanup.enter_context(_opened(path))
            self._stream = pictures(self._container)[0]
            if self._stream.codec_context is not None:  # before the first frame opens its decoder
                self._stream.thread_type = "AUTO"
            self.video = _described(path, self._container)
            self._cleanup = cleanup.pop_all()
        self._zero_s = decoders.earliest_start_s([self._stream]) or 0.0
        self._scaler = VideoReformatter()
        self._decoded: Iterator[VideoFrame] = iter(())
        self._shown: VideoFrame | None = None
        self._next: VideoFrame | None = None

    def close(self) -> None:
        self._cleanup.close()

    def jpegs(self, frames: range, width: int) -> list[bytes]:
        """A picture whose rate varies is sampled at its usual rate."""
        import av

        encoder = _jpeg_encoder(min(width, self.video.width), self.video.aspect)
        try:
            return [self._encoded(number, encoder) for number in frames]
        except (av.FFmpegError, EOFError) as error:
            self._shown = None
            raise InputError(
                f"{printable(self.video.path)}: its picture is truncated or damaged near "
                f"{float(frames.start / self.video.frame_rate):.1f} s."
            ) from error

    def _frame(self, number: int) -> "VideoFrame":
        # The frame's middle, which no rounding of timestamps moves into its neighbour.
        time_s = self._zero_s + float((number + Fraction(1, 2)) / self.video.frame_rate)
        shown = self._shown
        if shown is None or not 0 <= time_s - shown.time <= _MAX_DECODED_GAP_S:
            shown = self._seek(time_s)
        while self._next is not None and self._next.time <= time_s:
            shown, self._next = self._next, next(self._decoded, None)
        self._shown = shown
        return shown

    def _seek(self, time_s: Seconds) -> "VideoFrame":
        assert self._stream.time_base
        for margin_s in _SEEK_MARGINS_S:
            position = math.floor((time_s - margin_s) / self._stream.time_base)
            with uninterrupted():
                self._container.seek(max(0, position), stream=self._stream)
            frames = uninterrupted_steps(self._container.decode(self._stream))
            self._decoded = (frame for frame in frames if frame.pts is not None)
            first = next(self._decoded, None)
            if first is not None and first.time <= time_s:
                break
        if first is None:
            raise EOFError
        self._next = next(self._decoded, None)
        return first

    def _encoded(self, number: int, encoder: "VideoCodecContext") -> bytes:
        from av.video.reformatter import Colorspace

        orientation = self.video.orientation
        # JPEG has the colours of standard definition, whatever the video's are.
        scaled = self._scaler.reformat(
            self._frame(number),
            encoder.height if orientation.swaps_axes else encoder.width,
            encoder.width if orientation.swaps_axes else encoder.height,
            "yuvj420p",
            dst_colorspace=Colorspace.ITU601,
            dst_color_range="JPEG",
            interpolation="AREA",
        )
        if any(orientation):
            scaled = _turned(scaled, orientation)
        # The encoder wants rising times, and `scaled` may be the very frame that is kept.
        kept = scaled.pts, scaled.time_base
        scaled.pts, scaled.time_base = number, encoder.time_base
        try:
            return b"".join(map(bytes, encoder.encode(scaled)))
        finally:
            scaled.pts, scaled.time_base = kept


@contextmanager
def _opened(path: Path) -> Iterator["InputContainer"]:
    def refusal(cause: object) -> InputError:
        return InputError(f"{printable(path)}: {cause}.")

    with open_input(path) as file:
        try:
            framing = decoders.whole_framing(file)
            container = decoders.open_container(file, framing)
        except UnusableAudioError as error:
            is_cut = str(error) == TRUNCATED
            raise refusal(error if is_cut else "not a video in a supported format") from error
        with container:
            if not pictures(container):
                raise refusal("the file has no picture")
            yield container


def _described(path: Path, container: "InputContainer") -> Video:
    from av import AudioLayout

    stream = pictures(container)[0]
    if stream.codec_context is None or not stream.width or not stream.height:
        raise InputError(f"{printable(path)}: its picture is in a codec that cannot be decoded.")
    if max(stream.width, stream.height) > MAX_SIDE_PIXELS:
        raise InputError(
            f"{printable(path)}: its picture is {stream.width} by {stream.height} pixels; "
            f"the limit is {MAX_SIDE_PIXELS} a side."
        )
    tags = container_tags(container, AudioLayout("mono"))
    rate = tags.frame_rate or stream.average_rate or stream.guessed_rate
    # Decoding a damaged frame would change them.
    width = stream.width * Fraction(stream.sample_aspect_ratio or 1)
    height = Fraction(stream.height)
    # A frame may claim another size than the header's.
    stream.codec_context.options = {"max_pixels": str(MAX_SIDE_PIXELS**2)}
    decoders.skip_other_streams(container, stream.index)
    orientation = _orientation(container, stream)
    duration_s = _duration_s(container, stream)
    if not rate or not 0 < rate <= MAX_FRAME_RATE or duration_s <= 0:
        raise InputError(f"{printable(path)}: its header gives no usable frame rate or no length.")
    if not 1 / _MAX_ASPECT <= width / height <= _MAX_ASPECT:
        raise InputError(f"{printable(path)}: its header gives the picture an impossible shape.")
    if orientation.swaps_axes:
        width, height = height, width
    return Video(
        path,
        Fraction(rate),
        tags.frame_rate is not None,
        max(1, round(duration_s * rate)),
        width / height,
        round(width),
        bool(tags.drop_frame),
        tags.start_s,
        orientation,
    )


def _duration_s(container: "InputContainer", stream: "VideoStream") -> Seconds:
    import av

    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    start_s = decoders.earliest_start_s([stream]) or 0.0
    if container.duration:
        # Matroska states the time at which it ends.
        return container.duration / 1e6 - start_s * ("matroska" in container.format.name)
    # A live recording states none.
    end_s = start_s
    with suppress(av.FFmpegError):
        for packet in uninterrupted_steps(container.demux(stream)):
            if packet.pts is not None and packet.time_base:
                end_s = max(end_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
    return end_s - start_s


def _orientation(container: "InputContainer", stream: "VideoStream") -> Orientation:
    """From the first frame, which is where PyAV gives it. Damage shows when frames are read."""
    import av

    # Frames of an unknown kind of side data raise `ValueError`.
    with suppress(av.FFmpegError, ValueError, StopIteration):
        frame = next(uninterrupted_steps(container.decode(stream)))
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            a, b, c, d = struct.unpack_from("=2i4x2i", bytes(matrix))
            swaps = abs(b) > abs(a)
            return Orientation(swaps, (b if swaps else d) < 0, (c if swaps else a) < 0)
    return Orientation()


def _turned(frame: "VideoFrame", orientation: Orientation) -> "VideoFrame":
    from av import VideoFrame

    pixels, height = frame.to_ndarray().astype(np.uint8, copy=False), frame.height
    planes = [pixels[:height], *pixels[height:].reshape(2, height // 2, -1)]
    if orientation.swaps_axes:
        planes = [plane.T for plane in planes]
    down, across = (-1 if flips else 1 for flips in orientation[1:])
    turned = np.concatenate([plane[::down, ::across].ravel() for plane in planes])
    result = VideoFrame.from_ndarray(turned.reshape(-1, planes[0].shape[1]), frame.format.name)
    result.time_base = frame.time_base
    return result


def _jpeg_encoder(width: int, aspect: Fraction) -> "VideoCodecContext":
    import av

    encoder = av.CodecContext.create("mjpeg", "w")
    encoder.width, encoder.height = (max(2, 2 * round(n / 2)) for n in (width, width / aspect))
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuvj420p", Fraction(1, 25), 1
    encoder.options = {"qmin": _QUANTISER, "qmax": _QUANTISER}
    return encoder
