"""Share a track's speech among the cues, or with no cues find the lines from the speech.

Actors stray past a cue's edges, so cuts follow the gaps in the speech.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from dubjudge.audio.clip import Clip
from dubjudge.core.audit import Cue
from dubjudge.core.spans import Seconds, Span, extent_of, gaps_between, merge_spans, total_s

# Cues that share more than both of these are two people speaking at once.
CROWDED_S = 0.4
CROWDED_SHARE = 0.35
# A cue this long with others inside it is a sign or a song.
LONG_CUE_S = 15.0
# How much a second's distance from the cues' own gap counts against a gap's (log) length.
DISTANCE_COST = 2.5
LEAD_IN_S = 0.3
# Speech this near to a line is part of it; and this near, if the line would otherwise be short.
JOIN_S = (0.9, 2.0)
CUT_GRID_S = 0.1
# With no cues, a longer silence than the first ends a line, unless it is shorter than the second
# and a dub speaks right through it.
LINE_GAP_S = (0.9, 2.0)
MIN_FOUND_LINE_S = 0.25
MAX_FOUND_LINE_S = 20.0


@dataclass(frozen=True)
class Share:
    """One cue's part of a track."""

    speech: tuple[Span, ...]
    room: Span  # nothing of another line lies in here
    is_crowded: bool = False
    # Where its speech runs on into the next line's, with no gap to cut in.
    overrun: Span | None = None


@dataclass(frozen=True)
class Sharing:
    shares: list[Share]  # in the order of the cues
    uncued: list[Share]


def share_speech(
    cues: Sequence[Cue],
    speech: Sequence[Span],
    quietest_s: Callable[[Span], Seconds],
    expected_s: Sequence[Seconds] | None = None,
) -> Sharing:
    """The cues are in order. `expected_s` is how much speech each has in the source."""
    groups = _groups(cues)
    spans = [extent_of(cues[index].span for index in group) for group in groups]
    cuts_s = [_cut_s(one, following, speech, quietest_s) for one, following in pairwise(spans)]
    shares: dict[int, Share] = {}
    uncued: list[Share] = []
    rooms = (Span(*edges) for edges in pairwise([-math.inf, *cuts_s, math.inf]))
    for group, span, room in zip(groups, spans, rooms, strict=False):
        wanted_s = sum(expected_s[index] for index in group) if expected_s else 0.0
        before, own, after = _claim(span, speech_within(speech, room), wanted_s)
        core = extent_of(own) if own else span
        own_room = Span(
            (before[-1].end_s + core.start_s) / 2 if before else room.start_s,
            (core.end_s + after[0].start_s) / 2 if after else room.end_s,
        )
        uncued += _phrases(before, Span(room.start_s, own_room.start_s))
        uncued += _phrases(after, Span(own_room.end_s, room.end_s))
        if len(group) == 1:
            shares[group[0]] = Share(own, own_room)
    return Sharing([shares.get(i) or _crowded(cue, speech) for i, cue in enumerate(cues)], uncued)


def speech_within(speech: Sequence[Span], room: Span) -> tuple[Span, ...]:
    first = bisect_left(speech, room.start_s, key=lambda burst: burst.end_s)
    last = bisect_left(speech, room.end_s, key=lambda burst: burst.start_s)
    return tuple(burst.clipped_to(room) for burst in speech[first:last] if burst.overlap_s(room))


def _crowded(cue: Cue, speech: Sequence[Span]) -> Share:
    room = cue.span.padded(LEAD_IN_S, LEAD_IN_S)
    return Share(speech_within(speech, room), room, is_crowded=True)


def _groups(cues: Sequence[Cue]) -> list[list[int]]:
    """The cues that claim speech, with those that are spoken at once together."""
    groups: list[list[int]] = []
    for index, cue in enumerate(cues):
        if _is_bystander(index, cues):
            continue
        last = extent_of(cues[each].span for each in groups[-1]) if groups else None
        if last and (_are_crowded(last, cue.span) or cue.span.middle_s <= last.middle_s):
            groups[-1].append(index)
        else:
            groups.append([index])
    return groups


def _is_bystander(index: int, cues: Sequence[Cue]) -> bool:
    """A cue that lies over other lines, and would take their speech or blur their findings."""
    cue = cues[index]
    neighbours = [*cues[max(0, index - 2) : index], *cues[index + 1 : index + 3]]
    covered = [other for other in neighbours if other.text and _are_crowded(cue.span, other.span)]
    return len(covered) >= (2 if cue.text else 1) and (
        not cue.text or cue.span.duration_s > LONG_CUE_S
    )


