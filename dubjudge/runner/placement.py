"""Where the work is to be done, checked before any of it starts."""

import os
import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.judges.base import ConcurrentJudge, Judge
from dubjudge.models.sessions import usable_cores
from dubjudge.runner.jobs import Runner, State, concurrency_of
from dubjudge.runner.pool import Pool
from dubjudge.runner.worker import LocalWorker

MAX_WORKERS = 1024
MIN_ROWS_PER_WORKER = 3
WORKER_BYTES = 1_500_000_000
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_RAY_ADDRESS = re.compile(r"auto|[^/\s]+:[0-9]{1,5}")


@dataclass(frozen=True)
class Placement:
    """No number of workers means this process alone, or on Ray as many as the cluster holds."""

    workers: int | None = None
    ray_address: str | None = None
    concurrency: int = 0  # of this process, when it works alone
    spare_workers: int = 0  # the most that may be started unasked

    def unasked(self, task_count: int) -> "Placement | None":
        """Processes use cores better than threads do, but each must load the models."""
        workers = min(self.spare_workers, task_count // MIN_ROWS_PER_WORKER)
        return Placement(workers) if workers > 1 else None

    @contextmanager
    def runner(self, state: State, task_count: int = MAX_WORKERS) -> Iterator[Runner[State]]:
        most = max(1, min(task_count, MAX_WORKERS))
        if self.ray_address is not None:
            from dubjudge.runner import cluster

            with cluster.connected(self.ray_address):
                size = min(self.workers or cluster.capacity(), most)
                with Pool(cluster.RayWorker, size, state) as pool:
                    yield pool
        elif self.workers is not None:
            size = min(self.workers, most)
            threads_each = max(1, usable_cores() // size)
            with Pool(partial(LocalWorker, threads_each), size, state) as pool:
                yield pool
        else:
            yield Runner(state, self.concurrency)


def choose_placement(judge: Judge, workers: int | None = None, ray: str | None = None) -> Placement:
    """Refuses a judge that cannot be sent to workers, if there are to be any."""
    if workers is not None and (type(workers) is not int or not 1 <= workers <= MAX_WORKERS):
        raise InputError(
            f"workers must be a whole number from 1 to {MAX_WORKERS}, not {printable(workers)}."
        )
    if ray is None and workers in (None, 1):
        spare_workers = 0 if workers else _spare_workers(judge)
        return Placement(concurrency=concurrency_of(judge), spare_workers=spare_workers)
    _require_portable(judge)
    if ray is not None:
        if not isinstance(ray, str) or not _RAY_ADDRESS.fullmatch(ray):
            raise InputError(f"Ray's address must be auto or HOST:PORT, not '{printable(ray)}'.")
        if not find_spec("ray"):
            raise InputError("Ray is not installed: run pip install 'dubjudge[ray]'.")
    return Placement(workers, ray)


def _spare_workers(judge: Judge) -> int:
    """A user's own judge may not survive the journey to a worker, so it gets none unasked."""
    from dubjudge.judges.acoustic.judge import AcousticJudge

    if type(judge) is not AcousticJudge or not judge.measurer.suits_workers:
        return 0
    return min(usable_cores(), _memory_bytes() // 2 // WORKER_BYTES)


def _memory_bytes() -> int:
    """The machine's, or its container's if that is less; 0 if it is not known."""
    try:
        limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    except (AttributeError, ValueError):
        return 0
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_bytes()))
    return min(limits)


def _require_portable(judge: Judge) -> None:
    from dubjudge.judges.acoustic.judge import AcousticJudge

    if isinstance(judge, ConcurrentJudge):
        raise InputError(
            "The omni judge takes neither workers nor Ray: each worker would load its own copy of "
            "the model. One process keeps it busy, or a server (--url) with any number of GPUs."
        )
    kind, name = type(judge), type(judge).__name__
    if kind.__module__ == "__main__":
        raise InputError(f"Workers cannot import {name} from a script; move it into a module.")
    if kind is not AcousticJudge and kind.__reduce__ is AcousticJudge.__reduce__:
        raise InputError(
            f"{name} would reach a worker as a plain AcousticJudge. "
            "Give it a __reduce__ that returns its class and its settings."
        )
    try:
        pickle.dumps(judge)
    except Exception as error:  # each kind of object refuses in its own way
        raise InputError(
            f"{name} cannot be sent to a worker ({printable(error)}). "
            "Give it a __reduce__ that returns its settings."
        ) from error
