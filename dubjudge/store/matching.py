"""Tell which dub, line and finding of a redelivery is which of the earlier one.

Each function returns positions: the earlier one's, mapped to the later one's.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import PureWindowsPath
from typing import TypeVar

from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.findings import Finding
from dubjudge.store.results import DubResult

# Covers a cue snapped to other frames, or a detector's windows falling differently.
_SAME_TIME_S = 0.15
_MIN_OVERLAP = 0.5
_MAX_RETIMING_S = 2.0
_MIN_TEXT_LIKENESS = 0.6

T = TypeVar("T")
Pairs = dict[int, int]


def match_dubs(old: Sequence[DubResult], new: Sequence[DubResult]) -> Pairs:
    """By path, by audio that they share, by file name, and last by position."""
    # The Windows flavour splits at both kinds of slash, wherever the run was made.
    was, now = ([PureWindowsPath(r.audit.dub).parts for r in side] for side in (old, new))
    pairs = {i: i for i, (a, b) in enumerate(zip(was, now, strict=False)) if a == b}
    _add(pairs, _unique(was, now, lambda parts: parts))
    _add(pairs, _sharing_audio(old, new))
    _add(pairs, _sharing_a_name(was, now))
    if len(old) == len(new) and all(i == j for i, j in pairs.items()):
        left = [i for i in range(len(old)) if i not in pairs]
        like = {(i, j): _likeness(old[i].audit.dub, new[j].audit.dub) for i in left for j in left}
        # Names that fit better crosswise mean that the order changed.
        if all(like[i, i] + like[j, j] >= like[i, j] + like[j, i] for i, j in like):
            _add(pairs, ((i, i) for i in left))
    return pairs


def match_lines(old: Audit, new: Audit) -> Pairs:
    """An id counts only if the time or the text agrees, since exporting cues renumbers them."""
    was, now = old.lines, new.lines
    same_id = _unique(was, now, lambda line: line.id)
    same_text = _unique(was, now, _words)
    pairs: Pairs = {}
    if old.duration_s is None and new.duration_s is None:  # ids are file names; times say nothing
        _add(pairs, [*same_id, *same_text])
        return pairs
    close = _at_the_same_time(was, now)
    close_with_id = sorted(set(close).intersection(same_id))
    _add(pairs, ((i, j) for i, j in (*close_with_id, *close) if _words(was[i]) == _words(now[j])))
    _add(pairs, same_text)
    _add(pairs, close_with_id)
    _add(pairs, ((i, j) for i, j in same_id if _words(was[i]) and _words(was[i]) == _words(now[j])))
    _add(pairs, ((i, j) for i, j in close if i not in pairs and _is_reworded(was[i], now[j])))
    return pairs


def match_findings(
    old: Sequence[Finding], new: Sequence[Finding], shifts_s: Sequence[float], *, in_line: bool
) -> Pairs:
    """By kind and place, then by rank. `shifts_s[i]` is how far the sound at `old[i]` has moved."""
    near = sorted(
        (abs(a.start_s + shift_s - b.start_s) + abs(a.end_s + shift_s - b.end_s), i, j)
        for i, (a, shift_s) in enumerate(zip(old, shifts_s, strict=True))
        for j, b in enumerate(new)
        if a.kind == b.kind and _coincide(a, b, shift_s)
    )
    pairs: Pairs = {}
    _add(pairs, ((i, j) for _, i, j in near))
    same_rank = _unique(_ranks(old), _ranks(new), lambda rank: rank)
    # Outside a line, rank suits only faults of the whole track: stray speech in one scene is
    # not the stray speech of another.
    _add(pairs, ((i, j) for i, j in same_rank if in_line or old[i].dimension is None))
    return pairs


def _add(pairs: Pairs, candidates: Iterable[tuple[int, int]]) -> None:
    """Take each candidate in turn, if both its ends are still free."""
    taken = set(pairs.values())
    for i, j in candidates:
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)


def _unique(
    old: Sequence[T], new: Sequence[T], key: Callable[[T], Hashable]
) -> list[tuple[int, int]]:
    """The pairs that share a key, not an empty one, which nothing else on either side has."""
    holders: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, items in enumerate((old, new)):
        for position, item in enumerate(items):
            holders[key(item)][side].append(position)
    return [(a[0], b[0]) for name, (a, b) in holders.items() if name and len(a) == len(b) == 1]


def _sharing_audio(old: Sequence[DubResult], new: Sequence[DubResult]) -> Iterator[tuple[int, int]]:
    """Dubs that have most of their clips in common with each other, and with no third."""
    was, now = (
        [{h.dub.digest for h in result.hearings.values() if h.dub} for result in side]
        for side in (old, new)
    )
    return _unrivalled(
        {(i, j): 1 for i, a in enumerate(was) for j, b in enumerate(now) if len(a & b) > len(a - b)}
    )


def _sharing_a_name(
    old: Sequence[tuple[str, ...]], new: Sequence[tuple[str, ...]]
) -> Iterator[tuple[int, int]]:
    """Vendors may deliver files of one name, and then the folders in the paths tell them apart."""
    return _unrivalled(
        {
            (i, j): len(set(a) & set(b))
            for i, a in enumerate(old)
            for j, b in enumerate(new)
            if a[-1:] == b[-1:]
        }
    )


def _unrivalled(scores: dict[tuple[int, int], int]) -> Iterator[tuple[int, int]]:
    """The pairs that score above every other pair which has one of their ends."""
    for (i, j), score in scores.items():
        if all(score > other for (k, m), other in scores.items() if (i == k) != (j == m)):
            yield i, j


def _at_the_same_time(old: Sequence[AuditLine], new: Sequence[AuditLine]) -> list[tuple[int, int]]:
    """Closest first."""
    order = sorted(range(len(new)), key=lambda j: new[j].start_s)
    starts_s = [new[j].start_s for j in order]
    found = []
    for i, line in enumerate(old):
        first = bisect_left(starts_s, line.start_s - _MAX_RETIMING_S)
        last = bisect_right(starts_s, line.start_s + _MAX_RETIMING_S)
        for j in order[first:last]:
            if _coincide(line, new[j]):
                found.append((abs(line.start_s - new[j].start_s), i, j))
    return [(i, j) for _, i, j in sorted(found)]


def _coincide(old: Finding | AuditLine, new: Finding | AuditLine, shift_s: float = 0.0) -> bool:
    starts_s, ends_s = (old.start_s + shift_s, new.start_s), (old.end_s + shift_s, new.end_s)
    shared_s, covered_s = min(ends_s) - max(starts_s), max(ends_s) - min(starts_s)
    return covered_s - shared_s <= 2 * _SAME_TIME_S or shared_s >= _MIN_OVERLAP * covered_s


def _ranks(findings: Sequence[Finding]) -> list[tuple[str, int]]:
    return [
        (f.kind, sum(other.kind == f.kind and other.start_s < f.start_s for other in findings))
        for f in findings
    ]


def _words(line: AuditLine) -> str:
    return " ".join((line.text or line.source_text or "").casefold().split())


def _is_reworded(old: AuditLine, new: AuditLine) -> bool:
    was, now = _words(old), _words(new)
    return not was or not now or _likeness(was, now) >= _MIN_TEXT_LIKENESS


def _likeness(a: str, b: str) -> float:
    return SequenceMatcher(None, a, b).ratio()
