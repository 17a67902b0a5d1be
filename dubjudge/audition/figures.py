"""What an audition counted, and the rules that turn the counts into advice."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import comb
from typing import Literal

Trust = Literal["yes", "partly", "no"]

# Of a kind's six pairs. A guess is right in both orders one time in four, and so gets this many
# about one time in 200.
MIN_RIGHT = 5
MIN_VALID_SHARE = 0.9
# Some kind may be passed by luck, so the pairs as a whole must also be beyond it.
MAX_LUCK = 0.02
# Each take is heard once in each place, so a fair model gives each place half of its choices.
MAX_SHARE_OF_A_PLACE = 0.7


@dataclass(frozen=True)
class Tally:
    """Pairs, each asked in both orders. A take wins only if it wins in both."""

    right: int = 0
    wrong: int = 0
    undecided: int = 0  # a tie, or a choice that changed with the order
    unanswered: int = 0

    @property
    def pairs(self) -> int:
        return self.right + self.wrong + self.undecided + self.unanswered

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: n + getattr(other, name) for name, n in vars(self).items()})


@dataclass(frozen=True)
class Checks:
    """Takes heard alone, as in an audit. Only those that got an answer are counted."""

    good: int = 0
    good_flagged: int = 0
    faulty: int = 0
    faulty_flagged: int = 0


@dataclass(frozen=True)
class Cost:
    """Of one comparison of an example line, asked alone. Tokens are None if none were counted."""

    audio_s: float
    waiting_s: float
    input_tokens: int | None
    output_tokens: int | None


@dataclass(frozen=True)
class Audition:
    signature: str
    questions: int  # a comparison, in both orders, or a check
    answered: int
    answered_at_once: int
    first_error: str | None
    by_kind: Mapping[str, Tally]  # with no hints
    choices: Mapping[str, int]  # of "A", "B" and "tie", by the place in which a take was heard
    checks: Checks = Checks()
    true_hints: Tally | None = None  # None for a judge that gives its model no hints
    false_hints: Tally | None = None
    cost: Cost | None = None

    @property
    def heard(self) -> list[str]:
        """The kinds of fault that it is credited with."""
        total = sum(self.by_kind.values(), Tally())
        decided = total.right + total.wrong
        luck = sum(comb(decided, n) for n in range(total.wrong + 1)) / 2**decided
        passed = [kind for kind, tally in self.by_kind.items() if tally.right >= MIN_RIGHT]
        return passed if luck <= MAX_LUCK else []

    @property
    def favoured_place(self) -> tuple[str, float] | None:
        """The place with most of its choices, and their share. None if it never chose."""
        place = max("AB", key=self.choices.__getitem__)
        total = self.choices["A"] + self.choices["B"]
        return (place, self.choices[place] / total) if total else None

    @property
    def repeats_hints(self) -> bool:
        return self.false_hints is not None and 2 * self.false_hints.wrong > self.false_hints.pairs

    @property
    def trust(self) -> Trust:
        if not (self._answers and self.heard):
            return "no"
        return "partly" if self.reasons else "yes"

    @property
    def reasons(self) -> list[str]:
        """Why it is not to be trusted fully, the gravest first."""
        return list(self._reasons())

    @property
    def _answers(self) -> bool:
        return self.answered >= MIN_VALID_SHARE * self.questions

    def _reasons(self) -> Iterator[str]:
        if not self._answers:
            yield f"Only {self.answered} of {self.questions} questions got a valid answer."
        if not self.answered:
            return
        heard = self.heard
        if not heard:
            yield "Without hints, it heard no kind of fault more often than luck would."
        elif missed := [kind.replace("_", " ") for kind in self.by_kind if kind not in heard]:
            yield f"Do not rely on it for: {', '.join(missed)}."
        if self.repeats_hints:
            remedy = " Judge with --no-hints." if heard else ""
            yield f"It repeats its hints, even when they are false.{remedy}"
        if heard and self.true_hints and 2 * self.true_hints.right < self.true_hints.pairs:
            yield "With true hints, it still missed the better take of most example lines."
        if (favoured := self.favoured_place) and favoured[1] > MAX_SHARE_OF_A_PLACE:
            place = "first" if favoured[0] == "A" else "second"
            yield f"It favours the take that it hears {place}."
        if 2 * self.checks.good_flagged > self.checks.good:
            yield "It finds fault with most good takes, so an audit would raise false alarms."
        elif heard and not self.checks.faulty:
            yield "It gave no valid answer on a faulty take alone, so it cannot serve an audit."
        elif heard and 2 * self.checks.faulty_flagged <= self.checks.faulty:
            yield "It misses most faults in a take heard alone, so it would add little to an audit."
