"""What passes between a crew and its workers. It imports nothing heavy, as a worker starts here.

A worker is first sent its kit, such as a judge, which it keeps. An errand is a function of the kit.
"""

import pickle
from typing import Any, Protocol

from dubjudge.core.errors import DubjudgeError, ModelError, describe_error

# Each numerical library reads one of these when it is first imported.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class ErrandError(DubjudgeError):
    """One errand failed, and others may yet succeed."""


class WorkerDiedError(Exception):
    """The message says how."""


class Worker(Protocol):
    """A process that has been asked to start. Any thread may stop it."""

    def exchange(self, message: bytes) -> bytes:
        """Waits for its `Desk`'s reply, or raises `WorkerDiedError`."""
        ...

    def stop(self) -> None:
        """Returns at once."""
        ...

    def wait(self) -> None:
        """Until a worker that was stopped has gone."""
        ...


class Desk:
    """The worker's side. An empty message asks only whether it is alive."""

    def __init__(self) -> None:
        self._kit: object = None

    def reply(self, message: bytes) -> bytes:
        try:
            return pickle.dumps(self._do(message) if message else None)
        except ModelError as error:
            return pickle.dumps(ModelError(str(error)))
        except Exception as error:  # as words, since not every error can be pickled
            return pickle.dumps(ErrandError(describe_error(error)))

    def _do(self, message: bytes) -> object:
        if self._kit is None:
            self._kit = pickle.loads(message)
            return None
        return pickle.loads(message)(self._kit)


def read_reply(reply: bytes) -> Any:
    """What the errand returned; or else it raises `ErrandError` or `ModelError`."""
    if isinstance(value := pickle.loads(reply), DubjudgeError):
        raise value
    return value
