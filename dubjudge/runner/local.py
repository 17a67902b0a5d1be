"""A worker on this machine.

It is a plain subprocess, since `multiprocessing` would run the caller's script again in it.
"""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from dubjudge.models.sessions import usable_cores
from dubjudge.runner import child
from dubjudge.runner.errands import THREAD_VARIABLES, WorkerDiedError

MIN_ROWS_PER_WORKER = 3
MAX_UNASKED_WORKERS = 8
WORKER_BYTES = 1_500_000_000
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def threads_each(workers: int) -> int:
    """An equal share of `OMP_NUM_THREADS`, or else of the cores that this process may use."""
    return max(1, usable_cores() // workers)


def workers_worth_starting(rows: int) -> int:
    """Processes use cores better than threads do, but each must load the models."""
    affordable = _memory_bytes() // 2 // WORKER_BYTES
    return max(1, min(usable_cores(), rows // MIN_ROWS_PER_WORKER, affordable, MAX_UNASKED_WORKERS))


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


class LocalWorker:
    def __init__(self, threads: int) -> None:
        settings = dict.fromkeys(THREAD_VARIABLES, str(threads))
        settings["PYTHONPATH"] = os.pathsep.join(str(folder) or "." for folder in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", child.__name__],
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
            self._process.wait(2 * child.GRACE_S)
        self._process.kill()
        return self._process.wait()


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"it exited with status {status}"
    if -status == signal.SIGKILL:
        return "it was killed, as happens when memory runs out"
    return f"it was ended by signal {-status} ({signal.strsignal(-status)})"
