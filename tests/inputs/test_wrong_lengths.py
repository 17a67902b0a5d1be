"""Headers that give too small a length or none, and what follows the sound without being sound."""

import os
import struct
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dubjudge.audio.decode import load_clip
from dubjudge.core.errors import InputError
from dubjudge.core.spans import Span
from tests.inputs.media import RATE, pcm_file, syllables
from tests.inputs.programmes import bext, heard, ixml, opened

VOICE = syllables(5.7)
KINDS = {
    "wav": ("WAV", "PCM_16", "FILE"),
    "extensible": ("WAVEX", "PCM_24", "FILE"),
    "float": ("WAV", "FLOAT", "FILE"),
    "rifx": ("WAV", "PCM_16", "BIG"),
    "rf64": ("RF64", "PCM_24", "FILE"),
    "w64": ("W64", "PCM_16", "FILE"),
    "aiff": ("AIFF", "PCM_24", "FILE"),
    "aifc": ("AIFF", "PCM_16", "LITTLE"),
    "caf": ("CAF", "PCM_16", "FILE"),
}
ID3 = b"ID3\3\0\0\0\0\1\0" + b"TIT2\0\0\0\x76\0\0\0" + b"\xe9" * 117


def written(kind, samples):
    container, subtype, endian = KINDS[kind]
    return pcm_file(samples, container, subtype, endian=endian)


def unfinished(kind, samples, stated_s):
    """All the sound, under the header that the file had after `stated_s`."""
    whole, early = written(kind, samples), written(kind, samples[: round(stated_s * RATE)])
    return early + whole[len(early) :]


def chunk(kind, name, body):
    if kind == "w64":
        guid = name + bytes.fromhex("f3acd3118cd100c04f8edb8a")
        return guid + struct.pack("<Q", 24 + len(body)) + body + bytes(-len(body) % 8)
    if kind == "caf":
        return struct.pack(">4sq", name, len(body)) + body
    order = ">" if kind in ("rifx", "aiff", "aifc") else "<"
    return struct.pack(f"{order}4sI", name, len(body)) + body + bytes(len(body) % 2)


def tags(kind):
    chunks = [(b"Wxyz", b"\x7f\x80" * 99 + b"!"), (b"LIST", b"INFO"), bext(RATE), (b"id3 ", ID3)]
    return b"".join(chunk(kind, *each) for each in chunks)


def assert_holds(data, samples, folder):
    (path := folder / "take").write_bytes(data)
    assert_array_equal(load_clip(path).samples, samples)
    track = opened(path)
    assert track.duration_s == len(samples) / RATE
    assert_array_equal(heard(track), samples)
    (window,) = track.windows([Span(4, 5)])
    assert_array_equal(window.samples, samples[4 * RATE : 5 * RATE])
    return track


@pytest.mark.parametrize("has_tags", [False, True])
@pytest.mark.parametrize("stated_s", [0, 1, 5.7])
@pytest.mark.parametrize("kind", KINDS)
def test_all_the_sound_is_read_and_none_of_the_tags(kind, stated_s, has_tags, tmp_path):
    track = assert_holds(unfinished(kind, VOICE, stated_s) + tags(kind) * has_tags, VOICE, tmp_path)
    if stated_s:
        assert ["more sound than its header" in x for x in track.notes] == [True] * (stated_s == 1)


@pytest.mark.parametrize(
    ("kind", "name", "offset", "length"),
    [
        ("wav", b"data", 4, b"\xff\xff\xff\xff"),
        ("wav", b"data", 4, b"\0\xf0\xff\x7f"),
        ("rf64", b"ds64", 16, b"\xff" * 8),
        ("w64", b"data", 16, b"\xff" * 7 + b"\x7f"),
        ("aiff", b"SSND", 4, bytes(4)),
        ("caf", b"data", 4, b"\xff" * 8),
    ],
)
def test_a_length_that_was_left_open(kind, name, offset, length, tmp_path):
    data = bytearray(written(kind, VOICE))
    at = data.index(name) + offset
    data[at : at + len(length)] = length
    assert not assert_holds(data + tags(kind), VOICE, tmp_path).notes


