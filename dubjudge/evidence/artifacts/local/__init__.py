"""Defects that have a place in time. Each file here is a detector, with a function `detect`."""

from itertools import chain

from dubjudge.core.spans import Seconds
from dubjudge.evidence.artifacts.defect import PLAIN, Defect, run_detectors
from dubjudge.evidence.sound import Sound

MIN_SOUND_S = 0.1
EDGE_S = 0.015
COPY_GAP_S = 0.06
POP_RING_S = 0.04
WORD_TAIL_S = 0.3


def find_local_defects(sound: Sound) -> list[Defect]:
    """Every such defect in order of time, without those that another explains."""
    if sound.duration_s < MIN_SOUND_S:
        return []
    found = run_detectors(__name__, sound)
    repeats, clicks = found.pop("repetition"), found.pop("click")
    # The silence between copies is part of the repeat.
    dropouts = [d for d in found.pop("dropout") if not _near(d, repeats, COPY_GAP_S)]
    cuts = [d for d in found.pop("cut_off") if not _near(d, dropouts, 0.0)]
    # Copies all peak at one height, as clipped audio does.
    clipping = [d for d in found.pop("clipping") if not _near(d, _surer(repeats, d), 0.0)]
    # Clipping lowers the vowels, so the dying end of a word seems loud beside them.
    cuts = [d for d in cuts if not _near(d, _surer(clipping, d), WORD_TAIL_S)]
    # A pop in a pause starts and stops as abruptly as a loss does.
    losses = [d for d in dropouts + cuts if not _near(d, _surer(clicks, d), POP_RING_S)]
    causes = repeats + losses + clipping
    # Every join has a hard edge, which is no click.
    clicks = [click for click in clicks if not _near(click, causes, EDGE_S)]
    return sorted(chain(causes, clicks, *found.values()), key=lambda defect: defect.span)


def _near(defect: Defect, causes: list[Defect], slack_s: Seconds) -> bool:
    """Whether it touches a cause. A faint cause cannot explain away a stronger defect."""
    return any(
        cause.strength >= min(defect.strength, PLAIN)
        and cause.span.start_s - slack_s < defect.span.end_s
        and defect.span.start_s < cause.span.end_s + slack_s
        for cause in causes
    )


def _surer(rivals: list[Defect], defect: Defect) -> list[Defect]:
    return [rival for rival in rivals if rival.confidence > defect.confidence]
