"""The right answers for a row under a rubric, and how cells are read as such."""

import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from dubjudge.core.spans import Span
from dubjudge.formats.labelled import unpacked
from dubjudge.formats.rating_rows import RatingRow
from dubjudge.formats.records import BadRowError, flag_in, path_in, text_in
from dubjudge.formats.table import column_key

_NO_ANSWER = ("n/a", "na", "none", "null", "nan")
_MAX_SCORE = 1e9


class Defect(NamedTuple):
    """Findings of any of `kinds` name it. It may be present and have no `spans`."""

    kinds: tuple[str, ...]
    is_present: bool
    spans: tuple[Span, ...] = ()


@dataclass(frozen=True)
class Labels:
    """Scores are listeners' means, and higher is better. Rows of a `group` are not independent."""

    winner: str | None = None
    scores: Mapping[str, float] = field(default_factory=dict)
    gates: Mapping[str, bool] = field(default_factory=dict)
    defects: Mapping[str, Defect] = field(default_factory=dict)
    # If so, it is free of each defect that only other rows name.
    lists_every_defect: bool = False
    # The first side is the better one by the format, so its place would give the answer away.
    is_winner_first: bool = False
    group: str | None = None
    subset: str | None = None
    language: str | None = None
    corpus: str | None = None
    scale: str | None = None
    split: str | None = None
    source: str | None = None

    def __bool__(self) -> bool:
        return any((self.winner, self.scores, self.gates, self.defects, self.lists_every_defect))


class LabelledRating(NamedTuple):
    row: RatingRow
    labels: Labels


class Cells:
    """A record's values, by any spelling of their names."""

    def __init__(self, values: Mapping[str, object], manifest: Path) -> None:
        self.manifest = manifest
        self.values = dict(values)
        self._by_key = {column_key(name): value for name, value in values.items()}

    def get(self, name: str) -> object:
        """`a.b` is a column of that name, or else `b` inside `a`."""
        outer, _, inner = name.partition(".")
        if column_key(name) in self._by_key or not inner:
            return self._by_key.get(column_key(name))
        nested = self.get(outer)
        if isinstance(nested, str) and nested.lstrip().startswith("{"):
            nested = unpacked(outer, nested)
        return Cells(nested, self.manifest).get(inner) if isinstance(nested, dict) else None

    def text(self, *names: str) -> str | None:
        """That of the first name that has any."""
        return next(filter(None, (text_in(name, self.get(name)) for name in names)), None)

    def file(self, *places: str) -> str:
        """The first of these paths that exists beside the manifest, or else the first."""
        folder = self.manifest.parent
        # os.path.isfile, unlike Path.is_file, answers for any text at all.
        return next((p for p in places if os.path.isfile(path_in(p, folder))), places[0])  # noqa: PTH113


class Format(NamedTuple):
    """`convert` gives the columns of a `rate` manifest, and the labels."""

    name: str
    rubric: str | None  # None if it could be for several
    columns: tuple[tuple[str, ...], ...]  # a file that has all of any one group is in this format
    convert: Callable[[Cells], tuple[dict[str, object], Labels]]
    id_column: str = "id"
    is_by_language: bool = False


def answers(name: str, value: object) -> list[str]:
    """One answer or each rater's, without those that were not given."""
    if isinstance(value, str) and re.fullmatch(r"\s*\[[^\"{]*\]\s*", value):
        # pandas writes a list to CSV as Python or NumPy prints it.
        value = re.findall(r"'([^']*)'", value) or re.findall(r"[^\s,\[\]]+", value)
    value = unpacked(name, value)
    if not isinstance(value, list):
        value = value.split(";") if isinstance(value, str) else [value]
    texts = (text_in(name, each) for each in value)
    return [text for text in texts if text and text.casefold() not in _NO_ANSWER]


def mean_score(name: str, value: object, scale: tuple[int, int] | None = None) -> float | None:
    scores = [score_of(name, text, scale) for text in answers(name, value)]
    return fmean(scores) if scores else None


def score_of(name: str, text: str, scale: tuple[int, int] | None) -> float:
    low, high = scale or (-_MAX_SCORE, _MAX_SCORE)
    try:
        score = float(text)
    except ValueError:
        score = math.nan
    if not low <= score <= high:
        within = f" from {low} to {high}" if scale else ""
        # "3,4" could be one mean or two listeners.
        hint = "; write decimals with a point, and ; between listeners" if "," in text else ""
        raise BadRowError(f"'{name}' must be a number{within}, not '{text}'{hint}")
    return score


def majority_says_yes(name: str, value: object) -> bool | None:
    """None with no votes, or with as many for as against."""
    lead = sum(1 if flag_in(name, text) else -1 for text in answers(name, value))
    return lead > 0 if lead else None
