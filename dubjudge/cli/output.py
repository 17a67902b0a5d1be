"""What the commands write on their streams."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from dubjudge.core.errors import visible
from dubjudge.core.files import json_bytes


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
