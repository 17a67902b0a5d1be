"""Errors, and users' text within them, as one line that is safe to display."""

import unicodedata


class DubjudgeError(Exception):
    """Base of every error that dubjudge raises on purpose."""


class InputError(DubjudgeError):
    """A file, language, profile or option that cannot be used. The message names it."""


class ModelError(DubjudgeError):
    """A model that could not be fetched, loaded or run."""


# Controls, format characters (bidi overrides among them), surrogates and line separators.
_HIDDEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})
# The zero-width space, non-joiner and joiner are ordinary spelling in Thai, Persian and Hindi.
_SPELLING = frozenset("\u200b\u200c\u200d")


def is_hidden(character: str) -> bool:
    """Whether a display would obey the character, or choke on it, instead of showing it."""
    return unicodedata.category(character) in _HIDDEN_CATEGORIES and character not in _SPELLING


def visible(text: str) -> str:
    """The text on one line, with each hidden character written as its escape, such as `\\x1b`."""
    return "".join(c.encode("unicode_escape").decode() if is_hidden(c) else c for c in text)


def describe_error(error: Exception) -> str:
    """Any error as one visible line, which says so if the error was not raised on purpose."""
    if isinstance(error, DubjudgeError):
        return visible(str(error).strip() or type(error).__name__)
    if isinstance(error, OSError) and error.strerror:  # a full disk, say, is no bug
        return visible(f"{error.filename or ''}: {error.strerror}.".removeprefix(": "))
    return visible(f"Unexpected {type(error).__name__}: {' '.join(str(error).split())}")
