"""Many rows through one judge, in order, with a bad row costing no other.

A judge that waits on a model has rows in flight together: each is decoded and measured on the
caller's thread, while threads wait on the rows before it.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Thread
from typing import Generic, Protocol, TypeVar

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
Result = TypeVar("Result")


@dataclass(frozen=True)
class Prepared(Generic[Result]):
    """A row with only the wait for a model left, which any thread may do."""

    finish: Callable[[], Result]
    audio_s: float = 0.0


def run_jobs(
    rows: Iterable[Row | RowError], judge: Judge, decode: Callable[[Row], Job]
) -> Iterator[RowResult]:
    """One result per row. Only a `ModelError` ends the run, since every later row would fail."""

    def prepare(row: Row) -> Prepared[Verdict | Assessment]:
        job = decode(row)
        if not isinstance(judge, ConcurrentJudge):
            return Prepared(lambda: job.run(judge))
        audio_s = sum(clip.duration_s for clip in job.clips)
        return Prepared(judge.prepare(job.line, job.dubs), audio_s)

    return run_rows(rows, prepare, judge.concurrency if isinstance(judge, ConcurrentJudge) else 0)


def run_rows(
    rows: Iterable[Row | RowError], prepare: Callable[[Row], Prepared[Result]], concurrency: int
) -> Iterator[Result | RowError]:
    """`run_jobs` for any kind of row. With a `concurrency` of 0, all runs on this thread."""
    if concurrency:
        return _run_overlapped(rows, prepare, concurrency)
    return (row if isinstance(row, RowError) else _run_one(row, prepare) for row in rows)


def _run_one(row: Row, prepare: Callable[[Row], Prepared[Result]]) -> Result | RowError:
    try:
        return prepare(row).finish()
    except ModelError:
        raise
    except Exception as error:  # even a bug that one clip trips must not cost the rows after it
        return RowError(id=row.id, error=describe_error(error))


@dataclass
class _Flight(Generic[Result]):
    id: str | None
    audio_s: float = 0.0
    outcome: Future[Result | RowError] = field(default_factory=Future)

    def run(self, finish: Callable[[], Result]) -> None:
        try:
            self.outcome.set_result(finish())
        except Exception as error:
            self.outcome.set_exception(error)

    def result(self) -> Result | RowError:
        """Waits for it."""
        error = self.outcome.exception()
        if isinstance(error, Exception):
            return RowError(id=self.id, error=describe_error(error))
        return self.outcome.result()


def _run_overlapped(
    rows: Iterable[Row | RowError], prepare: Callable[[Row], Prepared[Result]], concurrency: int
) -> Iterator[Result | RowError]:
    """Results in order. When the run must stop, the rows that finished come out first."""
    flights: deque[_Flight[Result]] = deque()
    try:
        try:
            for row in rows:
                flights.append(_start(row, prepare))
                while flights and (flights[0].outcome.done() or _is_full(flights, concurrency)):
                    yield _land(flights)
            while flights:
                yield _land(flights)
        except ModelError:
            while flights:  # these were already asked, and some may yet be answered
                flights[0].outcome.exception()
                yield flights.popleft().result()
            raise
    except KeyboardInterrupt:
        while flights and not flights[-1].outcome.done():
            flights.pop()
        for flight in flights:
            unfinished = RowError(id=flight.id, error="The run was interrupted.")
            yield flight.result() if flight.outcome.done() else unfinished
        raise


def _start(row: Row | RowError, prepare: Callable[[Row], Prepared[Result]]) -> _Flight[Result]:
    flight: _Flight[Result] = _Flight(row.id)
    if isinstance(row, RowError):
        flight.outcome.set_result(row)
        return flight
    try:
        prepared = prepare(row)
    except ModelError:
        raise
    except Exception as error:  # even a bug that one clip trips must not cost the rows after it
        flight.outcome.set_exception(error)
    else:
        flight.audio_s = prepared.audio_s
        # A daemon, so that Ctrl-C does not wait for the model.
        Thread(target=flight.run, args=(prepared.finish,), daemon=True).start()
    return flight


def _is_full(flights: deque[_Flight[Result]], concurrency: int) -> bool:
    # Even an engine that takes one request at a time has the next row measured meanwhile.
    has_enough_rows = len(flights) >= max(2, concurrency)
    return has_enough_rows or sum(flight.audio_s for flight in flights) > MAX_AUDIO_IN_FLIGHT_S


def _land(flights: deque[_Flight[Result]]) -> Result | RowError:
    """Waits for the oldest row. It stays in flight until then, in case the wait is interrupted."""
    if isinstance(error := flights[0].outcome.exception(), ModelError):
        raise error
    return flights.popleft().result()
