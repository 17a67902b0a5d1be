"""Each side's sound over the whole episode, on the source's clock, a few seconds at a time."""

import io
import statistics
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dubjudge.audio.decoders import Block
from dubjudge.audio.downmix import ChannelLayout
from dubjudge.audio.interrupts import uninterrupted
from dubjudge.audio.seeking import SeekingStream
from dubjudge.core.audit import AuditLine
from dubjudge.core.excerpts import Excerpt
from dubjudge.core.files import printable
from dubjudge.core.spans import Span, to_samples
from dubjudge.programme.alignment import Alignment
from dubjudge.store.run import Run

RATE_HZ = 48_000
# Chunks are sent at this gain, so that channels which add up past full scale do not clip.
GAIN = 0.25
# Left and right. Surrounds are 3 dB down, and the LFE is left out, as in any fold-down.
_PANS = {"L": (1, 0), "R": (0, 1), "LFE": (0, 0), "Lc": (1, 0), "Rc": (0, 1)}
_PANS_OF_SURROUNDS = {"Ls": (0.7, 0), "Lb": (0.7, 0), "Rs": (0, 0.7), "Rb": (0, 0.7)}
_RESAMPLER_MARGIN_S = 0.02
# Where a sync break is taken out, the splice must not click.
_SPLICE_S = 0.005
# A line's clip may reach this far beyond its cue.
_CLIP_REACH_S = 10.0
_LEVEL_LINES = 60


class TrackSound:
    """From the delivered file, with the offset, drift and breaks that the audit found taken out."""

    def __init__(
        self, path: Path, stream: str | None, channel: str | None, alignment: Alignment
    ) -> None:
        self._stream, self._alignment = SeekingStream(path, stream, ""), alignment
        layout = ChannelLayout(self._stream.tags, printable(path), "")
        if channel is None:
            pans = _PANS | _PANS_OF_SURROUNDS
            self._pans = np.array([pans.get(each, (1, 1)) for each in layout.speakers], np.float32)
        else:
            chosen = layout.chosen(channel)
            self._pans = np.zeros((self._stream.channels, 2), np.float32)
            self._pans[chosen] = 1 / len(chosen)

    def read(self, span: Span) -> Block:
        sound = _silence(span)
        ramp = np.linspace(0, 1, to_samples(_SPLICE_S, RATE_HZ), dtype=np.float32)[:, None]
        for piece in self._alignment.pieces_of(span):
            start, end = (to_samples(edge_s - span.start_s, RATE_HZ) for edge_s in piece)
            part = self._aligned(piece)[: end - start]
            if start > 0:
                part[: len(ramp)] *= ramp[: len(part)]
            if end < len(sound):
                part[::-1][: len(ramp)] *= ramp[: len(part)]
            _add(sound, part, start)
        return sound

    def _aligned(self, piece: Span) -> Block:
        rate_hz = self._stream.rate_hz
        in_file = self._alignment.in_dub(piece.padded(_RESAMPLER_MARGIN_S, _RESAMPLER_MARGIN_S))
        block = self._stream.stretch(*(round(edge_s * rate_hz) for edge_s in in_file))
        fitted = _resampled(block @ self._pans, rate_hz * self._alignment.stretch)
        return fitted[to_samples(_RESAMPLER_MARGIN_S, RATE_HZ) :]


class ClipSound:
    """From the clips that the run keeps, so it needs no file, and is silent between the lines."""

    def __init__(self, run: Run, dub: int | None, lines: Sequence[AuditLine]) -> None:
        """A `dub` of None is the source."""
        self._run, self._dub, self._lines = run, dub, lines

    def read(self, span: Span) -> Block:
        sound = _silence(span)
        for line in self._lines:
            if not span.overlap_s(Span(line.start_s - _CLIP_REACH_S, line.end_s + _CLIP_REACH_S)):
                continue
            reference, own = self._excerpts(line)
            if reference is None or own is None:
                continue
            if span.overlap_s(Span(reference.start_s, reference.start_s + own.duration_s)):
                clip = self._run.clip(own.digest)
                start = round((reference.start_s - span.start_s) * RATE_HZ)
                _add(sound, _resampled(clip.samples[:, None], clip.rate_hz), start)
        return sound

    def speech_level_dbfs(self) -> float | None:
        """The usual line's. One gain then serves the side, and a level jump stays audible."""
        lines = self._lines[:: 1 + len(self._lines) // _LEVEL_LINES]
        levels = [own.speech_level_dbfs for _, own in map(self._excerpts, lines) if own]
        known = [level for level in levels if level is not None]
        return statistics.median(known) if known else None

    def _excerpts(self, line: AuditLine) -> tuple[Excerpt | None, Excerpt | None]:
        if (playback := self._run.playback(self._dub or 0, line.id)) is None:
            return None, None
        return playback.reference, playback.reference if self._dub is None else playback.dub


def as_flac(sound: Block) -> bytes:
    import soundfile

    file = io.BytesIO()
    with uninterrupted():
        soundfile.write(
            file, np.clip(sound * GAIN, -1, 1), RATE_HZ, format="FLAC", subtype="PCM_24"
        )
    return file.getvalue()


def _silence(span: Span) -> Block:
    return np.zeros((to_samples(span.duration_s, RATE_HZ), 2), np.float32)


def _add(sound: Block, part: Block, start: int) -> None:
    part = part[max(-start, 0) : max(len(sound) - start, 0)]
    sound[max(start, 0) :][: len(part)] += part


def _resampled(block: Block, rate_hz: float) -> Block:
    import soxr

    return block if rate_hz == RATE_HZ else soxr.resample(block, rate_hz, RATE_HZ)
