"""Errors whose message is one line that a user can act on."""


class DubjudgeError(Exception):
    """Base of every error that dubjudge raises on purpose."""


class InputError(DubjudgeError):
    """A file, language, profile or option that cannot be used. The message names it."""


class ModelError(DubjudgeError):
    """A model that could not be fetched, loaded or run."""
