"""Stretches of time."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

Seconds = float
Decibels = float
Hertz = float


class Span(NamedTuple):
    """From `start_s` to `end_s`."""

    start_s: Seconds
    end_s: Seconds

    @property
    def duration_s(self) -> Seconds:
        return self.end_s - self.start_s

    @property
    def middle_s(self) -> Seconds:
        return (self.start_s + self.end_s) / 2

    def shifted(self, by_s: Seconds) -> "Span":
        return Span(self.start_s + by_s, self.end_s + by_s)

    def padded(self, before_s: Seconds, after_s: Seconds) -> "Span":
        return Span(self.start_s - before_s, self.end_s + after_s)

    def clipped_to(self, bounds: "Span") -> "Span":
        return Span(*(min(max(edge_s, bounds.start_s), bounds.end_s) for edge_s in self))

    def overlap_s(self, other: "Span") -> Seconds:
        return max(0.0, min(self.end_s, other.end_s) - max(self.start_s, other.start_s))


def to_samples(time_s: Seconds, rate_hz: int) -> int:
    """The one conversion from seconds to a sample index."""
    return round(time_s * rate_hz)


def merge_spans(spans: Iterable[Span], max_gap_s: Seconds = 0.0) -> list[Span]:
    """Sort the spans and join those that lie at most `max_gap_s` apart."""
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start_s - merged[-1].end_s <= max_gap_s:
            merged[-1] = Span(merged[-1].start_s, max(merged[-1].end_s, span.end_s))
        else:
            merged.append(span)
    return merged


def gaps_between(spans: Iterable[Span]) -> list[Span]:
    """The stretches that separate the spans."""
    ordered = merge_spans(spans)
    return [Span(a.end_s, b.start_s) for a, b in pairwise(ordered)]


def extent_of(spans: Iterable[Span]) -> Span:
    """From the earliest start to the latest end."""
    starts_s, ends_s = zip(*spans, strict=True)
    return Span(min(starts_s), max(ends_s))


def total_s(spans: Iterable[Span]) -> Seconds:
    return sum(span.duration_s for span in spans)
