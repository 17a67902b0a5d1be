"""A batch's progress on standard error: a bar on a terminal, occasional lines in a log."""

import sys
import time
from datetime import timedelta
from typing import Self

from rich import progress

from dubjudge.cli.output import warn
from dubjudge.report.page import open_console

LOG_INTERVAL_S = 10.0


class BatchProgress:
    def __init__(self, total: int, unit: str = "row") -> None:
        self._total, self._unit = total, unit
        self._done = 0
        self._first_done_s = self._logged_s = 0.0
        console = open_console(sys.stderr)
        self._on_terminal = console.is_interactive
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            console=console,
            transient=True,
            refresh_per_second=2,
        )
        self._task = self._bar.add_task("", total=total)

    def __enter__(self) -> Self:
        warn(f"Judging {self._total} {self._unit}{'' if self._total == 1 else 's'}.")
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def advance(self) -> None:
        self._done += 1
        if self._on_terminal:
            self._bar.advance(self._task)
            # Not before now: the first row may download models, with bars of their own.
            self._bar.start()
        else:
            self._log()

    def _log(self) -> None:
        now_s = time.monotonic()
        line = f"{self._done}/{self._total} {self._unit}s"
        if self._done == 1:
            self._first_done_s = now_s  # loading the models is left out of the estimate
        elif self._done < self._total:
            if now_s - self._logged_s < LOG_INTERVAL_S:
                return
            row_s = (now_s - self._first_done_s) / (self._done - 1)
            line += f", about {timedelta(seconds=round(row_s * (self._total - self._done)))} left"
        self._logged_s = now_s
        warn(line)
