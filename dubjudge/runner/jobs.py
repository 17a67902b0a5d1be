"""The one ordered map: a result per task, in order, with a failed task costing no other.

`Runner` works in this process. `pool.Pool` is the same map over worker processes.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from threading import Thread
from typing import Any, Generic, Protocol, TypeVar

from dubjudge.core.errors import ModelError, describe_error
from dubjudge.core.verdict import Assessment, RowError, Verdict
from dubjudge.judges.base import ConcurrentJudge, Job, Judge

RowResult = Verdict | Assessment | RowError

# Rows in flight keep their audio at 16 kHz, and this much of it is 230 MB.
MAX_AUDIO_IN_FLIGHT_S = 3600


class _Named(Protocol):
    @property
    def id(self) -> str | None: ...


Row = TypeVar("Row", bound=_Named)
State = TypeVar("State")
Result = TypeVar("Result")
Label = TypeVar("Label")


@dataclass(frozen=True)
class Prepared(Generic[Result]):
    """A task with only the wait for a model left, which any thread may do."""

    finish: Callable[[], Result]
    audio_s: float = 0.0


@dataclass(frozen=True)
class Task(Generic[State, Result]):
    """A function of the runner's state, such as its judge. `id` names it in a `RowError`.

    For a pool, `do` is pickled, so it is a module's function or a `partial` of one.
    """

    id: str | None
    do: Callable[[State], Prepared[Result] | Result]

    def run(self, state: State) -> Result:
        value = self.do(state)
        return value.finish() if isinstance(value, Prepared) else value


@dataclass
class Flight:
    """An item that has entered the map, and not yet left it."""

    id: str | None
    is_task: bool = True
    audio_s: float = 0.0
    outcome: Future[Any] = field(default_factory=Future)

    def run(self, finish: Callable[[], object]) -> None:
        try:
            self.outcome.set_result(finish())
        except Exception as error:  # even a bug that one clip trips must not cost the rows after it
            self.outcome.set_exception(error)

    def result(self) -> Any:
        """Waits for it."""
        if isinstance(error := self.outcome.exception(), Exception):
            return RowError(id=self.id, error=describe_error(error))
        return self.outcome.result()


class Runner(Generic[State]):
    """Runs tasks on the caller's thread.

    With a `concurrency`, that many `Prepared` tasks wait for a model on threads of their own,
    while the caller's thread decodes and measures the next.
    """

    # Whether the answers that a model has given, or still will, come out before an error does.
    _saves_answers = True

    def __init__(self, state: State, concurrency: int = 0) -> None:
        self._state, self._concurrency = state, concurrency

    def call(self, do: Callable[[State], Result]) -> Result:
        """One task, before any that are waiting. Its error is raised."""
        return do(self._state)

    def map(self, tasks: Iterable[Task[State, Result] | RowError]) -> Iterator[Result | RowError]:
        """A result per task. Only a `ModelError` ends it, since every later task would fail."""
        return self._map(tasks)

    def _map(self, items: Iterable[object]) -> Iterator[Any]:
        """An item that is no task comes out as it is, in its turn."""
        flights: deque[Flight] = deque()
        try:
            try:
                for item in items:
                    flights.append(self._start(item) if isinstance(item, Task) else _passed(item))
                    while flights and (flights[0].outcome.done() or self._is_full(flights)):
                        yield _oldest(flights)
                while flights:
                    yield _oldest(flights)
            except ModelError:
                while flights and self._saves_answers:
                    flights[0].outcome.exception()
                    yield flights.popleft().result()
                raise
        except KeyboardInterrupt:
            while flights and not flights[-1].outcome.done():
                flights.pop()
            for flight in flights if self._saves_answers else ():
                unfinished = RowError(id=flight.id, error="The run was interrupted.")
                yield flight.result() if flight.outcome.done() else unfinished
            raise

    def map_groups(
        self, groups: Iterable[tuple[Label, Sequence[Task[State, Result]]]]
    ) -> Iterator[tuple[Label, Iterable[Result | RowError]]]:
        """Each group's label and its tasks' results, which must be read before the next group.

        A pool gives all of a group's tasks to one worker.
        """
        results = self._map(each for group in groups for each in (group, *group[1]))
        for label, tasks in results:
            yield label, islice(results, len(tasks))

    def _start(self, task: Task[State, Any]) -> Flight:
        flight = Flight(task.id)
        try:
            value = task.do(self._state) if self._concurrency else task.run(self._state)
        except ModelError:
            raise
        except Exception as error:
            flight.outcome.set_exception(error)
            return flight
        if isinstance(value, Prepared):
            flight.audio_s = value.audio_s
            # A daemon, so that Ctrl-C does not wait for the model.
            Thread(target=flight.run, args=(value.finish,), daemon=True).start()
        else:
            flight.outcome.set_result(value)
        return flight

    def _is_full(self, flights: deque[Flight]) -> bool:
        # Even an engine that takes one request at a time has the next row measured meanwhile.
        has_enough = sum(flight.is_task for flight in flights) >= max(2, self._concurrency)
        return has_enough or sum(flight.audio_s for flight in flights) > MAX_AUDIO_IN_FLIGHT_S


def _passed(item: object) -> Flight:
    flight = Flight(None, is_task=False)
    flight.outcome.set_result(item)
    return flight


def _oldest(flights: deque[Flight]) -> Any:
    """Waits for it. It stays in flight until then, in case the wait is interrupted."""
    if isinstance(error := flights[0].outcome.exception(), ModelError):
        raise error
    return flights.popleft().result()


def concurrency_of(judge: Judge) -> int:
    return judge.concurrency if isinstance(judge, ConcurrentJudge) else 0


def start_job(job: Job, judge: Judge) -> Prepared[Verdict | Assessment]:
    if not isinstance(judge, ConcurrentJudge):
        return Prepared(partial(job.run, judge))
    return Prepared(judge.prepare(job.line, job.dubs), sum(clip.duration_s for clip in job.clips))


def run_jobs(
    rows: Iterable[Row | RowError], judge: Judge, decode: Callable[[Row], Job]
) -> Iterator[RowResult]:
    """Judge each row in this process."""
    return run_rows(rows, lambda row: start_job(decode(row), judge), concurrency_of(judge))


def run_rows(
    rows: Iterable[Row | RowError], prepare: Callable[[Row], Prepared[Result]], concurrency: int
) -> Iterator[Result | RowError]:
    """`Runner.map` for rows that need no state."""

    def task(row: Row) -> Task[None, Result]:
        return Task(row.id, lambda _: prepare(row))

    tasks = (row if isinstance(row, RowError) else task(row) for row in rows)
    return Runner(None, concurrency).map(tasks)
