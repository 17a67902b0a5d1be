import contextlib
import json
import os
import struct
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dubjudge.audio.decode import load_clip
from dubjudge.core.errors import InputError
from tests.inputs.media import RATE, encode, pcm_file, syllables

VOICE = syllables()
DIALOGUE = np.stack([VOICE, syllables(pitch_hz=210, phase=2)], axis=1)
PCM = [
    ("WAV", "PCM_16"),
    ("WAV", "PCM_24"),
    ("WAV", "PCM_32"),
    ("WAV", "FLOAT"),
    ("WAV", "DOUBLE"),
    ("WAVEX", "PCM_24"),
    ("RF64", "PCM_24"),
    ("W64", "PCM_16"),
    ("AIFF", "PCM_24"),
    ("AIFF", "FLOAT"),
    ("CAF", "PCM_16"),
    ("FLAC", "PCM_16"),
    ("FLAC", "PCM_24"),
]
LOSSLESS = [("m4a", "alac"), ("mkv", "flac"), ("mov", "pcm_s24le"), ("mkv", "pcm_s16le")]
LOSSY = [("mp3", "mp3"), ("m4a", "aac"), ("opus", "libopus"), ("webm", "libopus"), ("mp4", "ac3")]


@pytest.fixture(autouse=True)
def no_decoder_chatter(capfd):
    yield
    assert capfd.readouterr() == ("", "")


def refusal(source, name=None):
    with pytest.raises(InputError) as caught:
        load_clip(source, name)
    assert str(caught.value).isprintable()
    return str(caught.value)


@pytest.mark.parametrize("samples", [VOICE, DIALOGUE], ids=["mono", "stereo"])
def test_lossless_containers_give_identical_samples(samples, tmp_path):
    sources = [pcm_file(samples, *kind) for kind in PCM] + [pcm_file(samples, endian="BIG")]
    sources += [encode(tmp_path / f"{c}.{suffix}", samples, c) for suffix, c in LOSSLESS]
    assert {load_clip(source).digest for source in sources} == {load_clip((samples, RATE)).digest}


@pytest.mark.parametrize(("suffix", "codec"), [*LOSSY, ("aac", "aac")])
def test_lossy_files_keep_their_length_and_level(suffix, codec, tmp_path):
    clip = load_clip(encode(tmp_path / f"line.{suffix}", VOICE, codec))
    assert clip.duration_s == pytest.approx(2, abs=0.05)
    assert clip.samples.std() == pytest.approx(VOICE.std(), rel=0.1)


