"""Small media files, made in memory."""

import io

import av
import numpy as np
import soundfile

RATE = 48_000


def syllables(seconds=2.0, rate=RATE, pitch_hz=120.0, phase=0.0):
    """Voiced bursts at a speaking pace, on the 16-bit grid."""
    time = np.arange(round(seconds * rate)) / rate
    voice = sum(np.sin(2 * np.pi * pitch_hz * k * time) / k for k in range(1, 25))
    envelope = np.maximum(np.sin(2 * np.pi * 3.1 * time + phase), 0)
    return (np.round(voice * envelope * 6000) / 32768).astype(np.float32)


def pcm_file(samples, container="WAV", subtype="PCM_16", rate=RATE, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=container, **options)
    return file.getvalue()


def encode(path, samples, codec, *, rate=RATE, picture=False, delay_s=0.0, options=None):
    """Write (frames,) or (frames, channels) floats with FFmpeg, and return the path."""
    with av.open(str(path), "w", options=options or {}) as container:
        if picture:
            video = container.add_stream("mpeg4", rate=25, width=32, height=32)
        if samples is not None:
            ints = np.round(samples.reshape(len(samples), -1) * 32768).astype(np.int16)
            layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}[ints.shape[1]]
            sound = container.add_stream(codec, rate=rate, layout=layout)
            for start in range(0, len(ints), 4800):
                piece = ints[start : start + 4800].reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(piece, format="s16", layout=layout)
                frame.sample_rate, frame.pts = rate, start + round(delay_s * rate)
                container.mux(sound.encode(frame))
            container.mux(sound.encode(None))
        if picture:
            for _ in range(25):
                black = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
                container.mux(video.encode(black))
            container.mux(video.encode(None))
    return path