@pytest.mark.parametrize("kind", KINDS)
def test_a_recorder_that_stopped_within_a_frame(kind, tmp_path):
    data = unfinished(kind, np.stack([VOICE, VOICE], axis=1), 1)
    assert_holds(data[:-1], VOICE[:-1], tmp_path)


def test_sound_after_long_digital_silence(tmp_path):
    stem = np.concatenate([VOICE[:RATE], np.zeros(30 * RATE, np.float32), VOICE])
    assert_holds(unfinished("wav", stem, 1), stem, tmp_path)


@pytest.mark.parametrize(
    "tail",
    [
        ID3,
        b"TAG" + b"\xe9" * 125,
        b"APETAGEX" + b"\xd0\7" * 99,
        bytes(100_000),
        b"\x7f\x80\x81",
        b"<html>" + b"Thank you for downloading.\n" * 20,
        b"LIST\xff\xff\0\0INFO" + b"\xe9" * 300,
        b"\xff" + chunk("wav", b"minf", b"\xe9" * 300),
    ],
    ids=["id3v2", "id3v1", "ape", "zeros", "stray", "text", "half a tag", "odd padding"],
)
def test_what_follows_a_finished_file_is_not_sound(tail, tmp_path):
    assert not assert_holds(written("wav", VOICE) + tail, VOICE, tmp_path).notes


@pytest.mark.parametrize("tail", [ID3, b"TAG" + b"\xe9" * 125], ids=["id3v2", "id3v1"])
def test_bare_tags_after_an_unfinished_file(tail, tmp_path):
    assert_holds(unfinished("wav", VOICE, 1) + tail, VOICE, tmp_path)


@pytest.mark.parametrize(
    "slip",
    [
        lambda wav: ID3 + wav,
        lambda wav: wav[:36] + b"note\3\0\0\0odd" + wav[36:],
        lambda wav: wav[:40] + struct.pack("<I", len(wav)) + wav[44:],
        lambda wav: wav[:40] + struct.pack("<I", len(wav) - 8) + wav[44:],
        lambda wav: wav[:40] + struct.pack("<I", len(wav) - 43) + wav[44:],
    ],
    ids=["tag first", "unpadded chunk", "file's length", "RIFF's length", "a byte over"],
)
def test_other_slips_of_writers(slip, tmp_path):
    assert not assert_holds(slip(written("wav", VOICE)), VOICE, tmp_path).notes


def test_timecode_and_names_are_found_after_the_real_end(tmp_path):
    data = unfinished("wav", VOICE, 1) + chunk("wav", *bext(RATE)) + chunk("wav", *ixml(["Boom"]))
    assert assert_holds(data, VOICE, tmp_path).start_s == Fraction(1)
    assert opened(tmp_path / "take", channel="Boom").duration_s == 5.7


def test_files_joined_end_to_end_are_refused():
    with pytest.raises(InputError, match="several WAV files end to end"):
        load_clip(written("wav", VOICE) * 2)


def over_4_gb(kind, path):
    """The voice, 2**32 bytes of silence that take no disk, and the voice again."""
    data = written(kind, VOICE)
    sound = data[-2 * len(VOICE) :]
    with path.open("wb") as file:
        file.write(written(kind, np.tile(VOICE, 2))[: -len(sound)])
        file.seek(2**32, os.SEEK_CUR)
        file.write(sound + tags(kind))
    return path


@pytest.mark.skipif(os.name != "posix", reason="needs sparse files")
def test_a_length_that_wrapped_past_4_gb(tmp_path):
    path = over_4_gb("wav", tmp_path / "long.wav")
    with path.open("r+b") as file:  # at twice the rate, it is within the limit of 12 hours
        file.seek(24)
        file.write(struct.pack("<II", 2 * RATE, 4 * RATE))
    track = opened(path)
    assert track.duration_s == (2**31 + 2 * len(VOICE)) / (2 * RATE)
    (last,) = track.windows([Span(track.duration_s - 2.85, track.duration_s)])
    assert_array_equal(last.samples, VOICE)
    assert track.start_s == Fraction(1, 2)
    with pytest.raises(InputError, match="over 4 GB"):
        opened(over_4_gb("aifc", tmp_path / "long.aiff"))
