"""Records from whatever a data set comes as: JSON Lines, one JSON list, a table or Parquet."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.formats.records import RawRecord, json_record, read_records
from dubjudge.formats.table import MissingColumns, require_few_rows
from dubjudge.formats.text import decode_lines, read_bytes

# Rows hold their audio, so few are read at once.
_PARQUET_ROWS_AT_ONCE = 16
_JSON_LIST = re.compile(rb"(\xef\xbb\xbf)?\s*\[\s*[{\]]")


def read_any_records(path: Path, missing_columns: MissingColumns, scratch: Path) -> list[RawRecord]:
    """Audio that is held in the file is written to `scratch`, and stands as its path."""
    with open_input(path) as file:
        start = file.read(4096)
        if start.startswith(b"PAR1"):
            return list(_parquet_records(file, path, scratch))
    return _listed_records(path) if _JSON_LIST.match(start) else read_records(path, missing_columns)


def _listed_records(path: Path) -> list[RawRecord]:
    try:
        items = json.loads("".join(decode_lines(read_bytes(path), path)))
        require_few_rows(len(items), path)
        return [json_record(f"item {n}", json.dumps(item)) for n, item in enumerate(items, 1)]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{printable(path)}: not valid JSON ({printable(error)}).") from None


def _parquet_records(file: BinaryIO, path: Path, scratch: Path) -> Iterator[RawRecord]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise InputError(
            f"{printable(path)}: reading Parquet needs pyarrow. Run: pip install pyarrow"
        ) from None
    try:
        batches = pyarrow.parquet.ParquetFile(file).iter_batches(_PARQUET_ROWS_AT_ONCE)
        for number, row in enumerate((row for each in batches for row in each.to_pylist()), 1):
            values = [(name, _with_audio_on_disk(value, scratch)) for name, value in row.items()]
            yield RawRecord(f"row {number}", values)
    except pyarrow.ArrowException as error:
        cause = printable(" ".join(str(error).split()).rstrip("."))
        raise InputError(f"{printable(path)}: cannot be read as Parquet ({cause}).") from None


def _with_audio_on_disk(value: object, scratch: Path) -> object:
    if isinstance(value, list):
        return [_with_audio_on_disk(each, scratch) for each in value]
    if isinstance(value, dict):
        if value.keys() == {"bytes", "path"}:  # how Hugging Face stores a clip
            return _with_audio_on_disk(value["bytes"] or value["path"], scratch)
        return {name: _with_audio_on_disk(each, scratch) for name, each in value.items()}
    if not isinstance(value, bytes):
        return value
    clip = scratch / hashlib.sha256(value).hexdigest()[:24]
    try:
        clip.write_bytes(value)
    except OSError as error:
        raise InputError(
            f"Cannot unpack audio to {printable(scratch)} ({error.strerror}); set TMPDIR."
        ) from None
    return str(clip)
