"""Damaged and outsize deliveries are read or refused, in little memory and time."""

import struct
import sys
import time
from contextlib import closing

import psutil
import pytest

from dubjudge.audio.decode import load_clip
from dubjudge.audio.seeking import SeekingStream
from dubjudge.audio.stream import tagged_stream
from dubjudge.audio.video import FrameReader, has_picture
from dubjudge.core.errors import InputError
from dubjudge.formats.cues.read import read_cues
from dubjudge.formats.timecode import Clock
from tests.fuzz.damage import damaged_bytes
from tests.fuzz.deliveries import CODECS, SUBTITLES, delivery
from tests.fuzz.test_readers import SOUND, survives, track
from tests.inputs.media import RATE, encode, pcm_file
from tests.inputs.programmes import opened
from tests.inputs.test_wrong_lengths import KINDS, tags, unfinished

MAX_BYTES = 1 << 30
MAX_CPU_S = 10


@pytest.fixture(autouse=True)
def capped_memory():
    if sys.platform != "linux":
        yield
        return
    import resource

    before = resource.getrlimit(resource.RLIMIT_DATA)
    used = psutil.Process().memory_info().data
    resource.setrlimit(resource.RLIMIT_DATA, (used + MAX_BYTES, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)


def in_time(read):
    def timed(path):
        start_s = time.thread_time()
        try:
            return read(path)
        finally:
            assert time.thread_time() - start_s < MAX_CPU_S

    return timed


def picture(path):
    has_picture(path)
    with closing(FrameReader(path)) as reader:
        last = reader.video.frames - 1
        return [reader.jpegs(frames, 640) for frames in (range(2), range(last, last + 1))]


def second_stream(path):
    stream = tagged_stream(path, "es") or "2"
    recording = opened(path, stream=stream)
    stretch = SeekingStream(path, stream, "").stretch(RATE // 10, RATE // 5)
    return stretch, sum(map(len, recording.blocks())), recording.notes


def subtitles(path):
    languages = {"source_language": "en", "target_language": "es"}
    sheet = read_cues(path, clock=Clock(), duration_s=60, are_subtitles=True, **languages)
    assert all(cue.span.start_s <= cue.span.end_s for cue in sheet.cues)
    return sheet.cues


def survives_damage(read, path, data):
    survives(in_time(read), path, data, lambda rng: damaged_bytes(data, rng))


@pytest.mark.parametrize("read", [picture, second_stream, load_clip])
@pytest.mark.parametrize("suffix", CODECS)
def test_video(suffix, read, tmp_path):
    path = delivery(tmp_path / f"a.{suffix}")
    survives_damage(read, path, path.read_bytes())


@pytest.mark.parametrize("kind", SUBTITLES)
def test_embedded_subtitles(kind, tmp_path):
    path = delivery(tmp_path / "a.mkv", SUBTITLES[kind])
    assert [cue.text for cue in subtitles(path)] == ["Hola, señor."]
    survives_damage(subtitles, path, path.read_bytes())


@pytest.mark.parametrize("kind", KINDS)
def test_unfinished_recordings(kind, tmp_path):
    survives_damage(track, tmp_path / "a", unfinished(kind, SOUND, 0.1) + tags(kind))


def assert_refused(read, path, cause):
    with pytest.raises(InputError, match=cause):
        in_time(read)(path)


def test_a_picture_beyond_8k(tmp_path):
    assert_refused(picture, delivery(tmp_path / "a.mov", size=(8208, 16)), "limit is 8192 a side")


def test_a_first_frame_that_claims_no_size(tmp_path):
    path = delivery(tmp_path / "a.mov")
    data = bytearray(path.read_bytes())
    struct.pack_into(">HH", data, data.index(b"icpf") + 12, 0, 0)
    path.write_bytes(data)
    assert_refused(picture, path, "truncated or damaged|cannot be decoded")


def test_a_pixel_of_an_impossible_shape(tmp_path):
    path = delivery(tmp_path / "a.mp4")
    data = bytearray(path.read_bytes())
    # The width and height at which the track is shown.
    struct.pack_into(">II", data, data.index(b"tkhd") + 80, 1 << 16, 4000 << 16)
    path.write_bytes(data)
    assert_refused(picture, path, "impossible shape")


def test_sound_that_starts_13_hours_after_the_picture(tmp_path):
    path = encode(tmp_path / "a.mkv", SOUND, "flac", picture=True, delay_s=13 * 3600)
    assert_refused(track, path, "limit of 12 hours")
    assert_refused(load_clip, path, "limit of 10 minutes")


def test_too_many_embedded_subtitles(tmp_path):
    cue = "1\n00:00:{0:02}.{1:03} --> 00:00:59.000\nSí\n\n"
    text = "".join(cue.format(*divmod(n, 1000)) for n in range(20_001)).replace(".", ",")
    assert_refused(subtitles, delivery(tmp_path / "a.mkv", text), "20,000")


def test_a_tail_of_a_million_empty_chunks(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(
        pcm_file(SOUND)[:40] + bytes(4) + pcm_file(SOUND)[44:] + b"JUNK\0\0\0\0" * 1_000_000
    )
    assert in_time(load_clip)(path).duration_s == 0.25
