"""Give each cue the original's text from a second sheet, which may be cut differently."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from dubjudge.core.cue import Cue
from dubjudge.core.spans import Span
from dubjudge.formats.cues.wording import sole

# Two sheets' edges for the same line differ by about this much; a word takes no longer.
_EDGE_S = 0.3
_BRUSHING_SHARE = 0.3  # of the shorter cue
_MIN_SHARED = 0.5


def pair_cues(cues: Sequence[Cue], originals: Sequence[Cue]) -> tuple[list[Cue], int]:
    """The cues, and how many got a text. Both lists are in order of time."""
    field = "source_text" if any(cue.source_text for cue in originals) else "text"
    texts = {cue.id: getattr(cue, field) for cue in originals}
    groups = _group(cues, [cue for cue in originals if texts[cue.id]])
    paired = [
        replace(
            cue,
            source_text=" ".join(texts[original.id] for original in group),
            character=cue.character or sole([each.character or "" for each in group]) or None,
        )
        if (group := groups.get(cue.id))
        else cue
        for cue in cues
    ]
    return paired, len(groups)


def _group(cues: Sequence[Cue], originals: Sequence[Cue]) -> dict[str, list[Cue]]:
    """For each cue, the originals that make up the whole of it and part of no other."""
    by_id = {original.id: original for original in originals}
    groups = {
        cue.id: [by_id[cue.id]]
        for cue in cues
        if cue.id in by_id and _coincide(cue.span, by_id[cue.id].span) and _fits(cue, by_id[cue.id])
    }
    free = [original for original in originals if original.id not in groups]
    starts_s, ends_s = np.array([original.span for original in free]).reshape(-1, 2).T
    links = {}
    for cue in cues:
        if cue.id not in groups:
            overlaps_s = np.minimum(ends_s, cue.span.end_s) - np.maximum(starts_s, cue.span.start_s)
            shorter_s = np.minimum(ends_s - starts_s, cue.span.duration_s)
            found = np.flatnonzero(overlaps_s > np.minimum(_EDGE_S, _BRUSHING_SHARE * shorter_s))
            near = [free[index] for index in found]
            # Of people who talk over each other, the one with the same times and name.
            twins = [each for each in near if _coincide(cue.span, each.span)]
            named = [each for each in twins if cue.character and each.character == cue.character]
            links[cue.id] = named or twins or near
    claims = Counter(original.id for group in links.values() for original in group)
    for cue in cues:
        group = links.get(cue.id, [])
        if group and all(claims[each.id] == 1 for each in group) and _make_up(group, cue.span):
            groups[cue.id] = group
    return groups


def _coincide(one: Span, other: Span) -> bool:
    return max(abs(one.start_s - other.start_s), abs(one.end_s - other.end_s)) <= _EDGE_S


def _fits(cue: Cue, original: Cue) -> bool:
    """Ids that are only positions can pair two people who speak at once."""
    return not (cue.character and original.character) or cue.character == original.character


def _make_up(group: Sequence[Cue], span: Span) -> bool:
    spans = [original.span for original in group]
    return (
        all(one.overlap_s(other) <= _EDGE_S for one, other in pairwise(spans))
        and all(each.overlap_s(span) >= _MIN_SHARED * each.duration_s for each in spans)
        and Span(spans[0].start_s, spans[-1].end_s).overlap_s(span) >= _MIN_SHARED * span.duration_s
    )
