"""What `bench`, `rank` and `calibrate` share: reporting as they go, and checking arguments."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from dubjudge.core.errors import InputError

FilePath = str | os.PathLike[str]
Advance = Callable[[], None]

_LOG = logging.getLogger("dubjudge")
_FLAG = re.compile(r"(?<!\S)--(against|judge|out|plot|profile|rubric|verdicts)(?=[,.]?(?:\s|$))")


@dataclass(frozen=True)
class Monitor:
    """How a long call reports to its caller. By default it only logs."""

    inform: Callable[[str], None] = _LOG.info
    warn: Callable[[str], None] = _LOG.warning
    # Given a total and its unit, it gives back what to call after each one.
    count: Callable[[int, str], AbstractContextManager[Advance]] = lambda *_: nullcontext(
        lambda: None
    )
    # Held while models run, since their libraries may print.
    running_models: Callable[[], AbstractContextManager[object]] = nullcontext


@contextmanager
def naming_arguments() -> Iterator[None]:
    """For a caller in Python: errors name an argument where the command's name a flag."""
    try:
        yield
    except InputError as error:
        error.args = (_FLAG.sub(r"`\1`", str(error)),)
        raise


def checked_path(value: object, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be a path, not {type(value).__name__}.")
    return Path(value)


def optional_path(value: object, name: str) -> Path | None:
    return None if value is None else checked_path(value, name)


def checked_seed(seed: object) -> int:
    if type(seed) is not int or seed < 0:
        raise InputError(f"seed must be a whole number from 0 up, not {seed!r}.")
    return seed
