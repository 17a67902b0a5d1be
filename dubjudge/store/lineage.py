"""Whether a dub is a later delivery of another, or only takes its place in a run.

Two vendors' dubs of one episode have the same lines at the same times, and often the same faults.
So it takes the same name, or the same recordings. A name alone does not vouch for a waiver.
"""

import re
import sqlite3
from collections.abc import Mapping
from pathlib import PureWindowsPath

import numpy as np
from numpy.typing import NDArray

from dubjudge.store.clips import read_packed, unpack
from dubjudge.store.results import DubResult, digest_of

# Not a bare number, which may be an episode's or a vendor's.
_VERSION_MARK = re.compile(
    r"(v|ver|version|rev|revision)\d+|(final|fix|fixed|fixes|redelivery|retakes?)\d*"
)
_LINES_COMPARED = 9
_RATE_HZ = 16_000  # fine enough that a shift by half a sample costs speech little
# Two performances over one bed reach 0.5 if the bed is as loud as they are.
_SAME_TAKE_CORRELATION = 0.8


def has_same_name(old: str, new: str) -> bool:
    """Of two dubs' paths, apart from their extensions and marks of version."""
    return _unversioned(old) == _unversioned(new)


def is_same_performance(
    sql: sqlite3.Connection, old: DubResult, new: DubResult, lines: Mapping[int, int]
) -> bool:
    """`lines` pairs the positions of their lines. The store holds both dubs' clips."""
    was, now = old.audit.lines, new.audit.lines
    pairs = [(_take(old, was[i].id), _take(new, now[j].id)) for i, j in sorted(lines.items())]
    heard = [(then, later) for then, later in pairs if then and later]
    sample = heard[:: 1 + len(heard) // (_LINES_COMPARED + 1)]
    return 2 * sum(_is_same_take(sql, *pair) for pair in sample) > len(sample)


def is_retaken(
    sql: sqlite3.Connection, old: DubResult, old_line: str, new: DubResult, new_line: str
) -> bool:
    """Whether the line now has a recording that it did not have. The lines are given by id."""
    was, now = _take(old, old_line), _take(new, new_line)
    return now is not None and (was is None or not _is_same_take(sql, was, now))


def _unversioned(name: str) -> list[str]:
    path = PureWindowsPath(name)
    is_file = re.fullmatch(
        r"\.(wave?|bwf|flac|aiff?|mp[34]|m4a|ogg|opus|mov|mkv)", path.suffix, re.I
    )
    words = re.findall(r"[^\W_]+", str(path.with_suffix("") if is_file else path).casefold())
    return [word for word in words if not _VERSION_MARK.fullmatch(word)]


def _take(result: DubResult, line_id: str) -> str | None:
    playback = result.playbacks.get(line_id)
    return digest_of(playback.dub) if playback else None


def _is_same_take(sql: sqlite3.Connection, old: str, new: str) -> bool:
    """Whatever was done to its level, its place in the clip or its encoding."""
    if old == new:
        return True
    from scipy.signal import correlate

    was, now = _sound(sql, old), _sound(sql, new)
    if not (scale := np.linalg.norm(was) * np.linalg.norm(now)):
        return False
    return bool(np.abs(correlate(was, now, method="fft")).max() >= _SAME_TAKE_CORRELATION * scale)


def _sound(sql: sqlite3.Connection, digest: str) -> NDArray[np.float32]:
    """Empty if the clip is lost."""
    import soxr

    if (packed := read_packed(sql, digest)) is None or (clip := unpack(packed)) is None:
        return np.zeros(0, np.float32)
    return soxr.resample(clip.samples, clip.rate_hz, _RATE_HZ)
