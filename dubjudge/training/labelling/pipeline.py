"""The steps of labelling, in order."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dubjudge.core.errors import InputError
from dubjudge.core.verdict import RowError
from dubjudge.formats.labelled import NO_FAULT, LabelledRow
from dubjudge.judges.omni.prompt import Hints
from dubjudge.judges.omni.prose import OTHER
from dubjudge.training.labelling.faults import constructed_row, make_fault_rows
from dubjudge.training.labelling.inputs import InputRow, assign_splits, checked_rows
from dubjudge.training.labelling.run import Journal, Labelling
from dubjudge.training.labelling.teacher import Teacher, ask_teacher, taught_row
from dubjudge.training.rows import SPLITS, TrainingRow, mirrored

FAULTS_PER_APPROVED_DUB = 4


def label_rows(
    rows: Sequence[LabelledRow | RowError], run: Labelling, teacher: Teacher, hinter: Teacher | None
) -> list[TrainingRow]:
    """`hinter` is the judge whose verdicts are stored as hints, if any are wanted."""
    checked = run.progress(checked_rows(rows, run), len(rows), "Rows to check")
    entries = assign_splits(list(filter(None, checked)), run)
    if not entries:
        return []
    if unstated := sum(_is_credited_by_default(entry) for entry in entries):
        run.warn(f"Rows whose labels have no 'label_source', taken to be listeners': {unstated}.")
    approved = [entry for entry in entries if entry.labelled.row.b is None]
    if run.fault_count and not approved:
        raise InputError("--faults needs approved dubs, which are the rows that have no 'b'.")

    run.folder.mkdir(parents=True, exist_ok=True)
    journal = Journal(run.folder)
    # The teacher is first, since it is the likelier to refuse to start.
    made = list(_pair_rows([s for s in entries if s.labelled.row.b], run, teacher, journal))
    count = FAULTS_PER_APPROVED_DUB * len(approved) if run.fault_count is None else run.fault_count
    if count:
        faults = make_fault_rows(approved, count, run, journal)
        made += filter(None, run.progress(faults, count, "Rows to make from approved dubs"))
    elif approved:
        run.omitted.dropped["an approved dub, of which no faults were asked"] += len(approved)
    kept = _balanced(made, run)
    return list(_with_hints(kept, run, hinter, journal)) if hinter and kept else kept


def _is_credited_by_default(entry: InputRow) -> bool:
    labelled = entry.labelled
    return entry.label_source == "listeners" and not (labelled.label_source or labelled.votes)


def _pair_rows(
    pairs: Sequence[InputRow], run: Labelling, teacher: Teacher, journal: Journal
) -> Iterator[TrainingRow]:
    to_ask = []
    for entry in pairs:
        labelled, split = entry.labelled, entry.split or "train"
        is_constructed = entry.label_source == "construction"
        if is_constructed and (labelled.labels or labelled.fault == NO_FAULT):
            row = constructed_row(labelled, split, run.profile)
            if row.answer is None:
                run.omitted.unanswered["its construction does not settle the overall winner"] += 1
            yield row
        elif labelled.votes and not labelled.labels:
            run.omitted.dropped["the listeners had no majority"] += 1
        elif entry.label_source != "model" and not labelled.labels:
            run.omitted.dropped["it lists faults but names no winner"] += 1
        else:
            to_ask.append((labelled, split))
    if not to_ask:
        return
    results = ask_teacher([each.row for each, _ in to_ask], teacher, run, journal)
    shown = run.progress(results, len(to_ask), "Pairs for the teacher")
    for result, (labelled, split) in zip(shown, to_ask, strict=True):
        if isinstance(result, RowError):
            run.add_error(labelled.row.id, result.error, effect="was not judged")
        judged = [] if isinstance(result, RowError) else result
        if taught := taught_row(labelled, judged, split, run):
            yield taught


def _with_hints(
    rows: Sequence[TrainingRow], run: Labelling, hinter: Teacher, journal: Journal
) -> Iterator[TrainingRow]:
    results = ask_teacher([each.row for each in rows], hinter, run, journal)
    shown = run.progress(results, len(rows), "Rows to measure for hints")
    for result, row in zip(shown, rows, strict=True):
        if isinstance(result, RowError):
            run.add_error(row.row.id, result.error)
        else:
            yield replace(row, hints=Hints.of(result[0]))


def _balanced(rows: Sequence[TrainingRow], run: Labelling) -> list[TrainingRow]:
    """With even sides, and the teacher's ties held to their share.

    They are shuffled within each split, so that its first rows are a fair sample.
    """

    def position(row: TrainingRow) -> tuple[int, bytes]:
        return SPLITS.index(row.split), hashlib.blake2b(f"{run.seed}:{row.id}".encode()).digest()

    kept = _without_surplus_ties(sorted(rows, key=position), run)
    return sorted(_with_even_sides(kept), key=position)


def _without_surplus_ties(rows: Sequence[TrainingRow], run: Labelling) -> list[TrainingRow]:
    """Drops only the teacher's training rows: listeners are dear, and held-out sets stay whole."""
    taught = [row for row in rows if row.split == "train" and row.label_source == "model"]
    ties = [row.id for row in taught if row.labels["overall"] == "tie"]
    allowed = round((len(taught) - len(ties)) * run.tie_share / (1 - run.tie_share))
    if surplus := set(ties[allowed:]):
        run.omitted.dropped["the teacher's ties were over their share"] += len(surplus)
    return [row for row in rows if row.id not in surplus]


def _with_even_sides(rows: Sequence[TrainingRow]) -> list[TrainingRow]:
    """A and B win in turn, within each split and each sort of row in it."""

    def sort_of(row: TrainingRow) -> tuple[object, ...]:
        deciding = _deciding_label(row)
        return row.split, deciding != "overall", deciding, row.label_source, row.fault or ""

    evened = [row for row in rows if not _deciding_label(row)]
    for number, row in enumerate(sorted(filter(_deciding_label, rows), key=sort_of)):
        is_in_turn = row.labels[_deciding_label(row)] == "AB"[number % 2]
        evened.append(row if is_in_turn else mirrored(row))
    return evened


def _deciding_label(row: TrainingRow) -> str:
    """The first question that a dub wins; empty if there is none."""
    return next((n for n in ("overall", *sorted(row.labels)) if row.labels.get(n) in OTHER), "")
