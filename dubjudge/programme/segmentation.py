"""Share a track's speech among the cues.

Actors stray past a cue's edges, so cuts follow the gaps in the speech.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from dubjudge.core.audit import Cue
from dubjudge.core.spans import Seconds, Span, extent_of, merge_spans, total_s
from dubjudge.evidence.activity import MIN_PAUSE_S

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
# A gap too brief for a pause may be a stop's closure, so it counts for this share of its length.
BRIEF_GAP_SHARE = 0.25
# Two lines run together if the speech has no gap at all within the first distance of where their
# cues meet, nor one as long as `MIN_GAP_S` within the second.
UNBROKEN_S = (0.2, 0.4)
MIN_GAP_S = 0.08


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
    sounds: Sequence[Span],
    quietest_s: Callable[[Span], Seconds],
    expected_s: Sequence[Seconds] | None = None,
) -> Sharing:
    """The cues are in order, and `sounds` is the speech split at every gap, however brief.

    `expected_s` is how much speech each cue has in the source.
    """
    groups = _groups(cues)
    spans = [extent_of(cues[index].span for index in group) for group in groups]
    cuts_s = [_cut_s(one, following, sounds, quietest_s) for one, following in pairwise(spans)]
    overruns = [_overrun(*pair, s, sounds) for pair, s in zip(pairwise(spans), cuts_s, strict=True)]
    shares: dict[int, Share] = {}
    uncued: list[Share] = []
    rooms = (Span(*edges) for edges in pairwise([-math.inf, *cuts_s, math.inf]))
    for group, span, room, overrun in zip(groups, spans, rooms, [*overruns, None], strict=False):
        wanted_s = sum(expected_s[index] for index in group) if expected_s else 0.0
        before, own, after = _claim(span, bursts_within(sounds, room), wanted_s)
        core = extent_of(own) if own else span
        own_room = Span(
            (before[-1].end_s + core.start_s) / 2 if before else room.start_s,
            (core.end_s + after[0].start_s) / 2 if after else room.end_s,
        )
        uncued += _phrases(before, Span(room.start_s, own_room.start_s))
        uncued += _phrases(after, Span(own_room.end_s, room.end_s))
        if len(group) == 1:
            shares[group[0]] = Share(own, own_room, overrun=None if after else overrun)
    return Sharing([shares.get(i) or _crowded(cue, sounds) for i, cue in enumerate(cues)], uncued)


def speech_within(speech: Sequence[Span], room: Span) -> tuple[Span, ...]:
    first = bisect_left(speech, room.start_s, key=lambda burst: burst.end_s)
    last = bisect_left(speech, room.end_s, key=lambda burst: burst.start_s)
    return tuple(burst.clipped_to(room) for burst in speech[first:last] if burst.overlap_s(room))


def silences_within(speech: Sequence[Span], room: Span) -> list[Span]:
    """The rest of the room."""
    edges_s = [
        room.start_s,
        *(s for burst in speech_within(speech, room) for s in burst),
        room.end_s,
    ]
    return [Span(*pair) for pair in list(pairwise(edges_s))[::2] if pair[1] > pair[0]]


def bursts_within(sounds: Sequence[Span], room: Span) -> tuple[Span, ...]:
    """Split only at pauses."""
    return tuple(merge_spans(speech_within(sounds, room), MIN_PAUSE_S))


def _crowded(cue: Cue, sounds: Sequence[Span]) -> Share:
    room = cue.span.padded(LEAD_IN_S, LEAD_IN_S)
    return Share(bursts_within(sounds, room), room, is_crowded=True)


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
    one: Span, following: Span, sounds: Sequence[Span], quietest_s: Callable[[Span], Seconds]
) -> Seconds:
    between = Span(*sorted((one.end_s, following.start_s)))
    allowed = Span(one.middle_s, following.middle_s)
    unbroken_s = quietest_s(between.padded(CUT_GRID_S, CUT_GRID_S).clipped_to(allowed))

    def merit(gap: Span) -> float:
        distance_s = max(0.0, gap.start_s - between.end_s, between.start_s - gap.end_s)
        share = 1.0 if gap.duration_s > MIN_PAUSE_S else BRIEF_GAP_SHARE
        return math.log(share * gap.duration_s + 0.05) - DISTANCE_COST * distance_s

    gap = max([*silences_within(sounds, allowed), Span(unbroken_s, unbroken_s)], key=merit)
    if gap.duration_s < 2 * LEAD_IN_S:
        return gap.middle_s
    # Late in the gap, so that a room's ring stays with the line that caused it.
    cut_s = max(min(gap.end_s, following.start_s) - LEAD_IN_S, gap.start_s + LEAD_IN_S)
    return round(cut_s / CUT_GRID_S) * CUT_GRID_S


def _overrun(one: Span, following: Span, cut_s: Seconds, sounds: Sequence[Span]) -> Span | None:
    between = Span(*sorted((one.end_s, following.start_s)))
    near, far = (between.padded(reach_s, reach_s) for reach_s in UNBROKEN_S)
    if not near.start_s <= cut_s <= near.end_s or silences_within(sounds, near):
        return None
    return None if any(g.duration_s >= MIN_GAP_S for g in silences_within(sounds, far)) else near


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
