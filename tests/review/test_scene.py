"""The scene's sound, and how a run remembers and finds its files."""

import os
import shutil

import numpy as np
import pytest
import requests
import soundfile

from dubjudge.audio.seeking import SeekingStream
from dubjudge.cli.main import run as run_command
from dubjudge.core.errors import InputError
from dubjudge.core.spans import Span
from dubjudge.programme.alignment import Alignment, Break
from dubjudge.programme.media import find_picture
from dubjudge.review.scene import TrackSound
from dubjudge.store.run import Run
from tests.review.browsing import serve_here
from tests.review.episodes import publish_film
from tests.review.films import PAL, RATE_HZ, number_in, write_film
from tests.store import builders


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "aac"), ("a.mkv", "flac"), ("a.mxf", "pcm_s24le"), ("a.ts", "ac3")],
)
def test_a_seek_gives_the_sound_that_an_audit_reads(tmp_path, name, codec):
    stream = SeekingStream(write_film(tmp_path / name, PAL, 4, "mpeg2video", codec), None, "")
    whole = np.concatenate(list(stream.blocks(RATE_HZ)))
    stream = SeekingStream(stream.path, None, "")
    for start in (0, 130_000):
        assert np.abs(stream.stretch(start, start + 9600) - whole[start:][:9600]).max() < 0.01
    assert not stream.stretch(-200, 0).any()
    assert not stream.stretch(9 * RATE_HZ, 10 * RATE_HZ).any()


def test_offset_drift_and_breaks_are_taken_out_of_the_chosen_channel(tmp_path):
    alignment = Alignment(0.5, 25 / 24, (Break(2.0, 0.3),))
    track = np.zeros((6 * 44_100, 2))
    for time_s in (1.0, 3.0):
        track[round(alignment.in_dub(Span(time_s, time_s)).start_s * 44_100), 1] = 0.5
    track[:, 0] = 0.9
    soundfile.write(tmp_path / "dub.wav", track, 44_100)
    sound = TrackSound(tmp_path / "dub.wav", None, "2", alignment).read(Span(0, 4))
    halves = sound[:, 0].reshape(2, -1)
    assert list(halves.argmax(axis=1)) == pytest.approx([RATE_HZ] * 2, abs=2)


def test_files_are_found_after_moving_with_the_run_but_not_once_overwritten(tmp_path):
    publish_film(tmp_path / "job", PAL, 5, codec="mpeg4")
    os.utime(tmp_path / "job/a.wav", (0, 0))

    def lost_tracks(run):
        with serve_here(run) as url:
            edition = {"edition": requests.get(f"{url}api/run").json()["edition"]}
            beyond = requests.get(f"{url}api/reel", edition | {"number": 11, "size": 0})
            assert beyond.text == "number must be a whole number under 11."
            return requests.get(f"{url}api/screening", edition).json()["lost_tracks"]

    assert lost_tracks(tmp_path / "job/run") == ["a.wav"]
    moved = shutil.move(tmp_path / "job", tmp_path / "archive")
    assert lost_tracks(moved / "run") == []
    with Run.open(moved / "run") as run, pytest.raises(InputError, match=r"film\.mov has moved"):
        find_picture(run, within=moved / "run")


def test_a_video_with_a_leader_is_placed_by_its_timecode(tmp_path):
    film = write_film(tmp_path / "film.mov", PAL, 3, timecode="09:59:58:00")
    folder = builders.publish(tmp_path / "run", clock={"rate": "25", "start_s": "36000"})
    with Run.open(folder) as run:
        assert find_picture(run) is None
        assert number_in(find_picture(run, film).still_jpeg(0.4, 256)) == 60


def test_a_wrong_video_is_refused_before_any_work(tmp_path, capsys):
    sound = tmp_path / "sound.wav"
    soundfile.write(sound, np.zeros(RATE_HZ), RATE_HZ)
    run = builders.publish(tmp_path / "run")
    for command in (["review", run], ["audit", sound, sound, "--out", tmp_path / "new"]):
        assert run_command([*map(str, command), "--video", str(sound)]) == 2
        assert "sound.wav: the file has no picture" in capsys.readouterr().err
    assert not (tmp_path / "new").exists()
