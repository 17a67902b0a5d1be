import json
import struct
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

from dubjudge.audio.decode import load_clip
from dubjudge.audio.recording import open_recording
from dubjudge.core.errors import InputError
from dubjudge.core.spans import Span
from tests.inputs.media import RATE, encode, pcm_file, syllables
from tests.inputs.programmes import bext, heard, ixml, movie, opened, tone, wav

VOICE, OTHER = syllables(5), syllables(5, pitch_hz=190, phase=2)
SILENCE = np.zeros_like(VOICE)
NTSC_FILM, NTSC = Fraction(24000, 1001), Fraction(30000, 1001)


def lag(samples, reference):
    size = 1 << 20
    product = np.fft.rfft(samples, size) * np.fft.rfft(reference, size).conj()
    return (int(np.fft.irfft(product).argmax()) + size // 2) % size - size // 2


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.wav", "pcm_s16le"), ("a.flac", "flac"), ("a.mp4", "aac"), ("a.mov", "pcm_s24le")],
)
def test_windows_are_exact_slices_padded_with_zeros(tmp_path, name, codec):
    recording = opened(encode(tmp_path / name, np.stack([VOICE, OTHER], axis=1), codec))
    whole = heard(recording)
    assert recording.duration_s == len(whole) / RATE
    padded = np.pad(whole, 5 * RATE)
    edges = [(-3, -2), (-0.5, 0.5), (0.25, 4.5), (1, 1.2), (1.9, 1.9), (3.8, 4), (4.5, 6), (7, 8)]
    clips = recording.windows(Span(*pair) for pair in edges)
    for (start, end), clip in zip(edges, clips, strict=True):
        expected = padded[round((start + 5) * RATE) : round((end + 5) * RATE)]
        assert np.array_equal(clip.samples, expected)


def test_spans_out_of_order_are_refused(tmp_path):
    with pytest.raises(ValueError, match="in order of start"):
        list(opened(wav(tmp_path, VOICE)).windows([Span(2, 3), Span(1, 2)]))


def test_memory_does_not_grow_with_length(tmp_path):
    def peak_bytes(repeats):
        voice = np.tile(syllables(10, 8000), repeats)
        path = encode(tmp_path / "a.flac", np.stack([voice, voice], axis=1), "flac", rate=8000)
        tracemalloc.start()
        recording = opened(path)
        assert sum(map(len, recording.blocks())) == len(voice)
        assert all(recording.windows(Span(s, s + 3) for s in range(0, 10 * repeats, 2)))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(1)  # imports
    assert peak_bytes(30) < peak_bytes(3) + 500_000  # the longer holds 17 MB more


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "aac"), ("a.mp3", "mp3"), ("a.opus", "libopus"), ("a.mka", "aac")]
)
def test_encoder_delay_is_taken_out(tmp_path, name, codec):
    noise = np.random.default_rng(0).normal(0, 0.05, RATE)
    assert lag(heard(opened(encode(tmp_path / name, noise, codec))), noise) == 0


def test_sound_that_starts_after_the_picture_keeps_its_place(tmp_path):
    recording = opened(encode(tmp_path / "a.mkv", VOICE, "flac", picture=True, delay_s=0.5))
    assert np.array_equal(heard(recording), np.pad(VOICE, (RATE // 2, 0)))
    assert "0.500 s after the picture" in recording.notes[0]


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "pcm_s16le"), ("a.mp4", "aac")])
def test_times_hold_after_lost_packets(tmp_path, name, codec):
    noise = np.random.default_rng(0).normal(0, 0.05, 3 * RATE)
    recording = opened(movie(tmp_path / name, [({}, noise)], codec, lose=range(48_000, 72_000)))
    gap, after = recording.windows([Span(1.1, 1.4), Span(2, 3)])
    assert not gap.samples.any()
    assert lag(after.samples, noise[2 * RATE :]) == 0
    assert "read as silence" in recording.notes[-1]


def test_a_stream_is_chosen_by_number_language_or_title_and_never_guessed(tmp_path):
    streams = [({"language": "eng"}, VOICE), ({"language": "dut", "title": "Dub"}, OTHER)]
    path = movie(tmp_path / "a.mkv", streams)
    for wanted in ("2", "dut", "nl", "Dutch", "dub"):
        assert np.array_equal(heard(opened(path, stream=wanted)), OTHER)
    with pytest.raises(InputError, match=r"2 audio streams.*--source-stream: 1 \(eng.*dut, Dub"):
        open_recording(path, role="source")
    for wanted in ("0", "3", "fr", ""):
        with pytest.raises(InputError, match=r"no audio stream matches.*--dub-stream"):
            opened(path, stream=wanted)
    with pytest.raises(InputError, match="2 audio streams match 'en'"):
        opened(movie(tmp_path / "b.mkv", [streams[0]] * 2), stream="en")


