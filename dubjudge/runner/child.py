"""A local worker's program. It ends when its input does, so it cannot outlive its parent."""

import os
import pickle
import signal
import sys
import time
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import BinaryIO, NoReturn

from dubjudge.runner.errands import Desk

# Time for an interrupted errand to tidy up, such as by deleting half a download.
GRACE_S = 2.0


def main() -> NoReturn:
    # The pipes get descriptors of their own, so that nothing a library prints can get into one.
    messages, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    signal.signal(signal.SIGINT, signal.default_int_handler)
    inbox: SimpleQueue[bytes | None] = SimpleQueue()
    desk = Desk()
    try:
        Thread(target=_listen, args=(messages, inbox), daemon=True).start()
        while (message := inbox.get()) is not None:
            pickle.dump(desk.reply(message), replies)
            replies.flush()
    finally:
        _leave()


def _listen(messages: BinaryIO, inbox: SimpleQueue[bytes | None]) -> None:
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(messages))
    signal.raise_signal(signal.SIGINT)
    inbox.put(None)
    time.sleep(GRACE_S)
    _leave()


def _leave() -> NoReturn:
    """At once, and with any program that this one started."""
    try:
        if os.name == "posix":
            os.killpg(os.getpid(), signal.SIGKILL)
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
