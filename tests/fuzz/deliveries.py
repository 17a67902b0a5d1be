"""Small videos with what a delivery has: two languages, timecode and subtitles."""

import io
from fractions import Fraction

import av
import numpy as np

from tests.inputs.media import RATE, syllables

# The picture's codec and the sound's.
CODECS = {
    "mkv": ("mpeg4", "flac"),
    "mp4": ("mpeg4", "aac"),
    "mov": ("prores_ks", "pcm_s24le"),
    "mxf": ("mpeg2video", "pcm_s16le"),
    "ts": ("mpeg2video", "ac3"),
    "mpg": ("mpeg2video", "mp2"),
}
SUBTITLES = {
    "srt": "1\n00:00:00,040 --> 00:00:00,200\n<i>Hola,</i> señor.\n",
    "vtt": "WEBVTT\n\n00:00.040 --> 00:00.200\n<v Ana>Hola, señor.\n",
    "ass": """[Script Info]
ScriptType: v4.00+

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:00.04,0:00:00.20,Default,Ana,0,0,0,,{\\i1}Hola,\\Nseñor.
""",
}


def delivery(path, subtitles=None, size=(64, 48), rate=25):
    """A quarter of a second. `subtitles` is the text of a subtitle file."""
    picture_codec, sound_codec = CODECS[path.suffix[1:]]
    with av.open(str(path), "w", options={"fflags": "+bitexact"}) as container:
        container.metadata["timecode"] = "10:00:00:00"
        picture = container.add_stream(picture_codec, rate=rate, width=size[0], height=size[1])
        picture.pix_fmt = "yuv422p10le" if picture_codec == "prores_ks" else "yuv420p"
        sounds = [container.add_stream(sound_codec, rate=RATE, layout="mono") for _ in range(2)]
        packets = []
        if subtitles:
            with av.open(io.BytesIO(subtitles.encode())) as text:
                track = container.add_stream_from_template(text.streams[0])
                track.metadata["language"] = "spa"
                packets = [packet for packet in text.demux() if packet.size]
                for packet in packets:
                    packet.stream = track
        for number in range(6):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 40 * number, np.uint8))
            frame.pts = number
            packets += picture.encode(frame)
        for sound, language in zip(sounds, ("eng", "spa"), strict=True):
            sound.metadata["language"] = language
            frame = av.AudioFrame.from_ndarray(syllables(0.24)[None], "flt", "mono")
            frame.sample_rate, frame.pts, frame.time_base = RATE, 0, Fraction(1, RATE)
            packets += [*sound.encode(frame), *sound.encode(None)]
        packets += picture.encode(None)
        container.mux(sorted(packets, key=lambda each: (each.dts or 0) * each.time_base))
    return path
