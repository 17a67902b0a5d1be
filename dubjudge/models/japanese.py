"""UniDic, the dictionary with which MeCab splits Japanese into words and gives their readings."""

import shlex
from functools import cache
from pathlib import Path
from typing import Any

from dubjudge.models.checkpoints import PinnedPackage
from dubjudge.models.store import FetchedModel

PACKAGE = PinnedPackage(
    "unidic-lite",
    "1.0.8",
    "db9d4572d9fdd4d00a97949d4b0741ec480ee05a7e7e2e32f547500dae27b245",
    has_wheel=False,
)


def _keep_dictionary(scratch: Path, folder: Path) -> None:
    PACKAGE.extract("dicdir/*", scratch).rename(folder)


MODEL = FetchedModel(
    "Japanese readings", "unidic-lite", "BSD-3-Clause", 47, "unidic-lite-1.0.8", _keep_dictionary
)


@cache
def tagger() -> Any:
    """A `fugashi.Tagger`: called with a text, it gives the morphemes."""
    return MODEL.load(_open)


def _open(folder: Path) -> Any:
    import fugashi

    # Named outright, or another installed dictionary would change the readings.
    return fugashi.Tagger(shlex.join(["-r", str(folder / "mecabrc"), "-d", str(folder)]))
