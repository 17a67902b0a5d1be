"""A mix's dialogue, read like a track: the mix less what it shares with another."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from dubjudge.audio.clip import Clip, Samples
from dubjudge.audio.recording import Recording
from dubjudge.audio.resample import resample
from dubjudge.core.spans import Span, to_samples, total_s
from dubjudge.evidence.separation import BLOCK_S, CONTEXT_S, remove_shared
from dubjudge.programme.bed import BED_WITHIN_DB, SharedBed, Sketch, find_shared_bed, missing_beds
from dubjudge.programme.lines import Dub

# Of a window. With less of its bed found in the other track, it is heard as the mix that it is.
MIN_SHARED_SHARE = 0.6
# A dub that is this much quieter than its source between the words is a dialogue stem.
STEM_DB = 15.0
# What lies this near under the speech, even at its quietest, is more than the tone of a room.
LOUD_BED_DB = 30.0


@dataclass(frozen=True)
class Dialogue:
    """`other` is the other language's mix, or the music and effects stem."""

    recording: Recording
    other: Recording
    bed: SharedBed

    def is_heard_alone(self, span: Span) -> bool:
        return self.bed.share_of(span) >= MIN_SHARED_SHARE

    def blocks(self, rate_hz: int) -> Iterator[Samples]:
        """The whole of it, from its start."""
        duration_s = self.recording.duration_s
        edges_s = [*np.arange(0, duration_s, BLOCK_S).tolist(), duration_s]
        spans = [Span(*edges) for edges in pairwise(edges_s)]
        return (clip.samples for clip in self._windows(spans, [True] * len(spans), rate_hz))

    def windows(
        self, spans: Iterable[Span], wanted: Sequence[bool] | None = None
    ) -> Iterator[Clip]:
        """Each clip keeps its `mix`. One that is not `wanted` is that mix alone."""
        spans = list(spans)
        return self._windows(spans, wanted or [True] * len(spans), self.recording.rate_hz)

    def _windows(self, spans: list[Span], wanted: Sequence[bool], rate_hz: int) -> Iterator[Clip]:
        import soxr

        alignment, context = self.bed.alignment, to_samples(CONTEXT_S, rate_hz)
        padded = [span.padded(CONTEXT_S, CONTEXT_S) for span in spans]
        pieces = [alignment.pieces_of(span) for span in padded]
        others = in_any_order(self.other, [alignment.in_dub(p) for own in pieces for p in own])
        mixes = in_any_order(self.recording, padded)
        for span, mix, own, is_wanted in zip(spans, mixes, pieces, wanted, strict=True):
            samples, theirs = (
                resample(mix.samples, mix.rate_hz, rate_hz),
                [next(others) for _ in own],
            )
            inside = slice(context, context + to_samples(span.duration_s, rate_hz))
            clip = replace(mix, samples=samples[inside], rate_hz=rate_hz)
            if not is_wanted:
                yield clip
                continue
            other = np.zeros_like(samples)
            for piece, their in zip(own, theirs, strict=True):
                moved = soxr.resample(their.samples, their.rate_hz * alignment.stretch, rate_hz)
                room = other[to_samples(piece.start_s - own[0].start_s, rate_hz) :][: len(moved)]
                room[:] = moved[: len(room)]
            dialogue = remove_shared(samples, other, rate_hz)
            yield replace(clip, samples=dialogue[inside], mix=clip.samples)


@dataclass(frozen=True)
class Mixes:
    """What the source, each dub and the music and effects stem have in common."""

    source: Recording
    dubs: Sequence[Recording]
    me: Recording | None
    source_sketch: Sketch
    dub_sketches: Sequence[Sketch]
    beds: Sequence[SharedBed | None]  # from the source to each dub
    # From the source and then each dub to the stem.
    stem_beds: Sequence[SharedBed | None]

    @classmethod
    def of(cls, source: Recording, dubs: Sequence[Recording], me: Recording | None) -> "Mixes":
        original, *others = sketches = [Sketch.of(each) for each in (source, *dubs)]
        stem = Sketch.of(me) if me else None
        beds = [find_shared_bed(original, other) for other in others]
        stem_beds = [find_shared_bed(each, stem) if stem else None for each in sketches]
        return cls(source, dubs, me, original, others, beds, stem_beds)

    def source_dialogue(self) -> Dialogue | None:
        if self.me and self.stem_beds[0]:
            return Dialogue(self.source, self.me, self.stem_beds[0])
        shared = [
            Dialogue(self.source, d, bed)
            for d, bed in zip(self.dubs, self.beds, strict=True)
            if bed
        ]
        return max(shared, key=lambda each: round(total_s(each.bed.spans), -1), default=None)

    def dub_dialogue(self, index: int) -> Dialogue | None:
        if self.me and (bed := self.stem_beds[1 + index]):
            return Dialogue(self.dubs[index], self.me, bed)
        bed = self.beds[index]
        return Dialogue(self.dubs[index], self.source, bed.inverted()) if bed else None

    def described(self, dub: Dub, index: int) -> Dub:
        """With how its dialogue was heard, and where its bed is missing."""
        source, own, bed = self.source_sketch, self.dub_sketches[index], self.beds[index]
        if self.me and not self.stem_beds[1 + index]:
            dub = dub.noting(f"{self.me.name} was not found under this dub, so it was not used.")
        if dialogue := self.dub_dialogue(index):
            how = self.me.name if self.me is dialogue.other else "what it shares with the source"
            dub = dub.noting(f"It is a mix. Its dialogue was heard with {how} taken out.")
        if (
            bed is None
            and source.usual_floor_db > -BED_WITHIN_DB
            and source.usual_floor_db - own.usual_floor_db > STEM_DB
        ):
            return dub.noting(
                "The source has music or effects that the dub lacks throughout. If the dub is "
                "meant to be a full mix, its bed is missing."
            )
        if dialogue is None and min(source.usual_floor_db, own.usual_floor_db) > -LOUD_BED_DB:
            return dub.noting(
                "No music or effects were found that it shares with the source, so its dialogue "
                "was heard with whatever lies under it. Its own stem, as --me, would be taken out."
            )
        missing = missing_beds(source, own, bed) if bed else ()
        return replace(dub, findings=(*dub.findings, *missing))


def in_any_order(recording: Recording, spans: Sequence[Span]) -> Iterator[Clip]:
    """A track is read forwards, and a break in sync can set a span before the one ahead of it."""
    starts_s = list(accumulate((span.start_s for span in reversed(spans)), min))[::-1]
    wider = [Span(start_s, span.end_s) for start_s, span in zip(starts_s, spans, strict=True)]
    for span, read, clip in zip(spans, wider, recording.windows(wider), strict=True):
        skipped = to_samples(span.start_s - read.start_s, clip.rate_hz)
        yield replace(clip, samples=clip.samples[skipped:])
