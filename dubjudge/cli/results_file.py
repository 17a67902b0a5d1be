"""The file that `batch` writes."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from dubjudge.core.errors import InputError

# Enough to reach a zero byte in the header of a recording or a spreadsheet.
_SNIFF_BYTES = 4096


class ResultsFile:
    """Whole lines, each written at once. An earlier run's stay until the first new one is ready."""

    def __init__(self, path: Path, inputs: Iterable[Path]) -> None:
        self._path = path
        self._written_bytes = 0
        try:
            self._is_new = not os.path.lexists(path)
            _refuse_an_input(path, inputs)
            self._file = path.open("ab", buffering=0)
        except OSError as error:
            raise self._cannot_write(error) from None
        status = os.fstat(self._file.fileno())
        self.is_stdout = _is_stdout(status)
        self._can_truncate = stat.S_ISREG(status.st_mode) and not self.is_stdout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._file.close()
        if error_type and self._is_new and not self._written_bytes:
            self._path.unlink(missing_ok=True)

    def write(self, line: bytes) -> None:
        try:
            if not self._written_bytes:
                self._keep_whole_lines()
            rest = line
            while rest:
                rest = rest[self._file.write(rest) :]
        except BrokenPipeError:
            raise
        except OSError as error:
            with suppress(OSError):
                self._keep_whole_lines()
            raise self._cannot_write(error) from None
        self._written_bytes += len(line)

    def _keep_whole_lines(self) -> None:
        if self._can_truncate:
            self._file.truncate(self._written_bytes)

    def _cannot_write(self, error: OSError) -> InputError:
        return InputError(f"Cannot write {self._path}: {error.strerror}.")


def _refuse_an_input(out: Path, inputs: Iterable[Path]) -> None:
    if not out.is_file():
        return
    for path in inputs:
        # A row's missing file is that row's error. Comparing files, not names, sees through links.
        with suppress(OSError, ValueError):
            if out.samefile(path):
                raise InputError(f"--out {out} is one of this batch's inputs; choose another file.")
    # A row in error names no files, so its audio is protected by what it is.
    with out.open("rb") as file:
        if b"\0" in file.read(_SNIFF_BYTES):
            raise InputError(f"--out {out} exists and is not text; choose another file.")


def _is_stdout(status: os.stat_result) -> bool:
    with suppress(OSError, ValueError):
        return os.path.samestat(status, os.fstat(sys.stdout.fileno()))
    return False
