"""A track's language, where it is not named. One short line is too little to tell by."""

from collections import Counter
from collections.abc import Iterable
from functools import partial

from dubjudge.audio.clip import Clip
from dubjudge.core.record import Record
from dubjudge.judges.acoustic.measurer import Measurer
from dubjudge.programme.ledger import Ledger
from dubjudge.programme.material import Cut, Unusable

LINES_SAMPLED = 24
LINES_HEARD = 6
MIN_SHARE = 0.6


class _Heard(Record):
    languages: dict[str, float]


def hear_language(cuts: Iterable[Cut | Unusable], measurer: Measurer, ledger: Ledger) -> str | None:
    """From the longest of these lines. None if they disagree: each line is then heard alone."""
    clips = [cut.clip for cut in cuts if isinstance(cut, Cut)]
    votes: Counter[str] = Counter()
    for clip in sorted(clips, key=lambda clip: -clip.duration_s)[:LINES_HEARD]:
        votes.update(ledger.through(_Heard, partial(_hear, clip, measurer), [clip]).languages)
    if not votes:
        return None
    [(language, weight)] = votes.most_common(1)
    return language if weight >= MIN_SHARE * votes.total() else None


def _hear(clip: Clip, measurer: Measurer) -> _Heard:
    return _Heard(languages=measurer.languages(clip))
