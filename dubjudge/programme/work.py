"""The part of an audit that needs the models, whether this process does it or its workers do."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple, Protocol

from dubjudge.audio.clip import Clip
from dubjudge.core.excerpts import SpeechTimeline
from dubjudge.core.record import Record
from dubjudge.core.verdict import Assessment, RowError, Verdict
from dubjudge.judges.acoustic.measurer import Facts
from dubjudge.judges.base import Job, Judge, Take
from dubjudge.runner.crew import Crew
from dubjudge.runner.jobs import run_jobs


class Work(Record):
    result: Assessment | Verdict
    facts: tuple[Facts, ...]  # the reference's and the dub's, for an assessment


class Measurer(Protocol):
    """What an audit asks of the acoustic judge, whoever judges."""

    def take_facts(self, take: Take, language: str | None, *, is_reference: bool) -> Facts: ...

    def languages(self, clip: Clip) -> dict[str, float]: ...

    def track(self, clip: Clip) -> SpeechTimeline: ...


class Judges(NamedTuple):
    """Pickled together, so that they stay one object in a worker if they are one here."""

    judge: Judge
    measurer: Measurer


@dataclass
class _Attempt:
    job: Job
    facts: tuple[Facts, ...] = ()
    id: None = None


def do_work(jobs: Iterable[Job], judges: Judges) -> Iterator[Work | RowError]:
    started: deque[_Attempt] = deque()

    def attempts() -> Iterator[_Attempt]:
        for job in jobs:
            started.append(_Attempt(job))
            yield started[-1]

    for result in run_jobs(attempts(), judges.judge, partial(_measure, judges.measurer)):
        facts = started.popleft().facts
        yield result if isinstance(result, RowError) else Work(result=result, facts=facts)


def do_line(jobs: Sequence[Job], judges: Judges) -> list[Work | RowError]:
    """A line's jobs go to one worker, so that each of its clips is analysed once."""
    return list(do_work(jobs, judges))


def _measure(measurer: Measurer, attempt: _Attempt) -> Job:
    """Just before the judge, which then finds the measurements made."""
    line, dubs = attempt.job.line, attempt.job.dubs
    if len(dubs) == 1:
        attempt.facts = (
            measurer.take_facts(line.reference, line.source_language, is_reference=True),
            measurer.take_facts(dubs[0], line.target_language, is_reference=False),
        )
    return attempt.job


@dataclass(frozen=True)
class CrewMeasurer:
    """Asks a worker's measurer, so that this process need not load the models too."""

    crew: Crew[Judges]

    def take_facts(self, take: Take, language: str | None, *, is_reference: bool) -> Facts:
        return self._ask(methodcaller("take_facts", take, language, is_reference=is_reference))

    def languages(self, clip: Clip) -> dict[str, float]:
        return self._ask(methodcaller("languages", clip))

    def track(self, clip: Clip) -> SpeechTimeline:
        return self._ask(methodcaller("track", clip))

    def _ask(self, question: methodcaller) -> Any:
        return self.crew.call(partial(_answer, question))


def _answer(question: methodcaller, judges: Judges) -> Any:
    return question(judges.measurer)
