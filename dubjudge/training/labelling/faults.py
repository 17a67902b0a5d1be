"""Rows whose labels are known by construction: planted faults, and pairs of clean dubs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

import numpy as np

from dubjudge.core.kinds import ARTIFACT_KINDS, DIMENSION_OF_KIND, DIMENSIONS, Dimension
from dubjudge.evaluation.dub_measures import clean_sides, known_faults
from dubjudge.faults.generator import Takes, make_row, recipes_of
from dubjudge.faults.recipe import Recipe
from dubjudge.formats.labelled import NO_FAULT, LabelledRow, LabelledSpan
from dubjudge.formats.manifest import ManifestRow
from dubjudge.judges.omni.grammar import MAX_SPANS, CompareAnswer, WrittenAnchor
from dubjudge.models.omni.engine import MAX_CLIP_S
from dubjudge.training.checks import is_mild, named, written_fault
from dubjudge.training.labelling.inputs import InputRow
from dubjudge.training.labelling.run import Journal, Labelling
from dubjudge.training.rows import SPLITS, Split, TrainingRow

_NOTES = {"tie": "Same.", "unknown": "Unsure."}


def make_fault_rows(
    approved: Sequence[InputRow], total: int, run: Labelling, journal: Journal
) -> Iterator[TrainingRow | None]:
    """One item for each of `total` rows: None where no dub could hold its fault."""
    lines_so_far = rows_so_far = 0
    for split in SPLITS:
        own = [entry for entry in approved if entry.split == split]
        lines_so_far += len(own)
        count = round(total * lines_so_far / len(approved)) - rows_so_far
        rows_so_far += count
        if count:
            maker = _FaultMaker(own, split, run, journal)
            for recipe, number in _plan(count, run):
                row = maker.make(recipe, number)
                if row is None:
                    run.omitted.unmade[recipe.kind] += 1
                yield row


def _plan(count: int, run: Labelling) -> Iterator[tuple[Recipe, int]]:
    """Each recipe with its number within its kind, so that asking for more changes no audio."""
    ties = round(count * run.tie_share)
    for position, kind in enumerate(islice(cycle(run.kinds), count - ties)):
        number, recipes = position // len(run.kinds), recipes_of(kind)
        yield recipes[number % len(recipes)], number
    yield from ((recipes_of(NO_FAULT)[0], number) for number in range(ties))


class _FaultMaker:
    """Makes rows within one split, from its own approved dubs."""

    def __init__(
        self, approved: Sequence[InputRow], split: Split, run: Labelling, journal: Journal
    ) -> None:
        self._split, self._run, self._journal = split, run, journal
        lines = [entry.labelled.row for entry in approved]
        self._takes = {flag: Takes(lines, with_words=flag) for flag in (False, True)}
        self._groups = {entry.labelled.row.id: entry.labelled.group for entry in approved}
        self._key = journal.key(split, run.seed, [_identity(entry) for entry in approved])
        # Other dubs or another seed get another folder, so an earlier manifest stays whole.
        self._folder = run.folder / "faults" / f"{split}-{self._key[:8]}"
        (self._folder / "audio").mkdir(parents=True, exist_ok=True)

    def make(self, recipe: Recipe, number: int) -> TrainingRow | None:
        name = f"{recipe.kind}-{number:03}"
        key = self._journal.key(self._key, name)
        made = self._journal.get(key)
        if made is None or not all((self._folder / made[role]).is_file() for role in _roles(made)):
            entropy = [self._run.seed, number, *f"{self._split}-{recipe.kind}".encode()]
            takes = self._takes[recipe.needs_words]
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
        return constructed_row(labelled, self._split, self._run.profile)


def _roles(made: Mapping[str, Any]) -> tuple[str, ...]:
    return ("reference", "a", "b") if made else ()


def _identity(entry: InputRow) -> list[object]:
    row = entry.labelled.row
    texts = [row.source_language, row.target_language, row.source_text, row.target_text]
    return [row.id, entry.clip_digests, entry.speaker, *texts]


def constructed_row(labelled: LabelledRow, split: Split, profile: str) -> TrainingRow:
    """With the answer that follows from how the row was made.

    A sentence that this does not settle is left blank, and the judge shows the measured one.
    """
    if labelled.fault == NO_FAULT:
        labelled = replace(labelled, labels={"overall": "tie"} | labelled.labels)
    return TrainingRow(
        **vars(replace(labelled, label_source="construction")),
        split=split,
        profile=profile,
        answer=_answer(labelled) if "overall" in labelled.labels else None,
    )


def _answer(labelled: LabelledRow) -> CompareAnswer:
    faults, winner = known_faults(labelled), labelled.labels["overall"]
    loser = {"A": "b", "B": "a"}.get(winner, "")
    if kinds := faults.get(loser):
        rationale = f"[{loser.upper()}]: {named(kinds)}."
    else:
        rationale = _NOTES.get(winner, "")
    return CompareAnswer.model_validate(
        {
            "anchor": dict.fromkeys(WrittenAnchor.model_fields, ""),
            "dimensions": {name: _dimension(labelled, name) for name in DIMENSIONS},
            "overall": {"rationale": rationale, "winner": winner},
        }
    )


def _dimension(labelled: LabelledRow, name: Dimension) -> dict[str, Any]:
    faults, clean = known_faults(labelled), clean_sides(labelled)
    winner = labelled.labels.get(name, "unknown")
    written: dict[str, Any] = {"winner": winner}
    for side in "ab":
        kinds = {kind for kind in faults.get(side, ()) if DIMENSION_OF_KIND.get(kind) == name}
        # A dub that ties with a clean one on artifacts is as clean.
        is_clean = name == "artifacts" and (side in clean or (clean and winner == "tie"))
        written[side] = f"{named(kinds).capitalize()}." if kinds else "Clean." if is_clean else ""
    if winner in _NOTES:
        written["tie_note"] = _NOTES[winner]
    if name == "artifacts":
        written["spans"] = _spans(labelled)
    return written


def _spans(labelled: LabelledRow) -> list[dict[str, str]]:
    defects = [span for span in labelled.spans or () if span.kind in ARTIFACT_KINDS]
    longest = sorted(defects, key=lambda span: span.start_s - span.end_s)[:MAX_SPANS]
    in_order = sorted(longest, key=lambda span: span.start_s)
    return [written_span(span, is_mild(labelled)) for span in in_order]


def written_span(span: LabelledSpan, is_minor: bool) -> dict[str, str]:
    return {"candidate": span.candidate.upper(), **written_fault(span, is_minor)}
