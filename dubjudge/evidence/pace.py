"""How fast a line is spoken, and how its pauses answer another's."""

from collections.abc import Sequence
from dataclasses import dataclass

from dubjudge.core.spans import Seconds, Span, gaps_between
from dubjudge.evidence.reading import Reading
from dubjudge.evidence.text.syllables import count_syllables

# Syllables (morae in Japanese) per second of read speech, after Pellegrino, Coupé and Marsico
# (2011). Only their ratios are used. Other languages are taken to lie in the middle.
READ_SPEECH_RATES = {"en": 6.19, "es": 7.82, "fr": 7.18, "ja": 7.84, "zh": 5.18}
MIDDLE_RATE = 6.5
# Acted lines run at about this share of those rates.
ACTED_SHARE = 0.78
# With fewer, one drawn-out vowel sets the rate.
MIN_SYLLABLES = 4
# Translation moves a pause by up to this share of the line, but never by more than a few seconds.
MAX_PAUSE_MOVE_SHARE = 0.25
PAUSE_MOVE_RANGE_S = (0.5, 3.0)


@dataclass(frozen=True)
class Pace:
    syllables: int
    syllables_per_s: float  # pauses left out
    relative: float  # to what is usual in the language: 1 is ordinary
    unit: str

    @property
    def in_words(self) -> str:
        return f"{self.syllables_per_s:.1f} {self.unit}/s"

    @property
    def is_measurable(self) -> bool:
        return self.syllables >= MIN_SYLLABLES


def measure_pace(said: Reading, speech: Sequence[Span]) -> Pace:
    syllables = count_syllables(said.words, said.language)
    per_s = syllables / sum(span.duration_s for span in speech)
    usual = READ_SPEECH_RATES.get(said.language, MIDDLE_RATE) * ACTED_SHARE
    return Pace(syllables, per_s, per_s / usual, "morae" if said.language == "ja" else "syllables")


def pair_pauses(
    reference: Sequence[Span], dub: Sequence[Span]
) -> list[tuple[Span | None, Span | None]]:
    """Each gap in the reference's speech with the dub's gap that answers it, or with None.

    Gaps are placed by the share of the speech that comes before them, so that a slower take, or
    one long pause, does not move all the others.
    """
    import numpy as np
    from scipy.optimize import linear_sum_assignment

    wanted, given = gaps_between(reference), gaps_between(dub)
    speaking_s = sum(span.duration_s for span in reference)
    reach_s = float(np.clip(MAX_PAUSE_MOVE_SHARE * speaking_s, *PAUSE_MOVE_RANGE_S))
    moves_s = np.abs(np.subtract.outer(_places(reference), _places(dub))) * speaking_s
    shared_s = np.minimum.outer([g.duration_s for g in wanted], [g.duration_s for g in given])
    worth = np.where(moves_s <= reach_s, shared_s * (1 - 0.5 * moves_s / reach_s), 0)
    answers = {
        int(i): int(j) for i, j in zip(*linear_sum_assignment(-worth), strict=True) if worth[i, j]
    }
    answered = [(gap, given[answers[i]] if i in answers else None) for i, gap in enumerate(wanted)]
    return [*answered, *((None, gap) for j, gap in enumerate(given) if j not in answers.values())]


def time_at_share(speech: Sequence[Span], share: float) -> Seconds:
    """The moment by which that share of the speech has been spoken."""
    left_s = share * sum(span.duration_s for span in speech)
    for span in speech:
        if left_s <= span.duration_s:
            return span.start_s + left_s
        left_s -= span.duration_s
    return speech[-1].end_s


def share_before(speech: Sequence[Span], time_s: Seconds) -> float:
    before = Span(0.0, time_s)
    return sum(s.overlap_s(before) for s in speech) / sum(s.duration_s for s in speech)


def _places(speech: Sequence[Span]) -> list[float]:
    return [share_before(speech, gap.start_s) for gap in gaps_between(speech)]
