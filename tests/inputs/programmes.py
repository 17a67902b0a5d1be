"""Files with what a programme's delivery has: several streams, timecode, track names."""

import struct

import av
import numpy as np

from dubjudge.audio.recording import open_recording
from tests.inputs.media import RATE, pcm_file


def opened(path, **choice):
    return open_recording(path, role="dub", **choice)


def heard(recording):
    return np.concatenate(list(recording.blocks()))


def tone(seconds, dbfs, hz=1000.0, rate=RATE, phase=0.0):
    time = np.arange(round(seconds * rate)) / rate
    return 10 ** (dbfs / 20) * np.sin(2 * np.pi * hz * time + phase)


def wav(folder, *channels, container="WAV", rate=RATE, chunks=(), name="track.wav"):
    """Float PCM, with any further chunks after the sound. WAVEX labels six channels as 5.1."""
    data = pcm_file(np.stack(channels, axis=1), container, "FLOAT", rate)
    for chunk, body in chunks:
        data += struct.pack("<4sI", chunk, len(body)) + body + b"\0" * (len(body) % 2)
    if container != "RF64":
        data = data[:4] + struct.pack("<I", len(data) - 8) + data[8:]
    (folder / name).write_bytes(data)
    return folder / name


def ixml(names=(), speed=""):
    tracks = "".join(f"<TRACK><NAME>{name}</NAME></TRACK>" for name in names)
    xml = f"<BWFXML><SPEED>{speed}</SPEED><TRACK_LIST>{tracks}</TRACK_LIST></BWFXML>"
    return b"iXML", xml.encode()


def bext(time_reference):
    return b"bext", bytes(338) + struct.pack("<Q", time_reference) + bytes(256)


def movie(path, streams, codec="pcm_s16le", frame_rate=25, timecode=None, lose=range(0)):
    """`streams` holds (tags, mono samples). Packets that start at a sample in `lose` are lost."""
    with av.open(str(path), "w") as container:
        video = container.add_stream("mpeg4", rate=frame_rate, width=32, height=32)
        if timecode:
            video.metadata["timecode"] = timecode
        sounds = [container.add_stream(codec, rate=RATE, layout="mono") for _ in streams]
        for sound, (tags, _) in zip(sounds, streams, strict=True):
            sound.metadata.update(tags)
        for _ in range(30):
            black = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
            container.mux(video.encode(black))
        container.mux(video.encode(None))
        for sound, (_, samples) in zip(sounds, streams, strict=True):
            packets = []
            for start in range(0, len(samples), 4800):
                piece = np.round(samples[None, start : start + 4800] * 32768).astype(np.int16)
                frame = av.AudioFrame.from_ndarray(piece, format="s16", layout="mono")
                frame.sample_rate, frame.pts = RATE, start
                packets += sound.encode(frame)
            container.mux([p for p in packets + sound.encode(None) if p.pts not in lose])
    return path
