"""Users' files: opened or refused in one line, and never written over an input."""

import json
import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, Self

from dubjudge.core.errors import InputError, is_hidden, visible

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


# Enough to reach a zero byte in the header of a recording or a spreadsheet.
_SNIFF_BYTES = 4096


def set_aside_path(out: Path) -> Path:
    """Where the lines that a run has displaced from `out` wait until one finishes."""
    return out.with_name(f"{out.name}.set-aside")


class ResultsFile:
    """Whole lines, each written at once. No line of an earlier run is lost until this one ends.

    The file is left alone for as long as the new lines repeat it. At the first that does not, the
    rest is set aside. So it holds one run's lines, and never some of each.
    """

    def __init__(self, path: Path, inputs: Iterable[Path]) -> None:
        self._path = path
        self._written_bytes = 0
        try:
            self._is_new = not os.path.lexists(path)
            _refuse_an_input(path, inputs)
            self._file = path.open("ab", buffering=0)
            status = os.fstat(self._file.fileno())
            self.is_stdout = _is_stdout(status)
            self._can_truncate = stat.S_ISREG(status.st_mode) and not self.is_stdout
            self._earlier = path.open("rb") if self._can_truncate else None
        except OSError as error:
            raise _cannot_write(self._path, error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._file, self._earlier or nullcontext():
            if not error_type and self._written_bytes and self._can_truncate:
                self._keep_whole_lines()
                with suppress(OSError):
                    set_aside_path(self._path).unlink()
        if error_type and self._is_new and not self._written_bytes:
            self._path.unlink(missing_ok=True)

    def write(self, line: bytes) -> None:
        try:
            if self._earlier and self._earlier.read(len(line)) != line:
                self._set_aside(self._earlier)
            rest = b"" if self._earlier else line
            while rest:
                rest = rest[self._file.write(rest) :]
        except BrokenPipeError:
            raise
        except OSError as error:
            with suppress(OSError):
                if not self._earlier:
                    self._keep_whole_lines()
            raise _cannot_write(self._path, error) from None
        self._written_bytes += len(line)

    def _set_aside(self, earlier: BinaryIO) -> None:
        if earlier.seek(self._written_bytes) < os.fstat(earlier.fileno()).st_size:
            path = set_aside_path(self._path)
            # A folder may let nothing be added, and still let this file be written.
            with suppress(PermissionError, FileNotFoundError), open_to_append(path) as aside:
                shutil.copymode(self._path, path)
                shutil.copyfileobj(earlier, aside)
                aside.flush()
                os.fsync(aside.fileno())
        self._keep_whole_lines()
        earlier.close()
        self._earlier = None

    def _keep_whole_lines(self) -> None:
        if self._can_truncate:
            self._file.truncate(self._written_bytes)


def open_to_append(path: Path) -> BinaryIO:
    """At the start of a line, even if a killed writer left half of one."""
    file = path.open("a+b")
    if size := file.seek(0, os.SEEK_END):
        file.seek(size - 1)
        if file.read(1) != b"\n":
            file.write(b"\n")
    return file


def check_destination(out: Path, inputs: Iterable[Path], *, own_header: bytes = b"") -> None:
    """Refuse, before any work, an `out` that `replace_file` should not or could not write.

    A file that is not text may be replaced only if it starts with `own_header`.
    """
    with _draft_of(out) as draft:
        if out.exists() and not out.is_file():
            raise InputError(f"--out {printable(out)} exists and is not a regular file.")
        _refuse_an_input(out, inputs, own_header)
        draft.touch()


def replace_file(out: Path, data: bytes) -> None:
    """In one step, so that after an error the earlier file is as it was."""
    with _draft_of(out) as draft:
        with draft.open("wb") as file:
            with suppress(OSError):
                shutil.copymode(out, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(os.path.realpath(out))


def json_bytes(json_text: str) -> bytes:
    """A JSON text as a UTF-8 line, with the controls that JSON allows in strings escaped too."""
    escaped = (json.dumps(c)[1:-1] if c > "~" and is_hidden(c) else c for c in json_text)
    return "".join(escaped).encode() + b"\n"


def names_stdout(out: Path) -> bool:
    with suppress(OSError, ValueError):
        return _is_stdout(out.stat())
    return False


@contextmanager
def _draft_of(out: Path) -> Iterator[Path]:
    """A path beside `out`, so that the one can replace the other in a single step."""
    draft = Path(os.path.realpath(out)).parent / f".dubjudge.{os.getpid()}.part"
    try:
        yield draft
    except OSError as error:
        raise _cannot_write(out, error) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _cannot_write(out: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write {printable(out)}: {error.strerror}.")


def _refuse_an_input(out: Path, inputs: Iterable[Path], own_header: bytes = b"") -> None:
    if not out.is_file():
        return
    for path in inputs:
        # A row's missing file is that row's error. Comparing files, not names, sees through links.
        with suppress(OSError, ValueError):
            if out.samefile(path):
                raise InputError(
                    f"--out {printable(out)} is one of the inputs; choose another file."
                )
    # A row in error names no files, so its audio is protected by what it is.
    with out.open("rb") as file:
        head = file.read(_SNIFF_BYTES)
    if b"\0" in head and not (own_header and head.startswith(own_header)):
        raise InputError(f"--out {printable(out)} exists and is not text; choose another file.")


def _is_stdout(status: os.stat_result) -> bool:
    with suppress(OSError, ValueError):
        return os.path.samestat(status, os.fstat(sys.stdout.fileno()))
    return False
