"""With no cue sheet, find the lines from the speech."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from dubjudge.core.audit import Cue
from dubjudge.core.spans import Span, extent_of, gaps_between, merge_spans, total_s
from dubjudge.programme.segmentation import speech_within

# A longer silence ends a line, unless a dub speaks right through one shorter than the second.
LINE_GAP_S = (0.9, 2.0)
MIN_LINE_S = 0.25
MAX_LINE_S = 20.0


def find_lines(source: Sequence[Span], dubs: Sequence[Sequence[Span]]) -> list[Cue]:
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
        if total_s(speech_within(source, line)) >= MIN_LINE_S
    ]


def _speaks_through(dub: Sequence[Span], gap: Span) -> bool:
    around = gap.padded(0.3, 0.3)
    edges_s = [around.start_s, *(s for b in speech_within(dub, around) for s in b), around.end_s]
    return max(b - a for a, b in list(pairwise(edges_s))[::2]) < LINE_GAP_S[0] / 3


def _split(speech: Sequence[Span]) -> Iterator[Span]:
    whole = extent_of(speech)
    if whole.duration_s <= MAX_LINE_S or len(speech) == 1:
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