def test_named_tracks_are_asked_for_even_under_a_surround_mask(tmp_path):
    names = ixml(["Mix L", "Boom", "Anna", "Tom &amp; Jo", "Spare", "Spare"])
    channels = (OTHER, SILENCE, OTHER, VOICE, SILENCE, SILENCE)
    path = wav(tmp_path, *channels, container="WAVEX", chunks=[names])
    with pytest.raises(InputError, match=r"--dub-channel: 1 \(Mix L\).*4 \(Tom & Jo\)"):
        opened(path)
    for wanted in ("4", "tom & jo"):
        assert np.array_equal(heard(opened(path, channel=wanted)), VOICE)
    assert np.allclose(heard(opened(path, channel="3, 4")), (VOICE + OTHER) / 2)
    assert np.allclose(heard(opened(path, channel="mix")), (VOICE + 2 * OTHER) / 6, atol=1e-6)
    for wanted in ("0", "7", "C", "Spare", "1,", ""):
        with pytest.raises(InputError, match=r"match.*--dub-channel"):
            opened(path, channel=wanted)


@pytest.mark.parametrize(
    ("channels", "options", "note"),
    [
        ([OTHER, OTHER, VOICE, OTHER, OTHER, OTHER], {"container": "WAVEX"}, "3 (C)"),
        ([VOICE, VOICE, SILENCE, OTHER, OTHER, OTHER], {"container": "WAVEX"}, "is silent"),
        (
            [OTHER, VOICE, *[OTHER] * 4],
            {"chunks": [ixml(["L", "C", "R", "Ls", "Rs", "LFE"])]},
            "2 (C)",
        ),
        ([*[SILENCE] * 3, VOICE, SILENCE, SILENCE], {}, "4 of 6, the only one"),
        ([VOICE] * 4, {}, "identical"),
        ([VOICE, -VOICE], {}, "inverted"),
        ([SILENCE, VOICE], {}, "2 (R)"),
        ([VOICE, tone(5, -10)], {}, "1 (L)"),
    ],
)
def test_a_plain_choice_of_channel_is_made_and_said(tmp_path, channels, options, note):
    recording = opened(wav(tmp_path, *channels, **options))
    assert np.array_equal(heard(recording), VOICE)
    assert note in recording.notes[0]


@pytest.mark.parametrize(("codec", "channels"), [("aac", 6), ("ac3", 6), ("flac", 8), ("aac", 8)])
def test_the_centre_of_encoded_surround_is_read(tmp_path, codec, channels):
    surround = np.stack([VOICE if c == 2 else OTHER for c in range(channels)], axis=1)[:RATE]
    samples = heard(opened(encode(tmp_path / "a.mp4", surround, codec)))
    assert np.corrcoef(samples[:RATE], VOICE[:RATE])[0, 1] > 0.95


def test_unlabelled_channels_are_not_taken_for_surround(tmp_path):
    with pytest.raises(InputError, match=r"6 channels.*--dub-channel: 1, 2, 3, 4, 5, 6, or mix"):
        opened(wav(tmp_path, *[OTHER] * 3, VOICE, SILENCE, SILENCE))


@pytest.mark.parametrize("right", [1, -1, 0, 0.5])
@pytest.mark.parametrize("retake", [(1, 1), (1, -1), (0, 1), (1, 0)])
def test_a_retake_is_heard_and_leaves_other_lines_bit_identical(tmp_path, right, retake):
    rate = 8000
    line = np.pad(syllables(2, rate), rate)
    first = np.tile(line, 20) * np.array([[1], [right]])
    second = first.copy()
    second[:, 5 * rate : 7 * rate] = np.outer(retake, syllables(2, rate, 170))
    spans = [Span(4 * n + 0.5, 4 * n + 3.5) for n in range(20)]
    before, after = (
        list(opened(wav(tmp_path, *rows, rate=rate)).windows(spans)) for rows in (first, second)
    )
    assert [n for n in range(20) if before[n].digest != after[n].digest] == [1]
    assert after[1].samples.std() > 0.4 * before[1].samples.std()


@pytest.mark.parametrize("container", ["WAV", "RF64"])
def test_broadcast_wave_gives_its_start_and_frame_rate(tmp_path, container):
    speed = "<TIMECODE_RATE>30000/1001</TIMECODE_RATE><TIMECODE_FLAG>DF</TIMECODE_FLAG>"
    chunks = [bext(172_799_827), ixml(speed=speed)]
    recording = opened(wav(tmp_path, VOICE, container=container, chunks=chunks))
    assert (recording.frame_rate, recording.drop_frame) == (NTSC, True)
    assert recording.start_s == Fraction(172_799_827, RATE)
    assert np.array_equal(heard(recording), VOICE)
    bare = opened(wav(tmp_path, VOICE, chunks=[bext(0)]))
    assert (bare.frame_rate, bare.drop_frame, bare.start_s) == (None, None, None)


