"""Errands shared among workers: in order, a bounded number at a time, and whoever dies.

A thread tends each worker and gives it one errand at a time, so a death has only one suspect.
"""

import atexit
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Condition, Thread
from typing import Generic, Self, TypeVar

from dubjudge.core.errors import DubjudgeError, ModelError, describe_error
from dubjudge.core.verdict import RowError
from dubjudge.runner.errands import ErrandError, Worker, WorkerDiedError, read_reply

Kit = TypeVar("Kit")
Result = TypeVar("Result")

# Enough that one slow row does not leave the other workers idle.
ROWS_AHEAD_PER_WORKER = 4
MAX_TRIES = 3
# When so many errands have killed their workers and none has been done, the fault is not theirs.
MAX_LOST_BEFORE_ANY_REPLY = 5


@dataclass(frozen=True)
class Errand(Generic[Kit, Result]):
    """`do` is pickled, so it is a module's function or a `partial` of one."""

    id: str | None
    do: Callable[[Kit], Result]


@dataclass
class _Ticket:
    message: bytes
    deaths: int = 0
    reply: Future[bytes] = field(default_factory=Future)


class Crew(Generic[Kit]):
    """Its workers live for as long as its `with` block."""

    def __init__(self, hire: Callable[[], Worker], size: int, pickled_kit: bytes) -> None:
        self._hire, self._size, self._kit = hire, size, pickled_kit
        self._changed = Condition()  # guards all that follows
        self._queue: deque[_Ticket] = deque()
        self._workers: set[Worker] = set()
        self._threads: list[Thread] = []
        self._ending: DubjudgeError | None = None
        self._has_replied = False
        self._lost = 0

    def __enter__(self) -> Self:
        atexit.register(self.close)  # for a caller who stops iterating and keeps the iterator
        for _ in range(self._size):
            thread = Thread(target=self._tend, daemon=True)
            thread.start()
            self._threads.append(thread)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        atexit.unregister(self.close)
        self._end(ModelError("The workers have been stopped."))
        with self._changed:
            for worker in self._workers:
                worker.stop()
        for thread in self._threads:
            thread.join()

    def map(self, errands: Iterable[Errand[Kit, Result] | RowError]) -> Iterator[Result | RowError]:
        """One result per errand, in order. Only a `ModelError` ends it."""
        ahead: deque[tuple[str | None, Future[bytes]]] = deque()
        limit = ROWS_AHEAD_PER_WORKER * self._size
        for errand in errands:
            ahead.append((errand.id, self._begin(errand)))
            while ahead and (ahead[0][1].done() or len(ahead) >= limit):
                yield _result(*ahead.popleft())
        while ahead:
            yield _result(*ahead.popleft())

    def call(self, do: Callable[[Kit], Result]) -> Result:
        """One errand, before any that are waiting. It raises `ErrandError` if it fails."""
        ticket = _Ticket(pickle.dumps(do))
        self._enqueue(ticket, is_urgent=True)
        return read_reply(ticket.reply.result())

    def _begin(self, errand: Errand[Kit, Result] | RowError) -> Future[bytes]:
        if isinstance(errand, RowError):
            settled: Future[bytes] = Future()
            settled.set_result(pickle.dumps(errand))
            return settled
        ticket = _Ticket(pickle.dumps(errand.do))
        self._enqueue(ticket, is_urgent=False)
        return ticket.reply

    def _enqueue(self, ticket: _Ticket, *, is_urgent: bool) -> None:
        with self._changed:
            if self._ending:
                ticket.reply.set_exception(self._ending)
            else:
                self._queue.insert(0 if is_urgent else len(self._queue), ticket)
                self._changed.notify()

    def _end(self, cause: DubjudgeError) -> None:
        with self._changed:
            self._ending = self._ending or cause
            while self._queue:
                self._queue.popleft().reply.set_exception(self._ending)
            self._changed.notify_all()

    def _tend(self) -> None:
        """Keep one worker busy, and replace it when it dies."""
        false_starts = 0
        try:
            while worker := self._new_worker():
                try:
                    read_reply(worker.exchange(self._kit))
                    false_starts = 0
                    self._keep_busy(worker)
                except WorkerDiedError:
                    if (false_starts := false_starts + 1) > MAX_TRIES:
                        raise
                finally:
                    self._dismiss(worker)
        except Exception as error:
            cause = f"{error}." if isinstance(error, WorkerDiedError) else describe_error(error)
            self._end(ModelError(f"A worker could not start: {cause}"))

    def _new_worker(self) -> Worker | None:
        with self._changed:
            if self._ending:
                return None
            self._workers.add(worker := self._hire())
            return worker

    def _dismiss(self, worker: Worker) -> None:
        with self._changed:
            self._workers.discard(worker)
            worker.stop()
        worker.wait()

    def _keep_busy(self, worker: Worker) -> None:
        while ticket := self._next_ticket():
            was_alive = False
            try:
                worker.exchange(b"")  # one that died idle must not count against this errand
                was_alive = True
                ticket.reply.set_result(worker.exchange(ticket.message))
                self._has_replied = True
            except WorkerDiedError as death:
                ticket.deaths += was_alive
                self._try_again(ticket, death)
                raise
            except Exception as error:
                ticket.reply.set_exception(error)
                raise

    def _next_ticket(self) -> _Ticket | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._ending)
            return self._queue.popleft() if self._queue else None

    def _try_again(self, ticket: _Ticket, death: WorkerDiedError) -> None:
        if ticket.deaths < MAX_TRIES:
            self._enqueue(ticket, is_urgent=True)
            return
        with self._changed:
            self._lost += 1
            if self._lost >= MAX_LOST_BEFORE_ANY_REPLY and not self._has_replied:
                self._end(ModelError(f"Every worker dies before it finishes a row: {death}."))
        cause = f"Its worker died on each of {MAX_TRIES} tries: {death}."
        ticket.reply.set_exception(ErrandError(cause))


def _result(errand_id: str | None, reply: Future[bytes]) -> Result | RowError:
    try:
        return read_reply(reply.result())
    except ErrandError as error:
        return RowError(id=errand_id, error=str(error))
