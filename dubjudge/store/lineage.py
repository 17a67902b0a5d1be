"""Whether a dub is a later delivery of another, or only takes its place in a run.

Two vendors' dubs of one episode have the same lines at the same times, and often the same faults.
So it takes the same name, or the same recordings.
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


def is_redelivery(
    sql: sqlite3.Connection, old: DubResult, new: DubResult, lines: Mapping[int, int]
) -> bool:
    """`lines` pairs the positions of their lines. The store holds both dubs' clips."""
    if _unversioned(old.audit.dub) == _unversioned(new.audit.dub):
        return True
    pairs = [(_take(old, i), _take(new, j)) for i, j in sorted(lines.items())]
    heard = [(was, now) for was, now in pairs if was and now]
    sample = heard[:: 1 + len(heard) // (_LINES_COMPARED + 1)]
    return 2 * sum(_is_same_take(sql, *pair) for pair in sample) > len(sample)


def _unversioned(name: str) -> list[str]:
    path = PureWindowsPath(name)
    is_file = re.fullmatch(
        r"\.(wave?|bwf|flac|aiff?|mp[34]|m4a|ogg|opus|mov|mkv)", path.suffix, re.I
    )
    words = re.findall(r"[^\W_]+", str(path.with_suffix("") if is_file else path).casefold())
    return [word for word in words if not _VERSION_MARK.fullmatch(word)]


def _take(result: DubResult, position: int) -> str | None:
    playback = result.playbacks.get(result.audit.lines[position].id)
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