@pytest.mark.parametrize(
    ("name", "rate", "timecode", "frames"),
    [
        ("a.mov", NTSC_FILM, "01:00:00:00", 86_400),
        ("a.mov", Fraction(25), "10:00:00:00", 900_000),
        ("a.mov", NTSC, "01:00:00:00", 108_000),
        ("a.mov", NTSC, "01:00:00;00", 107_892),
        ("a.mkv", NTSC, "00:01:00;02", 1800),
        ("a.mkv", NTSC_FILM, "10:00:00:00", 864_000),
    ],
)
def test_a_movie_gives_its_timecode(tmp_path, name, rate, timecode, frames):
    recording = opened(movie(tmp_path / name, [({}, VOICE)], frame_rate=rate, timecode=timecode))
    assert (recording.frame_rate, recording.start_s) == (rate, frames / rate)
    assert recording.drop_frame == (";" in timecode)


def test_bad_files_are_refused_with_their_cause(tmp_path):
    flac = encode(tmp_path / "a.flac", VOICE, "flac").read_bytes()
    mp4 = encode(tmp_path / "a.mp4", VOICE, "aac").read_bytes()
    files = [
        (pcm_file(np.append(VOICE, np.nan), subtype="FLOAT"), "NaN"),
        (pcm_file(np.append(VOICE, -np.inf), subtype="FLOAT"), "infinite"),
        (pcm_file(VOICE)[:100_000], "truncated"),
        (flac[: len(flac) // 2], "truncated"),
        (mp4[: len(mp4) // 2], "truncated"),
        (mp4[:9000] + b"\xff" * 3000 + mp4[12_000:], "damaged"),
        (pcm_file(VOICE[:0]), "no samples"),
        (pcm_file(VOICE, rate=4000), "4000 Hz"),
        (b"1\n00:00:01,000 --> 00:00:02,000\nHello\n", "not audio"),
    ]
    for data, cause in files:
        (tmp_path / "bad").write_bytes(data)
        with pytest.raises(InputError, match=f"bad: .*{cause}"):
            heard(opened(tmp_path / "bad"))
        with pytest.raises(InputError, match=f"bad: .*{cause}"):
            list(opened(tmp_path / "bad").windows([Span(0, 6)]))


def test_a_change_of_rate_is_refused(tmp_path):
    parts = [encode(tmp_path / "a.aac", VOICE, "aac", rate=r).read_bytes() for r in (RATE, 32_000)]
    (tmp_path / "a.aac").write_bytes(b"".join(parts))
    with pytest.raises(InputError, match=r"changes at 5\.0 s"):
        heard(opened(tmp_path / "a.aac"))


def test_over_twelve_hours_is_refused_on_opening(tmp_path):
    size = 13 * 3600 * 8000
    header = pcm_file(VOICE[:2], subtype="PCM_U8", rate=8000)[:40] + struct.pack("<I", size)
    with (tmp_path / "a.wav").open("wb") as file:
        file.write(header)
        file.truncate(44 + size)
    with pytest.raises(InputError, match="12 hours"):
        opened(tmp_path / "a.wav")


def test_a_file_replaced_between_passes_is_refused(tmp_path):
    recording = opened(wav(tmp_path, VOICE))
    wav(tmp_path, VOICE[:RATE])
    with pytest.raises(InputError, match="changed while"):
        heard(recording)


def test_every_real_media_file_is_read_or_refused_with_its_cause(shared_data):
    folder = shared_data / "formats"
    rows = map(json.loads, (folder / "manifest.jsonl").read_text().splitlines())
    media = [row for row in rows if row["kind"] == "media"]
    assert len(media) > 30
    # The sound's first timestamp less the picture's, where they differ.
    offsets_s = {
        "fixture.mkv": 0.023,
        "sample.mp4": -0.0834,
        "matroska-test-w1-test5-short.mkv": 0.012,
    }
    for row in media:
        path = folder / row["file"]
        if row["audio_streams"] != 1:
            cause = "--dub-stream" if row["audio_streams"] else "no sound track"
            with pytest.raises(InputError, match=cause):
                opened(path)
        if not row["audio_streams"]:
            continue
        recording = opened(path, stream="1")
        assert (recording.rate_hz, recording.channels) == (row["rate"], row["channels"]), path
        expected_s = row["decoded_duration"] + offsets_s.get(path.name, 0)
        assert recording.duration_s == pytest.approx(expected_s, abs=0.002), path
        samples = heard(recording)
        assert len(samples) == round(recording.duration_s * recording.rate_hz), path
        if recording.channels == 1:
            assert np.array_equal(samples, load_clip(path).samples), path


def test_a_field_recorder_file_gives_its_tracks_and_clock(shared_data):
    path = shared_data / "formats/files/wavinfo/A101_3.WAV"
    recording = opened(path, channel="Boom")
    assert (recording.frame_rate, recording.drop_frame) == (NTSC_FILM, False)
    assert recording.start_s == Fraction(2_191_661_476, 48_000)
    assert np.array_equal(heard(recording), heard(opened(path, channel="2")))
    assert recording.metering.out_of_phase_share is None
