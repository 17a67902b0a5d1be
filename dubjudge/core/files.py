"""Open a user's file, or say in one line why that cannot be done."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from dubjudge.core.errors import InputError
from dubjudge.core.visible import visible

_MAX_SHOWN_CHARACTERS = 400


def printable(text: object) -> str:
    """Text fit for a one-line message: visible, and cut in the middle if it is very long."""
    shown = str(text)
    if len(shown) > _MAX_SHOWN_CHARACTERS:
        shown = f"{shown[:100]}…{shown[-100:]}"
    return visible(shown)


@contextmanager
def open_input(path: Path) -> Iterator[BinaryIO]:
    """Open a regular file that has something in it."""

    def refusal(cause: str) -> InputError:
        return InputError(f"{printable(path)}: {cause}.")

    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        is_url = str(path).startswith(("http:", "https:", "s3:", "gs:"))
        raise refusal("URLs are not fetched" if is_url else "no such file") from error
    except OSError as error:
        raise refusal(f"cannot be read ({error.strerror})") from error
    if stat.S_ISDIR(status.st_mode):
        raise refusal("this is a directory, not a file")
    if not stat.S_ISREG(status.st_mode):  # opening a pipe could wait for ever
        raise refusal("this is a pipe or a device, not a regular file")
    if status.st_size == 0:
        raise refusal("the file is empty")
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise refusal(f"cannot be read ({error.strerror})") from error
