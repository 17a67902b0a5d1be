"""Rows from the fault generator, made within each split from its own approved dubs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from dubjudge.core.kinds import (
    ARTIFACT_KINDS,
)
from dubjudge.faults.generator import make_row, recipes_of
from dubjudge.faults.recipe import Recipe
from dubjudge.faults.takes import KINDS_NEEDING_WORDS, Takes
from dubjudge.formats.labelled import NO_FAULT, LabelledRow, LabelledSpan
from dubjudge.formats.manifest import ManifestRow
from dubjudge.models.omni.engine import MAX_CLIP_S
from dubjudge.training.labelling.construction import constructed_row
from dubjudge.training.labelling.journal import Journal
from dubjudge.training.labelling.sources import Source
from dubjudge.training.labelling.tally import Tally
from dubjudge.training.rows import SPLITS, Split, TrainingRow


@dataclass(frozen=True)
class FaultOrder:
    """`count` includes the pairs of clean dubs, which are `tie_share` of it."""

    count: int
    kinds: Sequence[str]
    tie_share: float
    seed: int
    profile: str


def make_fault_rows(
    approved: Sequence[Source], order: FaultOrder, folder: Path, journal: Journal, tally: Tally
) -> Iterator[TrainingRow | None]:
    """One item for each row ordered: None where no dub could hold its fault."""
    lines_so_far = rows_so_far = 0
    for split in SPLITS:
        own = [source for source in approved if source.split == split]
        lines_so_far += len(own)
        count = round(order.count * lines_so_far / len(approved)) - rows_so_far
        rows_so_far += count
        if count:
            workshop = _Workshop(own, split, order, folder, journal)
            for recipe, number in _plan(count, order):
                row = workshop.make(recipe, number)
                if row is None:
                    tally.unmade[recipe.kind] += 1
                yield row


def _plan(count: int, order: FaultOrder) -> Iterator[tuple[Recipe, int]]:
    """Each recipe with its number within its kind, so that asking for more changes no audio."""
    ties = round(count * order.tie_share)
    for position, kind in enumerate(islice(cycle(order.kinds), count - ties)):
        number, recipes = position // len(order.kinds), recipes_of(kind)
        yield recipes[number % len(recipes)], number
    yield from ((recipes_of(NO_FAULT)[0], number) for number in range(ties))


class _Workshop:
    def __init__(
        self,
        approved: Sequence[Source],
        split: Split,
        order: FaultOrder,
        folder: Path,
        journal: Journal,
    ) -> None:
        self._split, self._order, self._journal = split, order, journal
        lines = [source.labelled.row for source in approved]
        self._takes = {flag: Takes(lines, with_words=flag) for flag in (False, True)}
        self._groups = {source.labelled.row.id: source.labelled.group for source in approved}
        self._key = journal.key(split, order.seed, [_identity(source) for source in approved])
        # Other dubs or another seed get another folder, so an earlier manifest stays whole.
        self._folder = folder / "faults" / f"{split}-{self._key[:8]}"
        (self._folder / "audio").mkdir(parents=True, exist_ok=True)

    def make(self, recipe: Recipe, number: int) -> TrainingRow | None:
        name = f"{recipe.kind}-{number:03}"
        key = self._journal.key(self._key, name)
        made = self._journal.get(key)
        if made is None or not all((self._folder / made[role]).is_file() for role in _roles(made)):
            entropy = [self._order.seed, number, *f"{self._split}-{recipe.kind}".encode()]
            takes = self._takes[recipe.kind in KINDS_NEEDING_WORDS]
            rng = np.random.default_rng(entropy)
            made = make_row(name, recipe, takes, self._folder, rng, varies_both=True) or {}
            self._journal.put(key, made)
        return self._row(made, f"{self._folder.name}-{name}") if made else None

    def _row(self, made: Mapping[str, Any], row_id: str) -> TrainingRow | None:
        import soundfile

        reference, a, b = (self._folder / made[role] for role in _roles(made))
        durations_s = {"a": soundfile.info(a).duration, "b": soundfile.info(b).duration}
        if max(durations_s.values()) > MAX_CLIP_S:
            return None
        spans = tuple(LabelledSpan(**span) for span in made["spans"])
        if not spans and made["fault"] in ARTIFACT_KINDS:  # it lasts throughout
            side = "b" if made["labels"]["overall"] == "A" else "a"
            spans = (LabelledSpan(side, made["fault"], 0.0, round(durations_s[side], 3)),)
        scripts = made["target_text"]
        row = ManifestRow(
            row_id,
            reference,
            a,
            b,
            source_language=made["source_language"],
            target_language=made["target_language"],
            source_text=made["source_text"],
            target_text=(scripts[0], scripts[1]) if isinstance(scripts, list) else scripts,
            synced=made["synced"],
            extra={name: made[name] for name in ("speaker", "recipe", "strength")},
        )
        group = self._groups[made["group"]]
        labelled = LabelledRow(row, made["labels"], {}, spans, made["fault"], group)
        return constructed_row(labelled, self._split, self._order.profile)


def _roles(made: Mapping[str, Any]) -> tuple[str, ...]:
    return ("reference", "a", "b") if made else ()


def _identity(source: Source) -> list[object]:
    row = source.labelled.row
    texts = [row.source_language, row.target_language, row.source_text, row.target_text]
    return [row.id, source.clip_digests, source.speaker, *texts]
