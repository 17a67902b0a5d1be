"""What the commands write on their streams."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from dubjudge.core.visible import is_hidden, visible


def json_bytes(json_text: str) -> bytes:
    """A JSON text as a UTF-8 line, with the controls that JSON allows in strings escaped too."""
    escaped = (json.dumps(c)[1:-1] if c > "~" and is_hidden(c) else c for c in json_text)
    return "".join(escaped).encode() + b"\n"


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
