"""Ask the model the audition's questions, and count its own answers.

A verdict would hide a deaf model, since the measurements check and may overrule what it says.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from statistics import mean
from typing import TypeVar

from dubjudge.audition.figures import MIN_RIGHT, Audition, Checks, Cost, Tally
from dubjudge.audition.trials import FAULTS, PAIRS_PER_KIND, Pair, Trials
from dubjudge.core.verdict import RowError
from dubjudge.judges.base import Line, Take
from dubjudge.judges.omni.grammar import CheckAnswer, CompareAnswer, grammar_of
from dubjudge.judges.omni.judge import OmniJudge
from dubjudge.judges.omni.prompt import Hints
from dubjudge.judges.omni.voting import Reply, plurality
from dubjudge.runner.jobs import Prepared, Runner, Task

Answered = TypeVar("Answered")
_Replies = list[list[Reply[Answered]]]  # the votes on each of a question's prompts

FIRST_ROUND = PAIRS_PER_KIND // 2
# A model that answers none of this many questions is asked no more: it may write to the limit on
# tokens each time.
OPENING_QUESTIONS = 2
# Heard alone, beside the good take of each example line.
CHECKED_KINDS = ("noise", "missing_words", "voice_mismatch")
# Each kind of fault, then the checks, then the example lines.
PARTS = len(FAULTS) + 2


class Examiner:
    """Holds one audition's running counts."""

    def __init__(self, judge: OmniJudge, trials: Trials) -> None:
        self._judge, self._trials = judge, trials
        self._questions = self._answered_at_once = 0
        self._errors: list[str] = []
        self._choices = Counter(dict.fromkeys(("A", "tie", "B"), 0))

    def run(self, advance: Callable[[], None]) -> Audition:
        """`advance` is called after each of the `PARTS`."""
        self._judge.ready_engine(grammar_of(CompareAnswer))
        by_kind: dict[str, Tally] = {}
        for kind in FAULTS:
            by_kind[kind] = self._hear(self._trials.planted[kind])
            advance()
            if self._is_mute:
                return self._result(by_kind)
        checks = self._check()
        advance()
        true_hints, false_hints, cost = self._judge_examples()
        advance()
        return self._result(by_kind, checks, true_hints, false_hints, cost)

    @property
    def _is_mute(self) -> bool:
        return len(self._errors) == self._questions >= OPENING_QUESTIONS

    def _hear(self, pairs: Sequence[Pair]) -> Tally:
        """In rounds, so that no more is asked once the kind cannot be passed."""
        tally = Tally()
        opening = () if self._questions else (OPENING_QUESTIONS,)
        for end in (*opening, FIRST_ROUND, PAIRS_PER_KIND):
            tally += self._compare([(pair, None) for pair in pairs[tally.pairs : end]])
            if self._is_mute or (end >= FIRST_ROUND and tally.right + len(pairs) - end < MIN_RIGHT):
                break
        return tally

    def _compare(self, pairs: Sequence[tuple[Pair, Hints | None]]) -> Tally:
        """The good take is A in the first order, and B in the second."""
        ask = self._judge.ask_in_both_orders
        tally = Tally()
        for orders in self._answers([partial(ask, *pair, hints) for pair, hints in pairs]):
            if orders is None:
                tally += Tally(unanswered=1)
                continue
            chosen = [plurality([r.written.overall.winner for r in each]) for each in orders]
            self._choices.update(c if c in ("A", "B") else "tie" for c in chosen)
            is_right, is_wrong = chosen == ["A", "B"], chosen == ["B", "A"]
            tally += Tally(int(is_right), int(is_wrong), int(not (is_right or is_wrong)))
        return tally

    def _check(self) -> Checks:
        def ask(line: Line, take: Take) -> _Replies[CheckAnswer]:
            return [self._judge.ask_about_one(line, take, None)]

        self._judge.ready_engine(grammar_of(CheckAnswer))
        pairs = [self._trials.planted[kind][n] for n, kind in enumerate(CHECKED_KINDS)]
        whole_lines = self._trials.planted[CHECKED_KINDS[-1]][: len(pairs)]
        good, faulty = (
            [_is_flagged(answer[0]) for answer in self._answers(questions) if answer]
            for questions in (
                [partial(ask, pair.line, pair.good) for pair in whole_lines],
                [partial(ask, pair.line, pair.faulty) for pair in pairs],
            )
        )
        return Checks(len(good), sum(good), len(faulty), sum(faulty))

    def _judge_examples(self) -> tuple[Tally | None, Tally | None, Cost | None]:
        """As the user's own lines would be, and then with each take given the other's hints."""
        judge, pairs = self._judge, self._trials.examples
        hints = [Hints.of(judge.acoustic_judge.compare(*p)) if judge.hints else None for p in pairs]
        usage, started_s = judge.usage, time.monotonic()
        usual = sum((self._compare([each]) for each in zip(pairs, hints, strict=True)), Tally())
        waiting_s = (time.monotonic() - started_s) / len(pairs)
        used = judge.usage - usage if judge.usage and usage else None
        counted = used if used and not used.uncounted_requests else None
        cost = Cost(
            round(mean(pair.good.clip.duration_s for pair in pairs), 1),
            round(waiting_s, 2),
            round(counted.input_tokens / len(pairs)) if counted else None,
            round(counted.output_tokens / len(pairs)) if counted else None,
        )
        known = None if usual.unanswered else cost
        if not judge.hints:
            return None, None, known
        swapped = [each and each.swapped() for each in hints]
        return usual, self._compare(list(zip(pairs, swapped, strict=True))), known

    def _answers(
        self, questions: Sequence[Callable[[], _Replies[Answered]]]
    ) -> list[_Replies[Answered] | None]:
        """Asked together. None for a question that got no valid answer."""

        def task(question: Callable[[], _Replies[Answered]]) -> Task[None, _Replies[Answered]]:
            return Task(None, lambda _: Prepared(question))

        answers: list[_Replies[Answered] | None] = []
        for result in Runner(None, self._judge.concurrency).map(map(task, questions)):
            self._questions += 1
            if isinstance(result, RowError):
                self._errors.append(result.error)
                answers.append(None)
            else:
                self._answered_at_once += not any(r.is_retry for each in result for r in each)
                answers.append(result)
        return answers

    def _result(
        self,
        by_kind: dict[str, Tally],
        checks: Checks | None = None,
        true_hints: Tally | None = None,
        false_hints: Tally | None = None,
        cost: Cost | None = None,
    ) -> Audition:
        return Audition(
            signature=self._judge.signature(self._trials.examples[0].line),
            questions=self._questions,
            answered=self._questions - len(self._errors),
            answered_at_once=self._answered_at_once,
            first_error=next(iter(self._errors), None),
            by_kind=by_kind,
            choices=dict(self._choices),
            checks=checks or Checks(),
            true_hints=true_hints,
            false_hints=false_hints,
            cost=cost,
        )


def _is_flagged(replies: Sequence[Reply[CheckAnswer]]) -> bool:
    """Whether most answers would send the take to a listener."""
    flagged = sum(
        any(rated.rating == "flawed" for _, rated in reply.written.dimensions)
        or any(fault.severity == "major" for fault in reply.written.faults)
        for reply in replies
    )
    return 2 * flagged > len(replies)
