"""A whole programme's dialogue, read in blocks or windows and never held in memory."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import tee
from pathlib import Path

import numpy as np

from dubjudge.audio.clip import Clip, Samples
from dubjudge.audio.decoders import Block
from dubjudge.audio.downmix import ChannelLayout, ChannelSurvey, Mix, single_channel
from dubjudge.audio.metering import Meter, Metering, hop_frames
from dubjudge.audio.resample import resampled_blocks
from dubjudge.audio.stream import AudioStream
from dubjudge.core.files import printable
from dubjudge.core.spans import Seconds, Span, to_samples

# Whole hops of the meter, and just under the two seconds that the downmix examines at a time.
_HOPS_PER_BLOCK = 19


def open_recording(
    path: str | os.PathLike[str],
    *,
    stream: str | None = None,
    channel: str | None = None,
    role: str,
) -> "Recording":
    """Read the header, and the sound too if more than two channels leave the choice open.

    `role` is "source" or "dub", and names the options in errors.
    """
    return Recording(AudioStream(Path(path), stream, f"--{role}-stream"), channel, role)


class Recording:
    def __init__(self, stream: AudioStream, channel: str | None, role: str) -> None:
        self.path, self.name = stream.path, printable(stream.path)
        self.rate_hz, self.channels = stream.rate_hz, stream.channels
        self.frame_rate, self.drop_frame = stream.tags.frame_rate, stream.tags.drop_frame
        # Real seconds from 00:00:00:00 to the first sample.
        self.start_s = stream.tags.start_s
        self._stream = stream
        self._block_frames = _HOPS_PER_BLOCK * hop_frames(self.rate_hz)
        self._layout = ChannelLayout(stream.tags, self.name, f"--{role}-channel")
        # The loudspeaker of each channel, such as "L", or "" where the file does not say.
        self.speakers = self._layout.speakers
        self._is_open_choice = channel is None and self.channels > 2
        self._is_chosen = channel is not None
        if channel is not None:
            self._candidates = self._layout.chosen(channel)
        else:
            self._candidates = self._layout.pair if self.channels > 2 else [0, 1][: self.channels]
        if self._is_open_choice:
            _ = self._choice  # so that a question is asked now

    @property
    def duration_s(self) -> Seconds:
        return self._count_frames() / self.rate_hz

    @property
    def notes(self) -> tuple[str, ...]:
        """How the file was read. May take a pass, if none has been made yet."""
        notes = [*self._stream.notes, self._choice[1]]
        self._count_frames()
        if gap_s := self._stream.gap_frames / self.rate_hz:
            notes.append(f"Gaps in its timestamps, {gap_s:.2f} s in all, were read as silence.")
        return tuple(note for note in notes if note)

    @property
    def metering(self) -> Metering:
        """Of every channel of the stream, whichever hold the dialogue."""
        return self._measured[0]

    def blocks(self) -> Iterator[Samples]:
        """The mono dialogue from its start."""
        yield from map(self._choice[0].of, self._stream.blocks(self._block_frames))

    def blocks_at(self, rate_hz: int, block_s: Seconds) -> Iterator[Samples]:
        return resampled_blocks(self.blocks(), self.rate_hz, rate_hz, block_s)

    def windows(self, spans: Iterable[Span]) -> Iterator[Clip]:
        """A clip per span, padded with zeros outside the track. Spans come in order of start."""
        mix = self._choice[0]
        wanted, to_read = tee(self._ranges(spans))
        inside = ((max(start, 0), max(end, 0)) for start, end in to_read)
        found = self._stream.slices(inside) if self._stream.seekable else self._rolled(inside)
        for (start, end), block in zip(wanted, found, strict=True):
            samples = np.zeros(end - start, np.float32)
            samples[max(-start, 0) :][: len(block)] = mix.of(block)
            yield Clip(samples, self.rate_hz, self.name)

    def _ranges(self, spans: Iterable[Span]) -> Iterator[tuple[int, int]]:
        latest = 0
        for span in spans:
            start = to_samples(span.start_s, self.rate_hz)
            if max(start, 0) < latest or span.duration_s < 0:
                raise ValueError(f"Spans must run forwards, in order of start; {span} does not.")
            latest = max(start, 0)
            yield start, start + to_samples(span.duration_s, self.rate_hz)

    def _rolled(self, ranges: Iterable[tuple[int, int]]) -> Iterator[Block]:
        """Each range's frames, in one pass that keeps only the blocks still wanted."""
        blocks = self._stream.blocks(self._block_frames)
        held: deque[tuple[int, Block]] = deque()
        reached = 0
        for start, end in ranges:
            while held and held[0][0] + len(held[0][1]) <= start:
                held.popleft()
            while reached < end and (block := next(blocks, None)) is not None:
                if reached + len(block) > start:
                    held.append((reached, block))
                reached += len(block)
            parts = [block[max(start - at, 0) : end - at] for at, block in held if at < end]
            yield np.concatenate(parts) if parts else np.zeros((0, self.channels), np.float32)

    def _count_frames(self) -> int:
        if self._stream.frames is None:
            # Several channels will be metered anyway, so one pass does both.
            _ = self._measured if self.channels > 1 else deque(self.blocks(), maxlen=0)
        assert self._stream.frames is not None
        return self._stream.frames

    @cached_property
    def _measured(self) -> tuple[Metering, ChannelSurvey]:
        meter = Meter(self.rate_hz, self.speakers, self._layout.pair)
        survey = ChannelSurvey(self.rate_hz, self.channels, self._candidates)
        for block in self._stream.blocks(self._block_frames):
            rows = np.ascontiguousarray(block.T)
            meter.add(rows)
            survey.add(rows)
            if self._is_open_choice:
                self._layout.refuse_if_unclear(survey)
        return meter.result(), survey

    @cached_property
    def _choice(self) -> tuple[Mix, str | None]:
        """The mix, and a note on it if it is not the obvious one."""
        if self._is_open_choice:
            return self._layout.of_many(self._measured[1])
        if len(self._candidates) == 1:
            return single_channel(self._candidates[0], self.channels), None
        mix = self._measured[1].mix(keep_all=self._is_chosen)
        return mix, None if self._is_chosen else self._layout.stereo_note(mix)
