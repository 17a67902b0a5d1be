"""Tasks shared among worker processes, which are replaced when they die.

A thread tends each worker and gives it one task at a time, so a death has only one suspect.
"""

import atexit
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from threading import Condition, Thread
from typing import Any, Self

from dubjudge.core.errors import DubjudgeError, ModelError, describe_error
from dubjudge.core.verdict import RowError
from dubjudge.runner.jobs import Flight, Label, Result, Runner, State, Task
from dubjudge.runner.worker import TaskError, Worker, WorkerDiedError, read_reply

# Enough that one slow row does not leave the other workers idle.
ROWS_AHEAD_PER_WORKER = 4
MAX_TRIES = 3
# When so many tasks have killed their workers and none has been done, the fault is not theirs.
MAX_LOST_BEFORE_ANY_REPLY = 5


@dataclass
class _Ticket:
    message: bytes
    flight: Flight
    deaths: int = 0


class Pool(Runner[State]):
    """Each worker has its own copy of the state. They live for as long as the `with` block."""

    _saves_answers = False

    def __init__(self, start_worker: Callable[[], Worker], size: int, state: State) -> None:
        super().__init__(state, ROWS_AHEAD_PER_WORKER * size)
        self._start_worker, self._size = start_worker, size
        self._pickled_state = pickle.dumps(state)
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

    def call(self, do: Callable[[State], Result]) -> Result:
        return self._start(Task(None, do), is_urgent=True).outcome.result()

    def map_groups(
        self, groups: Iterable[tuple[Label, Sequence[Task[State, Result]]]]
    ) -> Iterator[tuple[Label, Iterable[Result | RowError]]]:
        joined = (
            ((label, len(tasks)), [Task(None, partial(_run_together, tasks))] if tasks else [])
            for label, tasks in groups
        )
        for (label, count), outcome in super().map_groups(joined):
            results: Any = next(iter(outcome), [])
            yield label, [results] * count if isinstance(results, RowError) else results

    def _start(self, task: Task[State, Any], *, is_urgent: bool = False) -> Flight:
        ticket = _Ticket(pickle.dumps(task.run), Flight(task.id))
        self._enqueue(ticket, is_urgent=is_urgent)
        return ticket.flight

    def _enqueue(self, ticket: _Ticket, *, is_urgent: bool) -> None:
        with self._changed:
            if self._ending:
                ticket.flight.outcome.set_exception(self._ending)
            else:
                self._queue.insert(0 if is_urgent else len(self._queue), ticket)
                self._changed.notify()

    def _end(self, cause: DubjudgeError) -> None:
        with self._changed:
            self._ending = self._ending or cause
            while self._queue:
                self._queue.popleft().flight.outcome.set_exception(self._ending)
            self._changed.notify_all()

    def _tend(self) -> None:
        """Keep one worker busy, and replace it when it dies."""
        false_starts = 0
        try:
            while worker := self._new_worker():
                try:
                    read_reply(worker.exchange(self._pickled_state))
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
            self._workers.add(worker := self._start_worker())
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
                worker.exchange(b"")  # one that died idle must not count against this task
                was_alive = True
                ticket.flight.run(partial(read_reply, worker.exchange(ticket.message)))
                self._has_replied = True
            except WorkerDiedError as death:
                ticket.deaths += was_alive
                self._try_again(ticket, death)
                raise
            except Exception as error:
                ticket.flight.outcome.set_exception(error)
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
        ticket.flight.outcome.set_exception(TaskError(cause))


def _run_together(tasks: Sequence[Task[State, Result]], state: State) -> list[Result | RowError]:
    return list(Runner(state).map(tasks))
