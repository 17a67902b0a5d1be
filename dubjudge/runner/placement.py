"""Where the work is to be done, checked before any of it starts."""

import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.judges.base import ConcurrentJudge, Judge
from dubjudge.runner.crew import Crew, Kit
from dubjudge.runner.local import LocalWorker, threads_each

MAX_WORKERS = 1024
_RAY_ADDRESS = re.compile(r"auto|[^/\s]+:[0-9]{1,5}")


@dataclass(frozen=True)
class Placement:
    """On Ray, no number of workers means as many as the cluster holds."""

    workers: int | None
    ray_address: str | None

    @contextmanager
    def crew(self, kit: Kit, errand_count: int = MAX_WORKERS) -> Iterator[Crew[Kit]]:
        most = max(1, min(errand_count, MAX_WORKERS))
        if self.ray_address is None:
            size = min(self.workers or 1, most)
            hire = partial(LocalWorker, threads_each(size))
            with Crew[Kit](hire, size, pickle.dumps(kit)) as crew:
                yield crew
            return
        from dubjudge.runner import cluster

        with cluster.connected(self.ray_address):
            size = min(self.workers or cluster.capacity(), most)
            with Crew[Kit](cluster.RayWorker, size, pickle.dumps(kit)) as crew:
                yield crew


def choose_placement(judge: Judge, workers: int | None, ray: str | None) -> Placement | None:
    """None for this process alone."""
    if workers is not None and (type(workers) is not int or not 1 <= workers <= MAX_WORKERS):
        raise InputError(
            f"workers must be a whole number from 1 to {MAX_WORKERS}, not {printable(workers)}."
        )
    if ray is None and workers in (None, 1):
        return None
    _require_portable(judge)
    if ray is not None:
        if not isinstance(ray, str) or not _RAY_ADDRESS.fullmatch(ray):
            raise InputError(f"Ray's address must be auto or HOST:PORT, not '{printable(ray)}'.")
        if not find_spec("ray"):
            raise InputError("Ray is not installed: run pip install 'dubjudge[ray]'.")
    return Placement(workers, ray)


def _require_portable(judge: Judge) -> None:
    from dubjudge.judges.acoustic.judge import AcousticJudge

    if isinstance(judge, ConcurrentJudge):
        raise InputError(
            "The omni judge takes neither workers nor Ray: each worker would load its own copy of "
            "the model. One process keeps it busy, or a server (--url) with any number of GPUs."
        )
    name = type(judge).__name__
    if type(judge).__module__ == "__main__":
        raise InputError(f"Workers cannot import {name} from a script; move it into a module.")
    kind = type(judge)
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
