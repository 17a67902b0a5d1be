"""A run's progress on standard error, as lines that suit a log."""

import os
import sys
import time
from collections.abc import Mapping
from datetime import timedelta

from dubjudge.core.errors import visible

INTERVAL_S = 10.0


def is_main_process() -> bool:
    """Whether this is the first of a launcher's processes, which it numbers in RANK."""
    return os.environ.get("RANK", "0") == "0"


def tell(message: str) -> None:
    if is_main_process():
        print(visible(message), file=sys.stderr, flush=True)


def worded(figures: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.4g}" for name, value in figures.items())


class ProgressLog:
    def __init__(self, unit: str, total: int, done: int = 0) -> None:
        self._unit, self._total, self._first = unit, total, done
        self._started_s = self._told_s = time.monotonic()

    def reach(self, done: int, figures: Mapping[str, float] | None = None) -> None:
        now_s = time.monotonic()
        if done < self._total and now_s - self._told_s < INTERVAL_S:
            return
        self._told_s, line = now_s, f"{done}/{self._total} {self._unit}"
        if done < self._total:
            left_s = (now_s - self._started_s) / (done - self._first) * (self._total - done)
            line += f", about {timedelta(seconds=round(left_s))} left"
        tell(f"{line}: {worded(figures)}" if figures else line)
