"""Ctrl-C, held back while a C library reads or writes through a Python file.

Python raises it in whatever code runs next. In a library's callback it would be printed and
dropped, and the read that it broke would pass for the end of the file, or for damage.
"""

import signal
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from types import FrameType
from typing import TypeVar

Item = TypeVar("Item")


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A Ctrl-C that comes within the block takes effect at its end."""
    handler = signal.getsignal(signal.SIGINT)
    # Handlers run in the main thread alone.
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[FrameType | None] = []
    signal.signal(signal.SIGINT, lambda _, frame: held.append(frame))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(signal.SIGINT, held[0])


def uninterrupted_steps(items: Iterator[Item], at_once: int = 1) -> Iterator[Item]:
    """Fetch items without interruption, `at_once` at a time where they are many and small.

    An error comes after the items before it, as it would with no fetching ahead.
    """
    fetched: deque[Item] = deque()
    while True:
        failure = None
        with uninterrupted():
            try:
                fetched.extend(islice(items, at_once))
            except Exception as error:
                failure = error
        is_last = len(fetched) < at_once
        while fetched:
            yield fetched.popleft()
        if failure is not None:
            raise failure
        if is_last:
            return
