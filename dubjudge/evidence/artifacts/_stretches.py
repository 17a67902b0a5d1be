"""From a strength at each moment to the stretches that hold a defect."""

import numpy as np

from dubjudge.audio.frames import spans_where
from dubjudge.core.spans import Seconds, Span, merge_spans
from dubjudge.evidence.artifacts._texture import Array

# Weaker than this, a defect is not worth returning even to excuse another clip's.
MIN_STRENGTH = 0.1
# A defect that fills this share of the sound is taken to be throughout.
THROUGHOUT_SHARE = 0.85


def confidence_at(strength: float) -> float:
    """A rising function of strength: 0.5 for a noticeable defect, 0.75 for a plain one."""
    return float(1 - 0.25**strength)


def strong_stretches(
    strengths: Array, step_s: Seconds, duration_s: Seconds, max_gap_s: Seconds = 0.0
) -> list[tuple[Span, float]]:
    """The stretches above half the greatest strength, each with its median strength."""
    strong = strengths >= max(MIN_STRENGTH, strengths.max() / 2)
    if strong.mean() >= THROUGHOUT_SHARE:
        return [(Span(0.0, duration_s), float(np.median(strengths[strong])))]
    found = []
    for span in merge_spans(spans_where(strong, step_s), max_gap_s):
        inside = slice(round(span.start_s / step_s), round(span.end_s / step_s))
        strength = float(np.median(strengths[inside][strong[inside]]))
        found.append((Span(min(span.start_s, duration_s), min(span.end_s, duration_s)), strength))
    return found
