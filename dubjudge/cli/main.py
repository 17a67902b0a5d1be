"""The entry point: runs a command, and turns each way that it can end into an exit status."""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from keyword import iskeyword
from typing import Annotated, Any, NoReturn

from dubjudge.cli.output import Exit, warn
from dubjudge.core.errors import describe_error

# In the order of the help. Each is a function of that name, in the module of `cli` given here.
COMMANDS = {
    **dict.fromkeys(("demo", "compare", "check"), "lines"),
    **{name: name for name in ("batch", "audit", "script", "rate")},
    "review": "review",
    **dict.fromkeys(("export", "import"), "runs"),
    **{name: name for name in ("rank", "bench", "calibrate", "faults")},
    **{name: name for name in ("label", "train", "serve", "doctor")},
}
# The others read tables, cue sheets or glossaries, and so take --encoding.
_WITHOUT_TEXT_FILES = ("demo", "compare", "check", "serve", "doctor")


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
    gc.freeze()  # or Python would search every imported object for garbage on its way out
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


def build_program(wanted: str | None = None) -> Any:
    """With the wanted command alone, if it is one: importing them all is slow."""
    import typer

    from dubjudge.cli.options import takes_encoding

    def print_version(is_wanted: bool) -> None:
        if is_wanted:
            from dubjudge.api.doctor import installed_version

            print(f"dubjudge {installed_version('dubjudge') or '(not installed)'}")
            raise typer.Exit

    flag = typer.Option(
        "--version", callback=print_version, is_eager=True, help="Show the version."
    )

    def program(version: Annotated[bool, flag] = False) -> None:
        """Judge dubbed speech against its source, and point at each fault in time."""

    app = typer.Typer(
        add_completion=False,
        # Plain help fits any width and encoding.
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog="Exit status: 0 done; 1 a --fail-on gate tripped; 2 bad usage or input; "
        "3 a batch ended with rows in error.",
    )
    app.callback()(program)
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        module = import_module(f"dubjudge.cli.{COMMANDS[name]}")
        command = getattr(module, f"{name}_" if iskeyword(name) else name)
        app.command(name)(command if name in _WITHOUT_TEXT_FILES else takes_encoding(command))
    return typer.main.get_command(app)
