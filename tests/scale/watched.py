"""The real acoustic judge, which also notes who does what, and whose process can be made to die."""

import os
import signal
import time
from collections import Counter

from dubjudge import AcousticJudge

PATIENCE_S = 300


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


class Watched(AcousticJudge):
    """A row is known by its id, or in an audit by its text.

    `deaths` says how many times each row kills its process. A worker started by the process
    `stuck_under` hangs on its first row. No row is judged until `together` workers have one.
    """

    def __init__(self, log, deaths=None, stuck_under=None, together=0):
        super().__init__()
        self._settings = log, deaths, stuck_under, together
        self._log, self._deaths, self._stuck_under, self._together = self._settings
        log.touch()

    def __reduce__(self):
        return _arrive, self._settings

    def check(self, line, dub):
        self._begin(line.id or dub.text)
        return super().check(line, dub)

    def compare(self, line, a, b):
        self._begin(line.id or "comparison")
        return super().compare(line, a, b)

    def _begin(self, row):
        self._note(row)
        tries = len(self.pids(row))
        wait_until(lambda: len(set(self.pids(*self.tries()))) >= self._together)
        if tries <= (self._deaths or {}).get(row, 0):
            os.kill(os.getpid(), signal.SIGKILL)
        if os.getppid() == self._stuck_under:
            self._note("stuck")
            time.sleep(PATIENCE_S)

    def _note(self, event):
        with self._log.open("a", encoding="utf-8") as file:
            file.write(f"{os.getpid()} {event}\n")

    def _events(self):
        return [line.split(" ", 1) for line in self._log.read_text(encoding="utf-8").splitlines()]

    def pids(self, *events):
        return [int(pid) for pid, event in self._events() if event in events]

    def tries(self):
        return Counter(event for _, event in self._events() if event not in ("arrived", "stuck"))


def _arrive(*settings):
    judge = Watched(*settings)
    judge._note("arrived")
    return judge
