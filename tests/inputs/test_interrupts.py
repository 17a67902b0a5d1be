"""Ctrl-C at each of the moments when a decoder is reading through Python."""

import io
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal

from dubjudge.audio.decode import load_clip
from dubjudge.audio.interrupts import uninterrupted_steps
from dubjudge.audio.seeking import SeekingStream
from dubjudge.audio.video import FrameReader
from dubjudge.faults import sustained
from dubjudge.faults.recipe import CleanTake
from tests.inputs.media import RATE, encode, pcm_file, syllables
from tests.inputs.programmes import heard, opened
from tests.review.films import PAL, write_film

VOICE = syllables(3)


@pytest.fixture(autouse=True)
def default_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


class Keyboard:
    """Counts the reads and seeks in every file, and presses Ctrl-C in one of them."""

    def __init__(self, monkeypatch, path):
        self.calls, self.press_at = 0, None
        data, keyboard = path.read_bytes(), self

        def counted(method):
            def call(*arguments):
                keyboard.calls += 1
                if keyboard.calls == keyboard.press_at:
                    signal.raise_signal(signal.SIGINT)
                return method(*arguments)

            return call

        names = ("read", "readinto", "seek")
        file = type("File", (io.BytesIO,), {x: counted(getattr(io.BytesIO, x)) for x in names})
        real = Path.open
        monkeypatch.setattr(
            Path, "open", lambda p, *a, **k: file(data) if p == path else real(p, *a, **k)
        )


def track(path):
    return heard(opened(path))


def stretch(path):
    return SeekingStream(path, None, "").stretch(2 * RATE, 3 * RATE)


def frames(path):
    with closing(FrameReader(path)) as reader:
        return reader.jpegs(range(20, 24), 64)


def assert_stops_at_every_moment(read, path, monkeypatch, capfd):
    keyboard = Keyboard(monkeypatch, path)
    read(path)
    for moment in range(1, keyboard.calls + 1):
        keyboard.calls, keyboard.press_at = 0, moment
        with pytest.raises(KeyboardInterrupt):
            read(path)
    assert capfd.readouterr() == ("", "")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("read", [load_clip, track, stretch])
@pytest.mark.parametrize(("name", "codec"), [("a.wav", "pcm_s16le"), ("a.flac", "flac")])
def test_sound(name, codec, read, tmp_path, monkeypatch, capfd):
    assert_stops_at_every_moment(read, encode(tmp_path / name, VOICE, codec), monkeypatch, capfd)


def test_picture(tmp_path, monkeypatch, capfd):
    film = write_film(tmp_path / "a.mov", PAL, 1, "prores_ks")
    assert_stops_at_every_moment(frames, film, monkeypatch, capfd)


def test_a_fault_made_by_a_codec(monkeypatch, capfd):
    class File(io.BytesIO):
        def read(self, *size):
            signal.raise_signal(signal.SIGINT)
            return super().read(*size)

    monkeypatch.setattr(sustained, "io", SimpleNamespace(BytesIO=File))
    with pytest.raises(KeyboardInterrupt):
        sustained.through_codec(CleanTake(VOICE, RATE, ()), "libopus", 16_000, 12_000)
    assert capfd.readouterr() == ("", "")


def test_a_program_s_own_handler_is_called_and_the_sound_is_whole(tmp_path, monkeypatch):
    path, pressed = encode(tmp_path / "a.flac", VOICE, "flac"), []
    signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    keyboard = Keyboard(monkeypatch, path)
    load_clip(path)
    keyboard.calls, keyboard.press_at = 0, keyboard.calls
    assert_array_equal(load_clip(path).samples, VOICE)
    assert pressed == [signal.SIGINT]


def test_other_threads_decode_too():
    with ThreadPoolExecutor() as pool:
        assert_array_equal(pool.submit(load_clip, pcm_file(VOICE)).result().samples, VOICE)


def test_an_error_that_was_fetched_ahead_waits_its_turn():
    steps = uninterrupted_steps((6 // n for n in (3, 2, 0)), at_once=8)
    assert (next(steps), next(steps)) == (2, 3)
    with pytest.raises(ZeroDivisionError):
        next(steps)