def _are_crowded(one: Span, other: Span) -> bool:
    shorter_s, shared_s = min(one.duration_s, other.duration_s), one.overlap_s(other)
    is_inside = (
        one.start_s < other.middle_s < one.end_s or other.start_s < one.middle_s < other.end_s
    )
    return shared_s > max(CROWDED_S, CROWDED_SHARE * shorter_s) or (
        is_inside and shorter_s <= CROWDED_S
    )


def _cut_s(
    one: Span, following: Span, speech: Sequence[Span], quietest_s: Callable[[Span], Seconds]
) -> Seconds:
    between = Span(*sorted((one.end_s, following.start_s)))
    allowed = Span(one.middle_s, following.middle_s)
    edges_s = [edge_s for burst in speech_within(speech, allowed) for edge_s in burst]
    edges_s = [allowed.start_s, *edges_s, allowed.end_s]
    gaps = [
        Span(*pair) for pair in zip(edges_s[::2], edges_s[1::2], strict=True) if pair[1] > pair[0]
    ]
    unbroken_s = quietest_s(between.padded(CUT_GRID_S, CUT_GRID_S).clipped_to(allowed))

    def merit(gap: Span) -> float:
        distance_s = max(0.0, gap.start_s - between.end_s, between.start_s - gap.end_s)
        return math.log(gap.duration_s + 0.05) - DISTANCE_COST * distance_s

    gap = max([*gaps, Span(unbroken_s, unbroken_s)], key=merit)
    if gap.duration_s < 2 * LEAD_IN_S:
        return gap.middle_s
    # Late in the gap, so that a room's ring stays with the line that caused it.
    cut_s = max(min(gap.end_s, following.start_s) - LEAD_IN_S, gap.start_s + LEAD_IN_S)
    return round(cut_s / CUT_GRID_S) * CUT_GRID_S


def _claim(
    cue: Span, speech: tuple[Span, ...], wanted_s: Seconds
) -> tuple[tuple[Span, ...], tuple[Span, ...], tuple[Span, ...]]:
    """The speech before the cue's own, its own, and the speech after it."""
    first = sum(burst.end_s <= cue.start_s for burst in speech)
    last = sum(burst.start_s < cue.end_s for burst in speech)
    while True:
        own = speech[first:last]
        core = extent_of(own) if own else cue
        options = [(speech[last].start_s - core.end_s, last)] if last < len(speech) else []
        options += [(core.start_s - speech[first - 1].end_s, first - 1)] if first else []
        lacking_s = wanted_s - total_s(own)
        joined = [
            index
            for gap_s, index in sorted(options)
            if gap_s <= JOIN_S[speech[index].duration_s < 2 * lacking_s]
        ]
        if not joined:
            return speech[:first], own, speech[last:]
        first, last = min(first, joined[0]), max(last, joined[0] + 1)


def _phrases(speech: tuple[Span, ...], room: Span) -> list[Share]:
    return [
        Share(speech_within(speech, phrase), phrase.padded(LEAD_IN_S, LEAD_IN_S).clipped_to(room))
        for phrase in merge_spans(speech, JOIN_S[0])
    ]


def find_lines(
    source: Sequence[Span],
    dubs: Sequence[Sequence[Span]],
    hear: Callable[[Iterable[Span]], Iterator[Clip]],
) -> list[Cue]:
    """All on the source's clock. A line is named by its start, which a redelivery leaves alone."""
    phrases = merge_spans(source, LINE_GAP_S[0])
    bridges = [
        gap
        for gap in gaps_between(phrases)
        if gap.duration_s < LINE_GAP_S[1] and any(_speaks_through(dub, gap) for dub in dubs)
    ]
    return [
        Cue(_name(line), line)
        for passage in merge_spans([*phrases, *bridges])
        for line in _split(speech_within(source, passage))
        if total_s(speech_within(source, line)) >= MIN_FOUND_LINE_S
    ]


def _speaks_through(dub: Sequence[Span], gap: Span) -> bool:
    around = gap.padded(0.3, 0.3)
    edges_s = [around.start_s, *(s for b in speech_within(dub, around) for s in b), around.end_s]
    return max(b - a for a, b in list(pairwise(edges_s))[::2]) < LINE_GAP_S[0] / 3


def _split(speech: Sequence[Span]) -> Iterator[Span]:
    whole = extent_of(speech)
    if whole.duration_s <= MAX_FOUND_LINE_S or len(speech) == 1:
        yield whole
        return
    gaps = gaps_between(speech)
    # Of pauses about as long, the one nearest the middle.
    at = gaps.index(max(gaps, key=lambda g: g.duration_s - abs(g.middle_s - whole.middle_s) / 100))
    yield from _split(speech[: at + 1])
    yield from _split(speech[at + 1 :])


def _name(line: Span) -> str:
    minutes, tenths = divmod(round(line.start_s * 10), 600)
    return f"{minutes:02}m{tenths / 10:04.1f}s"
