"""Shows a long call's warnings and progress on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from dubjudge.api.calls import Advance, Monitor
from dubjudge.cli.output import stdout_kept_clean, warn
from dubjudge.cli.progress import BatchProgress


def terminal_monitor(progress: type[BatchProgress] = BatchProgress) -> Monitor:
    @contextmanager
    def count(total: int, unit: str) -> Iterator[Advance]:
        with progress(total, unit) as bar:
            yield bar.advance

    return Monitor(inform=warn, warn=warn, count=count, running_models=stdout_kept_clean)
