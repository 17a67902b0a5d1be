"""What the public functions share: checking arguments, and addressing whoever called them."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

from dubjudge.core.errors import InputError, visible
from dubjudge.formats.encodings import reading_text

FilePath = str | os.PathLike[str]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Caller:
    """Whoever made a long call. This one is a Python program, and `cli` has a subclass."""

    def option(self, name: str) -> str:
        """An argument's name, as a message should spell it."""
        return f"`{name}`"

    def say(self, message: str, level: int = logging.WARNING) -> None:
        logging.getLogger("dubjudge").log(level, visible(message))

    @contextmanager
    def working(self, total: int, unit: str = "row") -> Iterator[Callable[[], None]]:
        """Held while models run. It gives what to call after each of the `total`."""
        yield lambda: None

    def refuse_judge_options(self, *names: str, because: str) -> None:
        """Only a command has these. In Python they belong to a judge, which has other uses."""


# A command sets this, so that it calls the very function that a program does.
CALLER: ContextVar[Caller | None] = ContextVar("caller", default=None)


def current_caller() -> Caller:
    return CALLER.get() or Caller()


def reads_text(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Apply a function's keyword `encoding` to every text file that is read before it returns."""

    @wraps(function)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with reading_text(cast(str | None, keywords.get("encoding"))):
            return function(*arguments, **keywords)

    return run


def checked_path(value: object, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be a path, not {type(value).__name__}.")
    return Path(value)


def optional_path(value: object, name: str) -> Path | None:
    return None if value is None else checked_path(value, name)


def check_seed(seed: object) -> None:
    if type(seed) is not int or seed < 0:
        raise InputError(f"seed must be a whole number from 0 up, not {seed!r}.")
