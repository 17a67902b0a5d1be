"""Which rows a run trains on, watches and benches."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.training.rows import split_named
from dubjudge.training.settings import Settings

Row = TypeVar("Row")


class Place(NamedTuple):
    id: str
    split: str | None


def split_rows(
    path: Path,
    settings: Settings,
    read: Callable[[Path], Sequence[Row]],
    place: Callable[[Row], Place],
) -> tuple[list[Row], list[Row], list[Row]]:
    """The train, dev and test rows. A row that names no split is for training.

    The held-out rows are in an order that any seed keeps and that ignores the file's, so that the
    first few are a fair sample.
    """
    splits: dict[str, list[Row]] = {"train": [], "dev": [], "test": []}
    for row in read(path):
        if split := split_named(place(row).split or "train"):
            splits[split].append(row)
    for name, other in (("dev", settings.dev_rows), ("test", settings.test_rows)):
        if other is not None:
            if Path(other).resolve() == path.resolve():
                raise InputError(f"{name}_rows names the training rows; give those a `split`.")
            rows = read(Path(other))
            own = [row for row in rows if split_named(place(row).split or "") == name]
            splits[name] = own or list(rows)
    if not splits["train"]:
        raise InputError(f"{printable(path)}: no labelled row is in the train split.")

    def shuffled(rows: list[Row]) -> list[Row]:
        return sorted(rows, key=lambda row: hashlib.sha256(place(row).id.encode()).digest())

    return splits["train"], shuffled(splits["dev"]), shuffled(splits["test"] or splits["dev"])
