"""Cut a sound into the windows that Whisper can take, so that a long line is heard whole."""

from dubjudge.core.spans import Span, gaps_between
from dubjudge.evidence.activity import HOP_S, speech_band_level_db
from dubjudge.evidence.sound import Sound, cut_16k

MAX_WINDOW_S = 26.0
MIN_WINDOW_S = 12.0
# Whisper invents words in long silence. A shorter margin may hold a soft consonant, so it stays.
MAX_MARGIN_S = 1.5
MARGIN_S = 0.5


def speech_windows(sound: Sound) -> list[Span]:
    """Windows that cover all the speech, each ending in a pause where there is one."""
    if not sound.speech:
        return []
    first_s, last_s = sound.speech[0].start_s, sound.speech[-1].end_s
    start_s = first_s - MARGIN_S if first_s > MAX_MARGIN_S else 0.0
    end_s = last_s + MARGIN_S if sound.duration_s - last_s > MAX_MARGIN_S else sound.duration_s
    windows = []
    while end_s - start_s > MAX_WINDOW_S + MAX_MARGIN_S:
        gap = _best_break(sound, start_s)
        windows.append(Span(start_s, min(gap.middle_s, gap.start_s + MARGIN_S)))
        start_s = max(gap.middle_s, gap.end_s - MARGIN_S)
    return [*windows, Span(start_s, end_s)]


def _best_break(sound: Sound, start_s: float) -> Span:
    allowed = Span(start_s + MIN_WINDOW_S, start_s + MAX_WINDOW_S)
    pauses = [gap for gap in gaps_between(sound.speech) if gap.overlap_s(allowed) > 0]
    if pauses:
        return max(pauses, key=lambda gap: (gap.duration_s, gap.start_s))
    quietest_s = allowed.start_s + HOP_S * int(
        speech_band_level_db(cut_16k(sound, allowed)).argmin()
    )
    return Span(quietest_s, quietest_s)
