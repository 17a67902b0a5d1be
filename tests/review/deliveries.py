"""Files as a coordinator would get them, made from the example clips."""

import av
import numpy as np
import soundfile
import soxr

from tests.review.episodes import example

RATE_HZ = 16_000
SCRIPT = "Prometiste dejarme las llaves. Dime por qué la puerta sigue cerrada."


def write_track(path, clip="keys.en"):
    """One line, a second into the track."""
    line = example(clip)
    samples = soxr.resample(line.samples, line.rate_hz, RATE_HZ)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.pad(samples, (RATE_HZ, 8 * RATE_HZ - len(samples))), RATE_HZ)


def write_text(path, text=SCRIPT):
    path.write_text(f"1\n00:00:01,000 --> 00:00:06,500\n{text}\n", "utf-8")


def write_episode(folder):
    """The dub runs through its pauses, and has a click."""
    write_track(folder / "ep1.en.wav")
    write_track(folder / "ep1.es.wav", "keys.a.es")
    write_text(folder / "ep1.es.srt")


def write_streams(path, *tags):
    """A second of silence for each (language, title)."""
    with av.open(str(path), "w") as container:
        streams = [container.add_stream("flac", rate=RATE_HZ, layout="mono") for _ in tags]
        for stream, (language, title) in zip(streams, tags, strict=True):
            stream.metadata.update(language=language, title=title)
        for stream in streams:
            frame = av.AudioFrame.from_ndarray(np.zeros((1, RATE_HZ), np.int16), "s16", "mono")
            frame.sample_rate, frame.pts = RATE_HZ, 0
            container.mux([*stream.encode(frame), *stream.encode()])