@pytest.mark.parametrize("rate", [8_000, 22_050, 44_100])
def test_mp3_length_headers_at_each_mpeg_version(rate):
    data = pcm_file(syllables(rate=rate), "MP3", "MPEG_LAYER_III", rate)
    assert load_clip(data).duration_s == pytest.approx(2, abs=0.01)
    assert "truncated" in refusal(data[: len(data) // 2])


def test_eight_planar_channels(tmp_path):
    tracks = np.zeros((len(VOICE), 8), np.float32)
    tracks[:, 2] = VOICE
    clip = load_clip(encode(tmp_path / "mix.m4a", tracks, "aac"))
    assert clip.samples.std() == pytest.approx(VOICE.std(), rel=0.1)


def test_sound_that_starts_after_the_picture_keeps_its_place(tmp_path):
    clip = load_clip(encode(tmp_path / "late.mkv", VOICE, "flac", picture=True, delay_s=0.5))
    assert_array_equal(clip.samples, np.concatenate([np.zeros(RATE // 2), VOICE]))


@pytest.mark.parametrize("name", ["línea 1.mp3", "line.raw", "concat:line", "%03d.png"])
def test_the_name_does_not_decide_the_format(name, tmp_path):
    for container in ("WAV", "FLAC"):
        (tmp_path / name).write_bytes(pcm_file(VOICE, container))
        assert_array_equal(load_clip(tmp_path / name).samples, VOICE)


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 0x7FFFF000, 0x7FFFFFFF])
def test_streamed_wav_is_whole(size):
    data = bytearray(pcm_file(VOICE))
    data[4:8] = data[40:44] = struct.pack("<I", size)
    assert_array_equal(load_clip(data).samples, VOICE)


@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_truncated_files(share, tmp_path):
    files = [pcm_file(VOICE, *kind) for kind in [*PCM, ("OGG", "VORBIS")]]
    files += [encode(tmp_path / f"a.{s}", VOICE, c).read_bytes() for s, c in LOSSLESS + LOSSY]
    for flags in ("faststart", "empty_moov"):
        files += [
            encode(tmp_path / "a.mp4", VOICE, "aac", options={"movflags": flags}).read_bytes()
        ]
    for data in files:
        message = refusal(data[: int(len(data) * share)], "candidate A")
        assert message.startswith("candidate A: ")
        assert "truncated" in message, data[:12]


def test_tags_and_padding_after_an_mp3_are_not_damage(tmp_path):
    data = encode(tmp_path / "a.mp3", VOICE, "mp3").read_bytes()
    for tail in (b"TAG" + bytes(125), bytes(5000), b"LYRICSBEGIN" + b"la " * 300):
        assert load_clip(data + tail).duration_s == pytest.approx(2, abs=0.05)
    assert load_clip(data + data).duration_s == pytest.approx(4, abs=0.15)


def test_damage_is_read_or_refused_but_never_a_crash(tmp_path):
    random = np.random.default_rng(0)
    files = [pcm_file(VOICE[:4800], *kind) for kind in PCM]
    for suffix, codec in LOSSLESS + LOSSY:
        files.append(encode(tmp_path / f"a.{suffix}", VOICE[:4800], codec).read_bytes())
    for data in files:
        for attempt in range(30):
            damaged = np.frombuffer(data, np.uint8).copy()
            reach = 120 if attempt % 2 else len(data)
            damaged[random.integers(reach, size=4)] = random.integers(256, size=4)
            with contextlib.suppress(InputError):
                assert np.isfinite(load_clip(damaged.tobytes()).samples).all()


def test_unusable_files_name_the_file_and_the_cause(tmp_path):
    (tmp_path / "folder.wav").mkdir()
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.mp3").write_text("Not a sound.\n" * 99)
    (tmp_path / "header.wav").write_bytes(pcm_file(VOICE[:0]))
    (tmp_path / "slow.wav").write_bytes(pcm_file(VOICE, rate=4000))
    (tmp_path / "nan.wav").write_bytes(pcm_file(VOICE * np.nan, subtype="FLOAT"))
    encode(tmp_path / "mute.mp4", None, None, picture=True)
    causes = {
        "absent.wav": "no such file",
        "folder.wav": "directory",
        "empty.wav": "is empty",
        "text.mp3": "not audio",
        "header.wav": "no samples",
        "slow.wav": "4000 Hz",
        "nan.wav": "NaN",
        "mute.mp4": "no sound track",
    }
    for name, cause in causes.items():
        file, _, message = refusal(tmp_path / name, "ignored").partition(": ")
        assert file == str(tmp_path / name)
        assert cause in message
    assert r"a\n\x1b[0m\x00" in refusal("a\n\x1b[0m\0")


def test_an_unreadable_file(tmp_path, monkeypatch):
    def deny(*_):  # file modes do not stop a superuser
        raise PermissionError(13, "Permission denied")

    (tmp_path / "locked.wav").write_bytes(pcm_file(VOICE))
    monkeypatch.setattr(type(tmp_path), "open", deny)
    assert "locked.wav: cannot be read (Permission denied)" in refusal(tmp_path / "locked.wav")


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.wav")
    assert "not a regular file" in refusal(tmp_path / "pipe.wav")


def test_playlists_are_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "part.aac", VOICE, "aac")
    playlists = {
        "list.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\npart.aac\n#EXT-X-ENDLIST\n",
        "list.wav": "ffconcat version 1.0\nfile part.aac\n",
    }
    for name, text in playlists.items():
        (tmp_path / name).write_text(text)
        assert "not audio" in refusal(name)


def test_the_limit_is_ten_minutes_with_or_without_a_header():
    silence = np.zeros(601 * 8000, np.int16)
    assert load_clip(pcm_file(silence[:-8000], rate=8000)).duration_s == 600
    for source in (pcm_file(silence, "FLAC", rate=8000), (silence, 8000)):
        assert "10 min 1 s" in refusal(source)
    streamed = bytearray(pcm_file(silence, rate=8000))
    streamed[40:44] = b"\xff" * 4
    assert "`dubjudge audit`" in refusal(streamed)


def test_memory_follows_the_mono_result_and_not_the_channels(tmp_path):
    path = tmp_path / "mix.wav"
    path.write_bytes(pcm_file(np.tile(VOICE[:, None], (30, 6))))
    tracemalloc.start()
    clip = load_clip(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * clip.samples.nbytes


def test_samples_in_any_usual_form():
    import torch

    ints = (VOICE * 32768).astype(np.int16)
    forms = [
        VOICE.astype(np.float64),
        VOICE.tolist(),
        ints,
        ints.tolist(),
        ints.astype(np.int32) << 16,
        (ints.astype(np.int32) + 32768).astype(np.uint16),
        np.stack([VOICE, VOICE]),
        np.stack([VOICE, VOICE], axis=1),
        torch.tensor(VOICE[None, None], requires_grad=True),
    ]
    for form in forms:
        assert_array_equal(load_clip((form, RATE)).samples, VOICE)
    assert load_clip((VOICE, np.float32(RATE))).rate_hz == RATE
    assert not np.shares_memory(load_clip((VOICE, RATE)).samples, VOICE)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (([], RATE), "no samples"),
        (([0.1, np.inf], RATE), "infinite"),
        ((VOICE * 32768, RATE), "scaled to ±1"),
        (([0, 2**20], RATE), "16-bit"),
        ((["a"], RATE), "real numbers"),
        (([[0.1], [0.1, 0.2]], RATE), "equal length"),
        ((np.zeros((2, 2, 99)), RATE), "axes"),
        ((np.zeros((80, 300)), RATE), "80 channels"),
        ((VOICE, 0), "sample rate"),
        ((VOICE, float("nan")), "sample rate"),
        ((VOICE, "48000"), "sample rate"),
        ((VOICE, 384_000), "8 to 192 kHz"),
        ((RATE, VOICE), "in that order"),
        (VOICE, "(samples, rate)"),
        (None, "NoneType"),
        (b"", "empty"),
    ],
)
def test_unusable_samples(source, cause):
    message = refusal(source, "candidate B")
    assert message.startswith("candidate B: ")
    assert cause in message


def test_files_from_other_programs(shared_data):
    folder = shared_data / "formats"
    for row in map(json.loads, (folder / "manifest.jsonl").read_text("utf-8").splitlines()):
        if row.get("audio_streams"):
            clip = load_clip(folder / row["file"])
            assert clip.rate_hz == row["rate"]
            assert clip.duration_s == pytest.approx(row["decoded_duration"], abs=0.001)
        else:
            cause = "no sound track" if row["kind"] == "media" else "not audio"
            assert cause in refusal(folder / row["file"])
