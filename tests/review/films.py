"""Videos whose frames show their own number, and sound whose pitch tells the same number."""

from fractions import Fraction

import av
import numpy as np

RATE_HZ = 48_000
FILM, PAL = Fraction(24000, 1001), Fraction(25)
BITS = 16
# Frame N sounds at LOWEST_HZ + STEP_HZ * (N % TONES).
LOWEST_HZ, STEP_HZ, TONES = 1500, 120, 50
PIXEL_FORMATS = {"prores_ks": "yuv422p10le", "dnxhd": "yuv422p"}


def numbered_frame(number, width=256, height=144):
    """A bar per bit, the lowest on the left, over a band of orange."""
    bits = (number >> (np.arange(width) * BITS // width)) & 1
    pixels = np.empty((height, width, 3), np.uint8)
    pixels[:] = (255 * bits)[:, None]
    pixels[3 * height // 4 :] = (230, 120, 20)
    return pixels


def pixels_of(jpeg):
    (frame,) = av.CodecContext.create("mjpeg", "r").decode(av.Packet(jpeg))
    return frame.to_ndarray(format="rgb24")


def number_in(jpeg):
    row = pixels_of(jpeg)[8, :, 1]
    return sum(int(row[int((bit + 0.5) * len(row) / BITS)] > 128) << bit for bit in range(BITS))


def numbered_sound(fps, duration_s, peak=0.2, late_s=0.0, rate_hz=RATE_HZ):
    frames = np.floor((np.arange(round(duration_s * rate_hz)) / rate_hz - late_s) * float(fps))
    phase = 2 * np.pi * np.cumsum(LOWEST_HZ + STEP_HZ * (frames % TONES)) / rate_hz
    return (peak * np.sin(phase)).astype(np.float32)


def write_film(path, fps, duration_s, codec="mpeg4", sound=None, timecode=None, size=(256, 144)):
    """`sound` names the codec of a sound track, if it is to have one."""
    with av.open(str(path), "w") as container:
        if timecode:
            container.metadata["timecode"] = timecode
        picture = container.add_stream(codec, rate=fps)
        picture.width, picture.height = size
        picture.pix_fmt = PIXEL_FORMATS.get(codec, "yuv420p")
        if codec in ("mpeg4", "mpeg2video"):  # long groups, with frames out of order
            picture.codec_context.gop_size, picture.codec_context.max_b_frames = 48, 2
        track = sound and container.add_stream(sound, rate=RATE_HZ, layout="mono")
        samples = numbered_sound(fps, duration_s)[None]
        for number in range(round(duration_s * fps)):
            frame = av.VideoFrame.from_ndarray(numbered_frame(number, *size), format="rgb24")
            frame.pts = number
            container.mux(picture.encode(frame))
            start, end = (round(n * RATE_HZ / fps) for n in (number, number + 1))
            if track and start < samples.size:
                block = av.AudioFrame.from_ndarray(samples[:, start:end], "flt", "mono")
                block.sample_rate, block.pts = RATE_HZ, start
                container.mux(track.encode(block))
        for stream in filter(None, (picture, track)):
            container.mux(stream.encode())
    return path
