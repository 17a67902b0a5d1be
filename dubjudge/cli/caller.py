"""A command as the caller of a public function: flags in errors, and progress on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console

from dubjudge.api.calls import CALLER, Caller
from dubjudge.cli.options import JudgeOptions, refuse_options
from dubjudge.cli.output import stdout_kept_clean, warn
from dubjudge.cli.progress import BatchProgress
from dubjudge.core.errors import InputError
from dubjudge.core.files import names_stdout
from dubjudge.report.page import open_console


class CommandLine(Caller):
    """The caller of every public function inside its `with` block."""

    def __init__(
        self, given: JudgeOptions | None = None, progress: type[BatchProgress] = BatchProgress
    ) -> None:
        self._given, self._progress = given or {}, progress

    def __enter__(self) -> None:
        self._token = CALLER.set(self)

    def __exit__(self, *_: object) -> None:
        CALLER.reset(self._token)

    def option(self, name: str) -> str:
        return f"--{name}"

    def say(self, message: str, level: int = logging.WARNING) -> None:
        warn(message)

    @contextmanager
    def working(self, total: int, unit: str = "row") -> Iterator[Callable[[], None]]:
        with stdout_kept_clean(), self._progress(total, unit) as bar:
            yield bar.advance

    def refuse_judge_options(self, *names: str, because: str) -> None:
        refuse_options(self._given, *names, because=because)


def report_console(out: Path | None, as_json: bool) -> Console:
    """Where a command's report goes: to standard error if `out` has taken standard output."""
    is_piped = out is not None and names_stdout(out)
    if is_piped and as_json:
        raise InputError("--json prints to standard output, so --out must be a file.")
    return open_console(sys.stderr if is_piped else None)
