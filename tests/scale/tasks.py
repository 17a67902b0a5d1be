"""Tasks that cost nothing. Their state, where they use it, is a folder."""

import os
import signal
import subprocess
import sys
import time

from dubjudge.core.errors import ModelError
from dubjudge.runner.worker import THREAD_VARIABLES

LONGER_THAN_ANY_TEST_S = 900


class Arrival:
    """A state that makes this call as it is unpickled."""

    def __init__(self, function, *arguments):
        self._call = function, arguments

    def __reduce__(self):
        return self._call


def echo(value, _):
    return value


def pid(_):
    return os.getpid()


def thread_limits(_):
    return {os.environ[name] for name in THREAD_VARIABLES}


def print_noise(_):
    print("noise", flush=True)
    os.write(1, b"noise\n")
    return os.getpid()


def trip(_):
    return 1 / 0


def lack_model(_):
    raise ModelError("no model")


def die(_):
    os._exit(7)


def die_at_first(times, folder):
    if len(list(folder.glob("died-*"))) < times:
        (folder / f"died-{os.getpid()}").touch()
        die(folder)
    return os.getpid()


def after_others(number, others, folder):
    _wait_for(folder, "done-*", others)
    (folder / f"done-{number}").touch()
    return number


def pid_once_three_meet(folder):
    (folder / f"here-{os.getpid()}").touch()
    _wait_for(folder, "here-*", 3)
    return os.getpid()


def load_model(folder):
    from dubjudge.models.store import FetchedModel

    def build(_, model_folder):
        (folder / f"built-{os.getpid()}").touch()
        time.sleep(0.5)
        model_folder.mkdir()
        (model_folder / "builder").write_text(str(os.getpid()))

    model = FetchedModel("role", "model", "MIT", 1, "model", build)
    pid_once_three_meet(folder)
    return model.load(lambda fetched: (fetched / "builder").read_text())


def hang(folder, *, is_deaf):
    """A deaf one is like a long call into a model's library, which no interrupt reaches."""
    if is_deaf:
        signal.signal(signal.SIGINT, lambda *_: None)
    subprocess.Popen([sys.executable, "-c", f"import time; time.sleep({LONGER_THAN_ANY_TEST_S})"])
    try:
        (folder / "half a download").touch()
        for _ in range(10 * LONGER_THAN_ANY_TEST_S):
            time.sleep(0.1)
    finally:
        (folder / "half a download").unlink()


def sleep(folder):
    (folder / f"asleep-{os.getpid()}").touch()
    time.sleep(LONGER_THAN_ANY_TEST_S)


def _wait_for(folder, pattern, count):
    for _ in range(10 * LONGER_THAN_ANY_TEST_S):
        if len(list(folder.glob(pattern))) >= count:
            return
        time.sleep(0.02)
    raise TimeoutError(pattern)
