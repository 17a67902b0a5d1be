"""Frames by number, from the formats that studios send."""

import struct
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

from dubjudge.audio.video import FrameReader, read_video, still_jpeg
from dubjudge.core.errors import InputError
from tests.review.films import (
    FILM,
    PAL,
    RATE_HZ,
    number_in,
    numbered_frame,
    numbered_sound,
    pixels_of,
    write_film,
)

FORMATS = [
    ("a.mov", "prores_ks", "pcm_s24le", FILM),
    ("a.mxf", "mpeg2video", "pcm_s24le", PAL),
    ("a.mp4", "mpeg4", "aac", FILM),
    ("a.mkv", "mpeg4", "flac", FILM),
    ("a.ts", "mpeg2video", "ac3", PAL),
    ("a.mpg", "mpeg2video", "mp2", PAL),
    ("a.flv", "flv", "aac", PAL),
]


@pytest.mark.parametrize(("name", "codec", "sound", "fps"), FORMATS)
def test_each_frame_is_the_one_asked_for_in_any_order(tmp_path, name, codec, sound, fps):
    with closing(FrameReader(write_film(tmp_path / name, fps, 6, codec, sound))) as reader:
        assert reader.video.frame_rate == fps
        for frames in (range(130, 140), range(3), range(46, 52), range(52, 54), range(47, 48)):
            assert [number_in(jpeg) for jpeg in reader.jpegs(frames, 256)] == list(frames)


def test_a_still_has_the_picture_s_shape_and_colours(tmp_path):
    film = write_film(tmp_path / "a.mov", PAL, 1, "prores_ks")
    still = still_jpeg(film, 0.4, 128)
    assert (number_in(still), pixels_of(still).shape) == (10, (72, 128, 3))
    assert list(pixels_of(still)[66, 64]) == pytest.approx([230, 120, 20], abs=6)
    assert [number_in(still_jpeg(film, time_s, 999)) for time_s in (-1, 99)] == [0, 24]


@pytest.mark.parametrize(
    ("matrix", "turn"),
    [
        ((0, 1, -1, 0), lambda pixels: np.rot90(pixels, -1)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, -1), lambda pixels: np.rot90(pixels, 2)),
        ((-1, 0, 0, 1), np.fliplr),
    ],
    ids=["clockwise", "anticlockwise", "upside down", "mirrored"],
)
def test_a_phone_s_picture_is_turned_as_it_asks(tmp_path, matrix, turn):
    film = write_film(tmp_path / "a.mov", PAL, 1, "prores_ks")
    expected = turn(pixels_of(still_jpeg(film, 0.4, 999)))
    data = bytearray(film.read_bytes())
    struct.pack_into(">2i4x2i", data, data.index(b"tkhd") + 44, *(n << 16 for n in matrix))
    film.write_bytes(data)

    shown = pixels_of(still_jpeg(film, 0.4, 999))

    assert read_video(film).aspect == Fraction(expected.shape[1], expected.shape[0])
    assert np.abs(shown.astype(int) - expected).mean() < 3


@pytest.mark.parametrize(("first", "options"), [(0, {"live": "1"}), (90_000, {})])
def test_matroska_that_states_no_length_or_starts_at_an_hour(tmp_path, first, options):
    with av.open(str(path := tmp_path / "a.mkv"), "w", options=options) as container:
        picture = container.add_stream("mpeg4", rate=25, width=256, height=144)
        for number in range(30):
            frame = av.VideoFrame.from_ndarray(numbered_frame(number), format="rgb24")
            frame.pts = first + number
            container.mux(picture.encode(frame))
        container.mux(picture.encode())
    assert read_video(path).frames == 30
    assert [number_in(still_jpeg(path, time_s, 256)) for time_s in (0, 0.4, 99)] == [0, 10, 29]


def test_what_is_no_video_is_refused_by_name(tmp_path):
    soundfile.write(tmp_path / "sound.wav", numbered_sound(PAL, 1), RATE_HZ)
    (tmp_path / "text.mov").write_text("Not a film.")
    whole = write_film(tmp_path / "whole.mov", PAL, 1).read_bytes()
    (tmp_path / "half.mov").write_bytes(whole[: len(whole) // 2])
    causes = {
        "sound.wav": "the file has no picture",
        "text.mov": "not a video",
        "half.mov": "the file is truncated",
        "absent.mov": "no such file",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: {cause}"):
            read_video(tmp_path / name)
