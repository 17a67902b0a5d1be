"""The entry point: runs a command, and turns each way that it can end into an exit status."""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from dubjudge.cli.exits import Exit
from dubjudge.cli.output import warn
from dubjudge.core.errors import describe_error


def main() -> NoReturn:
    # At Python's own threshold, collecting takes a sixth of the time that imports do.
    gc.set_threshold(50_000)
    status = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Python would try again on its way out, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    try:
        status = _dispatch(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except BrokenPipeError:
        return Exit.PIPE_CLOSED
    except Exception as error:  # a traceback would exit with 1, which means that a gate tripped
        with suppress(OSError):
            warn(f"dubjudge: {describe_error(error)}")
        return Exit.BAD_INPUT
    return status


def _dispatch(arguments: Sequence[str]) -> int:
    # Imported here so that Ctrl-C is quiet from the first moment.
    import typer

    from dubjudge.cli.app import build_program

    program = build_program(arguments[0] if arguments else None)
    # typer's own runner is bypassed, since it exits with 1 on a closed pipe.
    try:
        with program.make_context("dubjudge", list(arguments) or ["--help"]) as context:
            return int(program.invoke(context))
    except typer.Exit as stop:
        return stop.exit_code if arguments else Exit.BAD_INPUT
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "dubjudge")
        cause = error.format_message()
        full_stop = "" if cause.endswith((".", "?", "?)")) else "."
        warn(f"dubjudge: {cause}{full_stop} See `{command} --help`.")
        return Exit.BAD_INPUT
