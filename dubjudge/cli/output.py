"""What a command gives back: its exit status, and what it writes on its streams."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from enum import IntEnum

from dubjudge.core.errors import visible
from dubjudge.core.files import json_bytes
from dubjudge.core.verdict import Status
from dubjudge.report.facts import STATUSES


class Exit(IntEnum):
    DONE = 0
    GATE_TRIPPED = 1
    BAD_INPUT = 2
    ROWS_IN_ERROR = 3
    # What a shell reports for a program that SIGINT or SIGPIPE ended.
    INTERRUPTED = 130
    PIPE_CLOSED = 141


def print_json(json_text: str) -> None:
    """Write bytes, because JSON is UTF-8 whatever the console's encoding is."""
    sys.stdout.flush()
    sys.stdout.buffer.write(json_bytes(json_text))
    sys.stdout.buffer.flush()


def warn(message: str) -> None:
    """One line on standard error."""
    print(visible(message), file=sys.stderr, flush=True)


@contextmanager
def stdout_kept_clean() -> Iterator[None]:
    """Send to standard error whatever a model library prints."""
    with redirect_stdout(sys.stderr):
        yield


def gate(statuses: Iterable[Status], fail_on: Status | None) -> Exit:
    """Trips when any of the lines' statuses is `fail_on` or worse."""
    failing = STATUSES[STATUSES.index(fail_on) :] if fail_on else ()
    return Exit.GATE_TRIPPED if any(status in failing for status in statuses) else Exit.DONE
