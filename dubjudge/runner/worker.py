"""A worker process, from both ends: what it does with a message, and one on this machine.

A worker is first sent its state, such as a judge, which it keeps. Each later message is a function
of that state. This module imports nothing heavy, as a worker starts here.
"""

import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any, BinaryIO, NoReturn, Protocol

from dubjudge.core.errors import DubjudgeError, ModelError, describe_error

# Each numerical library reads one of these when it is first imported.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# Time for an interrupted task to tidy up, such as by deleting half a download.
GRACE_S = 2.0


class TaskError(DubjudgeError):
    """One task failed, and others may yet succeed."""


class WorkerDiedError(Exception):
    """The message says how."""


class Worker(Protocol):
    """A process that has been asked to start. Any thread may stop it."""

    def exchange(self, message: bytes) -> bytes:
        """Waits for its `Responder`'s reply, or raises `WorkerDiedError`."""
        ...

    def stop(self) -> None:
        """Returns at once."""
        ...

    def wait(self) -> None:
        """Until a worker that was stopped has gone."""
        ...


class Responder:
    """The worker's end. An empty message asks only whether it is alive."""

    def __init__(self) -> None:
        self._state: object = None

    def reply(self, message: bytes) -> bytes:
        try:
            return pickle.dumps(self._do(message) if message else None)
        except ModelError as error:
            return pickle.dumps(ModelError(str(error)))
        except Exception as error:  # as words, since not every error can be pickled
            return pickle.dumps(TaskError(describe_error(error)))

    def _do(self, message: bytes) -> object:
        if self._state is None:
            self._state = pickle.loads(message)
            return None
        return pickle.loads(message)(self._state)


def read_reply(reply: bytes) -> Any:
    """What the task returned; or else it raises `TaskError` or `ModelError`."""
    if isinstance(value := pickle.loads(reply), DubjudgeError):
        raise value
    return value


class LocalWorker:
    """A plain subprocess, since `multiprocessing` would run the caller's script again in it."""

    def __init__(self, threads: int) -> None:
        settings = dict.fromkeys(THREAD_VARIABLES, str(threads))
        settings["PYTHONPATH"] = os.pathsep.join(str(folder) or "." for folder in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | settings,
            # Ctrl-C then reaches only this process, and the worker can end whatever it started.
            process_group=0 if os.name == "posix" else None,
        )
        assert self._process.stdin and self._process.stdout
        self._messages, self._replies = self._process.stdin, self._process.stdout

    def exchange(self, message: bytes) -> bytes:
        try:
            pickle.dump(message, self._messages)
            self._messages.flush()
            return pickle.load(self._replies)
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            raise WorkerDiedError(_describe_exit(self._reap())) from None

    def stop(self) -> None:
        with suppress(OSError):
            self._messages.close()

    def wait(self) -> None:
        self._reap()
        self._replies.close()

    def _reap(self) -> int:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2 * GRACE_S)
        self._process.kill()
        return self._process.wait()


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"it exited with status {status}"
    if -status == signal.SIGKILL:
        return "it was killed, as happens when memory runs out"
    return f"it was ended by signal {-status} ({signal.strsignal(-status)})"


def serve() -> NoReturn:
    """A local worker's program. It ends when its input does, so it cannot outlive its parent."""
    # The pipes get descriptors of their own, so that nothing a library prints can get into one.
    messages, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    signal.signal(signal.SIGINT, signal.default_int_handler)
    inbox: SimpleQueue[bytes | None] = SimpleQueue()
    responder = Responder()
    try:
        Thread(target=_listen, args=(messages, inbox), daemon=True).start()
        while (message := inbox.get()) is not None:
            pickle.dump(responder.reply(message), replies)
            replies.flush()
    finally:
        _leave()


def _listen(messages: BinaryIO, inbox: SimpleQueue[bytes | None]) -> None:
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(messages))
    signal.raise_signal(signal.SIGINT)
    inbox.put(None)
    time.sleep(GRACE_S)
    _leave()


def _leave() -> NoReturn:
    """At once, and with any program that this one started."""
    try:
        if os.name == "posix":
            os.killpg(os.getpid(), signal.SIGKILL)
    finally:
        os._exit(0)
