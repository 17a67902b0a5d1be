"""Any stretch of a track at once, for listening.

A seek in a compressed file is only as exact as its timestamps, so measurements never use this.
"""

import math
from itertools import chain

import numpy as np

from dubjudge.audio import decoders
from dubjudge.audio.decoders import Block, UnusableAudioError
from dubjudge.audio.interrupts import uninterrupted
from dubjudge.audio.stream import AudioStream

# A decoder needs some packets to settle, and some containers land late.
_RUN_UP_S = 1.0


class SeekingStream(AudioStream):
    def stretch(self, start: int, end: int) -> Block:
        """These frames, with silence where the track has none."""
        block = np.zeros((end - start, self.channels), np.float32)
        if end > 0:
            inside = max(start, 0), end
            at, found = (
                (inside[0], next(self.slices([inside]))) if self.seekable else self._near(*inside)
            )
            found = found[max(start - at, 0) : max(end - at, 0)]
            block[max(at - start, 0) :][: len(found)] = found
        return block

    def _near(self, start: int, end: int) -> tuple[int, Block]:
        """Frames that cover the range, and where they start."""
        import av

        with self._opened() as file, decoders.open_container(file, self._framing) as container:
            stream = container.streams.audio[self.index]
            frames = decoders.decode_frames(container, stream)
            first = next(frames)
            zero_s = (first.time or 0) - self._lead_in_s
            frames = chain([first], frames)
            if (from_s := start / self.rate_hz - _RUN_UP_S) > 0:
                try:
                    with uninterrupted():
                        container.seek(math.floor((zero_s + from_s) * av.time_base))
                except av.FFmpegError as error:
                    if self.frames is not None and start >= self.frames:
                        return start, np.zeros((0, self.channels), np.float32)
                    raise UnusableAudioError(f"it cannot be read from {from_s:.0f} s") from error
                frames = decoders.decode_frames(container, stream)
            decoders.skip_other_streams(container, stream.index)
            at, blocks, reached = start, [], None
            for frame in frames:
                placed = round(((frame.time or 0) - zero_s) * self.rate_hz)
                if reached is None:
                    if placed + frame.samples <= start:
                        continue
                    at = reached = placed
                if reached >= end:
                    break
                blocks.append(decoders.to_block(frame))
                reached += frame.samples
        return at, np.concatenate(blocks or [np.zeros((0, self.channels), np.float32)])
